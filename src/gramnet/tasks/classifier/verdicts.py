"""The verdicts of a network, or of its automaton, on encoded sentences."""

import warnings
from collections.abc import Sequence
from itertools import chain

import numpy as np

from gramnet.automata.machines import Automaton, Machine
from gramnet.nn.network import Network
from gramnet.phrasing import some_of
from gramnet.tasks.classifier.data import Encoded, Encoder, foreign_symbols
from gramnet.text.encoders import Encoding, SymbolEncoder
from gramnet.text.examples import LabelSet

NO_LABEL = -1  # from a Moore machine, for a string with a symbol that it lacks


def network_chances(
    network: Network, encoder: Encoder, encodings: Sequence[Encoding]
) -> np.ndarray:
    """[encodings, labels]. A string with a symbol outside a closed alphabet is surely bad."""
    if not encodings:
        return np.zeros((0, network.readout.out_features), np.float32)
    chances = network.chances(encoder.sequences(encodings))
    if _rejects_foreign(encoder):
        chances[[bool(symbols) for symbols in foreign_symbols(encoder, encodings)]] = 1, 0
    return chances


def _rejects_foreign(encoder: Encoder) -> bool:
    return isinstance(encoder, SymbolEncoder) and not encoder.unknown and encoder.rejects_foreign


def network_verdicts(
    network: Network, encoder: Encoder, labels: LabelSet, encoded: Encoded
) -> tuple[np.ndarray, np.ndarray]:
    """For each sentence: its deciding encoding's row, and that one's chances, [labels]."""
    chances = network_chances(network, encoder, encoded.encodings)
    rows = encoded.deciding(chances[:, 1] * labels.favours_second)
    return rows, chances[rows]


def machine_verdicts(
    machine: Machine, labels: LabelSet, encoded: Encoded
) -> tuple[np.ndarray, np.ndarray]:
    """For each sentence: its deciding encoding's row, and the number of that one's label."""
    is_acceptor = isinstance(machine, Automaton) and len(labels) == 2
    numbers = np.array([0, 1] if is_acceptor else labels.numbers(machine.labels), int)
    by_state, unread = numbers[machine.outputs], 0 if is_acceptor else NO_LABEL
    paths = ((machine.path(symbols), symbols) for symbols in encoded.encodings)
    found = np.array([by_state[p[-1]] if len(p) > len(s) else unread for p, s in paths], int)
    rows = encoded.deciding((found == 1) * labels.favours_second)
    return rows, found[rows]


def warn_of_foreign_symbols(encoder: Encoder, encoded: Encoded) -> None:
    if found := sorted(set(chain.from_iterable(foreign_symbols(encoder, encoded.encodings)))):
        fate = f"read as {getattr(encoder, 'unknown', None) or 'a zero vector by the network'}"
        fate = "their strings are rejected" if _rejects_foreign(encoder) else fate
        names = some_of([*map(repr, found)], 5)
        warnings.warn(f"symbols that training never showed ({names}): {fate}", stacklevel=3)
