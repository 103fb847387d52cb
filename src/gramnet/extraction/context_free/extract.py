"""Reading a context-free grammar off a model, and measuring the two against each other."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, pairwise

import numpy as np

from gramnet.automata.tables import Label
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.context_free.categories import START, Rule
from gramnet.extraction.context_free.learner import MANY_EXAMPLES, Learner
from gramnet.extraction.context_free.readable import named, tidied
from gramnet.extraction.context_free.result import Band, GrammarExtraction, Share
from gramnet.extraction.context_free.rules import deriver, drawn, pruned
from gramnet.extraction.context_free.strings import (
    as_characters,
    as_sequences,
    neighbours,
    short_strings,
)
from gramnet.extraction.evidence import Evidence, hold_out
from gramnet.extraction.hugging_face import default_limits
from gramnet.extraction.oracle import UNASKED, Function, Labels, Oracle, oracle_for
from gramnet.extraction.recogniser import Recogniser
from gramnet.extraction.strings import (
    checked_alphabet,
    encoded,
    random_strings,
    sampled,
    typical,
)
from gramnet.phrasing import counted
from gramnet.text.labels import meanings_of

_HELD_OUT = 0.2  # of the given strings
_MOST_EXAMPLES = 3000  # that are learned from
_DOUBTFUL = 0.1  # If the model rejects this share of the given strings, it may accept bad ones too.
_SEARCHING_TIME = 0.85  # of all the time
_SHORT_STRINGS = 6000  # the most that are gone through, length by length, for disagreements
_DRAWN, _NEIGHBOURS, _RANDOM = 200, 600, 600  # strings for each band of lengths
_BANDS = (0, 0.5, 1, 1.5, 2.5)  # their bounds, in lengths of the longest example
_SHORTEST_REACH, _LONGEST_DRAWN = 8, 200  # symbols
_FEWEST = 20  # strings, for a figure
_CONTEXT_FREE = 0.9  # the precision and recall that it takes
_KEPT_DISAGREEMENTS = 20


def extract_grammar(
    network: Recogniser | Function,
    alphabet: Sequence[str],
    strings: Iterable[Sequence[str]],
    *,
    seconds: float | None = None,
    max_length: int | None = None,
    seed: int = 0,
    label: Label | None = None,
    noisy: bool = False,
) -> GrammarExtraction:
    """Find a small context-free grammar of the strings that a model accepts.

    Args:
        network: A function from a list of strings, each a tuple of symbols, to one of two labels
            for each. Or a `Recogniser`, which knows `alphabet[i]` as i, or a Hugging Face
            text-classification pipeline.
        alphabet: The symbols, each some text: words or characters.
        strings: Inputs on which the model is used, short ones among them. They need no labels, but
            the model must accept some. From a network, only what these show is learned, so give
            many. If there are enough, a fifth are held out to measure by.
        seconds: Return the best so far after about this long. Ctrl-C does the same.
        max_length: The model is never asked about a longer string.
        seed: Without `seconds`, it fixes the result.
        label: The label that means accepted. By default it is True, 1 or a word such as "good",
            or else the one that random strings get less often. With it, the model may have more
            than two labels.
        noisy: Don't try to match the model on every string. It only saves time: a model's errors
            are always allowed for.

    Returns:
        A `GrammarExtraction`: the `grammar`, its `fidelity`, whether the model
        `looks_context_free`, and the shortest `disagreements`.

    Example:
        >>> mirrored = lambda strings: [string == string[::-1] for string in strings]
        >>> extract_grammar(mirrored, "ab", ["a", "bb", "aba", "abba"]).accepts("babab")
        True
    """
    names = checked_alphabet(alphabet)
    budget = Budget(None, *default_limits(network, names, seconds, max_length))
    rng = np.random.default_rng(seed := whole_number(seed, "the seed", least=0))
    given = encoded(sampled(strings, "strings", rng), names)
    has_empty = not given.lengths.all()
    given = given[(given.lengths > 0) & (given.lengths <= budget.max_length)]
    if not len(given):
        limit = "" if max_length is None else f", and has at most {counted(max_length, 'symbol')}"
        raise InputError(f"extraction needs at least one string that isn't empty{limit}")
    given, labels = typical(given), Labels()
    oracle = oracle_for(network, labels, names, given, budget)
    with oracle.bar:
        data = Evidence.asked(oracle, given, 0.25)
        with budget.share(0.25):
            oracle.check_steadiness(given)
        model = _Acceptor(oracle, labels, label, data, rng)
        needed = _first_with_each_symbol(data[data.labels == model.number])
        data, held = hold_out(oracle, data, _HELD_OUT, needed, rng)
        accepted = data[data.labels == model.number]
        copies = np.repeat(np.arange(len(accepted)), accepted.weights.astype(int))
        examples = as_characters(accepted.strings[rng.permutation(copies)[:_MOST_EXAMPLES]])
        doubtful = len(copies) < (1 - _DOUBTFUL) * data.weights.sum()

        learner = Learner(model, len(names), examples, doubtful, budget, seed)
        timeouts_before = budget.timeouts
        with budget.interruptible(_SEARCHING_TIME):
            learner.learn(noisy)
        rules, _, flawless = learner.best
        rules = tidied(rules)
        with budget.interruptible():
            if (has_empty or flawless) and model.accepts_the_empty_string():
                rules = _with_the_empty_string(rules)
        measures = _Measures(model, rules, held, learner.sources, rng)
        with budget.interruptible():
            measures.take(examples, flawless)
    stop: str = "no better grammar was found"
    if budget.interrupted or budget.timeouts > timeouts_before:
        stop = Stop.INTERRUPTED if budget.interrupted else Stop.SECONDS
    elif flawless and not measures.differing:
        stop = Stop.AGREES
    shortest = sorted(measures.differing, key=lambda s: (len(s), s))[:_KEPT_DISAGREEMENTS]
    return GrammarExtraction(
        rules=named(rules, names),
        fidelity=measures.fidelity.value,
        looks_context_free=measures.verdict,
        queries=oracle.queries,
        evidence=measures.evidence,
        measured_on=measures.measured_on,
        by_length=measures.bands,
        disagreements=[tuple(names[ord(symbol)] for symbol in string) for string in shortest],
        label=model.label,
        stop_reason=stop,
        interrupted=budget.interrupted,
    )


def _first_with_each_symbol(accepted: Evidence) -> Evidence:
    """The shortest string with each symbol. Were it held out, a rare keyword could be lost."""
    accepted = accepted[np.argsort(accepted.strings.lengths, kind="stable")]
    _, places = np.unique(accepted.strings.values, return_index=True)
    return accepted[np.unique(accepted.strings.places()[0][places])]


class _Acceptor:
    """The model as the learner asks it: for each string 1, 0, or -1 if it is too long.

    `label` is the one that accepts, and `number` is the oracle's for it.
    """

    def __init__(
        self,
        oracle: Oracle,
        labels: Labels,
        label: Label | None,
        data: Evidence,
        rng: np.random.Generator,
    ) -> None:
        self.oracle, self._labels, self._is_binary = oracle, labels, label is None
        if label is None:
            label = next(compress(labels, meanings_of(labels)), None)
        if label is None and not {0, 1} & set(labels):  # Random strings seldom are accepted.
            lengths = rng.choice(data.strings.lengths, _RANDOM)
            answers = oracle.within(random_strings(len(oracle.alphabet), lengths, rng), 0.1)
            counts = np.bincount(answers[answers != UNASKED], minlength=len(labels))
            label = list(labels)[counts.argmin()] if len(labels) > 1 else None
        self._check_labels()
        self.label = True if label is None else label
        self.number = labels.get(self.label, len(labels))
        if self.number not in data.labels:
            seen = " or ".join(repr(list(labels)[k]) for k in np.unique(data.labels)[:5])
            raise InputError(
                f"the model accepts none of the {counted(len(data), 'string')} that it was asked "
                f"about: it answers {seen}, never {self.label!r}. A grammar is learned from "
                "accepted strings, so add some, or name the label that accepts with label=. Mind "
                "that the model is given tuples of symbols, not text"
            )

    def __call__(self, strings: list[str]) -> np.ndarray:
        answers = self.oracle(as_sequences(strings))
        self._check_labels()
        return np.where(answers == UNASKED, -1, answers == self.number)

    def _check_labels(self) -> None:
        if self._is_binary and len(self._labels) > 2:
            raise InputError(
                f"a grammar accepts or rejects, but the model has the labels "
                f"{list(self._labels)[:5]}: name the one whose strings you want with label="
            )

    def accepts_the_empty_string(self) -> bool:
        with suppress(Exception):  # Many models can't read it.
            return bool(self([""])[0] > 0)
        return False


def _with_the_empty_string(rules: list[Rule]) -> list[Rule]:
    """The learner's phrases are never empty, so it is added last."""
    # S -> ε adds nothing else if each rule is still there with any one S left out. Then those
    # shorter rules are needless.
    shorter = {
        (left, right[:place] + right[place + 1 :])
        for left, right in rules
        for place, part in enumerate(right)
        if part == START
    }
    if shorter <= {*rules, (START, START)}:
        return [(START, ""), *(rule for rule in rules if rule not in shorter)]
    inner = chr(ord(max(dict(rules))) + 1)
    rules = [(left.replace(START, inner), right.replace(START, inner)) for left, right in rules]
    return [(START, ""), (START, inner), *rules]


