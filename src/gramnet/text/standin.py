"""A stand-in for Roa and Nino's (2003) corpus, which is not public.

Its sentences are drawn from corpus/fragment.cfg, a model-written grammar, and labelled by it.
"""

from pathlib import Path

from gramnet.text.examples import Example
from gramnet.text.reading import read_labelled

CORPUS = Path(__file__).with_name("corpus")
NAME = "the stand-in corpus"
CAVEAT = (
    "This network learned from the stand-in corpus, 365 sentences drawn from a toy grammar. Its "
    "figures and verdicts say nothing about English: give data.train to learn from real sentences."
)


def standin(group_column: str | None = None) -> tuple[list[Example], list[Example]]:
    """Return (train, test): 184 good and 181 bad sentences, then 96 and 39, as in the paper."""
    train, test = (
        read_labelled(CORPUS / name, group_column=group_column)
        for name in ("train.tsv", "test.tsv")
    )
    return train.examples, test.examples
