const byId = id => document.getElementById(id);
const input = byId("symbols"), figure = byId("diagram");
const {svg, showPath} = makeViewer(figure);
const columns = new Map(automaton.alphabet.map((symbol, column) => [symbol, column]));
const bytes = atob(automaton.table);  // [states, symbols], 16 bits each, the low byte first

function next(state, column) {
  const at = 2 * (state * columns.size + column);
  return bytes.charCodeAt(at) | bytes.charCodeAt(at + 1) << 8;
}

// Automaton.path, accepts and doomed_after. `words`, if given, are those behind the symbols.
function run({symbols, words}) {
  const path = [0];
  for (const symbol of symbols) {
    const column = columns.get(symbol) ?? columns.get(automaton.unknown);
    if (column === undefined) break;
    path.push(next(path.at(-1), column));
  }
  const hopeful = path.filter(state => automaton.live[state]).length;
  return {
    symbols, words, path,
    accepted: path.length > symbols.length && automaton.accepting[path.at(-1)],
    doomed: hopeful <= symbols.length ? hopeful : null,
  };
}

// The run's own sentences come with their encodings. The tagger ignores a sentence's last stop.
const spaced = text => text.trim().replace(/[ \t]+/g, " ");
const isEnglish = ["tags", "classes"].includes(automaton.reading.unit);
const key = text => isEnglish ? spaced(text).replace(/[ .?!]+$/, "") : spaced(text);
const asTyped = text => typedSymbols(text, automaton.reading, columns);
const known = new Map(automaton.sentences
  .filter(([text, ...encodings]) => encodings.length && !asTyped(text).symbols)
  .map(([text, ...encodings]) => [key(text), encodings]));

function encode(text) {
  const typed = asTyped(text);
  if (typed.symbols) return {encodings: [typed]};
  return known.has(key(text)) ? {encodings: known.get(key(text))} : typed;
}

function verdict({symbols, words, path, accepted, doomed}) {
  const subject = symbols.length ? "" : " (the empty string)";
  if (accepted) return `Accepted${subject}.`;
  if (doomed === null) return `Rejected${subject}: it ends in a state that rejects, but is no dead end.`;
  if (doomed === 0) return "Rejected: this automaton accepts nothing.";
  const cause = path.length === doomed ? ", which is not in the alphabet" : "";
  const [unit, units] = words ? ["word", words] : ["symbol", symbols];
  return `Rejected: acceptance became impossible after ${unit} ${doomed}, “${units[doomed - 1]}”${cause}.`;
}

function remark(results) {
  const {symbols, words} = results[0];
  if (results.length > 1) return `It has ${results.length} encodings, and is accepted if any of them is.`;
  if (automaton.unknown !== null && symbols.some(symbol => !columns.has(symbol))) {
    return `Symbols that training never showed are read as ${automaton.unknown}, so the verdict is a guess.`;
  }
  return isEnglish && !words && symbols.length ? "Read as the automaton's symbols." : "";
}

function add(parent, tag, text, attributes = {}) {
  const child = document.createElementNS(parent.namespaceURI, tag);
  child.textContent = text;
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return parent.appendChild(child);
}

function writeTrail({symbols, words, path, doomed}) {
  const trail = add(byId("trails"), "div", "", {class: "trail"});
  const addState = state => automaton.live[state]
    ? add(trail, "b", state, {class: automaton.accepting[state] ? "accepting" : ""})
    : add(trail, "b", "sink", {class: "fatal"});
  addState(0);
  symbols.forEach((symbol, index) => {
    const read = index + 1, unread = doomed !== null && read > doomed;
    const step = add(trail, "span", "", {class: `step ${unread ? "unread" : read === doomed ? "fatal" : ""}`});
    if (words) add(step, "span", words[index], {class: "word"});
    const isRead = columns.has(symbol) || automaton.unknown === null;
    add(step, "span", isRead ? symbol : `${symbol} (as ${automaton.unknown})`, {class: "symbol"});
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

function light({symbols, path, accepted} = {symbols: []}) {
  for (const edge of svg.querySelectorAll(".extra")) edge.remove();
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit", "last");
  figure.classList.toggle("tracing", symbols.length > 0);
  figure.classList.toggle("rejected", !accepted);
  if (!path) return;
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

let shown;  // the encoding whose path is lit, if any

function show(result) {
  shown = result;
  light(result);
  showPath();
  [...byId("alphabet").children].forEach((button, column) => button.classList.toggle(
    "fatal", Number.isInteger(result?.doomed) || !automaton.live[next(result?.path.at(-1) ?? 0, column)]));
}

// As `gramnet classify` does, follow the first encoding that is accepted, or else the last.
function trace({encodings = [], refusal, isFinal}) {
  const results = encodings.map(run);
  const deciding = results.find(result => result.accepted) ?? results.at(-1);
  byId("outcome").className = !deciding ? "" : deciding.accepted ? "accepted" : "rejected";
  byId("verdict").textContent = deciding ? verdict(deciding) : !refusal ? "" :
    `No verdict: ${refusal}${isFinal ? "" : ", or give the text to gramnet classify RUN --with automaton"}.`;
  byId("remark").textContent = deciding ? remark(results) : "";
  byId("trails").replaceChildren();
  results.forEach((result, index) => {
    if (results.length > 1) {
      const name = `Encoding ${index + 1}: ${result.accepted ? "accepted" : "rejected"}`;
      add(byId("trails"), "button", name, {"aria-pressed": result === deciding}).onclick = ({target}) => {
        for (const button of byId("trails").querySelectorAll("button")) button.ariaPressed = button === target;
        show(result);
      };
    }
    writeTrail(result);
  });
  show(deciding);
}

// The run's sentences that hold the typed words, a few at a time.
function offer(text, first = 0) {
  const words = key(text).toLowerCase().split(" "), count = 6;
  const all = automaton.sentences.map(([sentence]) => sentence).filter(Boolean);
  const matching = all.filter(sentence => words.every(word => sentence.toLowerCase().includes(word)));
  const offered = matching.length ? matching : all, examples = byId("examples");
  const share = offered.length < all.length ? `${offered.length.toLocaleString("en")} that match, of ` : "";
  byId("offered").textContent = all.length ? `The run's sentences: ${share}${all.length.toLocaleString("en")} on this page.` : "";
  examples.replaceChildren();
  const addButton = (name, action) => Object.assign(add(examples, "button", name, {title: name}), {onclick: action});
  for (const sentence of offered.slice(first, first + count)) addButton(sentence, () => enter(sentence));
  if (!isEnglish) addButton("(the empty string)", () => enter(""));
  if (offered.length > count) {
    addButton("Others…", () => {
      offer(text, first + count < offered.length ? first + count : 0);
      examples.lastChild.focus();
    });
  }
}

function enter(text) {
  input.value = text;
  trace(encode(text));
}

input.oninput = () => {
  trace(input.value.trim() ? encode(input.value) : {});
  offer(input.value);
};
[...byId("alphabet").children].forEach((button, column) => {
  button.onclick = () => {
    const before = shown?.symbols ?? input.value.split(" ").filter(word => columns.has(word));
    enter([...before, automaton.alphabet[column]].join(" "));
  };
});
input.oninput();
