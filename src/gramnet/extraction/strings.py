"""The strings that a search asks about: the user's own, and new ones made from them."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, pairwise

import numpy as np

from gramnet.automata.machines import Automaton, Machine
from gramnet.automata.walks import access_strings, visited_states
from gramnet.checks import in_order, rows_of
from gramnet.errors import InputError
from gramnet.sequences import Sequences

String = tuple[str, ...]

MOST_STRINGS = 20_000  # past that, a sample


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
    automaton: Machine, data: Sequences, count: int, rng: np.random.Generator, wander: bool = False
) -> Sequences:
    """Reach a state, take one of its transitions, and go on as the data do from where it leads.

    Transitions take turns, in random order, until there are `count` strings. Every state of the
    automaton must be reachable. With `wander`, random symbols may follow the transition, and half
    of the endings are from anywhere in the data.
    """
    edges = np.resize(rng.permutation(automaton.transitions.size), count)
    sources, symbols = np.divmod(edges, len(automaton.alphabet))
    visited = visited_states(automaton.transitions, data)
    rows, columns = visited.places()
    visits = one_of_each(visited.values, automaton.transitions[sources, symbols], rng)
    taken = Sequences.of_singles(symbols)
    if wander:
        # A third go straight on, a third wander for about a step, and a third for about ten.
        steps = rng.geometric(rng.choice([1, 0.5, 0.1], count)) - 1
        taken = taken.followed_by(random_strings(len(automaton.alphabet), steps, rng))
        visits = np.where(rng.random(count) < 0.5, visits, rng.integers(len(rows), size=count))
    endings = data[rows[visits]].suffixes(columns[visits])
    if wander:  # Every fourth just stops, since a label may depend on the last symbols alone.
        endings = endings.prefixes(endings.lengths * (np.arange(count) % 4 > 0))
    return access_strings(automaton.transitions)[sources].followed_by(taken).followed_by(endings)


def one_of_each(keys: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted key, a random index where `keys` holds it, or a nearby key if none does."""
    order = np.argsort(keys, kind="stable")
    low, high = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    return order[np.minimum(rng.integers(low, np.maximum(high, low + 1)), len(keys) - 1)]
