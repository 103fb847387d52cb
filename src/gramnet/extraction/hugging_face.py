"""Hugging Face models as the functions that an oracle asks. Their symbols are words."""

import copy
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.recogniser import evaluating
from gramnet.extraction.strings import String
from gramnet.nn.pretrained import most_positions

_SECONDS = 60.0  # A search without a limit would take hours on a CPU.
_LONGEST_PREFIX = 10  # words. A model of running text seldom ends, and each word costs time.
_TEXTS_AT_ONCE = 32
_TOKENS_AT_ONCE = 256  # for which all of a vocabulary's logits are held
_CLOSING = re.compile(r"[.,;:!?)]+|'(s|d|m|ll|re|ve)")  # These follow a word with no space.

Tokens = tuple[int, ...]


def _is_a(model: Any, name: str) -> bool:
    """`isinstance` for a class of transformers, which is optional and slow to import."""
    kinds = type(model).__mro__
    return any(k.__name__ == name and k.__module__.startswith("transformers.") for k in kinds)


def is_language_model(model: Any) -> bool:
    if _is_a(model, "PreTrainedModel"):
        return bool(model.can_generate() and not model.config.is_encoder_decoder)
    return _is_a(model, "TextGenerationPipeline")


def default_limits(
    model: Any, words: Sequence[str], seconds: float | None, max_length: int | None
) -> tuple[float | None, int | None]:
    """A user's `seconds` and `max_length`, as a Hugging Face model needs them.

    `max_length` is cut to as many words as are sure to fit, so that no text is ever truncated.
    """
    if isinstance(model, WordPredictor):
        fitting = model.most_tokens // model.longest_word - 1  # A next word must fit too.
        max_length = _LONGEST_PREFIX if max_length is None else max_length
    elif _is_a(model, "TextClassificationPipeline"):
        tokenizer = model.tokenizer
        spellings = _spellings(tokenizer, words) + _spellings(tokenizer, [f" {w}" for w in words])
        room = _most_tokens(model.model, tokenizer) - tokenizer.num_special_tokens_to_add()
        fitting = room // max(1, *map(len, spellings))
    else:
        return seconds, max_length
    if fitting < 1:
        raise InputError("a word of the alphabet has too many tokens for the model")
    if max_length is not None:
        fitting = min(fitting, whole_number(max_length, "max_length", least=1))
    return _SECONDS if seconds is None else seconds, fitting


def as_label_function(model: Any) -> Callable[[list[String]], Any]:
    """A text-classification pipeline as a function. What isn't from Hugging Face stays as it is."""
    if _is_a(model, "TextClassificationPipeline"):
        return partial(_likeliest_labels, model)
    if _is_a(model, "Pipeline") or _is_a(model, "PreTrainedModel"):
        raise InputError(
            f"a {type(model).__name__} can't be asked here. For labels, give "
            'pipeline("text-classification", ...). extract_probabilistic takes a causal language '
            "model. Wrap any other in a function of a list of strings"
        )
    return model


def _likeliest_labels(pipeline: Any, strings: list[String]) -> list[str]:
    model, tokenizer = pipeline.model, pipeline.tokenizer
    can_pad = None not in (tokenizer.pad_token_id, getattr(model.config, "pad_token_id", None))
    with evaluating(model):
        answers = pipeline(
            [" ".join(string) for string in strings],
            # Padding on the left would move the words' positions.
            batch_size=_TEXTS_AT_ONCE if can_pad and tokenizer.padding_side == "right" else 1,
            top_k=1,
        )
    return [best["label"] for (best,) in answers]


def _most_tokens(model: Any, tokenizer: Any) -> int:
    return int(min(tokenizer.model_max_length, most_positions(model.base_model)))


def _spellings(tokenizer: Any, texts: Sequence[str]) -> list[Tokens]:
    return [*map(tuple, tokenizer([*texts], add_special_tokens=False)["input_ids"])]


