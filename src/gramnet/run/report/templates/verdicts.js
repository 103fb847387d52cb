// As Machine.path and output, and Automaton.doomed_after. `words` are those behind the symbols.
function run({symbols, words}) {
  const path = [0];
  for (const symbol of symbols) {
    const column = columnOf(symbol);
    if (column === undefined) break;
    path.push(next(path.at(-1), column));
  }
  const hopeful = path.filter(state => automaton.live[state]).length;
  const output = path.length > symbols.length ? automaton.outputs[path.at(-1)] : null;
  return {
    symbols, words, path, output,
    accepted: automaton.isAcceptor && output === 1,
    doomed: hopeful <= symbols.length ? hopeful : null,
  };
}

function verdict({symbols, words, path, output, accepted, doomed}) {
  const subject = symbols.length ? "" : " (the empty string)";
  if (!automaton.isAcceptor) {
    if (output !== null) return `Label${subject}: ${automaton.labels[output]}`;
    return `No label: “${symbols[doomed - 1]}” is not in the alphabet.`;
  }
  if (accepted) return `Accepted${subject}.`;
  if (doomed === null) return `Rejected${subject}: it ends in a state that rejects, though more symbols could still lead to one that accepts.`;
  if (doomed === 0) return "Rejected: this automaton accepts nothing.";
  const cause = path.length === doomed ? ", which is not in the alphabet" : "";
  const [unit, units] = words ? ["word", words] : ["symbol", symbols];
  return `Rejected: acceptance became impossible after ${unit} ${doomed}, “${units[doomed - 1]}”${cause}.`;
}

function remark(results) {
  const {symbols} = results[0];
  if (results.length > 1) {
    return `It has ${results.length} encodings${automaton.isAcceptor ? ", and is accepted if any of them is" : ""}.`;
  }
  if (automaton.unknown !== null && symbols.some(symbol => !columns.has(symbol))) {
    return `Symbols that training never showed are read as ${automaton.unknown}, so the verdict is a guess.`;
  }
  return "";
}

function writeTrail({symbols, words, path, doomed}) {
  const trail = add(byId("trails"), "div", "", {class: "trail"});
  function addState(state) {
    if (!automaton.live[state]) return add(trail, "b", "sink", {class: "fatal"});
    const output = automaton.outputs[state], circle = add(trail, "b", state);
    if (automaton.isAcceptor) circle.classList.toggle("accepting", output === 1);
    else add(circle, "small", automaton.labels[output]);
  }
  addState(0);
  symbols.forEach((symbol, index) => {
    const read = index + 1, unread = doomed !== null && read > doomed;
    const step = add(trail, "span", "", {class: `step ${unread ? "unread" : read === doomed ? "fatal" : ""}`});
    if (words) add(step, "span", words[index], {class: "word"});
    add(step, "span", asRead(symbol), {class: "symbol"});
    if (!unread && (automaton.isAcceptor || read < path.length)) addState(path[read]);
  });
}

// All the symbols of an edge that the diagram leaves out, or that a traced string takes.
const edgeTitle = (source, target) => automaton.alphabet.filter((_, column) => next(source, column) === target);

function show(result) {
  figure.classList.toggle("rejected", automaton.isAcceptor && !result?.accepted);
  light(result?.path.filter(state => automaton.live[state]) ?? [], result?.symbols);
  [...byId("alphabet").children].forEach((button, column) => button.classList.toggle(
    "fatal", Number.isInteger(result?.doomed) || !automaton.live[next(result?.path.at(-1) ?? 0, column)]));
}

// As `gramnet classify` does, follow the first encoding that is accepted, or else the last.
function trace({encodings = [], refusal, note = ""}) {
  const results = encodings.map(run);
  const deciding = results.find(result => result.accepted) ?? results.at(-1);
  const tone = !automaton.isAcceptor ? "answered" : deciding?.accepted ? "accepted" : "rejected";
  byId("outcome").className = deciding ? tone : "";
  byId("verdict").textContent = deciding ? verdict(deciding) : refusal ? `No verdict: ${refusal}.` : "";
  byId("remark").textContent = deciding ? `${note} ${remark(results)} Circles are states, with the symbols between them.` : "";
  byId("trails").replaceChildren();
  results.forEach((result, index) => {
    if (results.length > 1) {
      const names = automaton.isAcceptor ? ["rejected", "accepted"] : automaton.labels;
      const name = `Encoding ${index + 1}: ${names[result.output ?? 0]}`;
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
  const words = tidied(text).toLowerCase().replace(/[ .?!]+$/, "").split(" "), count = 6;
  const all = automaton.sentences.filter(Boolean);
  const matching = all.filter(sentence => words.every(word => sentence.toLowerCase().includes(word)));
  const offered = matching.length ? matching : all, examples = byId("examples");
  const counts = [offered, all].map(list => list.length.toLocaleString("en"));
  const scope = offered.length < all.length ? `Matches: ${counts.join(" of ")}` : `The page has ${counts[1]}`;
  byId("offered").textContent = all.length ? `Pick one of the run's sentences. ${scope}.` : "";
  examples.replaceChildren();
  const addButton = (name, action) => Object.assign(add(examples, "button", name, {title: name}), {onclick: action});
  for (const sentence of offered.slice(first, first + count)) addButton(sentence, () => enter(sentence));
  if (!reading.lexicon) addButton("(the empty string)", () => enter(""));
  if (offered.length > count) {
    addButton("Others…", () => {
      offer(text, first + count < offered.length ? first + count : 0);
      examples.lastChild.focus();
    });
  }
}

function answer() {
  trace(read(input.value));
}

input.oninput = () => {
  if (input.value.trim()) answer();
  else trace({...read(""), encodings: []});
  offer(input.value);
};
[...byId("alphabet").children].forEach((button, column) => {
  button.onclick = () => append(automaton.alphabet[column]);
});
input.oninput();
