"""The strings that a search asks about: the user's own, and new ones made from them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from gramnet.automata.machines import Automaton, Machine
from gramnet.automata.walks import access_strings, visited_states
from gramnet.checks import in_order, rows_of
from gramnet.errors import InputError
from gramnet.kernels import kernel
from gramnet.sequences import Sequences

String = tuple[str, ...]

MOST_STRINGS = 20_000  # past that, a sample

# A mutation's chances of a jump at each symbol. Few keep a string's structure, and many don't.
_CLOSE_RATES, _LOOSE_RATES = (0.05, 0.3), (0.2, 0.5)
_LONGEST_CONTEXT = 4  # symbols
_CONTEXT_GAIN = 0.03  # of the entropy, that one more symbol of context must save
_PREDICTED = 30_000  # symbols, on which that is measured
_SMOOTHING = 4  # counts, that the shorter context's prediction is worth
_NEARBY = 8  # A jump may also go to so many places that are a little nearer the end, or further.
_REPLACED = 0.25  # the share of strings in which one symbol is replaced


def checked_alphabet(alphabet: Sequence[str]) -> tuple[str, ...]:
    if isinstance(alphabet, Mapping | Set):
        raise InputError("the alphabet must be a list of symbols, in the order of their indices")
    names = in_order(alphabet, "the alphabet")
    for symbol in names:
        if not isinstance(symbol, str):
            raise InputError(
                f"symbols are text, but the alphabet holds the {type(symbol).__name__} {symbol!r}"
            )
    return Automaton(names, np.zeros((1, len(names)), int), np.zeros(1, bool)).alphabet


def sampled(
    strings: Iterable[Sequence[str]],
    name: str,
    rng: np.random.Generator,
    most: int | None = MOST_STRINGS,
) -> list[Sequence[str]]:
    """In random order, so that the first few are a fair sample too."""
    if isinstance(strings, np.ndarray) and strings.ndim == 2:  # Even one column is of symbols.
        strings = list(strings)
    listed = list(rows_of(strings, name, any_order=True))
    for kind in set(map(type, listed)):
        if issubclass(kind, Set | Mapping) or not issubclass(kind, Iterable):
            number = [*map(type, listed)].index(kind)
            raise InputError(
                f"{name}[{number}] is {listed[number]!r:.80}, not a sequence of symbols"
            )
    if isinstance(strings, Set):  # Its order would change with the hash seed.
        listed.sort(key=repr)
    return [listed[index] for index in rng.permutation(len(listed))[:most].tolist()]


def encoded(strings: Iterable[Sequence[str]], alphabet: Sequence[str]) -> Sequences:
    index = {symbol: number for number, symbol in enumerate(alphabet)}
    try:
        rows = [tuple(string) for string in strings]
        symbols = np.fromiter(map(index.__getitem__, chain.from_iterable(rows)), np.int32)
    except KeyError as error:
        (symbol,) = error.args
        advice = "" if isinstance(symbol, str) else ": symbols are text"
        if isinstance(symbol, str) and len(symbol) == 1 and max(map(len, alphabet)) > 1:
            advice = ": a string is a sequence of symbols, so split text first"
        raise InputError(f"the symbol {symbol!r} is not in the alphabet{advice}") from error
    except TypeError as error:
        raise InputError(f"each string must be a sequence of symbols: {error}") from error
    return Sequences.of_flat(symbols, [*map(len, rows)])


def decoded(strings: Sequences, alphabet: tuple[str, ...]) -> list[String]:
    symbols = tuple(np.array(alphabet, object)[strings.values].tolist())
    return [symbols[start:end] for start, end in pairwise(strings.offsets.tolist())]


def typical(strings: Sequences) -> Sequences:
    """Without the few that are far longer than the rest, and would take most of the time."""
    return strings[strings.lengths <= 20 + 4 * len(strings.values) / max(1, len(strings))]


def random_strings(symbols: int, lengths: np.ndarray, rng: np.random.Generator) -> Sequences:
    return Sequences.of_flat(rng.integers(symbols, size=lengths.sum(), dtype=np.int32), lengths)


def edits(data: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    """Strings of the data with one symbol replaced, dropped or added."""
    parents = data[rng.integers(len(data), size=count)]
    cuts = rng.integers(parents.lengths + 1)
    removed, added = np.array([(1, 1), (1, 0), (0, 1)])[rng.integers(3, size=count)].T
    # New symbols are as frequent as in the data.
    new = Sequences.of_singles(rng.choice(data.values, count)).prefixes(added)
    rest = parents.suffixes(np.minimum(cuts + removed, parents.lengths))
    return parents.prefixes(cuts).followed_by(new).followed_by(rest)


def transition_cover(
    automaton: Machine, data: Sequences, count: int, rng: np.random.Generator
) -> Sequences:
    """Reach a state, take one of its transitions, and go on as the data do from where it leads.

    Transitions take turns, in random order, until there are `count` strings. Every state of the
    automaton must be reachable. Random symbols may follow the transition, and half of the endings
    are from anywhere in the data.
    """
    edges = np.resize(rng.permutation(automaton.transitions.size), count)
    sources, symbols = np.divmod(edges, len(automaton.alphabet))
    visited = visited_states(automaton.transitions, data)
    rows, columns = visited.places()
    visits = one_of_each(visited.values, automaton.transitions[sources, symbols], rng)
    # A third go straight on, a third wander for about a step, and a third for about ten.
    steps = rng.geometric(rng.choice([1, 0.5, 0.1], count)) - 1
    wandering = random_strings(len(automaton.alphabet), steps, rng)
    taken = Sequences.of_singles(symbols).followed_by(wandering)
    visits = np.where(rng.random(count) < 0.5, visits, rng.integers(len(rows), size=count))
    endings = data[rows[visits]].suffixes(columns[visits])
    # Every fourth just stops, since a label may depend on the last symbols alone.
    endings = endings.prefixes(endings.lengths * (np.arange(count) % 4 > 0))
    return access_strings(automaton.transitions)[sources].followed_by(taken).followed_by(endings)


def one_of_each(keys: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted key, a random index where `keys` holds it, or a nearby key if none does."""
    order = np.argsort(keys, kind="stable")
    low, high = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    return order[np.minimum(rng.integers(low, np.maximum(high, low + 1)), len(keys) - 1)]


