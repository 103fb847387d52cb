"""The built-in treebank: a few model-labelled trees about life by a river."""

from importlib.resources import files

SAMPLE = str(files("gramnet.text") / "corpus" / "river.mrg")
NAME = "the built-in sample"
CAVEAT = (
    "This parser learned from the built-in sample, a few dozen model-labelled trees. Its figures "
    "and parses say nothing about English: give data.train to learn from a real treebank."
)
