"""Draw the stand-in corpus from its grammar: python scripts/make_standin.py [FOLDER] [--seed N]

Good and bad sentences are drawn alike, so that only the violation tells them apart: choose a
violation, draw a sentence that it can spoil, and for a bad one spoil it.
"""

import argparse
import random
import re
from pathlib import Path

import nltk

from gramnet.data.categories import encodings
from gramnet.data.standin import CORPUS
from gramnet.files import read_text, write_text

MAX_WORDS = 15
SIZES = {"train": {True: 184, False: 181}, "test": {True: 96, False: 39}}
TABLE_1 = [
    ("I am eager for John to be here", True, "case filter"),
    ("I am eager John to be here", False, "case filter"),
    ("I am eager to be here", True, "case filter"),
]

# Each inserts, deletes or replaces one word. It rewrites the sequence of the words' rules.
VIOLATIONS = {
    "case filter": [("c_for ", ""), ("p1_of ", "")],
    "complementation": [
        (r"(v[79](_s)?) (?=n4 p1_infinitive)", r"\1 c_for "),
        (r"(v[79](_s)?) n4 (?=p1_infinitive)", r"\1 "),
    ],
    "raising": [
        (r"n3 (?=(v3_s|v2_s a[34]) c_that)", "n4 "),
        (r"(v3|v3_s|a3) (?=p1_infinitive)", r"\1 n4 "),
    ],
    "transitivity": [(r"(v4|v4_s) $", r"\1 n4 "), (r"(v5|v5_s) n4 $", r"\1 ")],
    "double objects": [(r"(?<=n2_thing )p1_to (?=n4)", "")],
    "wh-question": [(r"^(n1_who v1 .*(v5|v5_s|p1_to)) $", r"\1 n4 ")],
    "that-trace": [(r"v9 (?=v\d_s)", "v9 c_that ")],
}

Row = tuple[str, bool, str]


class Fragment:
    """The grammar, with one exact recogniser over its words and one over their classes."""

    def __init__(self, source: str) -> None:
        self.grammar = nltk.CFG.fromstring(source)
        # The encoder also gives each sentence without its infinitival "to".
        by_class = re.sub(
            r"(?m)^([a-z]+\d?)(\w*) -> '.*$|^(mrkr) -> .*$", r"\1\2\3 -> '\1\3'", source
        )
        self.over_classes = nltk.CFG.fromstring(f"{by_class}\np1_infinitive ->")

    def draw(self, symbol: nltk.Nonterminal, rng: random.Random) -> str:
        """Return the word rules of a random derivation, each followed by a space."""
        rule = rng.choice(self.grammar.productions(symbol))
        if rule.is_lexical():
            return f"{symbol} "
        return "".join(self.draw(child, rng) for child in rule.rhs())

    def words(self, rules: list[str], rng: random.Random) -> list[str]:
        """Choose a word for each rule, repeating none where there is a choice."""
        words: list[str] = []
        for name in rules:
            choices = [rule.rhs()[0] for rule in self.grammar.productions(nltk.Nonterminal(name))]
            words.append(rng.choice([word for word in choices if word not in words] or choices))
        return words


def derives(grammar: nltk.CFG, words: list[str] | tuple[str, ...]) -> bool:
    return any(nltk.EarleyChartParser(grammar).parse(words))


def draw_row(fragment: Fragment, label: bool, rng: random.Random) -> Row | None:
    """Return None unless both recognisers confirm the label, for every encoding."""
    phenomenon = rng.choice(list(VIOLATIONS))
    pattern, replacement = rng.choice(VIOLATIONS[phenomenon])
    while not re.search(pattern, good := fragment.draw(fragment.grammar.start(), rng)):
        pass
    rules = (good if label else re.sub(pattern, replacement, good, count=1)).split()
    if max(len(rules), len(good.split())) > MAX_WORDS:
        return None
    words = fragment.words(rules, rng)
    text = " ".join(words).replace(" 's", "'s")
    text = text[0].upper() + text[1:] + ("?" if rules[0].startswith("n1") else ".")
    intended = tuple(name.split("_")[0] for name in rules)
    if intended != encodings(text)[-1] or derives(fragment.grammar, words) != label:
        return None
    if any(derives(fragment.over_classes, classes) != label for classes in encodings(text)):
        return None
    return text, label, phenomenon


def make(seed: int) -> dict[str, list[Row]]:
    """Draw all sentences, no two with an encoding in common, then split them at random."""
    rng = random.Random(seed)
    fragment = Fragment(read_text(CORPUS / "fragment.cfg"))
    seen = {classes for text, _, _ in TABLE_1 for classes in encodings(text)}
    parts: dict[str, list[Row]] = {"train": [], "test": []}
    for label in (True, False):
        held_out = SIZES["test"][label]
        wanted = held_out + SIZES["train"][label] - sum(row[1] == label for row in TABLE_1)
        rows: list[Row] = []
        while len(rows) < wanted:
            row = draw_row(fragment, label, rng)
            if row and seen.isdisjoint(encodings(row[0])):
                seen.update(encodings(row[0]))
                rows.append(row)
        rng.shuffle(rows)
        parts["test"] += rows[:held_out]
        parts["train"] += rows[held_out:]
    for rows in parts.values():
        rng.shuffle(rows)
    parts["train"][:0] = TABLE_1
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw the stand-in corpus from its grammar.")
    parser.add_argument("folder", nargs="?", type=Path, default=CORPUS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name, rows in make(arguments.seed).items():
        lines = [f"{text}\t{int(label)}\t{phenomenon}\n" for text, label, phenomenon in rows]
        write_text(
            arguments.folder / f"{name}.tsv", "".join(["sentence\tlabel\tphenomenon\n", *lines])
        )


if __name__ == "__main__":
    main()
