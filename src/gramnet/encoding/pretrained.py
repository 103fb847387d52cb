"""Sentences as the token vectors of a frozen Hugging Face model."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from gramnet.encoding.symbols import Encoding
from gramnet.errors import InputError
from gramnet.files import replacing
from gramnet.networks.batch import Sequences

_SENTENCES_AT_ONCE = 64
_CACHE_VERSION = 1


@dataclass(frozen=True)
class PretrainedEncoder:
    """One layer's vectors, standardised by the training set's `mean` and `deviation`.

    Layer 0 is the embeddings; None is five sixths of the way up, such as 10 of 12.
    """

    kind: Literal["pretrained"]
    model: str
    layer: int | None
    mean: tuple[float, ...] = ()
    deviation: tuple[float, ...] = ()
    cache: str | None = None  # a folder
    device: str = "cpu"

    @property
    def features(self) -> int:
        return len(self.mean)

    def encodings(self, text: str) -> list[Encoding]:
        return [(text,)]

    def fitted(self, encodings: Sequence[Encoding]) -> "PretrainedEncoder":
        deviation, mean = torch.std_mean(self._cached(encodings)[0].float(), dim=0)
        deviation = deviation.clamp(min=1e-4)
        return replace(self, mean=tuple(mean.tolist()), deviation=tuple(deviation.tolist()))

    def sequences(self, encodings: Sequence[Encoding], labels: Sequence[bool]) -> Sequences:
        vectors, lengths = self._cached(encodings)
        inputs = vectors.float().sub_(torch.tensor(self.mean)).div_(torch.tensor(self.deviation))
        return Sequences.of(inputs, lengths, labels)

    def _cached(self, encodings: Sequence[Encoding]) -> tuple[Tensor, list[int]]:
        texts = [text for (text,) in encodings]
        if self.cache is None:
            return self._vectors(texts)
        key = json.dumps([_CACHE_VERSION, self.model, self.layer, texts])
        path = Path(self.cache, hashlib.sha256(key.encode()).hexdigest()[:32] + ".pt")
        if not path.exists():
            computed = self._vectors(texts)
            with replacing(path) as scratch:
                torch.save(computed, scratch)
        return torch.load(path, weights_only=True)

    @torch.no_grad()
    def _vectors(self, texts: list[str]) -> tuple[Tensor, list[int]]:
        """[tokens, width] in half precision, sentence after sentence, and each one's length."""
        tokenizer, model = _load(self.model)
        depth = model.config.num_hidden_layers
        layer = round(depth * 5 / 6) if self.layer is None else self.layer
        if layer > depth:
            raise InputError(f"data.layer={layer}: {self.model} has layers 0 to {depth}")
        tokens = tokenizer(texts)["input_ids"]
        order = sorted(range(len(texts)), key=lambda index: len(tokens[index]))
        if len(tokens[order[-1]]) > tokenizer.model_max_length:
            raise InputError(
                f"the sentence that starts {texts[order[-1]][:40]!r} is past {self.model}'s limit "
                f"of {tokenizer.model_max_length} tokens"
            )
        vectors = [torch.empty(0, model.config.hidden_size, dtype=torch.bfloat16)] * len(texts)
        order = [index for index in order if tokens[index]]
        starts = range(0, len(order), _SENTENCES_AT_ONCE)
        console = Console(stderr=True)
        model.to(self.device)
        for start in track(starts, "token vectors", console=console, disable=len(starts) < 4):
            chosen = order[start : start + _SENTENCES_AT_ONCE]
            rows = [torch.tensor(tokens[index]) for index in chosen]
            padded = torch.nn.utils.rnn.pad_sequence(rows, True, tokenizer.pad_token_id or 0)
            mask = torch.arange(padded.shape[1]) < torch.tensor([[len(row)] for row in rows])
            output = model(
                input_ids=padded.to(self.device),
                attention_mask=mask.long().to(self.device),
                output_hidden_states=True,
            )
            for index, states in zip(chosen, output.hidden_states[layer].cpu(), strict=True):
                vectors[index] = states[: len(tokens[index])].bfloat16()
        return torch.cat(vectors), [len(row) for row in tokens]


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    try:
        import transformers
    except ImportError as error:
        raise InputError('this needs the pretrained extra: pip install ".[pretrained]"') from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"data.model={name}: the model could not be loaded: {cause}") from error
    return tokenizer, (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
