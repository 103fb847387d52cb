"""A stand-in for Roa and Nino's (2003) corpus, which is not public.

Its sentences are drawn from corpus/fragment.cfg, a model-written grammar, and labelled by it.
"""

from pathlib import Path

from gramnet.data.examples import Example
from gramnet.data.reading import read_labelled

CORPUS = Path(__file__).with_name("corpus")


def standin() -> tuple[list[Example], list[Example]]:
    """Return (train, test): 184 good and 181 bad sentences, then 96 and 39, as in the paper."""
    return read_labelled(CORPUS / "train.tsv").examples, read_labelled(CORPUS / "test.tsv").examples
