const [outcome, verdict, remark, trails, likeliest] =
  ["outcome", "verdict", "remark", "trails", "likeliest"].map(byId);
const end = columns.size, byCharacters = automaton.reading.unit === "characters";
const probabilities = unpacked(automaton.probabilities);
const chance = (state, column) => probabilities.getFloat64(8 * (state * (end + 1) + column), true);

const TALLEST = 90, USUAL_NATS = 15;  // A bar of so many nats is so many pixels, unless one has more.

// The likely symbols of an edge, and those that the traced string takes, with their probabilities.
function edgeTitle(source, target, taken) {
  return [...columns]
    .filter(([symbol, column]) => next(source, column) === target
      && (chance(source, column) >= automaton.leastListed || taken.some(each => columnOf(each) === column)))
    .sort(([, a], [, b]) => chance(source, b) - chance(source, a))
    .map(([symbol, column]) => `${symbol} (${chance(source, column).toPrecision(2)})`);
}

function addBars(steps) {
  const bars = add(trails, "div", "", {id: "steps"});
  const most = Math.max(USUAL_NATS, ...steps.map(step => step.surprisal).filter(Number.isFinite));
  for (const {name, states, surprisal} of steps) {
    const step = add(bars, "div", "", {class: "step"});
    add(step, "b", Number.isFinite(surprisal) ? surprisal.toFixed(2) : "∞");
    add(step, "i").style.height = `${1 + TALLEST * Math.min(surprisal / most, 1)}px`;
    add(step, "span", name);
    add(step, "small", states);
  }
}

function offer(state) {
  const order = [...columns.values()].sort((a, b) => chance(state, b) - chance(state, a));
  if (chance(state, order[0]) >= automaton.leastListed) add(likeliest, "span", "Likeliest next: ");
  for (const column of order.slice(0, 12).filter(column => chance(state, column) >= automaton.leastListed)) {
    const symbol = automaton.alphabet[column];
    if (byCharacters && symbol === automaton.unknown) continue;
    add(likeliest, "button", `${symbol} ${chance(state, column).toFixed(2)}`).onclick = () => append(symbol);
    likeliest.append(" ");
  }
  add(likeliest, "span", `Probability of ending here: ${chance(state, end).toFixed(2)}`);
}

function answer() {
  const {encodings: [{symbols} = {}] = [], refusal, note = ""} = read(input.value);
  for (const element of [remark, trails, likeliest]) element.replaceChildren();
  outcome.className = refusal ? "" : "answered";
  if (refusal) {
    verdict.textContent = `No figure: ${refusal}.`;
    return light([]);
  }
  const path = [0], surprisal = column => Math.abs(Math.log(chance(path.at(-1), column)));
  const steps = symbols.map(symbol => {
    const nats = surprisal(columnOf(symbol)) + (columns.has(symbol) ? 0 : automaton.unknownSurprisal);
    path.push(next(path.at(-1), columnOf(symbol)));
    return {name: asRead(symbol), states: path.slice(-2).join(" → "), surprisal: nats};
  });
  steps.push({name: "(the end)", states: `in ${path.at(-1)}`, surprisal: surprisal(end)});
  addBars(steps);
  const total = steps.reduce((sum, step) => sum + step.surprisal, 0);
  verdict.textContent =
    `The automaton's log probability${symbols.length ? "" : " of the empty string"}: ${(-total).toFixed(2)}`;
  remark.textContent =
    `${note} A bar is a symbol's surprisal: minus the natural log of its probability. Under it are the states before and after.`;
  if (path.some(state => !byId(`state-${state}`))) remark.append(" The diagram has only a part of this path.");
  offer(path.at(-1));
  light(path, symbols);
}

input.oninput = answer;
[...byId("examples").children].forEach((button, index) => {
  button.onclick = () => enter(automaton.examples[index]);
});
offer(0);
