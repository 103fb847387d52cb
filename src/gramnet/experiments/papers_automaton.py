"""Roa and Nino's automaton: a gas of its own, and the transitions seen between its winners."""

from pathlib import Path

import numpy as np
import torch

from gramnet.automata.nfa import WinnerAutomaton
from gramnet.encoding.encoded import DiscreteEncoder, Encoded
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.experiments.preparation import Prepared
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.networks.classifier import Network

_UNITS = 100  # by default
_MOST_STATES = 100_000  # that the gas is fitted to; past that, those of a sample


def papers_automaton(
    settings: ClassifierSettings,
    network: Network,
    data: Prepared,
    folder: Path,
) -> dict[str, float]:
    """Build it, save it as `nfa.json` and `nfa.dot`, and return its metrics."""
    encoder = data.encoder
    assert isinstance(encoder, DiscreteEncoder)
    options, encodings, labels = settings.extract, data.train.encodings, data.train.labels
    if options.nfa_data == "all":
        encodings, labels = encodings + data.test.encodings, labels + data.test.labels
    sequences = encoder.sequences(encodings, labels)
    sample = np.random.default_rng(settings.seed).permutation(len(sequences))
    sample = sample[np.diff(sequences.offsets)[sample].cumsum() <= _MOST_STATES]
    start = network.start()
    states = network(sequences.batch(sample).to(start.device))
    gas = GrowingNeuralGas(len(start), options.max_units or _UNITS).to(start.device)
    gas.fit(states, settings.seed, options.target_error)

    paths: list[list[int]] = []
    for batch in sequences.in_order():
        winners = gas(network(batch.to(start.device))).cpu()
        by_sequence = winners[1:][torch.argsort(batch.owner, stable=True)]
        paths += [[int(winners[0]), *p.tolist()] for p in by_sequence.split(batch.lengths.tolist())]
    index: dict[str, int] = {}
    strings = [[index.setdefault(name, len(index)) for name in encoder.steps(e)] for e in encodings]
    automaton = WinnerAutomaton.observe(list(index), paths, strings, labels)
    for suffix in ("json", "dot"):
        automaton.save(folder / f"nfa.{suffix}")

    def verdicts(part: Encoded) -> np.ndarray:
        return automaton.accepts_all([encoder.steps(encoding) for encoding in part.encodings])

    test_labels = data.test.by_sentence(np.array(data.test.labels))
    return {
        "nfa/states": len(automaton),
        "nfa/quantization_error": gas.quantization_error(states),
        "nfa/train_accuracy": float(np.mean(verdicts(data.train) == data.train.labels)),
        "nfa/test_accuracy": float(
            np.mean(data.test.by_sentence(verdicts(data.test)) == test_labels)
        ),
        "nfa/saw_test_set": int(options.nfa_data == "all"),
    }
