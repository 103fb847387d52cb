const [input, outcome, verdict, steps, likeliest] =
  ["symbols", "outcome", "verdict", "steps", "alphabet"].map(id => document.getElementById(id));
const columns = new Map(automaton.alphabet.map((symbol, column) => [symbol, column]));
const end = columns.size, byCharacters = automaton.reading.unit === "characters";
const figure = document.getElementById("diagram"), {svg, showPath} = makeViewer(figure);

function decoded(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new DataView(bytes.buffer);
}
const table = decoded(automaton.table), probabilities = decoded(automaton.probabilities);
const next = (state, column) => table.getUint16(2 * (state * end + column), true);
const chance = (state, column) => probabilities.getFloat64(8 * (state * (end + 1) + column), true);

// The symbols that `gramnet score` reads, or why the page cannot know them.
function read(text) {
  const example = automaton.examples.find(([sentence]) => sentence === text);
  return example ? {symbols: example[1]} : typedSymbols(text, automaton.reading, columns);
}

function append(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text}));
}

function addStep(name, state, column) {
  const surprisal = Math.abs(Math.log(chance(state, column))), step = append(steps, "div");
  step.className = "step";
  append(step, "b", surprisal.toFixed(2));
  append(step, "i").style.height = `${1 + 6 * Math.min(surprisal, 15)}px`;
  append(step, "span", name);
  append(step, "small", column === end ? `in ${state}` : `${state} → ${next(state, column)}`);
  return surprisal;
}

function offer(state, symbols) {
  const order = [...columns.values()].sort((a, b) => chance(state, b) - chance(state, a));
  if (chance(state, order[0]) >= 0.005) append(likeliest, "span", "Likeliest next: ");
  for (const column of order.slice(0, 12).filter(column => chance(state, column) >= 0.005)) {
    const symbol = automaton.alphabet[column];
    if (byCharacters && symbol === automaton.unknown) continue;
    append(likeliest, "button", `${symbol} ${chance(state, column).toFixed(2)}`).onclick =
      () => enter([...symbols, symbol].join(byCharacters ? "" : " "));
    likeliest.append(" ");
  }
  append(likeliest, "span", `The end: ${chance(state, end).toFixed(2)}`);
}

function show(isUntouched = false) {
  const {symbols, refusal, isFinal} = read(input.value);
  const light = id => document.getElementById(id)?.classList.add("lit");
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit", "last");
  steps.replaceChildren();
  likeliest.replaceChildren();
  outcome.className = refusal ? "refused" : "";
  figure.classList.toggle("tracing", Boolean(symbols?.length));
  if (refusal) {
    verdict.textContent = `No figure: ${refusal}${isFinal ? "" : ", or give it to gramnet score"}.`;
    return;
  }
  if (isUntouched) return offer(0, []);
  let state = 0, total = 0;
  for (const symbol of symbols) {
    const column = columns.get(symbol) ?? columns.get(automaton.unknown), target = next(state, column);
    total += addStep(columns.has(symbol) ? symbol : `${symbol} (as ${automaton.unknown})`, state, column);
    [`state-${state}`, `edge-${state}-${target}`].forEach(light);
    state = target;
  }
  total += addStep("(the end)", state, end);
  document.getElementById(`state-${state}`)?.classList.add("lit", "last");
  verdict.textContent =
    `The automaton's log probability${symbols.length ? "" : " of the empty string"}: ${(-total).toFixed(2)}`;
  offer(state, symbols);
  showPath();
}

function enter(text) {
  input.value = text;
  show();
}

input.oninput = () => show();
[...document.getElementById("examples").children].forEach((button, index) => {
  button.onclick = () => enter(automaton.examples[index][0]);
});
show(true);
