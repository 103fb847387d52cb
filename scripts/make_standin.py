"""Draw the stand-in corpus from its grammar: python scripts/make_standin.py [FOLDER] [--seed N]

A good sentence is a random derivation; a bad one is a derivation with one word spoiled.
"""

import argparse
import random
import re
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import nltk

from gramnet.files import read_text, write_text
from gramnet.grammar.language import recognises
from gramnet.grammar.reading import grammar_from_text
from gramnet.text.english import classes as word_classes
from gramnet.text.toy_corpora import CORPUS

MAX_WORDS = 15
TRAINING_SENTENCES = {True: 184, False: 181}
TEST_SENTENCES = {True: 96, False: 39}
# For each label. With many more, 20 units no longer come near the paper's training error.
TRAINING_PATTERNS = 40
# Which patterns are kept depends on the tagger, and the shipped corpus must stay as it is.
encodings = partial(word_classes.encodings, tagger=1)

# Each inserts, deletes or replaces one word. It rewrites the sequence of the words' rules.
VIOLATIONS = {
    "case filter": [("c_for ", ""), ("p1_of ", "")],
    "complementation": [(r"(v7|v7_s) (?=n4)", r"\1 c_for ")],
    "raising": [
        (r"v9(_s)? (?=c_that n4 v2_s)", r"v3\1 "),
        ("a3 (?=p1_infinitive)", "a3 n4 "),
    ],
    "transitivity": [(r"^(?!.*(v9|p1_infinitive))(.*v4(_s)?) $", r"\2 n4 ")],
    "double objects": [(r"(?<=n2_thing )p1_to (?=n4)", "")],
    "wh-question": [(r"^(n1_who .*(v5|v5_s)) $", r"\1 n4 ")],
    "that-trace": [(r"v9 (?=v\d_s)", "v9 c_that ")],
}


class Row(NamedTuple):
    sentence: str
    label: bool
    violation: str = ""


class Pattern(NamedTuple):
    """A sentence before its words are chosen: the name of each word's rule."""

    rules: list[str]
    label: bool
    violation: str


TABLE_1 = {
    Row("I am eager for John to be here", True): "c_for n4",
    Row("I am eager John to be here", False, "case filter"): "n4",
    Row("I am eager to be here", True): "",
}
TABLE_1_RULES = "n4 v2_s a2_eager {} p1_infinitive v2 adv_here"


class Fragment:
    """The grammar, once over its words and once over their classes."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        source = read_text(CORPUS / "fragment.cfg")
        self.grammar = nltk.CFG.fromstring(source)
        classes = re.sub(r"(?m)^(([a-z]+\d?)\w*) -> [\"'].*", r"\1 -> '\2'", source)
        # The encoder also gives each sentence without its infinitival "to".
        self.over_classes = grammar_from_text(f"{classes}\np1_infinitive ->")

    def derivation(self, symbol: nltk.Nonterminal) -> str:
        """Return the word rules of a random derivation, each followed by a space."""
        rule = self.rng.choice(self.grammar.productions(symbol))
        return f"{symbol} " if rule.is_lexical() else "".join(map(self.derivation, rule.rhs()))

    def pattern(self, label: bool) -> Pattern:
        start = self.grammar.start()
        if label:
            return Pattern(self.derivation(start).split(), True, "")
        violation = self.rng.choice(list(VIOLATIONS))
        place, replacement = self.rng.choice(VIOLATIONS[violation])
        while not re.search(place, good := self.derivation(start)):
            pass
        return Pattern(re.sub(place, replacement, good, count=1).split(), False, violation)

    def worded(self, pattern: Pattern) -> Row:
        """Choose a word for each rule, repeating none where there is a choice."""
        words: list[str] = []
        for name in pattern.rules:
            choices = [rule.rhs()[0] for rule in self.grammar.productions(nltk.Nonterminal(name))]
            words.append(self.rng.choice([w for w in choices if w not in words] or choices))
        text = " ".join(words).replace(" 's", "'s") + ("?" if words[0] == "who" else ".")
        return Row(text[0].upper() + text[1:], pattern.label, pattern.violation)

    def confirms(self, row: Row) -> bool:
        """Whether an exact chart gives each encoding the row's label.

        A bad sentence is then outside the grammar too, and shares no encoding with a good one.
        """
        verdicts = {recognises(self.over_classes, classes) for classes in encodings(row.sentence)}
        return verdicts == {row.label}


def make(seed: int) -> dict[str, list[Row]]:
    """Draw patterns, no two with an encoding in common, and split them at random."""
    rng = random.Random(seed)
    fragment = Fragment(rng)
    seen = {classes for row in TABLE_1 for classes in encodings(row.sentence)}
    train = list(TABLE_1)
    test: list[Row] = []
    for label in (True, False):
        patterns: list[Pattern] = []
        while len(patterns) < TRAINING_PATTERNS + TEST_SENTENCES[label]:
            pattern = fragment.pattern(label)
            row = fragment.worded(pattern)
            is_new = seen.isdisjoint(encodings(row.sentence))
            if len(pattern.rules) <= MAX_WORDS and is_new and fragment.confirms(row):
                seen.update(encodings(row.sentence))
                patterns.append(pattern)
        rng.shuffle(patterns)
        test += map(fragment.worded, patterns[TRAINING_PATTERNS:])
        from_table_1 = [
            Pattern(TABLE_1_RULES.format(middle).split(), label, row.violation)
            for row, middle in TABLE_1.items()
            if row.label == label
        ]
        kept = cycle(from_table_1 + patterns[:TRAINING_PATTERNS])
        while sum(row.label == label for row in train) < TRAINING_SENTENCES[label]:
            if (row := fragment.worded(next(kept))) not in train:
                train.append(row)
    return {"train": rng.sample(train, len(train)), "test": rng.sample(test, len(test))}


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw the stand-in corpus from its grammar.")
    parser.add_argument("folder", nargs="?", type=Path, default=CORPUS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name, rows in make(arguments.seed).items():
        lines = "".join(f"{row.sentence}\t{row.label:d}\t{row.violation}\n" for row in rows)
        write_text(arguments.folder / f"{name}.tsv", f"sentence\tlabel\tviolation\n{lines}")


if __name__ == "__main__":
    main()
