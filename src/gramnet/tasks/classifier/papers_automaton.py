"""Roa and Nino's automaton: a gas of its own, and the transitions seen between its winners."""

from pathlib import Path

import numpy as np

from gramnet.automata.nfa import WinnerAutomaton
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.nn.batch import Batch
from gramnet.nn.network import Network
from gramnet.tasks.classifier.data import ClassifierData
from gramnet.tasks.classifier.encoded import DiscreteEncoder, Encoded

_UNITS = 100  # by default
_MOST_STATES = 100_000  # that the gas is fitted to; past that, those of a sample


def papers_automaton(network: Network, data: ClassifierData, folder: Path) -> dict[str, float]:
    """Build it, save it as `nfa.json` and `nfa.dot`, and return its metrics."""
    settings, encoder = data.settings, data.encoder
    assert isinstance(encoder, DiscreteEncoder)
    options, encodings, labels = settings.extract, data.train.encodings, data.train.labels
    if options.nfa_data == "all":
        encodings, labels = encodings + data.test.encodings, labels + data.test.labels
    sequences = encoder.sequences(encodings)
    sample = np.random.default_rng(settings.seed).permutation(len(sequences))
    sample = sample[sequences.lengths[sample].cumsum() <= _MOST_STATES]
    start = network.start()
    states = network(Batch.of(sequences, sample).to(start.device))
    units, batched = options.max_units or _UNITS, settings.backend == "torch"
    gas = GrowingNeuralGas(len(start), units, batched=batched).to(start.device)
    gas.fit(states, settings.seed, options.target_error)

    paths: list[list[int]] = []
    for batch in Batch.in_order(sequences):
        winners = gas(network(batch.to(start.device))).cpu()
        by_sequence = batch.by_sequence(winners[1:])
        paths += [[int(winners[0]), *p.tolist()] for p in by_sequence.split(batch.lengths.tolist())]
    index: dict[str, int] = {}
    strings = [[index.setdefault(name, len(index)) for name in encoder.steps(e)] for e in encodings]
    automaton = WinnerAutomaton.observe(list(index), paths, strings, labels)
    for suffix in ("json", "dot"):
        automaton.save(folder / f"nfa.{suffix}")

    def verdicts(part: Encoded) -> np.ndarray:
        return automaton.accepts_all([encoder.steps(encoding) for encoding in part.encodings])

    metrics = {
        "nfa/states": len(automaton),
        "nfa/quantization_error": gas.quantization_error(states),
        "nfa/train_accuracy": float(np.mean(verdicts(data.train) == data.train.labels)),
        "nfa/saw_test_set": int(options.nfa_data == "all"),
    }
    if data.test.labels:
        right = data.test.by_sentence(verdicts(data.test)) == [e.label for e in data.corpus.test]
        metrics["nfa/test_accuracy"] = float(right.mean())
    return metrics
