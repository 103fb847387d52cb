"""AALpy's KV learner on a model that is a function, with given strings as its oracle."""

from collections.abc import Callable, Sequence
from functools import cache
from time import perf_counter
from typing import NamedTuple

import numpy as np
from aalpy.automata import Dfa
from aalpy.base import SUL, Oracle
from aalpy.learning_algs import run_KV

from gramnet import Automaton

String = tuple[str, ...]


class Step(NamedTuple):
    automaton: Automaton
    seconds: float


class _OneAtATime(SUL):
    """KV reads only a query's last output, so the model isn't asked about the prefixes."""

    def __init__(self, model: Callable[[list[String]], Sequence[bool]]):
        super().__init__()
        self._label = cache(lambda string: bool(model([string])[0]))

    def query(self, word: Sequence[str]) -> list[bool]:
        return [self._label(tuple(word))]

    def pre(self) -> None:
        pass

    post = pre

    def step(self, letter: str) -> bool:
        raise NotImplementedError


class _GivenStrings(Oracle):
    """Keeps each hypothesis, with the clock stopped, and answers with the first string missed."""

    def __init__(self, alphabet: list[str], model: Callable, strings: list[String], most: int):
        super().__init__(alphabet, _OneAtATime(model))
        self.steps: list[Step] = []
        self._started, self._most = perf_counter(), most
        batches = (strings[start : start + 1024] for start in range(0, len(strings), 1024))
        self._labelled = [*zip(strings, np.concatenate([*map(model, batches)]), strict=True)]

    def find_cex(self, hypothesis: Dfa) -> String | None:
        stopped = perf_counter()
        self.steps.append(Step(_converted(hypothesis, self.alphabet), stopped - self._started))
        self._started += perf_counter() - stopped
        if hypothesis.size < self._most:
            for string, label in self._labelled:
                state = hypothesis.initial_state
                for symbol in string:
                    state = state.transitions[symbol]
                if state.is_accepting != label:
                    return string
        return None


def _converted(dfa: Dfa, alphabet: list[str]) -> Automaton:
    states = sorted(dfa.states, key=lambda state: state is not dfa.initial_state)
    number = {id(state): index for index, state in enumerate(states)}
    table = [[number[id(state.transitions[symbol])] for symbol in alphabet] for state in states]
    return Automaton(tuple(alphabet), np.array(table), np.array([s.is_accepting for s in states]))


def kv_steps(model: Callable, alphabet: list[str], strings: list[String], most: int) -> list[Step]:
    """KV's hypotheses, until one agrees with all the strings or has `most` states.

    The strings are labelled in batches, as ours are, and that is in the time.
    """
    oracle = _GivenStrings(alphabet, model, strings, most)
    run_KV(alphabet, oracle.sul, oracle, "dfa", cache_and_non_det_check=False, print_level=0)
    return oracle.steps
