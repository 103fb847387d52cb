"""From a language model to a small probabilistic automaton that predicts as it does."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gramnet.automata.machines import Machine
from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.automata.walks import reachable, visited_states
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.engine import EFFORTS, Goal, Search
from gramnet.extraction.evidence import Evidence
from gramnet.extraction.fitted import FittedAutomaton, counts_by_state
from gramnet.extraction.forecasts import (
    STORED_OUTCOMES,
    Forecasts,
    FunctionPredictor,
    NetworkPredictor,
    Predictor,
    forecast,
)
from gramnet.extraction.hugging_face import WordPredictor, default_limits, is_language_model
from gramnet.extraction.oracle import Function
from gramnet.extraction.proposers import Clusters, DiscriminationTree
from gramnet.extraction.strings import checked_alphabet, encoded, sampled
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.nn.language import LanguageNetwork, perplexity
from gramnet.phrasing import counted
from gramnet.sequences import Sequences

_LONGEST_PARSED = 60  # words in a prefix, if the model is a grammar
_DRAWN_LENGTH = 200  # at most, where no strings say what is usual
_MOST_STATES, _MOST_TRANSITIONS = 800, 1_000_000

# The most forecasts. A large alphabet gets fewer, by the limits on probabilities.
_NETWORK_ROWS, _FUNCTION_ROWS = 250_000, 200_000
_MOST_COMPUTED, _MOST_STORED = 2 * 10**9, 10**7
_ROWS_PER_SYMBOL = 20  # of the data, at most: a network knows little more than its corpus
_CHOOSING_EVERY = 9  # One string in so many chooses the size. Odd, as given and drawn alternate.

_FORECASTING_TIME = 0.4  # of what is left, in each round
# The rest of the time is for the final measuring, which needs more with a pretrained model.
_SEARCHING_TIME, _PRETRAINED_SEARCHING_TIME = 0.93, 0.8
_MEASURING_ROWS = 5000
_FEWEST_ENDED, _SHARE_ENDED = 20, 0.9  # A figure needs so many of its strings to reach their end.

_GROWTH, _SHRINKAGE = 1.4, 0.85  # of the states, in a step of splitting and of merging
_IDLE_STEPS = 3  # of splitting with no gain, after which it ends
# How many prefixes of the data a state's forecast may be worth.
_PRIOR_WEIGHTS = 4.0 ** np.arange(-1, 12)


@dataclass(frozen=True)
class ProbabilisticExtraction:
    """What `extract_probabilistic` or `LanguageModel.extract` found. It draws itself in Jupyter.

    Attributes:
        automaton: The chosen `ProbabilisticAutomaton`.
        perplexity: The automaton's. For a function, it is the one expected on strings from the
            model, measured along new ones; None if too few of those came to their end. For a
            `LanguageModel`, it is on the validation sentences, which also chose the automaton.
        model_perplexity: The model's own, measured in the same way.
        measured_on: The strings behind those and `tradeoff`, in words.
        stop_reason: A member of `Stop`, which is also a clause in words.
        queries: How many prefixes the model was asked about.
        candidates: The best automaton of each size tried, the smallest first.
        tradeoff: (states, perplexity) for each of those.
        interrupted: Whether Ctrl-C ended the search.

    Example:
        >>> found = extract_probabilistic(lambda prefixes: [[0.5, 0.5]] * len(prefixes), ["a"])
        >>> round(found.perplexity, 3), round(found.model_perplexity, 3)
        (2.0, 2.0)
    """

    automaton: ProbabilisticAutomaton
    perplexity: float | None
    model_perplexity: float | None
    stop_reason: Stop
    queries: int
    measured_on: str = field(repr=False)
    candidates: list[ProbabilisticAutomaton] = field(repr=False)
    tradeoff: list[tuple[int, float]] = field(repr=False)
    interrupted: bool = field(repr=False)

    def __str__(self) -> str:
        size = counted(len(self.automaton), "state")
        if self.perplexity is None:
            found = (
                f"An automaton of {size} was found. There is no figure for its perplexity: too few "
                "new strings from the model ended within the limits on time and length."
            )
        else:
            found = (
                f"An automaton of {size} has a perplexity of {self.perplexity:,.3f}, and the model "
                f"{self.model_perplexity:,.3f}, on {self.measured_on}."
            )
        queries = counted(self.queries, "query", "queries")
        return f"{found}\nThe search stopped after {queries}: {self.stop_reason}."

    def _repr_svg_(self) -> str:
        return self.automaton._repr_svg_()


def extract_probabilistic(
    model: Function | Any,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]] = (),
    *,
    max_states: int | None = None,
    seconds: float | None = None,
    max_length: int | None = None,
    seed: int = 0,
) -> ProbabilisticExtraction:
    """Find a probabilistic automaton that predicts as a language model does.

    Args:
        model: A function from a list of prefixes, each a tuple of symbols, to a row for each: the
            probability of every symbol of `alphabet`, then of the end. Or a `Parser`. Or a Hugging
            Face causal language model, bare or in a text-generation pipeline: its words' and its
            end of text's probabilities are scaled to sum to 1.
        alphabet: The symbols, each some text.
        strings: The model is asked along these, if any, and along strings drawn from it.
        max_states: The largest automaton wanted.
        seconds: Return the best so far after about this long. Ctrl-C does the same. For a
            Hugging Face model, None is 60.
        max_length: The model is never asked about a longer prefix. For a `Parser`, None is 60,
            and for a Hugging Face model 10.
        seed: Without `seconds`, it fixes the result.

    Returns:
        A `ProbabilisticExtraction`: the `automaton`, and its `perplexity` beside the model's.

    Example:
        >>> model = lambda prefixes: [[1, 0] if len(p) % 2 else [0.7, 0.3] for p in prefixes]
        >>> len(extract_probabilistic(model, ["a"]).automaton)
        2
    """
    names = checked_alphabet(alphabet)
    if hasattr(model, "next_word_rows"):  # a Parser, whose time grows as the length cubed
        model = partial(model.next_word_rows, alphabet=names)
        max_length = _LONGEST_PARSED if max_length is None else max_length
    if is_pretrained := is_language_model(model):
        model = WordPredictor(model, names)
    budget = Budget(max_states, *default_limits(model, names, seconds, max_length))
    if not callable(model):
        raise InputError(
            "the model must be a function from a list of prefixes to their next symbols' "
            f"probabilities, or a Hugging Face language model, not a {type(model).__name__}"
        )
    rng = np.random.default_rng(whole_number(seed, "the seed", least=0))
    data = encoded(sampled(strings, "strings", rng), names)
    predictor = FunctionPredictor(model, names, budget)
    goal = ForecastGoal(predictor, data, _FUNCTION_ROWS, rng)
    if is_pretrained:  # No two of its forecasts are alike, so the tree's queries would be wasted.
        goal.most_asked = 0
    search = Search(goal, budget)
    with predictor.oracle.bar:
        with budget.interruptible(_PRETRAINED_SEARCHING_TIME if is_pretrained else _SEARCHING_TIME):
            # The first answer gives an automaton, however little time there is.
            goal.choosing = forecast(predictor, data[:0], 1, 0, 1, rng)
            search.tried.append(goal.one_state())
            goal.gather(EFFORTS[0])
            predictor.check_steadiness(goal.forecasts.strings)
            search.run(DiscriminationTree(predictor.oracle, rng, predictor.labels))
        if not search.tried:
            raise KeyboardInterrupt  # before the model's first answers
        new = Forecasts.observed(data[:0], len(names))
        with budget.interruptible():
            budget.check()
            rows = predictor.oracle.affordable(_MEASURING_ROWS, 0.25)
            new = forecast(predictor, data[:0], rows, goal.longest, 1, rng)
    # Strings that were cut off say nothing of how well their ends are predicted. But a model of
    # running text seldom ends, so there the figure is for prefixes, and says so.
    ended, name = int(new.ends.sum()), f"{len(new.strings):,} new strings from the model"
    if is_pretrained:
        longest = counted(int(new.strings.lengths.max(initial=0)), "word")
        ended, name = len(new.strings), f"{len(new):,} prefixes, of up to {longest}, of {name}"
    if ended >= max(_FEWEST_ENDED, _SHARE_ENDED * len(new.strings)):
        cut = f" ({len(new.strings) - ended:,} cut short)" if ended < len(new.strings) else ""
        name = f"{name}{cut}, as expected under the model"
        found = goal.result(search, new, name, math.exp(new.entropies.mean()))
    else:
        found = goal.result(search, goal.choosing, "the prefixes that chose the size", None)
    if found.stop_reason is not Stop.AGREES:
        return found
    if goal.forecasts.ends.sum() < _SHARE_ENDED * len(goal.forecasts.strings):
        return replace(found, stop_reason=Stop.CUT_OFF)
    return found if predictor.kinds_are_exact else replace(found, stop_reason=Stop.NEARLY)


def extract_from_network(
    network: LanguageNetwork,
    alphabet: tuple[str, ...],
    train: Sequences,
    validation: Sequences,
    *,
    unknown: str | None = None,
    max_states: int | None = None,
    seconds: float | None = None,
    max_length: int | None = None,
    seed: int = 0,
    initial_units: int = 100,
    max_units: int | None = None,
    backend: str = "auto",
) -> ProbabilisticExtraction:
    """The automaton for the data that one of our networks has learned.

    The network gives the states, and the probabilities are counted again on `train`.
    """
    budget, rng = Budget(max_states, seconds, max_length), np.random.default_rng(seed)
    predictor, size = NetworkPredictor(network, alphabet, budget), len(alphabet)
    observed, train = Forecasts.observed(train, size), train[rng.permutation(len(train))]
    goal = ForecastGoal(predictor, train, min(_NETWORK_ROWS, _ROWS_PER_SYMBOL * len(observed)), rng)
    goal.recount(observed, Forecasts.observed(validation, size), unknown)
    goal.most_states = max_units or goal.most_states
    search, own = Search(goal, budget), perplexity(network.surprisals(validation))
    search.tried.append(goal.one_state())
    with predictor.oracle.bar, budget.interruptible():
        budget.check()
        units = min(initial_units, goal.most_states)
        gas = GrowingNeuralGas(len(predictor.start()), units, batched=backend == "torch")
        search.run(Clusters(predictor.oracle, rng, predictor, list, gas).fit(train, units))
    name = f"{counted(len(validation), 'validation sentence')}, which also chose the automaton"
    return goal.result(search, goal.choosing, name, own)


class ForecastGoal(Goal[ProbabilisticAutomaton]):
    """Forecasts along `strings` and along drawn ones are learned from. Others choose the size."""

    negligible_loss = 2.0  # nats

    def __init__(self, model: Predictor, strings: Sequences, rows: int, rng: np.random.Generator):
        self._model, self._budget, self._rng = model, model.oracle.budget, rng
        self._alphabet, size = model.oracle.alphabet, len(model.oracle.alphabet) + 1
        self._rows = min(rows, _MOST_COMPUTED // size, _MOST_STORED // min(size, STORED_OUTCOMES))
        usual = 2 * int(strings.lengths.max()) + 10 if len(strings) else _DRAWN_LENGTH
        self.longest, self._strings = min(usual, self._budget.max_length), strings
        self.most_states = max(2, min(_MOST_STATES, _MOST_TRANSITIONS // size))
        self.most_asked = 10 * self._rows
        self.forecasts = self.choosing = Forecasts.observed(Sequences.of([]), size - 1)
        self._observed: Forecasts | None = None
        self._unknown: str | None = None
        self._effort, self._asked = 0.0, 0
        self._losses: dict[ProbabilisticAutomaton, np.ndarray] = {}
        self._grown: np.ndarray | None = None  # the transitions at which splitting last ended

    def recount(self, observed: Forecasts, validation: Forecasts, unknown: str | None) -> None:
        """Aim at the data and not at the model: count on `observed`, and choose on `validation`."""
        self._observed, self.choosing, self._unknown = observed, validation, unknown

    def gather(self, effort: float) -> None:
        self._effort, wanted = effort, math.ceil(effort * self._rows) - self._asked
        new = forecast(
            self._model, self._strings, wanted, self.longest, _FORECASTING_TIME, self._rng
        )
        self._asked += len(new)
        self._strings = self._strings[(len(new.strings) + 1) // 2 :]  # Every other one was given.
        if self._observed is None:
            chooses = np.arange(len(new.strings)) % _CHOOSING_EVERY == 1
            self.choosing, new = self.choosing + new[chooses], new[~chooses]
            self._losses.clear()
        self.forecasts += new

    def one_state(self) -> ProbabilisticAutomaton:
        forecasts = self.forecasts or self._observed or self.choosing
        return self._automaton(
            FittedAutomaton(forecasts, np.zeros((1, len(self._alphabet)), np.int32))
        )

    def missed(self, machine: Machine) -> Evidence:
        """Of each string, the first prefix whose forecast is not of its state's kind."""
        forecasts = self.forecasts
        visited = visited_states(machine.transitions, forecasts.strings)
        rows = np.flatnonzero(machine.outputs[visited.values] != forecasts.labels)
        owners, firsts = np.unique(visited.places()[0][rows], return_index=True)
        prefixes = forecasts.strings[owners].prefixes(rows[firsts] - visited.offsets[owners])
        return Evidence(prefixes, forecasts.labels[rows[firsts]], np.ones(len(owners)))

    def counterexamples(self, machine: Machine) -> Evidence:
        """The test is to gather more forecasts: as many as the last round but one has."""
        timeouts = self._budget.timeouts
        self.gather(max(self._effort, EFFORTS[-2]))
        if not len(missed := self.missed(machine)) and self._budget.timeouts > timeouts:
            self._budget.give_up()  # It has not passed tests that there was no time for.
        return missed

    def simplified(self, machine: Machine, agrees: bool) -> Iterator[ProbabilisticAutomaton]:
        """Split states while that pays, and then merge them down."""
        if not len(self.forecasts):
            return
        budget, fitted = (
            self._budget,
            FittedAutomaton(self.forecasts, machine.minimised().transitions),
        )
        grown = [self._automaton(fitted), self.one_state()]
        if self._grown is not None and not agrees:  # The last round may have got further.
            starts = fitted, FittedAutomaton(self.forecasts, self._grown)
            fitted = min(starts, key=lambda each: self.losses(self._automaton(each)).sum())
        most, best, idle = self.states_at(self._effort), math.inf, 0
        with budget.share(0.5):
            while not agrees:
                budget.check()
                grown.append(self._automaton(fitted := fitted.rewired()))
                loss = self.losses(grown[-1]).sum()
                best, idle = min(best, loss), 0 if loss < best - self.negligible_loss else idle + 1
                if idle == _IDLE_STEPS or len(fitted) >= 0.95 * most:
                    break
                fitted = fitted.with_split_states(
                    min(most, int(_GROWTH * len(fitted)) + 2), self._rng
                )
        self._grown = fitted.table
        yield from grown
        while len(fitted) > 2:
            size = max(2, min(len(fitted) - 1, int(_SHRINKAGE * (len(fitted) + 1))))
            if not budget.fits(fitted):
                size = max(size, budget.max_states or 0)
            fitted = fitted.merged(size)
            yield self._automaton(fitted := fitted.rewired())

    def losses(self, candidate: ProbabilisticAutomaton) -> np.ndarray:
        if candidate not in self._losses:
            self._losses[candidate] = _losses_on(self.choosing, candidate)
        return self._losses[candidate]

    def result(
        self, search: Search[ProbabilisticAutomaton], rows: Forecasts, name: str, own: float | None
    ) -> ProbabilisticExtraction:
        """Measured on `rows`. `own` is the model's perplexity there, or None if they give none."""
        chosen, by_size, stop = search.outcome()
        losses = self.losses if rows is self.choosing else partial(_losses_on, rows)
        scores = {a: math.exp(losses(a).sum() / len(rows)) for a in by_size}
        return ProbabilisticExtraction(
            automaton=chosen,
            perplexity=None if own is None else scores[chosen],
            measured_on=name,
            model_perplexity=own,
            stop_reason=stop,
            queries=self._model.oracle.queries,
            candidates=by_size,
            tradeoff=[(len(automaton), score) for automaton, score in scores.items()],
            interrupted=self._budget.interrupted,
        )

    def _automaton(self, fitted: FittedAutomaton) -> ProbabilisticAutomaton:
        """With its states numbered breadth-first."""
        table, probabilities = fitted.table, fitted.probabilities
        if self._observed is not None:
            # Where the data are plenty, their own counts are nearer the truth than the model is.
            states = visited_states(table, self._observed.strings).values
            counts = counts_by_state(self._observed, states, table)
            visits = counts.sum(1, keepdims=True)
            places = (
                visited_states(table, self.choosing.strings).values,
                self.choosing.outcomes[:, 0],
            )
            seen, totals, expected = counts[places], visits[places[0], 0], probabilities[places]
            # The choosing strings say how much the model's forecasts count beside the counts.
            weight = max(
                _PRIOR_WEIGHTS, key=lambda t: np.log((seen + t * expected) / (totals + t)).sum()
            )
            probabilities = (counts + weight * probabilities) / (visits + weight)
        order = reachable(table)
        return ProbabilisticAutomaton(
            self._alphabet, np.argsort(order)[table[order]], probabilities[order], self._unknown
        )


def _losses_on(rows: Forecasts, automaton: ProbabilisticAutomaton) -> np.ndarray:
    """[strings]: the cross-entropy with each one's forecasts, in nats."""
    states = visited_states(automaton.transitions, rows.strings).values[:, None]
    losses = -(rows.shares * np.log(automaton.probabilities[states, rows.outcomes])).sum(1)
    return np.add.reduceat(losses, rows.offsets[:-1])
