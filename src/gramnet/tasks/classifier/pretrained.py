"""Sentences as the token vectors of a frozen Hugging Face model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.pretrained import load_frozen_model
from gramnet.sequences import Sequences
from gramnet.text.encoders import Encoding
from gramnet.text.english.tagging import TAGGER

_USUAL_HEIGHT = 5 / 6  # of the layer: 10 of 12


@dataclass(frozen=True)
class PretrainedEncoder:
    """One layer's vectors, standardised by the training set's `mean` and `deviation`."""

    kind: Literal["pretrained"]
    model: str
    layer: int | None
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    cache: str | None = None  # a folder
    device: str = "cpu"
    fingerprint: str | None = None  # of the model; runs of format 1 have none
    tagger: int = TAGGER  # of the symbols that its automaton reads

    @property
    def features(self) -> int:
        return len(self.mean)

    def encodings(self, text: str) -> list[Encoding]:
        return [(text,)]

    def fitted(self, encodings: Sequence[Encoding]) -> "PretrainedEncoder":
        known = replace(self, fingerprint=load_frozen_model(self.model).fingerprint)
        deviation, mean = torch.std_mean(known._cached(encodings)[0].float(), dim=0)
        deviation = deviation.clamp(min=1e-4)
        return replace(known, mean=tuple(mean.tolist()), deviation=tuple(deviation.tolist()))

    def sequences(self, encodings: Sequence[Encoding]) -> Sequences:
        vectors, lengths = self._cached(encodings)
        inputs = vectors.float().sub_(torch.tensor(self.mean)).div_(torch.tensor(self.deviation))
        return Sequences.of_flat(inputs.numpy(), lengths)

    def _cached(self, encodings: Sequence[Encoding]) -> tuple[Tensor, list[int]]:
        frozen = load_frozen_model(self.model, self.fingerprint)
        layer, texts = frozen.layer(self.layer, _USUAL_HEIGHT), tuple(t for (t,) in encodings)
        compute = partial(_vectors, self.model, frozen.fingerprint, layer, texts, self.device)
        return frozen.cached(self.cache, ["tokens", layer, texts], compute)


@lru_cache(maxsize=2)  # A fit reads its training and validation sentences more than once.
def _vectors(
    name: str, fingerprint: str, layer: int, texts: tuple[str, ...], device: str
) -> tuple[Tensor, list[int]]:
    """[tokens, width] in half precision, sentence after sentence, and each one's length."""
    frozen = load_frozen_model(name, fingerprint)
    rows = frozen.tokenizer(list(texts), verbose=False)["input_ids"]
    for text, row in zip(texts, rows, strict=True):
        if len(row) > frozen.limit:
            raise InputError(
                f"the sentence that starts {text[:40]!r} is past {name}'s limit "
                f"of {frozen.limit} tokens"
            )
    lengths = [len(row) for row in rows]
    vectors = torch.empty(sum(lengths), frozen.width, dtype=torch.bfloat16)
    by_sentence = vectors.split(lengths)
    for index, found in frozen.token_vectors(rows, layer, device):
        by_sentence[index].copy_(found)
    return vectors, lengths
