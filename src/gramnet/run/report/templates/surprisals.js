const [outcome, verdict, remark, trails, likeliest] =
  ["outcome", "verdict", "remark", "trails", "likeliest"].map(byId);
const end = columns.size, byCharacters = automaton.reading.unit === "characters";
const probabilities = unpacked(automaton.probabilities);
const chance = (state, column) => probabilities.getFloat64(8 * (state * (end + 1) + column), true);

// The symbols that `gramnet score` reads, or why the page cannot know them.
function read(text) {
  const example = automaton.examples.find(([sentence]) => sentence === text);
  return example ? {symbols: example[1]} : typedSymbols(text);
}

function addStep(steps, name, state, column, extra = 0) {
  const surprisal = Math.abs(Math.log(chance(state, column))) + extra, step = add(steps, "div", "", {class: "step"});
  add(step, "b", surprisal.toFixed(2));
  add(step, "i").style.height = `${1 + 6 * Math.min(surprisal, 15)}px`;
  add(step, "span", name);
  add(step, "small", column === end ? `in ${state}` : `${state} → ${next(state, column)}`);
  return surprisal;
}

function offer(state, symbols) {
  const order = [...columns.values()].sort((a, b) => chance(state, b) - chance(state, a));
  if (chance(state, order[0]) >= 0.005) add(likeliest, "span", "Likeliest next: ");
  for (const column of order.slice(0, 12).filter(column => chance(state, column) >= 0.005)) {
    const symbol = automaton.alphabet[column];
    if (byCharacters && symbol === automaton.unknown) continue;
    add(likeliest, "button", `${symbol} ${chance(state, column).toFixed(2)}`).onclick =
      () => enter([...symbols, symbol].join(byCharacters ? "" : " "));
    likeliest.append(" ");
  }
  add(likeliest, "span", `Probability of ending here: ${chance(state, end).toFixed(2)}`);
}

function show(isUntouched = false) {
  const {symbols, refusal, isFinal} = read(input.value);
  for (const element of [remark, trails, likeliest]) element.replaceChildren();
  outcome.className = refusal ? "" : "answered";
  if (refusal) {
    verdict.textContent = `No figure: ${refusal}${isFinal ? "" : ", or give the text to gramnet score RUN --with automaton"}.`;
    return light([]);
  }
  if (isUntouched) return offer(0, []);
  const path = [0], steps = add(trails, "div", "", {id: "steps"});
  let total = 0;
  for (const symbol of symbols) {
    const extra = columns.has(symbol) ? 0 : automaton.unknownSurprisal;
    total += addStep(steps, asRead(symbol), path.at(-1), columnOf(symbol), extra);
    path.push(next(path.at(-1), columnOf(symbol)));
  }
  total += addStep(steps, "(the end)", path.at(-1), end);
  verdict.textContent =
    `The automaton's log probability${symbols.length ? "" : " of the empty string"}: ${(-total).toFixed(2)}`;
  remark.textContent =
    "A bar is a symbol's surprisal: minus the natural log of its probability. Under it are the states before and after.";
  if (path.slice(1).some((state, index) => !byId(`edge-${path[index]}-${state}`))) {
    remark.append(" The diagram has only a part of this path.");
  }
  offer(path.at(-1), symbols);
  light(path);
}

function enter(text) {
  input.value = text;
  show();
}

input.oninput = () => show();
[...byId("examples").children].forEach((button, index) => {
  button.onclick = () => enter(automaton.examples[index][0]);
});
show(true);