class WordPredictor:
    """A causal language model as a function from prefixes of words to the next one's probabilities.

    A word's is the product of its tokens', less that of any longer words of the alphabet that
    begin with those tokens. Longer words outside it stay in, as telling them apart would take a
    pass for every word. The end's is that of the end of text. They are scaled to sum to 1.
    """

    def __init__(self, model: Any, words: Sequence[str]):
        is_pipeline = _is_a(model, "Pipeline")
        self._model = model.model if is_pipeline else model
        tokenizer = model.tokenizer if is_pipeline else _tokenizer_of(model)
        if (end := tokenizer.eos_token_id) is None:
            raise InputError("the model's tokenizer has no eos_token, so no text could end")
        # Without a token of its own, a text begins where another has ended.
        self._begin = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        self._numbers = {word: number for number, word in enumerate(words)}
        # Each word's tokens, and then the end's: first in a text, and after another word.
        self._first = [*_spellings(tokenizer, words), (end,)]
        self._later = [*_after_a_word(tokenizer, words), (end,)]
        for spellings in (self._first, self._later):
            _check_spellings(spellings, words, tokenizer.unk_token_id)
        self.most_tokens = _most_tokens(self._model, tokenizer)
        self.longest_word = max(map(len, self._first + self._later))  # in tokens
        self._opening = self._shares([[self._begin]], self._first)

    def __call__(self, prefixes: list[String]) -> np.ndarray:
        """[prefixes, words + 1]"""
        rows = np.tile(self._opening, (len(prefixes), 1))
        texts = {row: self._tokens(prefix) for row, prefix in enumerate(prefixes) if prefix}
        shortest_first = sorted(texts, key=lambda row: len(texts[row]))
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = shortest_first[start : start + _TEXTS_AT_ONCE]
            rows[some] = self._shares([texts[row] for row in some], self._later)
        return rows

    def _tokens(self, prefix: String) -> list[int]:
        tokens = [self._begin]
        for place, word in enumerate(prefix):
            tokens += (self._later if place else self._first)[self._numbers[word]]
        return tokens

    @torch.no_grad()
    def _shares(self, texts: list[list[int]], spellings: list[Tokens]) -> np.ndarray:
        """[texts, spellings]. Each text is read once, and its longer words go on from there."""
        tokens, mask = self._padded(texts, "left")
        read = self._read(tokens, mask, logits_to_keep=1)
        firsts = torch.tensor([spelling[0] for spelling in spellings], device=mask.device)
        logs = read.logits[:, -1].float().log_softmax(1)[:, firsts]

        longer = sorted((len(own), word) for word, own in enumerate(spellings) if len(own) > 1)
        pairs = [(text, word) for _, word in longer for text in range(len(texts))]
        step = 1 + _TOKENS_AT_ONCE // self.longest_word
        for some in (pairs[start : start + step] for start in range(0, len(pairs), step)):
            rows, words = torch.tensor(some, device=mask.device).T
            tokens, is_real = self._padded([spellings[word] for _, word in some], "right")
            # A model takes its cache under the name that it gives it by, which varies.
            caches = {k: copy.deepcopy(v) for k, v in read.items() if hasattr(v, "reorder_cache")}
            if not caches:
                raise InputError("the model keeps no cache, so each word must be a single token")
            for cache in caches.values():
                cache.reorder_cache(rows)
            whole = torch.cat([mask[rows], is_real[:, :-1]], dim=1)
            logits = self._read(tokens[:, :-1], whole, **caches).logits.float()
            following = logits.log_softmax(2).gather(2, tokens[:, 1:, None])[:, :, 0]
            logs[rows, words] += following.where(is_real[:, 1:] > 0, 0).sum(1)
        return _without_longer_words(logs.cpu().double().softmax(1).numpy(), spellings)

    def _padded(self, texts: Sequence[Sequence[int]], side: str) -> tuple[Tensor, Tensor]:
        """[texts, longest]: the tokens, and 1 where they are no padding."""
        rows = [torch.tensor(text) for text in texts]
        tokens = pad_sequence(rows, True, -1, side).to(self._model.device)
        return tokens.clamp(min=0), (tokens >= 0).long()

    def _read(self, tokens: Tensor, mask: Tensor, **options: Any) -> Any:
        """`mask` also covers what is in a cache."""
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        with evaluating(self._model):
            return self._model(
                tokens, attention_mask=mask, position_ids=positions, use_cache=True, **options
            )


def _without_longer_words(rows: np.ndarray, spellings: list[Tokens]) -> np.ndarray:
    """The tokens of "walk" may begin "walkable" too. Take such a share from the shorter word."""
    numbers, shares = {tokens: number for number, tokens in enumerate(spellings)}, rows.copy()
    for tokens, number in numbers.items():
        if stems := [tokens[:cut] for cut in range(1, len(tokens)) if tokens[:cut] in numbers]:
            shares[:, numbers[stems[-1]]] -= rows[:, number]
    return (shares := shares.clip(min=0)) / shares.sum(1, keepdims=True)


def _tokenizer_of(model: Any) -> Any:
    from transformers import AutoTokenizer

    advice = 'give pipeline("text-generation", model, tokenizer=...) in its place'
    if not model.name_or_path:
        raise InputError(f"the model has no name to load its tokenizer by: {advice}")
    try:
        return AutoTokenizer.from_pretrained(model.name_or_path)
    except (OSError, ValueError) as error:
        raise InputError(f"no tokenizer loads from {model.name_or_path!r}: {advice}") from error


def _after_a_word(tokenizer: Any, words: Sequence[str]) -> list[Tokens]:
    """Tokenizers differ in where a space goes, so each word is spelled after another, "a"."""
    (before,) = _spellings(tokenizer, ["a"])
    spaced = _spellings(tokenizer, [f"a {word}" for word in words])
    joined = _spellings(tokenizer, [f"a{word}" for word in words])
    return [
        (
            close
            if _CLOSING.fullmatch(word) and close[: len(before)] == before and close != before
            else apart
        )[len(before) :]
        for word, apart, close in zip(words, spaced, joined, strict=True)
    ]


def _check_spellings(spellings: list[Tokens], words: Sequence[str], unknown: int | None) -> None:
    """The last spelling is the end's, whose token may be the unknown one too."""
    seen = {spellings[-1]: "the end of text"}
    for word, tokens in zip(words, spellings, strict=False):
        if not tokens or unknown in tokens:
            raise InputError(f"the model's tokenizer can't spell {word!r}")
        if (other := seen.setdefault(tokens, repr(word))) != repr(word):
            raise InputError(f"the model's tokenizer spells {word!r} and {other} alike")
