"""A run's exported automaton."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gramnet.automata.dfa import Automaton
from gramnet.encoding.encoded import DiscreteEncoder
from gramnet.encoding.symbols import Encoding
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.experiments.preparation import Prepared
from gramnet.extraction.extract import Extraction, encoded, extract
from gramnet.extraction.recogniser import visited_states
from gramnet.networks.classifier import Network
from gramnet.report.classifier import ExtractionView

_SHOWN_STRINGS = 300


@dataclass(frozen=True)
class Extracted:
    extraction: Extraction
    view: ExtractionView
    accepted: np.ndarray  # the automaton's verdict on each test sentence
    metrics: dict[str, float]
    notes: list[str]


def export_automaton(
    settings: ClassifierSettings,
    network: Network,
    data: Prepared,
    verdicts: np.ndarray,
    target: Automaton | None,
    folder: Path,
) -> Extracted:
    """Extract and save it, and only then hold it to the test set and the target."""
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
    seconds = time.perf_counter() - started

    accepted = data.test.by_sentence(np.array([*map(automaton.accepts, data.test.encodings)]))
    labels = data.test.by_sentence(np.array(data.test.labels))
    shown = strings[:: -(-len(strings) // _SHOWN_STRINGS)]
    states = visited_states(recogniser, encoded(shown, encoder.alphabet))[:3000]
    metrics = {
        "gng/units": len(extraction.gas.vectors),
        "gng/quantization_error": extraction.quantization_error,
        "automaton/states": len(automaton),
        "automaton/val_fidelity": extraction.fidelity,
        "automaton/mutation_fidelity": extraction.mutation_fidelity,
        "automaton/test_accuracy": float(np.mean(accepted == labels)),
        "automaton/test_fidelity": float(np.mean(accepted == verdicts)),
        "time/extract_s": seconds,
    }
    notes = [f"Extraction stopped: {extraction.stop_reason}."]
    if extraction.disagreements:
        shortest = _spelled(extraction.disagreements[0])
        notes.append(f"The shortest known disagreement of automaton and network: {shortest}.")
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


def _equivalence_note(witness: tuple[str, ...] | None, target: Automaton) -> str:
    if witness is None:
        return "The automaton accepts exactly the target's language."
    verdict = "accepts" if target.accepts(witness) else "rejects"
    return f"The shortest counterexample, which only the target {verdict}: {_spelled(witness)}."


def _spelled(string: tuple[str, ...]) -> str:
    return repr(" ".join(string)) if string else "the empty string"
