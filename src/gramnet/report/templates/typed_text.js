// The symbols that gramnet's commands read in a text, or why the page cannot know them.
// `reading` comes from report/explorer.py; `columns` has the alphabet as its keys.
function typedSymbols(text, reading, columns) {
  if (/[‘’\ufeff\u200b\p{Cs}]|(?!\t)\p{Cc}/u.test(text) || text.normalize("NFC") !== text) {
    return {refusal: "the text has a curly apostrophe, a separate accent or an invisible character. Retype it plainly"};
  }
  const words = (reading.unit === "classes" ? text.toLowerCase() : text).split(/\s+/).filter(Boolean);
  const symbols = reading.unit === "characters" ? [...words.join("")] : words;
  if (symbols.length > reading.longest) return {refusal: "the text is too long", isFinal: true};
  if (reading.unit === "words" || reading.unit === "characters") return {symbols};
  const isInSymbols = words.every(word => columns.has(word)) && (
    words.some(word => reading.tags.includes(word)) || words.every(word => reading.plain.includes(word)));
  return isInSymbols ? {symbols} : {refusal: "this page cannot tag English. Pick one of the run's sentences, type the alphabet's symbols"};
}
