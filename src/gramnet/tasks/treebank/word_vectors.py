"""A frozen language model's vector for each word: the mean over the word's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gramnet.errors import InputError
from gramnet.nn.pretrained import FrozenModel, full_name, load_frozen_model
from gramnet.sequences import Sequences
from gramnet.tasks.treebank.words import plain_words

_USUAL_HEIGHT = 2 / 3  # of the layer: syntax shows best in the middle ones
_LONGEST_WINDOW = 1024  # tokens, for a model that states no limit
_LARGEST = 6e4  # about the most that half precision holds


@dataclass(frozen=True)
class WordVectors:
    model: str
    layer: int
    width: int
    fingerprint: str

    @classmethod
    def of(cls, name: str, layer: int | None) -> "WordVectors":
        frozen = load_frozen_model(full_name(name))
        layer = frozen.layer(layer, _USUAL_HEIGHT)
        return cls(frozen.name, layer, frozen.width, frozen.fingerprint)

    def encode(
        self, sentences: Sequence[Sequence[str]], device: torch.device, cache: str | None = None
    ) -> Sequences:
        """[words, width] in half precision. `cache` is a folder that keeps them between runs."""
        frozen = load_frozen_model(self.model, self.fingerprint)
        compute = partial(self._computed, frozen, sentences, device)
        vectors = frozen.cached(cache, ["words", self.layer, sentences], compute)
        return Sequences.of_flat(vectors.numpy(), [len(words) for words in sentences])

    def _computed(
        self, frozen: FrozenModel, sentences: Sequence[Sequence[str]], device: torch.device
    ) -> Tensor:
        (rows, owners), words = _windows(frozen, sentences), sum(map(len, sentences))
        counts = torch.cat(owners).bincount(minlength=words + 1)
        vectors = torch.zeros(words + 1, self.width, dtype=torch.half)
        # Where the processor has it, bfloat16 is about three times as quick.
        is_quick = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
        for index, found in frozen.token_vectors(rows, self.layer, device, halved=is_quick):
            shares = found.clamp(-_LARGEST, _LARGEST) / counts[owners[index], None]
            vectors.index_add_(0, owners[index], shares.half())
        return vectors[:words]


def _windows(
    frozen: FrozenModel, sentences: Sequence[Sequence[str]]
) -> tuple[list[list[int]], list[Tensor]]:
    """Each sentence's tokens, in pieces that the model can take, and the word of each token.

    Words are numbered through all the sentences. The model's own marks get the number after those.
    """
    if not frozen.tokenizer.is_fast:
        raise InputError(f"data.model={frozen.name}: its tokeniser can't tell a token's word")
    spelled = [plain_words(words) for words in sentences]
    tokenised = frozen.tokenizer(
        [" ".join(words) for words in spelled],
        truncation=True,
        max_length=min(frozen.limit, _LONGEST_WINDOW),
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    firsts = np.cumsum([0, *map(len, spelled)])
    owners = []
    for offsets, row in zip(
        tokenised["offset_mapping"], tokenised["overflow_to_sample_mapping"], strict=True
    ):
        starts, ends = np.array(offsets, int).reshape(-1, 2).T  # in characters
        word = np.searchsorted(np.cumsum([len(word) + 1 for word in spelled[row]]), ends, "right")
        owners.append(torch.tensor(np.where(starts < ends, firsts[row] + word, firsts[-1])))
    return tokenised["input_ids"], owners
