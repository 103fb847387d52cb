"""From a language model to a small probabilistic automaton that predicts as it does."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.automata.walks import reachable, visited_states
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.arguments import checked_alphabet, encoded, sampled
from gramnet.extraction.budget import Budget, Candidates
from gramnet.extraction.draft import Draft, counts_by_state
from gramnet.extraction.forecasts import (
    WIDTH,
    Forecasts,
    FunctionPredictor,
    NextSymbols,
    Predictor,
    forecast,
)
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.plurals import counted
from gramnet.progress import ProgressBar
from gramnet.sequences import Sequences

MOST_TRANSITIONS = 1_000_000  # sets the default for the most states
_MOST_STATES = 800
_ROWS, _FUNCTION_ROWS, _GAS_ROWS = 1_000_000, 200_000, 100_000  # prefixes
_WORKED_OUT, _KEPT = 2 * 10**9, 10**7  # probabilities; they limit a large alphabet's prefixes
_ROWS_A_SYMBOL = 20  # of the data; a small corpus's network has little to tell
_FIRST_BATCH, _LARGEST_BATCH = 16, 1024  # strings
_DRAWN_LENGTH = 200  # at most, where no strings say what is usual
_GROWTH, _SHRINKAGE, _MOST_ROUNDS = 1.4, 0.85, 20
_IDLE_ROUNDS, _SPARE = 3, 3
_TRUSTS = 4.0 ** np.arange(-1, 12)  # how many prefixes of the data a state's forecast counts for
_SLACK = 2.0  # nats, over all the validation strings


@dataclass(frozen=True)
class ProbabilisticExtraction:
    automaton: ProbabilisticAutomaton
    perplexity: float  # on the validation strings
    stop_reason: str
    tradeoff: list[tuple[int, float]] = field(repr=False)  # (states, perplexity) of every size
    candidates: list[ProbabilisticAutomaton] = field(repr=False)  # in the order of `tradeoff`
    interrupted: bool = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.automaton._repr_svg_()


def extract_probabilistic(
    model: NextSymbols,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]] = (),
    *,
    max_states: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
) -> ProbabilisticExtraction:
    """Extract a probabilistic automaton that predicts as `model` does.

    `model` takes a list of prefixes, each a tuple of symbols. For each it gives a row: the
    probability of every symbol of `alphabet`, then of the end. It is asked along `strings`, if
    there are any, and along strings drawn from it. After `seconds`, or on Ctrl-C, the best so far
    is returned.
    """
    budget, names = Budget(max_states, seconds), checked_alphabet(alphabet)
    if not callable(model):
        raise InputError(
            "the model must be a function from a list of prefixes to their next symbols' "
            f"probabilities, not a {type(model).__name__}"
        )
    search = ProbabilisticSearch(names, None, budget, whole_number(seed, "the seed", least=0))
    data = encoded(sampled(strings, "strings", search.rng), names)
    return search.imitating(FunctionPredictor(model, names, search.rng), data)


class ProbabilisticSearch:
    """The gas gives a first draft, which is refined up to `max_units` states and merged back."""

    def __init__(
        self,
        alphabet: tuple[str, ...],
        unknown: str | None,
        budget: Budget,
        seed: int,
        initial_units: int = 100,
        max_units: int | None = None,
        batched: bool = False,
    ):
        self._alphabet, self._unknown, self._budget = alphabet, unknown, budget
        self._seed, self.rng, self._batched = seed, np.random.default_rng(seed), batched
        self._most = max_units or max(2, min(_MOST_STATES, MOST_TRANSITIONS // len(alphabet)))
        if budget.max_states and budget.seconds:  # Time to grow is better spent on merging.
            self._most = min(self._most, max(initial_units, _SPARE * budget.max_states))
        self._initial_units = min(initial_units, self._most)
        self._candidates = Candidates[ProbabilisticAutomaton](budget)
        self._losses: dict[ProbabilisticAutomaton, np.ndarray] = {}  # of each validation string
        self._observed: Forecasts | None = None  # the data, where they are to be recounted
        self._validation = Forecasts.observed(Sequences.of([()]), len(alphabet))
        self._bar = ProgressBar("extracting", unit=" automata")
        self._reason = f"refining reached the limit of {_MOST_ROUNDS} rounds"

    def fitting(
        self, model: Predictor, train: Sequences, validation: Sequences
    ) -> ProbabilisticExtraction:
        """The automaton for the data, which the model has learned."""
        self._observed = Forecasts.observed(train, len(self._alphabet))
        self._validation = Forecasts.observed(validation, len(self._alphabet))
        self._offer(self._one_state(self._observed))
        with self._bar, self._budget.spending():
            rows = min(_ROWS, _ROWS_A_SYMBOL * len(self._observed))
            self._search(model, train[self.rng.permutation(len(train))], rows)
        return self._result()

    def imitating(self, model: Predictor, strings: Sequences) -> ProbabilisticExtraction:
        """The automaton for the model. It is judged by forecasts on held-out strings."""
        held_out, held = len(strings) // 10, None
        with self._bar, self._budget.spending():
            rows = _FUNCTION_ROWS // 10
            self._validation = held = self._ask(model, strings[:held_out], rows, 0.1, strings)[0]
            self._search(model, strings[held_out:], _FUNCTION_ROWS)
        if held is None:
            raise KeyboardInterrupt  # before the model's first answers
        if not self._candidates.allowed():  # A last resort: it is judged on its own data.
            self._offer(self._one_state(held))
        return self._result()

    def _search(self, model: Predictor, strings: Sequences, rows: int) -> None:
        budget = self._budget
        size = len(self._alphabet) + 1
        rows = min(rows, _WORKED_OUT // size, _KEPT // min(size, WIDTH))
        budget.check()
        forecasts, states = self._ask(model, strings, rows, 0.25, strings)
        self._offer(self._one_state(forecasts))
        budget.check()
        points = torch.from_numpy(states)
        gas = GrowingNeuralGas(points.shape[1], self._initial_units, batched=self._batched)
        gas.fit(points, self._seed)
        draft = Draft.of_units(forecasts, gas(points).numpy(), len(self._alphabet))
        self._offer(draft)
        small = draft  # A search that is cut short must still have something that fits.
        while budget.max_states and len(small) > max(2, budget.max_states):
            small = small.merged(max(2, budget.max_states, len(small) // 2))
            self._offer(small)

        with budget.share(0.5):
            best, idle = math.inf, 0
            for _ in budget.paced(range(_MOST_ROUNDS)):
                draft = draft.rewired()
                loss = self._offer(draft)
                best, idle = min(best, loss), 0 if loss < best - _SLACK else idle + 1
                if len(draft) >= 0.95 * self._most:
                    self._reason = f"refining reached the limit of {self._most:,} states"
                    break
                if idle == _IDLE_ROUNDS:
                    self._reason = "refining stopped paying on the validation strings"
                    break
                draft = draft.refined(min(self._most, int(_GROWTH * len(draft)) + 2), self.rng)

        shrinkage = _SHRINKAGE if budget.seconds is None else 0.7
        while len(draft) > 2:
            budget.check()
            started, size = time.perf_counter(), max(2, int(shrinkage * (len(draft) + 1)))
            if not budget.fits(draft):
                size = max(size, budget.max_states or 0)
            draft = draft.merged(min(size, len(draft) - 1)).rewired()
            self._offer(draft)
            # Steps cost in proportion to the states, so they add up to one over 1 - shrinkage.
            affordable = 1 - 2 * (time.perf_counter() - started) / max(budget.left, 1e-9)
            shrinkage = min(_SHRINKAGE, max(0.3, affordable))

    def _ask(
        self, model: Predictor, strings: Sequences, rows: int, share: float, usual: Sequences
    ) -> tuple[Forecasts, np.ndarray]:
        """Forecasts for about `rows` prefixes, up to half from `strings`, and the first states."""
        longest = 2 * int(usual.lengths.max()) + 10 if len(usual) else _DRAWN_LENGTH
        largest = max(1, min(_LARGEST_BATCH, _KEPT // len(self._alphabet)))
        parts: list[Forecasts] = []
        states, done, used, size = [], 0, 0, _FIRST_BATCH
        with self._budget.share(share):
            while done < rows:
                given = strings[used : used + size] if 2 * done < rows else strings[:0]
                asked = given if len(given) else np.full(size, longest)
                part, some = forecast(model, asked, self.rng, lambda: self._budget.left > 0)
                parts.append(part)
                states += [some] * (done < _GAS_ROWS)
                done, used = done + len(part), used + len(given)
                wanted = (rows - done) * len(part.strings) // len(part) + _FIRST_BATCH
                size = min(2 * size, largest, wanted)
                self._bar.update(0)
                self._budget.check()
        return Forecasts.joined(parts), np.concatenate(states)

    def _one_state(self, forecasts: Forecasts) -> Draft:
        return Draft(forecasts, np.zeros((1, len(self._alphabet)), np.int32))

    def _offer(self, draft: Draft) -> float:
        """Make the draft a candidate, numbered breadth-first. Return its validation loss."""
        table, probabilities, held_out = draft.table, draft.probabilities, self._validation
        places = visited_states(table, held_out.strings).values[:, None], held_out.outcomes
        if self._observed is not None:
            # Where the data are plenty, their own counts are nearer the truth than the model is.
            states = visited_states(table, self._observed.strings).values
            counts = counts_by_state(self._observed, states, table)
            visits = counts.sum(1, keepdims=True)
            seen, totals, expected = counts[places], visits[places[0], 0], probabilities[places]
            trust = max(_TRUSTS, key=lambda t: np.log((seen + t * expected) / (totals + t)).sum())
            probabilities = (counts + trust * probabilities) / (visits + trust)
        losses = -(held_out.shares * np.log(probabilities[places])).sum(1)
        order = reachable(table)
        number = np.argsort(order)
        automaton = ProbabilisticAutomaton(
            self._alphabet, number[table[order]], probabilities[order], self._unknown
        )
        self._losses[automaton] = np.add.reduceat(losses, held_out.offsets[:-1])
        self._candidates.add(automaton)
        self._bar.set_postfix_str(counted(len(draft), "state"), refresh=False)
        self._bar.update()
        return float(losses.sum())

    def _chosen(self, candidates: Iterable[ProbabilisticAutomaton]) -> ProbabilisticAutomaton:
        """The smallest that is within a standard error of the best."""
        losses = {automaton: self._losses[automaton] for automaton in candidates}
        best = min(losses.values(), key=np.sum)

        def is_close(automaton: ProbabilisticAutomaton) -> bool:
            excess = losses[automaton] - best
            return excess.sum() <= _SLACK + excess.std() * math.sqrt(len(excess))

        return min(filter(is_close, losses), key=lambda a: (len(a), losses[a].sum()))

    def _result(self) -> ProbabilisticExtraction:
        def perplexity(automaton: ProbabilisticAutomaton) -> float:
            return math.exp(self._losses[automaton].sum() / len(self._validation))

        budget = self._budget
        chosen, unlimited = self._chosen(self._candidates.allowed()), self._chosen(self._candidates)
        reason = (budget.stop_reason or self._reason) + budget.note_on_size(unlimited)
        sizes = self._candidates.by_size(perplexity, chosen)
        tradeoff = [(len(automaton), perplexity(automaton)) for automaton in sizes]
        return ProbabilisticExtraction(
            chosen, perplexity(chosen), reason, tradeoff, sizes, budget.interrupted
        )
