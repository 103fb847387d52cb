"""The guide's one file of preferences attaches every *with* phrase of twenty sentences."""

import re
from pathlib import Path

from gramnet import compile_grammar

GUIDE = Path(__file__).parents[2] / "docs/parse-with-a-grammar.md"
WANTED = {
    "Ann ate noodles with chopsticks": "VP",
    "Ann ate noodles with prawns": "NP",
    "Bob eats rice with a fork": "VP",
    "Bob eats rice with hot sauce": "NP",
    "the cook devoured the soup with a spoon": "VP",
    "the old cook devoured the hot soup with the noodles": "NP",
    "today Ann ate the prawns with old wooden chopsticks": "VP",
    "today Bob will eat soup with rice": "NP",
    "Ann will eat the rice with a spoon": "VP",
    "Ann and Bob ate prawns with sauce": "NP",
    "Ann and the cook ate rice and prawns with chopsticks": "VP",
    "Bob ate noodles with a fork and a spoon": "VP",
    "Bob ate noodles with prawns and sauce": "NP",
    "Ann said that Bob ate the soup with a fork": "VP",
    "the cook said that Ann eats soup with prawns": "NP",
    "Ann ate noodles with prawns with chopsticks": "NP VP",
    "Bob devoured rice with hot sauce with a wooden spoon": "NP VP",
    "Ann eats soup with noodles with sauce": "NP NP",
    "Bob will eat the soup with rice and prawns with the old spoon": "NP VP",
    "today the cook said that Bob ate rice with prawns with sauce with a fork": "NP NP VP",
}


def attachments(tree):
    for child in tree.children:
        if not isinstance(child, str):
            yield from [tree.label] * (child.label == "PP")
            yield from attachments(child)


def test_each_phrase_is_attached_as_meaning_prefers():
    files = dict(re.findall(r"(?s)cat > (\S+) <<'END'\n(.*?)END", GUIDE.read_text("utf-8")))
    parses = compile_grammar(files["meals.cfg"]).parse_all(WANTED, preferences=files["roles.txt"])
    assert {p.sentence: " ".join(attachments(p.tree)) for p in parses if p.exact} == WANTED
