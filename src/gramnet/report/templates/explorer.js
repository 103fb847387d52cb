const byId = id => document.getElementById(id);
const input = byId("symbols");
const columns = new Map(automaton.alphabet.map((symbol, column) => [symbol, column]));
const bytes = atob(automaton.table);  // [states, symbols], 16 bits each, the low byte first

function next(state, column) {
  const at = 2 * (state * columns.size + column);
  return bytes.charCodeAt(at) | bytes.charCodeAt(at + 1) << 8;
}

// Automaton.path, accepts and doomed_after.
function run(symbols) {
  const path = [0];
  for (const symbol of symbols) {
    const column = columns.get(symbol) ?? columns.get(automaton.unknown);
    if (column === undefined) break;
    path.push(next(path.at(-1), column));
  }
  const hopeful = path.filter(state => automaton.live[state]).length;
  return {
    path,
    accepted: path.length > symbols.length && automaton.accepting[path.at(-1)],
    doomed: hopeful <= symbols.length ? hopeful : null,
  };
}

function verdict(symbols, {path, accepted, doomed}) {
  const subject = symbols.length ? "" : " (the empty string)";
  if (accepted) return `Accepted${subject}.`;
  if (doomed === null) return `Rejected${subject}, but more symbols could still make it acceptable.`;
  if (doomed === 0) return "Rejected: this automaton accepts nothing.";
  const cause = path.length === doomed ? ", which is not in the alphabet" : "";
  return `Rejected: acceptance became impossible after symbol ${doomed}, “${symbols[doomed - 1]}”${cause}.`;
}

function add(parent, tag, text, attributes = {}) {
  const child = document.createElementNS(parent.namespaceURI, tag);
  child.textContent = text;
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return parent.appendChild(child);
}

function writeTrail(symbols, {path, doomed}) {
  const trail = byId("trail");
  const addState = state => automaton.live[state]
    ? add(trail, "b", state, {class: automaton.accepting[state] ? "accepting" : ""})
    : add(trail, "b", "sink", {class: "fatal"});
  trail.replaceChildren();
  addState(0);
  symbols.forEach((symbol, index) => {
    const read = index + 1, unread = doomed !== null && read > doomed;
    const known = columns.has(symbol) || automaton.unknown === null;
    add(trail, "span", known ? symbol : `${symbol} (as ${automaton.unknown})`,
      {class: unread ? "unread" : read === doomed ? "fatal" : ""});
    if (!unread) addState(path[read]);
  });
}

// A step along an edge that the diagram leaves out.
function addEdge(source, target, symbol) {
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
  const aside = 0.75 * bow - 8;
  add(edge, "text", symbol, {
    x: (from.e + to.e) / 2 - aside * Math.sin(angle),
    y: (from.f + to.f) / 2 + aside * Math.cos(angle) + 4,
  });
  return edge;
}

function light(symbols, {path}) {
  for (const edge of svg.querySelectorAll(".extra")) edge.remove();
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit", "last");
  canvas.classList.toggle("tracing", symbols.length > 0);
  if (!symbols.length) return;
  const drawn = path.filter(state => automaton.live[state]);
  drawn.forEach((state, index) => {
    byId(`state-${state}`).classList.add("lit");
    if (index === drawn.length - 1) byId(`state-${state}`).classList.add("last");
    if (index === 0) return;
    const source = drawn[index - 1];
    const edge = byId(`edge-${source}-${state}`) ?? addEdge(source, state, symbols[index - 1]);
    edge.classList.add("lit");
    edge.parentNode.append(edge);  // Over the other edges.
  });
}

let current = [];
const showPath = () => showAround([...svg.querySelectorAll(current.length ? ".state.lit" : "#state-0")]);

function trace(symbols) {
  current = symbols;
  const result = run(symbols);
  byId("outcome").className = result.accepted ? "accepted" : "";
  canvas.classList.toggle("accepted", result.accepted);
  byId("verdict").textContent = verdict(symbols, result);
  writeTrail(symbols, result);
  light(symbols, result);
  [...byId("alphabet").children].forEach((button, column) => button.classList.toggle(
    "fatal", result.doomed !== null || !automaton.live[next(result.path.at(-1), column)]));
  showAll();
  if (symbols.length && isTooSmallToRead()) showPath();
}

// The symbols go in as they are, since one of them may hold a space.
function enter(symbols) {
  input.value = symbols.join(" ");
  trace(symbols);
}

input.oninput = () => trace(input.value.split(/\s+/).filter(Boolean));
[...byId("examples").children].forEach((button, index) => {
  button.onclick = () => enter(automaton.examples[index]);
});
[...byId("alphabet").children].forEach((button, column) => {
  button.onclick = () => enter([...current, automaton.alphabet[column]]);
});
byId("zoom-path").onclick = showPath;
trace([]);
byId("outcome").classList.add("untouched");
