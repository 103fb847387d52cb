// Reading English without the tagger. A word gets the symbol that it has in the run's sentences,
// between neighbours like its own, and the reader may choose another.
const lexicon = new Map(reading.lexicon.map(([word, ...symbols]) => [word, symbols]));
const [shortForms, beforeNot] = [reading.shortForms, reading.beforeNot].map(pairs => new Map(pairs));
const literals = automaton.alphabet.filter(symbol => !/^[\p{Ll}]+$/u.test(symbol))
  .map(symbol => symbol.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
const TOKEN = new RegExp(`(?<!\\S)(?:${literals.join("|") || "(?!)"})(?!\\S)|${reading.token}`, "giu");
const OPTIONAL = /^\((.+)\)$/;  // A sentence with such a symbol is read without it, and with it.
const chosen = new Map();  // the reader's own symbols, by `choiceKey`, for as long as their words stay
const choiceKey = (words, at) => `${words[at]} ${words.slice(0, at).filter(word => word === words[at]).length}`;

// As `_tokens` in text/english/tagging.py. A symbol of the alphabet stays whole.
function wordsOf(text) {
  const tokens = tidied(text.replace(/[‘’ʼ´`]/g, "'")).normalize("NFKC").match(TOKEN) ?? [];
  return tokens
    .map((token, at) => (tokens[at + 1]?.toLowerCase() === "n't" ? beforeNot : shortForms).get(token.toLowerCase()) ?? token)
    .map(word => word.replace(/^[;:]$/, ","))
    .filter(word => reading.unit === "tags" || word !== ",");
}
const lower = words => words.map(word => word.toLowerCase());

// What may tell a word's symbol: its neighbours, as words and as their usual symbols.
function contexts(words, at) {
  const [before, word, after] = [-1, 0, 1].map(step => words[at + step] ?? "");
  const [usualBefore, usualAfter] = [before, after].map(each => lexicon.get(each)?.[0] ?? "");
  const neighbours = [[before, after], [before], [after], [usualBefore, usualAfter], [usualBefore], [usualAfter], []];
  return neighbours.map((each, kind) => [kind, word, ...each].join(" "));
}

const written = new Set(automaton.sentences.map(text => wordsOf(text).join(" ")));
const known = new Map(), seen = new Map();  // symbols by whole sentence, and their counts by context
automaton.sentences.forEach((text, index) => {
  const words = lower(wordsOf(text)), symbols = reading.tagged[index].split(" ");
  if (words.length !== symbols.length) return;
  known.set(words.join(" "), symbols);
  words.forEach((word, at) => {
    if (lexicon.get(word)?.length > 1) for (const context of contexts(words, at)) {
      const counts = seen.get(context) ?? seen.set(context, new Map()).get(context);
      counts.set(symbols[at], (counts.get(symbols[at]) ?? 0) + 1);
    }
  });
});

// Each context that was seen has one vote, which its symbols share.
function likeliestSymbol(words, at) {
  const votes = new Map(lexicon.get(words[at]).map(symbol => [symbol, 0]));
  for (const counts of contexts(words, at).map(context => seen.get(context)).filter(Boolean)) {
    const total = [...counts.values()].reduce((a, b) => a + b);
    for (const [symbol, count] of counts) votes.set(symbol, votes.get(symbol) + count / total);
  }
  return [...votes].reduce((best, each) => each[1] > best[1] ? each : best)[0];
}

// Each word with a menu of symbols: first those that it has in the run, then all the others.
function showWords(words, symbols, guesses) {
  byId("words").replaceChildren();
  words.forEach((word, at) => {
    const menu = add(add(byId("words"), "label", word), "select", "", {required: "", "aria-label": `The symbol of word ${at + 1}`});
    for (const symbol of new Set([symbols[at] ?? "", ...lexicon.get(word.toLowerCase()) ?? [], ...automaton.alphabet])) {
      menu.add(new Option(symbol || "?", symbol));
    }
    menu.classList.toggle("changed", symbols[at] !== guesses[at]);
    menu.onchange = () => {
      chosen.set(choiceKey(words, at), menu.value);
      answer();
      byId("words").querySelectorAll("select")[at].focus({preventScroll: true});
    };
  });
}

function read(text) {
  const words = wordsOf(text), plain = lower(words), sentence = known.get(plain.join(" "));
  if (words.length > automaton.longest) return {refusal: "the text is too long"};
  const asSymbols = words.map((word, at) => [word, plain[at]].find(each => columns.has(each)));
  const isInSymbols = asSymbols.every(Boolean) && asSymbols.some(symbol => reading.tags.includes(symbol));
  const guesses = isInSymbols ? asSymbols :
    sentence ?? plain.map((word, at) => lexicon.has(word) ? likeliestSymbol(plain, at) : asSymbols[at]);
  const keys = words.map((_, at) => choiceKey(words, at));
  for (const key of chosen.keys()) if (!keys.includes(key)) chosen.delete(key);
  const symbols = guesses.map((guess, at) => chosen.get(keys[at]) || guess);
  showWords(words, symbols, guesses);
  if (symbols.includes(undefined)) {
    return {refusal: `the run has not seen “${words[symbols.indexOf(undefined)]}”. Choose its symbol above, or give the text to the gramnet command`};
  }
  const encodings = [{symbols: symbols.map(symbol => symbol.replace(OPTIONAL, "$1")), words: isInSymbols ? undefined : words}];
  const isKept = (_, at) => !OPTIONAL.test(symbols[at]);
  if (!symbols.every(isKept)) encodings.unshift({symbols: symbols.filter(isKept), words: words.filter(isKept)});
  const isExact = (isInSymbols || written.has(words.join(" "))) && symbols.every((symbol, at) => symbol === guesses[at]);
  const note = "These symbols are not the tagger's own, so the gramnet command may read a word otherwise.";
  return {encodings, note: isExact || !words.length ? "" : note};
}

function enter(text) {
  chosen.clear();
  input.value = text;
  answer();
}

// One more symbol, after all that is typed.
function append(symbol) {
  input.value = `${input.value.trimEnd()} ${symbol}`.trimStart();
  const words = wordsOf(input.value);
  chosen.set(choiceKey(words, words.length - 1), symbol);
  answer();
}
