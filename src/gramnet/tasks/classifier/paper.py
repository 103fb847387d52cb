"""Roa and Nino (2003): the figures that they published, and their way to an automaton."""

from pathlib import Path

import numpy as np

from gramnet.automata.nfa import WinnerAutomaton
from gramnet.gas.gas import GrowingNeuralGas
from gramnet.nn.cells import Batch
from gramnet.nn.network import Network
from gramnet.tasks.classifier.data import ClassifierData, Encoded
from gramnet.text.encoders import DiscreteEncoder

# Tables 2 and 3, by window.
_NETWORK_KEYS = (
    *("train/accuracy", "train/error"),
    *("test/grammatical_accuracy", "test/ungrammatical_accuracy", "test/accuracy"),
)
_NETWORKS = {
    1: (1, 0.00013, 0.5938, 0.6923, 0.6222),
    2: (1, 0.00019, 0.5625, 32 / 39, 0.6370),
    15: (1, 0.00031, 0.5625, 0.7949, 0.6296),
}
# Tables 4 and 5, by window, the gas's units that give about so many states, and the set used.
_AUTOMATON_KEYS = (
    "nfa/states",
    "nfa/train_accuracy",
    "nfa/test_accuracy",
    "nfa/quantization_error",
)
_AUTOMATA = {
    (1, 60, "train"): (57, 0.814, 0.478, 0.15),
    (1, 60, "all"): (57, 0.817, 0.691, 0.17),
    (1, 100, "train"): (94, 0.883, 0.471, 0.09),
    (1, 100, "all"): (94, 0.869, 0.691, 0.09),
    (1, 200, "train"): (173, 0.915, 0.419, 0.03),
    (1, 200, "all"): (181, 0.896, 0.603, 0.04),
    (2, 60, "train"): (57, 0.965, 0.441, 0.09),
    (2, 60, "all"): (58, 0.954, 0.632, 0.10),
    (2, 100, "train"): (87, 0.973, 0.434, 0.03),
    (2, 100, "all"): (89, 0.965, 0.632, 0.04),
    (2, 200, "train"): (143, 0.984, 0.419, 0.002),
    (2, 200, "all"): (150, 0.970, 0.632, 0.007),
}
_UNITS = 100  # of the gas, by default
_MOST_STATES = 100_000  # that the gas is fitted to; past that, those of a sample


def published(window: int, units: int | None = None, data: str = "train") -> dict[str, float]:
    """The paper's figures for these settings, on its own corpus, under our metrics' names."""
    network = zip(_NETWORK_KEYS, _NETWORKS.get(window, ()), strict=False)
    automaton = _AUTOMATA.get((window, units or _UNITS, data), ())
    return dict(network) | dict(zip(_AUTOMATON_KEYS, automaton, strict=False))


def papers_automaton(network: Network, data: ClassifierData, folder: Path) -> dict[str, float]:
    """Cluster the states with a gas, and record the transitions seen between its winners.

    Save that automaton as `nfa.json` and `nfa.dot`, and return its metrics.
    """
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
    automaton = WinnerAutomaton.observe(list(index), paths, strings, [*map(bool, labels)])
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
