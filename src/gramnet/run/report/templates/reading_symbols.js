// Reading a text of words or characters, as SymbolEncoder in text/encoders.py does.
const spellings = new Map([...automaton.alphabet.map(symbol => [tidied(symbol), symbol]),
  ...automaton.alphabet.map(symbol => [symbol, symbol])]);
const isUnspaced = text =>
  reading.unit === "characters" || (reading.hasShortSymbols && !text.includes(" ") && text !== automaton.unknown);

function read(typed) {
  const text = tidied(typed);
  const words = isUnspaced(text) ? [...text.replaceAll(" ", "")] : text.split(" ").filter(Boolean);
  if (words.length > automaton.longest) return {refusal: "the text is too long"};
  const [, stem, stop] = words.at(-1)?.match(/^(.*[\p{L}\p{N}_])(.)$/u) ?? [];
  if (stop && reading.stops.includes(stop) && !columns.has(stem + stop)) words.splice(-1, 1, stem, stop);
  return {encodings: [{symbols: words.map(word => spellings.get(word) ?? word)}]};
}

function enter(text) {
  input.value = text;
  answer();
}

// One more symbol, after all that is typed.
function append(symbol) {
  const typed = read(input.value).encodings?.[0].symbols ?? [input.value];
  const staysUnspaced = reading.unit === "characters" || (typed.length > 1 && isUnspaced(tidied(input.value) + symbol));
  enter([...typed, symbol].join(staysUnspaced && symbol !== automaton.unknown ? "" : " "));
}
