"""A classifier's automaton: reading it off, and only then holding it to the test set."""

import time
from dataclasses import dataclass, replace

import numpy as np

from gramnet.automata.dfa import Automaton
from gramnet.encoding.encoded import DiscreteEncoder, Encoded
from gramnet.encoding.symbols import Encoding
from gramnet.estimators.classifier_data import ClassifierData
from gramnet.extraction.extract import Extraction, encoded, extract
from gramnet.extraction.recogniser import visited_states
from gramnet.networks.network import Network
from gramnet.report.classifier import ExtractionView
from gramnet.training.label_metrics import label_metrics

_SHOWN_STRINGS = 300


@dataclass(frozen=True)
class Extracted:
    extraction: Extraction
    encoder: DiscreteEncoder  # of the automaton's symbols
    strings: list[Encoding]  # that it was extracted on
    seconds: float


@dataclass(frozen=True)
class Assessment:
    view: ExtractionView
    accepted: np.ndarray  # the automaton's verdict on each test sentence
    metrics: dict[str, float]
    notes: list[str]


def extract_from(network: Network, data: ClassifierData) -> Extracted:
    settings, encoder, started = data.settings, data.encoder, time.perf_counter()
    assert isinstance(encoder, DiscreteEncoder)
    options = settings.extract.model_dump(exclude={"enabled", "dfa", "nfa_data"}, exclude_none=True)
    extraction = extract(
        encoder.recogniser(network),
        encoder.alphabet,
        data.train.encodings,
        validation=data.validation.encodings or None,
        seed=settings.seed,
        backend=settings.backend,
        **options,
    )
    automaton = replace(extraction.automaton, unknown=encoder.unknown)
    extraction = replace(extraction, automaton=automaton)
    return Extracted(extraction, encoder, data.train.encodings, time.perf_counter() - started)


def assess(
    extracted: Extracted, network: Network, data: ClassifierData, verdicts: np.ndarray
) -> Assessment:
    """`verdicts` are the network's, on the test sentences."""
    extraction, encoder, corpus = extracted.extraction, extracted.encoder, data.corpus
    automaton = extraction.automaton
    test = data.test if encoder is data.encoder else Encoded.of(corpus.test, encoder)
    accepted = test.by_sentence(np.array([*map(automaton.accepts, test.encodings)], bool))
    metrics = {
        "gng/units": len(extraction.gas.vectors),
        "gng/quantization_error": extraction.quantization_error,
        "automaton/states": len(automaton),
        "automaton/val_fidelity": extraction.fidelity,
        "automaton/mutation_fidelity": extraction.mutation_fidelity,
        "time/extract_s": extracted.seconds,
    }
    if corpus.test:
        scored = label_metrics(accepted, np.array([example.label for example in corpus.test]))
        metrics["automaton/test_accuracy"] = scored["test/accuracy"]
        metrics["automaton/test_mcc"] = scored["test/mcc"]
        metrics["automaton/test_fidelity"] = float(np.mean(accepted == verdicts))
    notes = [f"Extraction stopped: {extraction.stop_reason}."]
    if extraction.disagreements:
        shortest = _spelled(extraction.disagreements[0])
        notes.append(f"The shortest known disagreement of automaton and network: {shortest}.")
    if corpus.target is not None and encoder.kind == "symbols":
        witness = automaton.counterexample(corpus.target)
        metrics["automaton/equivalent"] = int(witness is None)
        notes.append(_equivalence_note(witness, corpus.target))
    return Assessment(_view(extracted, network), accepted, metrics, notes)


def _view(extracted: Extracted, network: Network) -> ExtractionView:
    extraction, encoder, strings = extracted.extraction, extracted.encoder, extracted.strings
    shown = strings[:: -(-len(strings) // _SHOWN_STRINGS)]
    recogniser = encoder.recogniser(network)
    states = visited_states(recogniser, encoded(shown, encoder.alphabet))[:3000]
    return ExtractionView(
        extraction.automaton,
        [(" ".join(string), string) for string in dict.fromkeys(shown)],
        states.cpu().numpy(),
        recogniser.verdict(states).cpu().numpy(),
        extraction.gas,
        extraction.tradeoff,
        extraction.disagreements,
        extraction.stop_reason,
    )


def _equivalence_note(witness: tuple[str, ...] | None, target: Automaton) -> str:
    if witness is None:
        return "The automaton accepts exactly the target's language."
    verdict = "accepts" if target.accepts(witness) else "rejects"
    return f"The shortest counterexample, which only the target {verdict}: {_spelled(witness)}."


def _spelled(string: tuple[str, ...]) -> str:
    return repr(" ".join(string)) if string else "the empty string"
