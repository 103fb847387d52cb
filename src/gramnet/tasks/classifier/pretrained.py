"""Sentences as the token vectors of a frozen Hugging Face model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.disk_cache import cached_file
from gramnet.nn.frozen_model import load_frozen_model
from gramnet.progress import ProgressBar
from gramnet.sequences import Sequences
from gramnet.text.english.tagging import TAGGER
from gramnet.text.symbols import Encoding

_SENTENCES_AT_ONCE = 64
_CACHE_VERSION = 2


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
        fingerprint = load_frozen_model(self.model, self.fingerprint).fingerprint
        source = (self.model, fingerprint, self.layer, tuple(text for (text,) in encodings))
        if self.cache is None:
            return _vectors(*source, self.device)
        path = cached_file(
            self.cache,
            "{}.pt",
            [_CACHE_VERSION, *source[1:]],
            lambda file: torch.save(_vectors(*source, self.device), file),
        )
        return torch.load(path, weights_only=True)


@lru_cache(maxsize=2)  # A fit reads its training and validation sentences more than once.
@torch.no_grad()
def _vectors(
    name: str, fingerprint: str, layer: int | None, texts: tuple[str, ...], device: str
) -> tuple[Tensor, list[int]]:
    """[tokens, width] in half precision, sentence after sentence, and each one's length."""
    frozen = load_frozen_model(name, fingerprint)
    tokenizer, model, layer = frozen.tokenizer, frozen.model.to(device), frozen.layer(layer)
    tokens = tokenizer(list(texts), verbose=False)["input_ids"]
    order = sorted(range(len(texts)), key=lambda index: len(tokens[index]))
    if len(tokens[order[-1]]) > frozen.limit:
        raise InputError(
            f"the sentence that starts {texts[order[-1]][:40]!r} is past {name}'s limit "
            f"of {frozen.limit} tokens"
        )
    vectors = [torch.empty(0, model.config.hidden_size, dtype=torch.bfloat16)] * len(texts)
    order = [index for index in order if tokens[index]]
    with ProgressBar("token vectors", len(order), unit="sentence", leave=False) as bar:
        for start in range(0, len(order), _SENTENCES_AT_ONCE):
            chosen = order[start : start + _SENTENCES_AT_ONCE]
            rows = [torch.tensor(tokens[index]) for index in chosen]
            padded = torch.nn.utils.rnn.pad_sequence(rows, True, tokenizer.pad_token_id or 0)
            mask = torch.arange(padded.shape[1]) < torch.tensor([[len(row)] for row in rows])
            output = model(
                input_ids=padded.to(device),
                attention_mask=mask.long().to(device),
                output_hidden_states=True,
            )
            for index, states in zip(chosen, output.hidden_states[layer].cpu(), strict=True):
                vectors[index] = states[: len(tokens[index])].bfloat16()
            bar.update(len(chosen))
    return torch.cat(vectors), [len(row) for row in tokens]
