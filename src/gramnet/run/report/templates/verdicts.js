// Automaton.path, accepts and doomed_after. `words`, if given, are those behind the symbols.
function run({symbols, words}) {
  const path = [0];
  for (const symbol of symbols) {
    const column = columnOf(symbol);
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
const known = new Map(automaton.sentences
  .filter(([text, ...encodings]) => encodings.length && !typedSymbols(text).symbols)
  .map(([text, ...encodings]) => [key(text), encodings]));

function encode(text) {
  const typed = typedSymbols(text);
  if (typed.symbols) return {encodings: [typed]};
  return known.has(key(text)) ? {encodings: known.get(key(text))} : typed;
}

function verdict({symbols, words, path, accepted, doomed}) {
  const subject = symbols.length ? "" : " (the empty string)";
  if (accepted) return `Accepted${subject}.`;
  if (doomed === null) return `Rejected${subject}: it ends in a state that rejects, though more symbols could still lead to one that accepts.`;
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
    add(step, "span", asRead(symbol), {class: "symbol"});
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
  const label = add(svg.querySelector(".labels"), "g", "", {class: "label extra", id: `label-${source}-${target}`});
  add(label, "text", symbol, {
    x: (from.e + to.e) / 2 - aside * Math.sin(angle),
    y: (from.f + to.f) / 2 + aside * Math.cos(angle) + 4,
  });
}

let shown;  // the encoding whose path is lit, if any

function show(result) {
  shown = result;
  const path = result?.path.filter(state => automaton.live[state]) ?? [];
  for (const element of svg.querySelectorAll(".extra")) element.remove();
  path.slice(1).forEach((target, index) => {
    const areDrawn = byId(`state-${path[index]}`) && byId(`state-${target}`);
    if (areDrawn && !byId(`edge-${path[index]}-${target}`)) addEdge(path[index], target, result.symbols[index]);
  });
  figure.classList.toggle("rejected", !result?.accepted);
  light(path);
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
  byId("remark").textContent = deciding ? `${remark(results)} Circles are states, with the symbols between them.` : "";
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
  const counts = [offered, all].map(list => list.length.toLocaleString("en"));
  const scope = offered.length < all.length ? `Matches: ${counts.join(" of ")}` : `The page has ${counts[1]}`;
  byId("offered").textContent = all.length ? `Pick one of the run's sentences. ${scope}.` : "";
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
