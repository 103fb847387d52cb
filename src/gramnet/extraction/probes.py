"""Strings on which an automaton and its model may disagree."""

import numpy as np

from gramnet.automata.machine import Machine
from gramnet.automata.walks import access_strings, visited_states
from gramnet.sequences import Sequences


def typical(strings: Sequences) -> Sequences:
    """Without the few that are far longer than the rest, and would take most of the time."""
    return strings[strings.lengths <= 20 + 4 * strings.lengths.mean()]


def mutations(data: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    """Three generations of crosses between the data's strings, and strings one edit away.

    They stray further from the data than `Lookalikes`, which suits a network whose states are
    being mapped, and a teacher's lessons.
    """
    family = data
    for _ in range(3):
        family += _crossings(family, count // 4, rng)
    return family[len(data) :] + _edits(data + family[len(data) :][: len(data)], count // 4, rng)


def random_strings(symbols: int, lengths: np.ndarray, rng: np.random.Generator) -> Sequences:
    return Sequences.of_flat(rng.integers(symbols, size=lengths.sum(), dtype=np.int32), lengths)


def _edits(data: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    parents = data[rng.integers(len(data), size=count)]
    cuts = rng.integers(parents.lengths + 1)
    removed, added = np.array([(1, 1), (1, 0), (0, 1)])[rng.integers(3, size=count)].T
    # New symbols are as frequent as in the data.
    new = Sequences.of_singles(rng.choice(data.values, count)).prefixes(added)
    rest = parents.suffixes(np.minimum(cuts + removed, parents.lengths))
    return parents.prefixes(cuts).followed_by(new).followed_by(rest)


def _crossings(data: Sequences, count: int, rng: np.random.Generator) -> Sequences:
    """Each starts as one string and, from a symbol that they share, goes on as another."""
    rows, columns = data.places()
    first = rng.integers(len(rows), size=count)
    second = _one_of_each(data.values, data.values[first], rng)
    crossed = data[rows[first]].prefixes(columns[first] + 1)
    crossed = crossed.followed_by(data[rows[second]].suffixes(columns[second] + 1))
    # The network was never asked to cope with longer strings than the data's.
    return crossed[crossed.lengths <= data.lengths.max()]


def transition_cover(
    automaton: Machine, data: Sequences, count: int, rng: np.random.Generator
) -> Sequences:
    """Reach a state, take one of its transitions, and go on as the data do from where it leads.

    Transitions take turns, in random order, until there are `count` strings. Every state of the
    automaton must be reachable.
    """
    edges = np.resize(rng.permutation(automaton.transitions.size), count)
    sources, symbols = np.divmod(edges, len(automaton.alphabet))
    visited = visited_states(automaton.transitions, data)
    rows, columns = visited.places()
    visits = _one_of_each(visited.values, automaton.transitions[sources, symbols], rng)
    taken = Sequences.of_singles(symbols)
    endings = data[rows[visits]].suffixes(columns[visits])
    return access_strings(automaton.transitions)[sources].followed_by(taken).followed_by(endings)


def _one_of_each(keys: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted key, a random index where `keys` holds it, or a nearby key if none does."""
    order = np.argsort(keys, kind="stable")
    low, high = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
    return order[np.minimum(rng.integers(low, np.maximum(high, low + 1)), len(keys) - 1)]