class _Measures:
    """Grammar against model. Nothing is learned from here on, and a cut leaves what was found.

    Figures are of the `held` strings and of fresh draws, less the `sources` of the rules.
    """

    def __init__(
        self,
        model: _Acceptor,
        rules: list[Rule],
        held: Evidence,
        sources: set[str],
        rng: np.random.Generator,
    ) -> None:
        self._model, self._rules, self._sources, self._rng = model, rules, sources, rng
        self._budget, self._derives = model.oracle.budget, deriver(rules)
        self._symbols = [*map(chr, range(len(model.oracle.alphabet)))]
        self.bands: list[Band] = []
        self.differing: set[str] = set()
        self.verdict: bool | None = None
        self.evidence = "the search was cut short before that could be measured"
        self.fidelity, self.measured_on = Share(0, 0), "no strings"

        answers = (held.labels == model.number).tolist()
        self._accepted = dict(zip(as_characters(held.strings), answers, strict=True))
        self._held = [string for string in self._accepted if string not in sources]
        self._fresh = set(self._held)  # all the strings that figures are of
        self._held_recall = self._recall(self._held)
        if self._held_recall.total >= _FEWEST:  # This takes no query, so no cut can prevent it.
            self.fidelity = self._agreement(self._held)
            self.measured_on = counted(len(self._held), "held-out string")
            if not _is_high(self._held_recall):
                self.verdict = False
                self.evidence = f"the grammar derives {self._held_recall} accepted held-out strings"

    def take(self, examples: list[str], flawless: bool) -> None:
        """First within the examples' lengths, which gives the verdict, and then beyond."""
        reach = int(min(max(*map(len, examples), _SHORTEST_REACH), self._budget.max_length))
        limit = min(self._budget.max_length, max(reach, _LONGEST_DRAWN))
        own: list[str] = []
        for low, high in pairwise(sorted({int(min(share * reach, limit)) for share in _BANDS})):
            lengths = range(low + 1, high + 1)
            own += (some := drawn(self._rules, lengths, _DRAWN, self._rng))
            self._measure_band(lengths, some, [s for s in examples if len(s) in lengths])
            if high == reach:
                self._decide(self._agreement(own), examples, reach)
                self._ask(
                    examples[:_NEIGHBOURS] + short_strings(self._symbols, reach, _SHORT_STRINGS)
                )
                if self._model.accepts_the_empty_string() != self._derives(""):
                    self.differing.add("")
        accepted = self._recall(self._fresh).total
        if not self.fidelity.total and accepted >= _FEWEST // 4:
            self.fidelity = self._agreement(self._fresh)
            self.measured_on = f"{counted(len(self._fresh), 'new string')}, drawn or changed"
        # Few examples can't share all their rules, but an exact model can be asked for more.
        if flawless and accepted >= _FEWEST and not self.differing and not self.verdict:
            self.verdict = True
            self.evidence = f"the grammar agrees with it on all {len(self._fresh):,} new strings"

    def _measure_band(self, lengths: range, own: list[str], examples: list[str]) -> None:
        """Precision on the grammar's `own` strings; recall on held-out, nearby and random ones."""
        rng, parents = self._rng, own + examples[:_DRAWN]
        near = neighbours(parents, self._symbols, _NEIGHBOURS, rng) if parents else []
        far = as_characters(random_strings(len(self._symbols), rng.choice(lengths, _RANDOM), rng))
        near = [string for string in near if len(string) in lengths]
        near += list(compress(far, self._model(far) > 0))[:_DRAWN]
        self._ask(own + near)
        held = (string for string in self._held if len(string) in lengths)
        new_own, new_near = set(own) - self._sources, {*near, *held} - self._sources
        figures = self._agreement(new_own), self._recall(new_near)
        self.bands.append(Band(lengths[0], lengths[-1], *figures))
        self._fresh |= new_own | new_near

    def _decide(self, precision: Share, examples: list[str], reach: int) -> None:
        recall, which = self._held_recall, "accepted held-out strings"
        if recall.total < _FEWEST:
            # A list would derive every example. So each must be derived by rules that others need.
            shared = pruned(self._rules, set(examples), 1, self._budget)
            recall = Share(sum(map(deriver(shared), examples)), len(examples))
            which = "examples once the rules that serve a single one are left out"
            near = Share.joined(band.recall for band in self.bands)
            if len(examples) < MANY_EXAMPLES and near.total and not _is_high(near):
                recall, which = near, "accepted strings near the few examples"
        self.verdict = _is_high(precision) and _is_high(recall)
        self.evidence = (
            f"up to {reach} symbols, the model accepts {precision} random strings of the grammar, "
            f"and the grammar derives {recall} {which}"
        )

    def _ask(self, strings: list[str]) -> None:
        """Keep the model's answers, and where the grammar differs."""
        for string, answer in zip(strings, (self._model(strings) > 0).tolist(), strict=True):
            self._budget.check()
            self._accepted[string] = answer
            self._agreement([string])

    def _agreement(self, strings: Iterable[str]) -> Share:
        """Of strings that were asked about. On the grammar's own, it is the precision."""
        agreed = {string: self._accepted[string] == self._derives(string) for string in strings}
        self.differing.update(string for string, same in agreed.items() if not same)
        return Share(sum(agreed.values()), len(agreed))

    def _recall(self, strings: Iterable[str]) -> Share:
        return self._agreement(filter(self._accepted.get, strings))


def _is_high(share: Share) -> bool:
    return (share.value or 0) >= _CONTEXT_FREE
