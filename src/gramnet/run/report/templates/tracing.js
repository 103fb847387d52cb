// What the two boxes that trace a text share. `automaton` comes from run/report/automata.py.
const byId = id => document.getElementById(id);
const input = byId("symbols"), figure = byId("diagram");
const {svg, showPath} = makeViewer(figure);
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

// Light what the diagram has of a path of states, and bring it into view.
function light(path) {
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit", "last");
  figure.classList.toggle("tracing", path.length > 1);
  path.forEach((state, index) => {
    byId(`state-${state}`)?.classList.add("lit");
    for (const part of ["edge", "label"]) {
      const element = byId(`${part}-${path[index - 1]}-${state}`);
      element?.classList.add("lit");
      element?.parentNode.append(element);  // Over the others.
    }
  });
  byId(`state-${path.at(-1)}`)?.classList.add("last");
  showPath();
}

// The symbols that gramnet's commands read in a text, or why the page cannot know them.
function typedSymbols(text) {
  const {reading} = automaton;
  if (/[‘’\ufeff\u200b\p{Cs}]|(?!\t)\p{Cc}/u.test(text) || text.normalize("NFC") !== text) {
    return {refusal: "the text has a curly apostrophe, a separate accent or an invisible character. Retype it plainly"};
  }
  const words = (reading.unit === "classes" ? text.toLowerCase() : text).split(/\s+/).filter(Boolean);
  const symbols = reading.unit === "characters" ? [...words.join("")] : words;
  if (symbols.length > reading.longest) return {refusal: "the text is too long", isFinal: true};
  const [, stem, stop] = symbols.at(-1)?.match(/^(.*[\p{L}\p{N}_])(.)$/u) ?? [];
  if (stop && reading.stops.includes(stop) && !columns.has(stem + stop)) symbols.splice(-1, 1, stem, stop);
  if (reading.unit === "words" || reading.unit === "characters") return {symbols};
  const isInSymbols = words.every(word => columns.has(word)) && (
    words.some(word => reading.tags.includes(word)) || words.every(word => reading.plain.includes(word)));
  return isInSymbols ? {symbols} : {refusal: "this page cannot tag English. Pick one of the run's sentences, type the alphabet's symbols"};
}
