"""The sentences that a run learns from when the user gives none. Both sets are model-written.

A classifier gets a stand-in for Roa and Nino's (2003) corpus, which is not public. It is drawn from
corpus/fragment.cfg, and labelled by that grammar. A language model gets a small language of nouns
and verbs, in the manner of Elman (1990).
"""

import random
from pathlib import Path

from gramnet.text.examples import Example
from gramnet.text.reading import read_labelled

CORPUS = Path(__file__).with_name("corpus")
# Stored runs name their data with these words, so they must not change.
STANDIN = "the stand-in corpus"
ELMAN = "a small generated language, in the manner of Elman (1990)"

STANDIN_CAVEAT = (
    "Trained on a toy stand-in corpus, which says nothing about English. Set data.train=FILE."
)
ELMAN_CAVEAT = (
    "Trained on a toy language of 20 words, which says nothing about English. Set data.train=FILE."
)

_WORDS = {
    "human": ("man", "woman", "boy", "girl"),
    "animal": ("cat", "dog", "mouse"),
    "food": ("bread", "cookie", "sandwich"),
    "fragile": ("glass", "plate"),
    "rests": ("sleep", "think"),
    "perceives": ("see", "smell"),
    "eats": ("eat", "taste"),
    "destroys": ("break", "smash"),
}
_FRAMES = (
    "human rests",
    "animal rests",
    "human perceives animal",
    "human perceives food",
    "animal perceives human",
    "animal perceives food",
    "human eats food",
    "animal eats food",
    "human destroys fragile",
)


def elman_sentences(count: int, seed: int) -> list[str]:
    """Each takes one of the frames, and one word of each kind in it, all equally often."""
    rng = random.Random(seed)
    frames = rng.choices(_FRAMES, k=count)
    return [" ".join(rng.choice(_WORDS[kind]) for kind in frame.split()) for frame in frames]


def standin(group_column: str | None = None) -> tuple[list[Example], list[Example]]:
    """Return (train, test): 184 good and 181 bad sentences, then 96 and 39, as in the paper."""
    train, test = (
        read_labelled(CORPUS / name, group_column=group_column)
        for name in ("train.tsv", "test.tsv")
    )
    return train.examples, test.examples
