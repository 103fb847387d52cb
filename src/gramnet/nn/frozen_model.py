"""Loading a Hugging Face model whose weights stay as they are."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gramnet.errors import InputError

_UNUSED = "pooler."  # Many checkpoints lack it, and no hidden state passes through it.


class FrozenModel(NamedTuple):
    name: str
    tokenizer: Any
    model: Any
    limit: int  # tokens in a sentence
    fingerprint: str  # of the weights and the vocabulary

    def layer(self, asked: int | None) -> int:
        """Layer 0 is the embeddings; None is five sixths of the way up, such as 10 of 12."""
        depth = self.model.config.num_hidden_layers
        if asked is not None and asked > depth:
            raise InputError(f"data.layer={asked}: {self.name} has layers 0 to {depth}")
        return round(depth * 5 / 6) if asked is None else asked


def full_name(name: str) -> str:
    """A folder's absolute path, so that a run finds it from anywhere; or the name on the hub."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def load_frozen_model(name: str, fingerprint: str | None = None) -> FrozenModel:
    """With the `fingerprint` that a run stored, refuse a model that has changed since."""
    files = Path(name).iterdir() if Path(name).is_dir() else ()
    frozen = _load(name, max((file.stat().st_mtime_ns for file in files), default=0))
    if fingerprint not in (None, frozen.fingerprint):
        raise InputError(
            f"the model {name} has changed since this network was trained on it: its fingerprint "
            f"was {fingerprint}, and is {frozen.fingerprint}; put the old one back, or train again"
        )
    return frozen


@lru_cache(maxsize=1)
def _load(name: str, modified: int) -> FrozenModel:
    try:
        import transformers
    except ImportError as error:
        raise InputError('this needs the pretrained extra: pip install ".[pretrained]"') from error
    try:
        with _quiet(transformers.logging), torch.random.fork_rng(devices=[]):
            model, loading = transformers.AutoModel.from_pretrained(
                name, output_loading_info=True, trust_remote_code=False
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # Each format's library has errors of its own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"data.model={name}: the model could not be loaded: {cause}") from error
    unused = (_UNUSED, "decoder.") if model.config.is_encoder_decoder else (_UNUSED,)
    if missing := sorted(k for k in loading["missing_keys"] if not k.startswith(unused)):
        raise InputError(
            f"data.model={name}: its checkpoint lacks {len(missing)} of the model's weights, such "
            f"as {missing[0]}, so they would be random"
        )
    vocabulary = tokenizer.get_vocab()
    words = vocabulary.keys() - set(tokenizer.all_special_tokens)
    if len(words) < 2:
        raise InputError(f"data.model={name}: it has no vocabulary; save its tokeniser there too")
    model = (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
    if max(vocabulary[word] for word in words) >= len(model.get_input_embeddings().weight):
        raise InputError(f"data.model={name}: its tokeniser has more tokens than the model")
    limit = min(tokenizer.model_max_length, _positions(model))
    return FrozenModel(name, tokenizer, model, limit, _fingerprint(model, vocabulary))


def _positions(model: Any) -> int:
    """Tokenisers often don't know. RoBERTa and its kin count positions from past the padding."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    return 10**9 if positions < 0 else positions - (0 if padding is None else padding + 1)


def _fingerprint(model: Any, vocabulary: dict[str, int]) -> str:
    digest = hashlib.sha256(json.dumps(vocabulary, sort_keys=True).encode())
    for name, weights in sorted(model.named_parameters(), key=lambda pair: pair[0]):
        if not name.startswith(_UNUSED):
            digest.update(weights.detach().float().contiguous().numpy())
    return digest.hexdigest()[:16]


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Its loading report lists every unused head. What matters in it is checked here."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
