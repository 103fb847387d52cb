// What the two boxes that trace a text share. `automaton` comes from run/report/automata.py.
// A file that reads text adds `read`, `enter` and `append`, and the box adds `answer` and `edgeTitle`.
const byId = id => document.getElementById(id);
const input = byId("symbols"), figure = byId("diagram");
const {reading} = automaton;
const {svg, viewport, showPath, widen} = makeViewer(figure);
const columns = new Map(automaton.alphabet.map((symbol, column) => [symbol, column]));
const columnOf = symbol => columns.get(symbol) ?? columns.get(automaton.unknown);
const asRead = symbol =>
  columns.has(symbol) || automaton.unknown === null ? symbol : `${symbol} (as ${automaton.unknown})`;

function unpacked(base64) {
  const letters = atob(base64), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new DataView(bytes.buffer);
}
const transitions = unpacked(automaton.transitions);
const next = (state, column) => transitions.getUint32(4 * (state * columns.size + column), true);

function add(parent, tag, text = "", attributes = {}) {
  const child = document.createElementNS(parent.namespaceURI, tag);
  child.textContent = text;
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return parent.appendChild(child);
}

// As in text/examples.py.
const tidied = text => text.normalize("NFC")
  .replace(/(?<=[\p{L}\p{N}_])[‘’]|[‘’](?=[\p{L}\p{N}_])/gu, "'").replace(/[\ufeff\u200b]/g, "")
  .split(/[\s\x1c-\x1f\x85]+/).filter(Boolean).join(" ");

// A dashed edge and its empty label, for a step that the diagram leaves out.
function addEdge(source, target) {
  const [from, to] = [source, target].map(state => byId(`state-${state}`).transform.baseVal[0].matrix);
  const radius = svg.querySelector("circle").r.baseVal.value;
  const reach = Math.hypot(to.e - from.e, to.f - from.f);
  const edge = add(svg.querySelector(".edges"), "g", "", {class: "edge extra", id: `edge-${source}-${target}`});
  // Drawn along the x axis, then turned into place.
  const angle = Math.atan2(to.f - from.f, to.e - from.e);
  const bow = reach ? -20 - reach / 8 : -4 * radius, splay = reach ? -reach / 3 : 2.5 * radius;
  const line = add(edge, "g", "", {transform: `translate(${from.e},${from.f}) rotate(${angle * 180 / Math.PI})`});
  add(line, "path", "", {d: `M0,0 C${-splay},${bow} ${reach + splay},${bow} ${reach},0`});
  const arriving = Math.atan2(-bow, -splay) * 180 / Math.PI;
  add(line, "polygon", "", {
    points: "0,0 -11,4.5 -11,-4.5",
    transform: `translate(${reach},0) rotate(${arriving}) translate(${-radius},0)`,
  });
  widen(edge);
  const aside = 0.75 * bow - 8;
  const x = (from.e + to.e) / 2 - aside * Math.sin(angle), y = (from.f + to.f) / 2 + aside * Math.cos(angle);
  add(svg.querySelector(".labels"), "g", "", {class: "label extra", id: `label-${source}-${target}`, transform: `translate(${x},${y})`});
}

let nextFrame;

// Light a path of states. Each of its edges shows the symbols that took it, in place of its label.
function light(path, symbols) {
  for (const element of svg.querySelectorAll(".extra")) element.remove();
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit", "last");
  figure.querySelector(".details").replaceChildren();
  figure.classList.toggle("tracing", path.length > 1);
  const taken = new Map();
  path.forEach((state, index) => {
    byId(`state-${state}`)?.classList.add("lit");
    const pair = `${path[index - 1]}-${state}`;
    if (byId(`state-${path[index - 1]}`) && byId(`state-${state}`)) {
      taken.set(pair, (taken.get(pair) ?? new Set()).add(symbols[index - 1]));
    }
  });
  for (const [pair, own] of taken) {
    const [source, target] = pair.split("-").map(Number);
    if (!byId(`edge-${pair}`)) addEdge(source, target);
    const label = byId(`label-${pair}`), all = edgeTitle(source, target, [...own]).join(" | ");
    label.prepend(add(label, "title", `${source} → ${target}: ${all}`, {class: "extra"}));
    add(label, "text", [...own].join(" | "), {class: "extra", y: 4});
    for (const element of [byId(`edge-${pair}`), label]) {
      element.classList.add("lit");
      element.parentNode.append(element);  // Over the others.
    }
  }
  byId(`state-${path.at(-1)}`)?.classList.add("last");
  cancelAnimationFrame(nextFrame);
  nextFrame = requestAnimationFrame(() => {  // Measuring the page is slow, so it is done once a frame.
    if (path.length) bringIntoView();
    showPath();
  });
}

// Make the diagram fit into the window under the box, and scroll as little as will show both.
function bringIntoView() {
  const GAP = 8, LEAST_HEIGHT = 220;  // pixels
  const top = input.getBoundingClientRect().top - GAP;
  const room = innerHeight - GAP - (viewport.getBoundingClientRect().top - top);
  viewport.style.maxHeight = `${Math.max(room, LEAST_HEIGHT)}px`;
  scrollBy(0, Math.max(0, Math.min(top, viewport.getBoundingClientRect().bottom + GAP - innerHeight)));
}
