"""Strings on which an automaton and its network may disagree."""

import numpy as np

from gramnet.automata.dfa import Automaton
from gramnet.extraction.strings import Strings


def mutations(data: Strings, count: int, rng: np.random.Generator) -> Strings:
    """Three generations of crosses between the data's strings, and strings one edit away."""
    family = data
    for _ in range(3):
        family += _crossings(family, count // 4, rng)
    return family[len(data) :] + _edits(data + family[len(data) :][: len(data)], count // 4, rng)


def novel_mutations(data: Strings, count: int, rng: np.random.Generator) -> Strings:
    """Mutations that the data lack, as new data would be; all of them, if it lacks none."""
    drawn, known = mutations(data, count, rng), set(data.tuples())
    novel = np.array([string not in known for string in drawn.tuples()])
    return drawn[novel] if novel.any() else drawn


def _edits(data: Strings, count: int, rng: np.random.Generator) -> Strings:
    parents = data[rng.integers(len(data), size=count)]
    cuts = rng.integers(parents.lengths + 1)
    removed, added = np.array([(1, 1), (1, 0), (0, 1)])[rng.integers(3, size=count)].T
    # New symbols are as frequent as in the data.
    new = Strings(rng.choice(data.symbols[data.mask], (count, 1)), added)
    rest = parents.suffixes(np.minimum(cuts + removed, parents.lengths))
    return parents.prefixes(cuts).followed_by(new).followed_by(rest)


def _crossings(data: Strings, count: int, rng: np.random.Generator) -> Strings:
    """Each starts as one string and, from a symbol that they share, goes on as another."""
    rows, columns = np.nonzero(data.mask)
    first = rng.integers(len(rows), size=count)
    symbols = data.symbols[rows, columns]
    second = _one_of_each(symbols, symbols[first], rng)
    crossed = data[rows[first]].prefixes(columns[first] + 1)
    crossed = crossed.followed_by(data[rows[second]].suffixes(columns[second] + 1))
    # The network was never asked to cope with longer strings than the data's.
    return crossed[crossed.lengths <= data.lengths.max()]


def transition_cover(
    automaton: Automaton, data: Strings, count: int, rng: np.random.Generator
) -> Strings:
    """Reach a state, take one of its transitions, and go on as the data do from where it leads.

    Transitions take turns, in random order, until there are `count` strings. Every state of the
    automaton must be reachable.
    """
    edges = np.resize(rng.permutation(automaton.transitions.size), count)
    sources, symbols = np.divmod(edges, len(automaton.alphabet))
    paths = data.paths(automaton.transitions)
    rows, columns = np.nonzero(np.arange(paths.shape[1]) <= data.lengths[:, None])
    visits = _one_of_each(paths[rows, columns], automaton.transitions[sources, symbols], rng)
    taken = Strings(symbols[:, None].astype(np.int32), np.ones(count, np.int64))
    endings = data[rows[visits]].suffixes(columns[visits])
    return _shortest_ways(automaton)[sources].followed_by(taken).followed_by(endings)


def _shortest_ways(automaton: Automaton) -> Strings:
    ways: dict[int, tuple[int, ...]] = {0: ()}
    queue = [0]
    for state in queue:
        for symbol, target in enumerate(automaton.transitions[state].tolist()):
            if target not in ways:
                ways[target] = (*ways[state], symbol)
                queue.append(target)
    return Strings.of([ways[state] for state in range(len(automaton))])


def _one_of_each(keys: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted key, a random index where `keys` holds it, or a nearby key if none does."""
    order = np.argsort(keys, kind="stable")
    low, high = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    return order[np.minimum(rng.integers(low, np.maximum(high, low + 1)), len(keys) - 1)]
