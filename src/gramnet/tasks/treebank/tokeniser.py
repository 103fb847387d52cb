"""Cutting text into sentences, and sentences into words, as a treebank did.

NLTK does both: Punkt (Kiss and Strunk 2006) finds the sentences, and its Penn Treebank tokeniser
the words. What they need to know of a language is read off the treebank, so nothing is downloaded.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from nltk.tokenize import NLTKWordTokenizer
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer, PunktTrainer

from gramnet.errors import InputError
from gramnet.tasks.treebank.words import plain, zeroed

# English abbreviations that a treebank may be too small, or too specialised, to show.
_ABBREVIATIONS = "mr mrs ms dr prof gen gov sen rep st mt jr sr inc ltd co corp vs cf al etc approx"
_BEFORE_A_NUMBER = "no p pp vol ch sec fig figs eq ref ca jan feb mar apr aug sep sept oct nov dec"
_INITIALS = re.compile(r"\b[^\W\d]{1,2}(?:\.[^\W\d])+\.")  # U.K., a.m., Ph.D.
_FULL_LINE = 2 / 3  # of a paragraph's longest. A shorter line may be a heading.
_BULLETS = ("- ", "* ", "• ")

_SIGN = r"[^\w\s.'’`\"“”&$]"  # what may be a word, or part of one. NLTK sees to the others.
_PIECE = re.compile(rf"(?:\d,(?=\d{{3}}(?!\d))|(?!{_SIGN}).)+|.")  # a sign, or a run such as 1,000
_APART = re.compile(r"[.,;?!()\[\]“”]|'s|n't")  # These stand alone in tokenised text.
_ATTACHED = re.compile(
    r"""[(\["“]\S+|\S*[\w)\]%][,;:?!)\]"”]+\.?|\w+(n't|'(s|re|ve|ll|d|m))""", re.IGNORECASE
)
# Addresses, and the signs in AT&T, US$ and '90s. NLTK would cut them, though treebanks don't, so
# a stand-in character takes their place while it runs.
_STAND_IN = "\ufdd0"
_UNCUT = re.compile(
    r"\b(?:\w+://|www\.)\S*[\w/]|(?<![\w.+-])[\w.+-]+@[\w.-]*\w"
    rf"|(?<=\w)&(?=\w)|(?<=[A-Z])\$|(?<!\S)'(?=\d0s\b)|{_STAND_IN}"
)
_BEFORE_AN_AMOUNT = re.compile(r"(?:(?<=[£€¥])|(?<=[A-Z]\$))(?=\d)")
_OPENING_QUOTE = re.compile(r"(?<![^ (\[])['‘](?=[^\W\d].*\S'(\W|$))")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters: scripts without spaces.
_UNSPACED = "[\u0e01-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uff66-\uff9f]"
# Signs of several such words run together: no space at all, a stop attached, or a very long run.
_RUN_TOGETHER = re.compile(rf"^\S{{2,}}$|{_UNSPACED}[。、，！？]|{_UNSPACED}{{25}}")


@dataclass(frozen=True)
class Tokeniser:
    """The Penn Treebank's conventions, and those that this treebank's sentences show."""

    treebank: Sequence[Sequence[str]]

    def sentences(self, text: str) -> list[str]:
        """The sentences of running text, each with single spaces."""
        return [sentence for passage in self._passages(text) for sentence in self._split(passage)]

    def words(self, text: str) -> list[str]:
        """The words of a line of text. One that has been tokenised is only split at spaces."""
        _check_spaced(text)
        if self._is_tokenised(text.replace("’", "'").split()):
            return text.split()
        return [word for sentence in self._split(text) for word in self._words(sentence)]

    def _passages(self, text: str) -> Iterator[str]:
        """Paragraphs, headings and the items of lists, each as one line."""
        for paragraph in re.split(r"\n\s*\n", "\n".join(text.splitlines()).strip()):
            lines = [" ".join(line.split()) for line in paragraph.split("\n")]
            full = _FULL_LINE * max((len(line) for line in lines if " " in line), default=0)
            passage = ""
            for line, after in pairwise([*lines, ""]):
                before_capital = next(filter(str.isalpha, after), "").isupper()
                starts_sentence = passage[-1:] in ".?!"
                can_end = line.rpartition(" ")[2] not in self._never_last
                is_heading = len(line) < full and starts_sentence and before_capital and can_end
                # A word that was cut at a hyphen goes on without a space.
                passage += line if re.fullmatch(r"(\w-)?", passage[-2:]) else f" {line}"
                if is_heading or not after or after.startswith(_BULLETS):
                    yield passage
                    passage = ""

    def _split(self, passage: str) -> list[str]:
        """Punkt's sentences. Any initials in the passage count as abbreviations."""
        known = copy(self._punkt_parameters)
        initials = {word[:-1].lower() for word in _INITIALS.findall(passage)}
        known.abbrev_types = known.abbrev_types | initials
        spans: list[tuple[int, int]] = []
        for start, end in PunktSentenceTokenizer(known).span_tokenize(passage):
            if spans and self._is_false_break(passage[slice(*spans[-1])], passage[start:end]):
                start, _ = spans.pop()
            spans.append((start, end))
        return [passage[start:end] for start, end in spans]

    def _is_false_break(self, before: str, after: str) -> bool:
        """Punkt ends a sentence at `"Go!" he said`, and at any abbreviation that it doesn't know.
        But a writer who uses capitals seldom starts one with a word in lower case."""
        if not any(map(str.isalpha, before)):
            return True  # a number in a list
        last, first = before.rpartition(" ")[2], re.split(r"\W", after, maxsplit=1)[0]
        is_full_stop = last == "." or (last.endswith(".") and last[:-1] in self._counts)
        return first.isalpha() and first.islower() and not before.islower() and not is_full_stop

    def _words(self, sentence: str) -> list[str]:
        text = sentence.replace("’", "'").replace("…", "...").replace("\N{SOFT HYPHEN}", "")
        text = _OPENING_QUOTE.sub("` " if "`" in self._counts else " ' ", text)
        text = _BEFORE_AN_AMOUNT.sub(" ", text)
        uncut = iter(_UNCUT.findall(text))
        tokens = NLTKWordTokenizer().tokenize(_UNCUT.sub(_STAND_IN, text))
        for at, (before, token) in enumerate(pairwise(tokens)):
            # NLTK takes the last stop for the sentence's alone, even that of U.S.
            word = before + token
            if token == "." and (word in self._abbreviations or _INITIALS.fullmatch(word)):
                tokens[at : at + 2] = [word, "."] if self._repeats_stop else [word]
                break
        words = (word for token in tokens for word in self._cut_at_signs(token))
        return [re.sub(_STAND_IN, lambda _: next(uncut), word) for word in words]

    def _cut_at_signs(self, token: str) -> list[str]:
        """As the treebank has it: `wild-type` may be three words, and `anti-viral` one."""
        if plain(token) != token or token == "--" or zeroed(token) in self._kept_whole:
            return [token]
        words: list[str] = []
        is_unfinished = False  # The last word takes the next piece too, unless that is a word.
        for piece in _PIECE.findall(token):
            longer = "".join(words[-1:]) + piece
            is_word = piece in self.separate and longer.lower() not in self.prefixes
            if words and ((is_unfinished and not is_word) or zeroed(longer) in self._kept_whole):
                words[-1] = longer
            else:
                words.append(piece)
            is_unfinished = not is_word
        return words

    def _is_tokenised(self, chunks: list[str]) -> bool:
        """Whether some punctuation stands apart, and none is attached to a word."""
        if not any(_APART.fullmatch(plain(chunk)) for chunk in chunks):
            return False
        new = [chunk for chunk in chunks if chunk not in self._counts]
        # A stop may be an abbreviation's, but hardly at the very end, or after a plain word.
        stems = [chunk[:-1] for chunk in new if re.search(r"[^.]\.$", chunk)]
        has_full_stop = any(
            f"{stem}." == chunks[-1] or stem in self._counts or re.fullmatch("[a-z]{4,}", stem)
            for stem in stems
        )
        return not has_full_stop and not any(map(_ATTACHED.fullmatch, new))

    # What the treebank shows.

    @cached_property
    def separate(self) -> frozenset[str]:
        """The signs that are mostly words of their own, as a hyphen may be."""
        apart, joined = (Counter(piece[-1] for piece in c.elements()) for c in self._sign_counts)
        return frozenset(apart - joined)

    @cached_property
    def prefixes(self) -> frozenset[str]:
        """Those that keep such a sign all the same, as anti- may."""
        apart, joined = self._sign_counts
        signs = self.separate - {","}  # 1,000 says nothing of 1,2.
        return frozenset(piece for piece in joined - apart if piece[-1] in signs)

    @cached_property
    def _sign_counts(self) -> tuple[Counter[str], Counter[str]]:
        """How often a piece such as `anti-` is two words, and how often it starts one."""
        signs = {word for word in self._counts if re.fullmatch(_SIGN, word)}
        pairs = (pair for sentence in self.treebank for pair in pairwise(["", *sentence]))
        apart = Counter(before.lower() + word for before, word in pairs if word in signs)
        joined = Counter[str]()
        for word, count in self._counts.items():
            if found := re.match(rf"\w+{_SIGN}(?=\w)", plain(word).lower()):
                joined[found[0]] += count
        return apart, joined

    @cached_property
    def _kept_whole(self) -> set[str]:
        """Recurring words that hold a sign, such as Ca2+ or 10:30, with 0 for each digit."""
        counts = Counter[str]()
        for word, count in self._counts.items():
            counts[zeroed(plain(word))] += count
        return {word for word in counts if counts[word] > 1 and re.search(_SIGN, word)}

    @cached_property
    def _abbreviations(self) -> set[str]:
        """Words of several letters that mostly end in a stop of their own, such as Inc."""
        counts = self._counts
        stopped = (word for word in counts if re.fullmatch(r".+[^\W\d]\.", word))
        return {word for word in stopped if counts[word] > counts[word[:-1]]}

    @cached_property
    def _repeats_stop(self) -> bool:
        """Whether a sentence that ends in an abbreviation has another stop after it."""
        ends = [["", *sentence][-2:] for sentence in self.treebank if sentence]
        repeated = sum(before in self._abbreviations and last == "." for before, last in ends)
        return repeated >= sum(last in self._abbreviations for _, last in ends)

    @cached_property
    def _never_last(self) -> set[str]:
        """Words such as "the" and "of"."""
        lasts = {word for sentence in self.treebank for word in sentence[-2:]}  # one may be a stop
        return {word for word in self._counts.keys() - lasts if word.islower()}

    @cached_property
    def _punkt_parameters(self) -> PunktParameters:
        counts, firsts = self._counts, Counter(words[0] for words in self.treebank if words)
        # Words such as "The" start a sentence even after an abbreviation. Punkt takes them so once
        # it has seen them in lower case, in the middle of a sentence.
        capitalised = (word for word in firsts if counts[word.lower()] > counts[word])
        openers = (word.lower() for word in capitalised if 2 * firsts[word] > counts[word])
        known = PunktTrainer(" ".join(["...", *filter(str.isalpha, openers)])).get_params()
        # Punkt ignores case. So where "no" or "ms" is a word, it abbreviates only before a number.
        stems = Counter(_ABBREVIATIONS.split())
        for word in self._abbreviations:
            stems[word[:-1].lower()] += counts[word]
        known.abbrev_types = {stem for stem in stems if stems[stem] > counts[stem]}
        known.collocations = {(stem, "##number##") for stem in [*stems, *_BEFORE_A_NUMBER.split()]}
        return known

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(word for sentence in self.treebank for word in sentence)


def _check_spaced(text: str) -> None:
    letters = sum(map(str.isalpha, text))
    if 2 * len(re.findall(_UNSPACED, text)) > letters and _RUN_TOGETHER.search(text):
        raise InputError(
            f"{text!r:.40} is not cut into words. Put spaces between them as the treebank would, "
            "with a segmenter such as MeCab or jieba, or give a list of words"
        )