class _Jumps(NamedTuple):
    """Where a mutation may go from each place in the data: to another of the same kind."""

    kinds: np.ndarray  # [places]
    remaining: np.ndarray  # [places]: the symbols from there to the end of its string
    order: np.ndarray  # all places, sorted by those two
    spans: np.ndarray  # [places, 2]: where in `order` its targets begin, and how many they are


class Mutator:
    """Draws *mutations*: new strings that could pass for the data.

    Each reads along a string of the data, and now and then jumps into another: to the same symbol,
    about as far from the end. Half stay close to the data. They jump only to a string with the same
    label, and where the symbols before agree too, which keeps the data's structure and a rare
    label's share. The other half jump more often, and into any string, which shows what the model
    does with combinations that the data lack.
    """

    def __init__(self, strings: Sequences, labels: np.ndarray):
        contexts, self._data = _contexts(strings), strings
        close = (
            np.repeat(labels.astype(np.int64), strings.lengths) * (contexts.max() + 1) + contexts
        )
        self._ways = [
            (_jumps(strings, close), _CLOSE_RATES),
            (_jumps(strings, strings.values.astype(np.int64)), _LOOSE_RATES),
        ]

    def draw(self, count: int, weights: np.ndarray, rng: np.random.Generator) -> Sequences:
        """`weights` say how often each string of the data is the one to start in."""
        data, shares = self._data, weights * (self._data.lengths > 0)
        starts = data.offsets[rng.choice(len(data), count, p=shares / shares.sum())]
        bounds, strings = (int(data.lengths.min()), int(data.lengths.max())), data[:0]
        for some, (jumps, rates) in zip(np.array_split(starts, 2), self._ways, strict=True):
            chances = rng.choice(rates, len(some))
            strings += Sequences(*_wander(data.values, jumps, some, chances, bounds, rng))
        changed = np.flatnonzero(rng.random(count) < _REPLACED)
        replaced = strings.offsets[changed] + rng.integers(strings.lengths[changed])
        strings.values[replaced] = rng.choice(data.values, len(changed))
        return strings[rng.permutation(count)]


def _contexts(strings: Sequences) -> np.ndarray:
    """For each place, a number for the symbols that lead up to it, its own included.

    A context is made longer while that predicts the next symbol better. Each place is predicted
    from the counts of all the others.
    """
    symbols, columns = strings.values.astype(np.int64) + 1, strings.places()[1]
    base, some = symbols.max() + 1, slice(_PREDICTED)
    following = np.roll(symbols * (columns > 0), -1)[some]  # 0 is the end.

    def predicted(contexts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        pairs, alone = _occurrences(contexts[some] * base + following), _occurrences(contexts[some])
        return (pairs - 1 + _SMOOTHING * prior) / (alone - 1 + _SMOOTHING)

    contexts, chances = symbols, predicted(symbols, 1 / base)
    for back in range(1, _LONGEST_CONTEXT):
        longer = np.unique(contexts, return_inverse=True)[1] * base
        longer += np.roll(symbols, back) * (columns >= back)
        better = predicted(longer, chances)
        if np.log(better).sum() <= (1 - _CONTEXT_GAIN) * np.log(chances).sum():
            break
        contexts, chances = longer, better
    return contexts


def _occurrences(keys: np.ndarray) -> np.ndarray:
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[which]


def _jumps(strings: Sequences, kinds: np.ndarray) -> _Jumps:
    rows, columns = strings.places()
    remaining = strings.lengths[rows] - columns
    keys = kinds * (strings.lengths.max() + 1) + remaining
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    spans = np.empty((len(keys), 2), np.int64)
    spans[order] = np.repeat(np.stack([firsts - _NEARBY, counts + 2 * _NEARBY], 1), counts, 0)
    return _Jumps(kinds, remaining, order, spans)


@kernel
def _wander(
    symbols: np.ndarray,
    jumps: _Jumps,
    starts: np.ndarray,
    rates: np.ndarray,
    bounds: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The values and offsets of a mutation from each start. Their lengths keep to `bounds`."""
    kinds, remaining, order, spans = jumps
    drawn, size = np.empty(len(starts) * bounds[1], np.int32), 0
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row in range(len(starts)):
        place = starts[row]
        while True:
            lot = rng.random() / rates[row]  # Under 1 it jumps, and also says to which target.
            rank = spans[place, 0] + int(lot * spans[place, 1]) if lot < 1 else -1
            if 0 <= rank < len(order) and kinds[order[rank]] == kinds[place]:
                length = size - offsets[row] + remaining[order[rank]]
                place = order[rank] if bounds[0] <= length <= bounds[1] else place
            drawn[size], size = symbols[place], size + 1
            if remaining[place] == 1:
                break
            place += 1
        offsets[row + 1] = size
    return drawn[:size].copy(), offsets
