"""A frozen language model's vector for each word: the mean over the word's tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gramnet.errors import InputError
from gramnet.nn.disk_cache import cached_file
from gramnet.nn.frozen_model import FrozenModel, full_name, load_frozen_model
from gramnet.progress import ProgressBar
from gramnet.sequences import Sequences
from gramnet.tasks.treebank.spelling import plain_words

_TOKENS_AT_ONCE = 2048
_LONGEST_WINDOW = 1024  # tokens, for a model that states no limit
_CACHE_VERSION = 1


@dataclass(frozen=True)
class WordVectors:
    model: str
    layer: int
    width: int
    fingerprint: str

    @classmethod
    def of(cls, name: str, layer: int | None) -> "WordVectors":
        """By default two thirds of the way up: syntax shows best in the middle layers."""
        frozen = load_frozen_model(full_name(name))
        config = frozen.model.config
        layer = frozen.layer(round(config.num_hidden_layers * 2 / 3) if layer is None else layer)
        return cls(frozen.name, layer, config.hidden_size, frozen.fingerprint)

    def encode(
        self, sentences: Sequence[Sequence[str]], device: torch.device, cache: str | None = None
    ) -> Sequences:
        """[words, width] in half precision. `cache` is a folder that keeps them between runs."""
        frozen = load_frozen_model(self.model, self.fingerprint)
        if cache is None:
            vectors = self._computed(frozen, sentences, device)
        else:
            path = cached_file(
                cache,
                "words_{}.npy",
                [_CACHE_VERSION, self.fingerprint, self.layer, sentences],
                lambda file: np.save(file, self._computed(frozen, sentences, device)),
            )
            vectors = np.load(path)
        return Sequences.of_flat(vectors, [len(words) for words in sentences])

    @torch.no_grad()
    def _computed(
        self, frozen: FrozenModel, sentences: Sequence[Sequence[str]], device: torch.device
    ) -> np.ndarray:
        windows = sorted(_windows(frozen, sentences), key=lambda window: -len(window[0]))
        words = sum(map(len, sentences))
        counts = torch.cat([owners for _, owners in windows]).bincount(minlength=words + 1)
        vectors = torch.zeros(words + 1, self.width, dtype=torch.half)
        model, done = frozen.model.to(device), 0
        # Where the processor has it, bfloat16 is about three times as quick.
        is_quick = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
        with (
            ProgressBar("word vectors", len(windows), unit="sentence", leave=False) as bar,
            torch.autocast("cpu", torch.bfloat16, enabled=is_quick),
        ):
            while done < len(windows):
                size = max(1, _TOKENS_AT_ONCE // max(len(windows[done][0]), 1))
                tokens, owners = map(list, zip(*windows[done : done + size], strict=True))
                states = model(
                    input_ids=pad_sequence(tokens, True, frozen.tokenizer.pad_token_id or 0).to(
                        device
                    ),
                    attention_mask=pad_sequence(list(map(torch.ones_like, tokens)), True).to(
                        device
                    ),
                    output_hidden_states=True,
                ).hidden_states[self.layer]
                owner = pad_sequence(owners, True, words).flatten()
                shares = states.flatten(0, 1).float().cpu().clamp(-6e4, 6e4) / counts[owner, None]
                vectors.index_add_(0, owner, shares.half())
                done += size
                bar.update(len(tokens))
        return vectors[:words].numpy()


def _windows(
    frozen: FrozenModel, sentences: Sequence[Sequence[str]]
) -> list[tuple[Tensor, Tensor]]:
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
    windows = []
    for tokens, offsets, row in zip(
        *(tokenised[key] for key in ("input_ids", "offset_mapping", "overflow_to_sample_mapping")),
        strict=True,
    ):
        if tokens:
            starts, ends = np.array(offsets).T
            word = np.searchsorted(
                np.cumsum([len(word) + 1 for word in spelled[row]]), ends, "right"
            )
            owners = np.where(starts < ends, firsts[row] + word, firsts[-1])
            windows.append((torch.tensor(tokens), torch.tensor(owners)))
    return windows
