"""Reading a context-free grammar off a model, and measuring the two against each other."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np

from gramnet.automata.tables import Label
from gramnet.checks import whole_number
from gramnet.errors import InputError
from gramnet.extraction.budget import Budget, Stop
from gramnet.extraction.context_free.categories import (
    START,
    Rule,
    as_characters,
    as_sequences,
    shortest_first,
)
from gramnet.extraction.context_free.learner import (
    Attempt,
    Learner,
    as_grammar,
    deriver,
    drawn,
    neighbours,
    pruned,
)
from gramnet.extraction.context_free.readable import named, tidied
from gramnet.extraction.context_free.result import Band, GrammarExtraction, Share
from gramnet.extraction.evidence import Evidence, hold_out
from gramnet.extraction.extract import oracle_for
from gramnet.extraction.oracle import UNASKED, Function, Labels, Oracle
from gramnet.extraction.recogniser import Recogniser
from gramnet.extraction.strings import (
    checked_alphabet,
    encoded,
    random_strings,
    sampled,
    typical,
)
from gramnet.grammar.language import StringDrawer
from gramnet.plurals import counted

_HELD_OUT = 0.2  # of the given strings
_EXAMPLES = 400  # the most that are learned from: the shortest, and as many of the rest
_SEARCHING_TIME, _EXACT_TIME = 0.85, 0.6  # of all the time; of that, for a model taken to be exact
_DRAWN, _NEIGHBOURS, _RANDOM = 200, 600, 600  # strings for each range of lengths
_BANDS = (0, 0.5, 1, 1.5, 2.5)  # their bounds, in lengths of the longest example
_SHORTEST_REACH, _LONGEST_DRAWN = 8, 200  # symbols
_FEWEST = 20  # strings, for a figure
_CONTEXT_FREE = 0.9  # the precision and recall that it takes
_SHOWN_DISAGREEMENTS = 20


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
            for each. Or a `Recogniser`, which knows `alphabet[i]` as i.
        alphabet: The symbols, each some text: words or characters.
        strings: Inputs on which the model is used, short ones among them. They need no labels, but
            the model must accept some. If there are enough, a fifth are held out to measure by.
        seconds: Return the best so far after about this long. Ctrl-C does the same.
        max_length: The model is never asked about a longer string.
        seed: Without `seconds`, it fixes the result.
        label: The label that means accepted. By default it is True or 1, or else the one that
            random strings get less often. With it, the model may have more than two labels.
        noisy: Say that the model makes errors, as a trained network does. That saves the time of
            first trying to match it on every string.

    Returns:
        A `GrammarExtraction`: the `grammar`, its `fidelity`, whether the model
        `looks_context_free`, and the shortest `disagreements`.

    Example:
        >>> mirrored = lambda strings: [string == string[::-1] for string in strings]
        >>> extract_grammar(mirrored, "ab", ["a", "bb", "aba", "abba"]).accepts("babab")
        True
    """
    budget, names = Budget(None, seconds, max_length), checked_alphabet(alphabet)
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
        data, held = hold_out(oracle, data, _HELD_OUT, Evidence.none(), rng)
        examples = shortest_first(as_characters(data.strings[data.labels == model.number]))
        half = _EXAMPLES // 2
        examples = examples[:half] + examples[half:][:: 1 + len(examples[half:]) // half]

        attempts = [Attempt(np.inf, [(START, examples[0])])]
        cuts = budget.cuts
        with budget.interruptible(_SEARCHING_TIME):
            for exact, time in ((True, _EXACT_TIME), (False, 1))[bool(noisy) :]:
                if not any(attempt.flawless for attempt in attempts):
                    with budget.share(time):
                        learner = Learner(model, len(names), examples, exact, budget, seed)
                        for attempt in learner.attempts():
                            attempts.append(attempt)
        # Of grammars that no round had the time to judge, the latest is best.
        best = min((a for a in attempts[::-1] if a.rules), key=lambda a: (not a.flawless, a.loss))
        stop = "more queries brought no better grammar"
        if budget.interrupted or budget.cuts > cuts:
            stop = Stop.INTERRUPTED if budget.interrupted else Stop.SECONDS

        rules, measures = tidied(best.rules), _Measures(model, rng)
        with budget.interruptible():
            budget.check()
            if has_empty or best.flawless:
                rules = _with_the_empty_string(rules, model)
            is_open = any(attempt.exact for attempt in attempts) and not best.flawless
            measures.take(rules, examples, held, best.exact, is_open)
    if best.flawless and not measures.differing and measures.fidelity.total:
        stop = Stop.AGREES
    shortest = sorted(measures.differing, key=lambda s: (len(s), s))[:_SHOWN_DISAGREEMENTS]
    return GrammarExtraction(
        rules=named(rules, names),
        fidelity=measures.fidelity.value,
        looks_context_free=measures.holds,
        queries=oracle.queries,
        evidence=measures.evidence,
        measured_on=measures.measured_on,
        by_length=measures.bands,
        disagreements=[tuple(names[ord(symbol)] for symbol in string) for string in shortest],
        label=model.label,
        stop_reason=stop,
        interrupted=budget.interrupted,
    )


class _Acceptor:
    """The model as the learner asks it: for each string 1, 0, or -1 if it is too long."""

    def __init__(
        self,
        oracle: Oracle,
        labels: Labels,
        label: Label | None,
        data: Evidence,
        rng: np.random.Generator,
    ) -> None:
        self.oracle, self._labels, self._is_binary = oracle, labels, label is None
        if label is None and not {0, 1} & set(labels):
            lengths = rng.choice(data.strings.lengths, _RANDOM)
            answers = oracle.within(random_strings(len(oracle.alphabet), lengths, rng), 0.1)
            counts = np.bincount(answers[answers != UNASKED], minlength=len(labels))
            label = list(labels)[counts.argmin()] if len(labels) > 1 else None
        self._check_labels()
        self.label = True if label is None else label
        self.number = list(labels).index(self.label) if self.label in set(labels) else len(labels)
        if self.number not in data.labels:
            seen = " or ".join(repr(list(labels)[k]) for k in np.unique(data.labels)[:5])
            raise InputError(
                f"the model accepts none of the {counted(len(data), 'string')} that it was asked "
                f"about: it answers {seen}, never {self.label!r}. A grammar is learned from "
                "accepted strings, so add some, or name the label that accepts with label=. Mind "
                "that the model is given tuples of symbols, not text"
            )

    def __call__(self, strings: list[str]) -> np.ndarray:
        if not strings:
            return np.zeros(0, int)
        answers = self.oracle(as_sequences(strings))
        self._check_labels()
        return np.where(answers == UNASKED, -1, answers == self.number)

    def _check_labels(self) -> None:
        if self._is_binary and len(self._labels) > 2:
            raise InputError(
                f"a grammar accepts or rejects, but the model has the labels "
                f"{list(self._labels)[:5]}: name the one whose strings you want with label="
            )

    def unseen(self, strings: list[str]) -> set[str]:
        return set(compress(strings, self.oracle.known(as_sequences(strings)) == UNASKED))


def _with_the_empty_string(rules: list[Rule], model: _Acceptor) -> list[Rule]:
    """If the model accepts it. The learner's phrases are never empty, so it is added last."""
    accepts = False
    with suppress(Exception):  # Many models can't read it.
        accepts = model([""])[0] > 0
    if not accepts:
        return rules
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


@dataclass
class _Measures:
    """Grammar against model. Nothing is learned from here on, and a cut leaves what was found."""

    model: _Acceptor
    rng: np.random.Generator
    bands: list[Band] = field(default_factory=list)
    differing: set[str] = field(default_factory=set)
    fidelity: Share = field(default=Share(0, 0))
    measured_on: str = "no strings"
    holds: bool = False
    evidence: str = "the search was cut short before that could be measured"

    def take(
        self, rules: list[Rule], examples: list[str], held: Evidence, exact: bool, is_open: bool
    ) -> None:
        """`exact`: the rules take the model to be so. `is_open`: matching it exactly has failed."""
        model, budget, derives = self.model, self.model.oracle.budget, deriver(rules)
        accepted: dict[str, bool] = {}
        derived: dict[str, bool] = {}

        def judge(strings: list[str]) -> None:
            for string, answer in zip(strings, (model(strings) > 0).tolist(), strict=True):
                budget.check()
                accepted[string], derived[string] = answer, derives(string)
                if answer != derived[string]:
                    self.differing.add(string)

        def agreeing(strings: Iterable[str]) -> Share:
            agreed = [accepted[string] == derived[string] for string in strings]
            return Share(sum(agreed), len(agreed))

        # The table may have spelled a held-out string by chance. Then it was learned from.
        unseen = model.unseen(as_characters(held.strings))
        judge(sorted(unseen))
        if is_held := sum(accepted.values()) >= _FEWEST:
            self.fidelity = agreeing(unseen)
            self.measured_on = counted(len(unseen), "held-out string")
        judge(examples)

        reach = max(len(examples[-1]), _SHORTEST_REACH)
        limit = min(budget.max_length, max(reach, _LONGEST_DRAWN))
        bounds = sorted({int(min(share * reach, limit)) for share in _BANDS})
        drawer, fresh, own = StringDrawer(as_grammar(rules), bounds[-1]), set(unseen), []
        symbols = [chr(symbol) for symbol in range(len(model.oracle.alphabet))]
        for low, high in pairwise(bounds):
            lengths = range(low + 1, high + 1)
            some = drawn(drawer, lengths, _DRAWN, self.rng)
            parents = some + [string for string in examples if len(string) in lengths]
            near = neighbours(parents, symbols, _NEIGHBOURS, self.rng) if parents else []
            near = [string for string in near if len(string) in lengths]
            sizes = self.rng.choice(lengths, _RANDOM)
            far = as_characters(random_strings(len(symbols), sizes, self.rng))
            new = model.unseen(some + near + far)
            near += list(compress(far, model(far) > 0))[:_DRAWN]
            new &= {*some, *near}
            judge(some + near)
            found = {*new.intersection(near), *(s for s in unseen if len(s) in lengths)}
            precision = agreeing(new.intersection(some))
            self.bands.append(Band(low + 1, high, precision, agreeing(filter(accepted.get, found))))
            fresh |= new
            own += some if high <= reach else []
        if not is_held:
            self.fidelity = agreeing(fresh)
            self.measured_on = f"{counted(len(fresh), 'new string')}, drawn or changed at random"

        if is_held:
            recall, which = agreeing(filter(accepted.get, unseen)), "accepted held-out strings"
        else:
            # A list of the examples would derive them all. So, as in leave-one-out, an example
            # counts only if each of its rules serves another string too.
            known = shortest_first(filter(accepted.get, accepted))
            shared = deriver(pruned(rules, known, 1, budget))
            recall = Share(sum(map(shared, examples)), len(examples))
            which = "accepted examples by rules that other strings use too"
            nearby = Share(*map(sum, zip(*(band.recall for band in self.bands), strict=True)))
            if exact and nearby.hits < _CONTEXT_FREE * nearby.total:  # None of these is noise.
                recall, which = nearby, "new strings that the model accepts"
        precision = agreeing(own)
        self.holds = min(precision.value or 0, recall.value or 0) >= _CONTEXT_FREE
        self.evidence = (
            f"up to {reach} symbols, it accepts {precision} random strings of the grammar, and "
            f"the grammar derives {recall} {which}"
        )
        # Few examples can each get rules of their own, and a faultless model leaves no excuse.
        if (
            self.holds
            and is_open
            and not is_held
            and precision.hits == precision.total > 2 * _FEWEST
        ):
            self.holds = False
            self.evidence += ", but it shows no noise, and no grammar matched it throughout"
