"""A Hugging Face model whose weights stay as they are: loading it, and getting its vectors."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from gramnet.errors import InputError
from gramnet.files import replacing
from gramnet.nn.cells import full_precision
from gramnet.progress import ProgressBar

_POOLER = "pooler."  # Many checkpoints lack it, and no hidden state passes through it.
_TOKENS_AT_ONCE = 2048
_LONGEST_WINDOW = 1024  # tokens, for a model that states no limit
_LARGEST_HALF = 6e4  # about the most that half precision holds
_CACHE_VERSION = 3

Vectors = TypeVar("Vectors")


class FrozenModel(NamedTuple):
    name: str
    tokenizer: Any
    model: Any  # the part that reads text
    depth: int  # layers above the embeddings
    blocks: Sequence[nn.Module]  # whose inputs are the layers, if the model has such a list
    width: int  # of a vector
    limit: int  # tokens in a sentence
    fingerprint: str  # of the weights and the vocabulary

    def layer(self, asked: int | None, usual_height: float) -> int:
        """The layer asked for, or the one at this share of the depth. 0 is the embeddings."""
        if asked is not None and asked > self.depth:
            raise InputError(f"data.layer={asked}: {self.name} has layers 0 to {self.depth}")
        return round(self.depth * usual_height) if asked is None else asked

    def token_vectors(
        self, rows: Sequence[Sequence[int]], layer: int, device: Any, bfloat16: bool = False
    ) -> Iterator[tuple[int, Tensor]]:
        """The index of each row of tokens that isn't empty, and its vectors, [tokens, width].

        A CPU computes in `bfloat16` if asked.
        """
        order = sorted((n for n, row in enumerate(rows) if row), key=lambda n: -len(rows[n]))
        model, padding, done = self.model.to(device), self.tokenizer.pad_token_id or 0, 0
        with ProgressBar("pretrained vectors", len(order), unit="sentence", leave=False) as bar:
            while done < len(order):
                chosen = order[done : done + max(1, _TOKENS_AT_ONCE // len(rows[order[done]]))]
                tokens = [torch.tensor(rows[n]) for n in chosen]
                ids = pad_sequence(tokens, True, padding).to(device)
                mask = pad_sequence(list(map(torch.ones_like, tokens)), True).to(device)
                with full_precision(), torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                    states = self._states(model, ids, mask, layer).float().cpu()
                for n, vectors in zip(chosen, states, strict=True):
                    yield n, vectors[: len(rows[n])]
                done += len(chosen)
                bar.update(len(chosen))

    def word_vectors(self, sentences: Sequence[Sequence[str]], layer: int, device: Any) -> Tensor:
        """[words, width] in half precision: the mean over each word's tokens."""
        (rows, owners), words = self._windows(sentences), sum(map(len, sentences))
        counts = torch.cat(owners).bincount(minlength=words + 1)
        vectors = torch.zeros(words + 1, self.width, dtype=torch.half)
        # Where the processor has it, bfloat16 is about three times as quick.
        is_quick = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
        for index, found in self.token_vectors(rows, layer, device, bfloat16=is_quick):
            shares = found.clamp(-_LARGEST_HALF, _LARGEST_HALF) / counts[owners[index], None]
            vectors.index_add_(0, owners[index], shares.half())
        return vectors[:words]

    def cached(self, folder: str | None, key: object, compute: Callable[[], Vectors]) -> Vectors:
        """What `compute` gives, kept in the folder between runs. `key` is all that it reads."""
        if folder is None:
            return compute()
        digest = hashlib.sha256(json.dumps([_CACHE_VERSION, self.fingerprint, key]).encode())
        path = Path(folder, f"{digest.hexdigest()[:32]}.pt")
        if not path.exists():
            with replacing(path) as scratch:
                torch.save(compute(), scratch)
        return torch.load(path, weights_only=True)

    def _states(self, model: Any, ids: Tensor, mask: Tensor, layer: int) -> Tensor:
        """[rows, tokens, width]. The blocks above the layer are not run."""
        if layer < len(self.blocks):
            return _input_of(self.blocks[layer], model, ids, mask)
        return _hidden_states(model, ids, mask)[layer]

    def _windows(self, sentences: Sequence[Sequence[str]]) -> tuple[list[list[int]], list[Tensor]]:
        """Each sentence's tokens, in pieces that the model can take, and the word of each token.

        Words are numbered through all the sentences. The model's own marks get the next number.
        """
        if not self.tokenizer.is_fast:
            raise InputError(f"data.model={self.name}: its tokeniser can't tell a token's word")
        tokenised = self.tokenizer(
            [" ".join(words) for words in sentences],
            truncation=True,
            max_length=min(self.limit, _LONGEST_WINDOW),
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        firsts, owners = np.cumsum([0, *map(len, sentences)]), []
        for offsets, row in zip(
            tokenised["offset_mapping"], tokenised["overflow_to_sample_mapping"], strict=True
        ):
            starts, ends = np.array(offsets, int).reshape(-1, 2).T  # in characters
            word = np.searchsorted(np.cumsum([len(w) + 1 for w in sentences[row]]), ends, "right")
            owners.append(torch.tensor(np.where(starts < ends, firsts[row] + word, firsts[-1])))
        return tokenised["input_ids"], owners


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
            whole, loading = transformers.AutoModel.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = _text_part(whole).eval()
            # Configs name their sizes in many ways, so a trial tells them.
            trial = torch.ones(1, 2, dtype=torch.long)
            states = _hidden_states(model, trial, trial)
            depth, width = len(states) - 1, states[0].shape[-1]
            blocks = _blocks(model, trial, states)
            embedded = len(model.get_input_embeddings().weight)
    except Exception as error:  # Each format's library has errors of its own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"data.model={name}: it can't be loaded to read text: {cause}") from error
    used = {id(weights) for key, weights in model.named_parameters() if not key.startswith(_POOLER)}
    stored = whole.state_dict(keep_vars=True)
    if missing := sorted(key for key in loading["missing_keys"] if id(stored.get(key)) in used):
        raise InputError(
            f"data.model={name}: its checkpoint lacks {len(missing)} of the model's weights, such "
            f"as {missing[0]}, so they would be random"
        )
    vocabulary = tokenizer.get_vocab()
    words = vocabulary.keys() - set(tokenizer.all_special_tokens)
    if len(words) < 2:
        raise InputError(f"data.model={name}: it has no vocabulary; save its tokeniser there too")
    if max(vocabulary[word] for word in words) >= embedded:
        raise InputError(f"data.model={name}: its tokeniser has more tokens than the model")
    limit = min(tokenizer.model_max_length, most_positions(model))
    fingerprint = _fingerprint(model, vocabulary)
    return FrozenModel(name, tokenizer, model, depth, blocks, width, limit, fingerprint)


def _text_part(model: Any) -> Any:
    """The encoder of a model such as T5, or the text tower of one such as CLIP or Gemma 3."""
    if hasattr(model, "encoder") and hasattr(model, "decoder"):
        model = model.encoder
    config = model.config.get_text_config()
    return next(part for part in model.modules() if getattr(part, "config", None) is config)


@torch.no_grad()
def _hidden_states(model: Any, ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
    return model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states


def _blocks(model: Any, trial: Tensor, states: Sequence[Tensor]) -> list[nn.Module]:
    """Empty where layers share a block, as ALBERT's do, or blocks take another shape (XLNet)."""
    lists = (part for part in model.modules() if isinstance(part, nn.ModuleList))
    blocks = next((list(part) for part in lists if len(part) == len(states) - 1), [])
    inputs = (_input_of(block, model, trial, trial) for block in blocks)
    return (
        blocks
        if all(x is not None and x.equal(y) for x, y in zip(inputs, states, strict=False))
        else []
    )


class _Reached(Exception):
    """Ends a model's forward pass early."""


def _input_of(block: nn.Module, model: Any, ids: Tensor, mask: Tensor) -> Any:
    """The block's first argument, or None."""

    def stop(_: nn.Module, arguments: tuple[Any, ...]) -> None:
        raise _Reached(*arguments, None)

    try:
        with block.register_forward_pre_hook(stop):
            _hidden_states(model, ids, mask)
    except _Reached as reached:
        return reached.args[0]
    return None


def most_positions(model: Any) -> int:
    """Tokenisers often don't know. RoBERTa and its kin count positions from past the padding."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    return 10**9 if positions < 0 else positions - (0 if padding is None else padding + 1)


def _fingerprint(model: Any, vocabulary: dict[str, int]) -> str:
    digest = hashlib.sha256(json.dumps(vocabulary, sort_keys=True).encode())
    for name, weights in sorted(model.named_parameters(), key=lambda pair: pair[0]):
        if not name.startswith(_POOLER):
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
