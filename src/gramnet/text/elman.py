"""A small model-written language of nouns and verbs, in the manner of Elman (1990)."""

import random

NAME = "a small generated language, in the manner of Elman (1990)"
CAVEAT = (
    "This network learned from a built-in toy language of 20 words. Its figures and probabilities "
    "say nothing about English: give data.train to learn from real sentences."
)
NOUNS = {
    "human": ("man", "woman", "boy", "girl"),
    "animal": ("cat", "dog", "mouse"),
    "food": ("bread", "cookie", "sandwich"),
    "fragile": ("glass", "plate"),
}
VERBS = {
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
    rng, words = random.Random(seed), NOUNS | VERBS
    frames = rng.choices(_FRAMES, k=count)
    return [" ".join(rng.choice(words[kind]) for kind in frame.split()) for frame in frames]
