"""A run's two automata: the exported deterministic one, and the paper's."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from gramnet.automata.dfa import Automaton
from gramnet.automata.extraction import Extraction, encoded, extract
from gramnet.automata.nfa import WinnerAutomaton
from gramnet.automata.recogniser import visited_states
from gramnet.data.encoders import DiscreteEncoder, Encoded
from gramnet.data.symbols import Encoding
from gramnet.elman.network import Network
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.experiments.preparation import Prepared
from gramnet.gng.gas import GrowingNeuralGas
from gramnet.report.classifier import ExtractionView

_PAPERS_UNITS = 100
_PAPERS_STRINGS = 2000  # whose states the paper's gas is fitted to; past that, a sample
_SHOWN_STRINGS = 300


@dataclass(frozen=True)
class Extracted:
    extraction: Extraction
    view: ExtractionView
    accepted: np.ndarray  # the automaton's verdict on each test sentence
    metrics: dict[str, float]
    notes: list[str]


def extract_automata(
    settings: ClassifierSettings,
    network: Network,
    data: Prepared,
    verdicts: np.ndarray,
    target: Automaton | None,
    folder: Path,
) -> Extracted:
    """Extract and save both automata, and only then hold them to the test set and the target."""
    encoder, options, started = data.encoder, settings.extract, time.perf_counter()
    assert isinstance(encoder, DiscreteEncoder)
    strings = _readable(data.train.encodings, encoder)
    recogniser = encoder.recogniser(network)
    extraction = extract(
        recogniser,
        encoder.alphabet,
        strings,
        validation=_readable(data.validation.encodings, encoder) or None,
        initial_units=options.initial_units,
        max_units=options.max_units,
        target_error=options.target_error,
        rounds=options.rounds,
        seed=settings.seed,
    )
    automaton = replace(extraction.automaton, unknown=encoder.unknown)
    for suffix in ("json", "dot", "att"):
        automaton.save(folder / f"automaton.{suffix}")
    papers = _papers_automaton(settings, network, encoder, data, folder)
    seconds = time.perf_counter() - started

    accepted = data.test.by_sentence(np.array([*map(automaton.accepts, data.test.encodings)]))
    labels = data.test.by_sentence(np.array(data.test.labels))
    shown = strings[:: -(-len(strings) // _SHOWN_STRINGS)]
    states = visited_states(recogniser, encoded(shown, encoder.alphabet))[:3000]
    metrics = {
        "gng/units": len(extraction.gas.vectors),
        "gng/quantization_error": extraction.quantization_error,
        **papers,
        "automaton/states": len(automaton),
        "automaton/val_fidelity": extraction.fidelity,
        "automaton/test_accuracy": float(np.mean(accepted == labels)),
        "automaton/test_fidelity": float(np.mean(accepted == verdicts)),
        "time/extract_s": seconds,
    }
    notes = [f"Extraction stopped: {extraction.stop_reason}."]
    if extraction.disagreements:
        shortest = _spelled(extraction.disagreements[0])
        notes.append(f"The shortest known disagreement of automaton and network: {shortest}.")
    if options.nfa_data == "all":
        notes.append(
            "The paper's automaton (nfa/) was built from all data: it has seen the test set."
        )
    if target is not None and encoder.kind == "symbols":
        witness = automaton.counterexample(target)
        metrics["automaton/equivalent"] = int(witness is None)
        notes.append(_equivalence_note(witness, target))
    view = ExtractionView(
        automaton,
        [(" ".join(string), string) for string in dict.fromkeys(shown)],
        states.cpu().numpy(),
        recogniser.verdict(states).cpu().numpy(),
        extraction.gas,
        extraction.tradeoff,
        extraction.disagreements,
        extraction.stop_reason,
    )
    return Extracted(extraction, view, accepted, metrics, notes)


def _readable(encodings: list[Encoding], encoder: DiscreteEncoder) -> list[Encoding]:
    """Data that is new to a stored network can hold symbols that its alphabet lacks."""
    known = set(encoder.alphabet)
    if encoder.unknown is None:
        return [encoding for encoding in encodings if known.issuperset(encoding)]
    return [tuple(s if s in known else encoder.unknown for s in encoding) for encoding in encodings]


def _papers_automaton(
    settings: ClassifierSettings,
    network: Network,
    encoder: DiscreteEncoder,
    data: Prepared,
    folder: Path,
) -> dict[str, float]:
    """Roa and Nino's: a gas of its own, and the transitions observed between its winners."""
    options, encodings, labels = settings.extract, data.train.encodings, data.train.labels
    if options.nfa_data == "all":
        encodings, labels = encodings + data.test.encodings, labels + data.test.labels
    sequences = encoder.sequences(encodings, labels)
    sample = np.random.default_rng(settings.seed).permutation(len(sequences))[:_PAPERS_STRINGS]
    start = network.start()
    states = network(sequences.batch(sample).to(start.device))
    gas = GrowingNeuralGas(len(start), options.max_units or _PAPERS_UNITS).to(start.device)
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


def _equivalence_note(witness: tuple[str, ...] | None, target: Automaton) -> str:
    if witness is None:
        return "The automaton accepts exactly the target's language."
    verdict = "accepts" if target.accepts(witness) else "rejects"
    return f"The shortest counterexample, which only the target {verdict}: {_spelled(witness)}."


def _spelled(string: tuple[str, ...]) -> str:
    return f"`{' '.join(string)}`" if string else "the empty string"
