"""A classifier's automaton: reading it off, and only then holding it to the test set."""

import time
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from gramnet.automata.machines import Automaton
from gramnet.extraction.context_free.extract import extract_grammar
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.extraction.extract import Primed, extract
from gramnet.extraction.recogniser import hidden_states
from gramnet.extraction.result import Extraction
from gramnet.extraction.strings import encoded
from gramnet.nn.network import Network
from gramnet.tasks.classifier.corpus import Corpus
from gramnet.tasks.classifier.data import ClassifierData, Encoded
from gramnet.tasks.classifier.labelled import label_metrics
from gramnet.tasks.classifier.report import ExtractionView
from gramnet.tasks.classifier.tag_model import TagModel
from gramnet.text.encoders import DiscreteEncoder, Encoding
from gramnet.text.wording import usage_of, worded

_SHOWN_STRINGS = 300
_TRACED_LETTERS = 100_000  # of the sentences that the report holds, those of the test set first
_PRETRAINED_SECONDS = 60.0  # Each query passes through the language model, so a search is slow.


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


def _as_model(
    network: Network, data: ClassifierData, seconds: float | None
) -> tuple[Any, DiscreteEncoder, list[Encoding], list[Encoding], float | None]:
    """The network over symbols, their encoder, training and validation strings, and the time."""
    if isinstance(encoder := data.encoder, DiscreteEncoder):
        strings = data.train.encodings, data.validation.encodings
        return encoder.recogniser(network), encoder, *strings, seconds
    tags = TagModel.of(network, encoder, data)
    model, seconds = Primed(tags, dict(tags.answers)), seconds or _PRETRAINED_SECONDS
    return model, tags.encoder_of_tags, tags.train, tags.validation, seconds


def extract_grammar_from(
    network: Network, data: ClassifierData, seconds: float | None, max_length: int | None
) -> GrammarExtraction:
    model, encoder, strings, validation, seconds = _as_model(network, data, seconds)
    return extract_grammar(
        model,
        encoder.alphabet,
        strings + validation,
        seconds=seconds,
        max_length=max_length,
        seed=data.settings.seed,
        noisy=True,
    )


def extract_from(network: Network, data: ClassifierData) -> Extracted:
    settings, started = data.settings, time.perf_counter()
    options = settings.extract.keywords
    model, encoder, strings, validation, options["seconds"] = _as_model(
        network, data, options["seconds"]
    )
    found = extract(
        model,
        encoder.alphabet,
        strings,
        validation=validation or None,
        seed=settings.seed,
        backend=settings.backend,
        **options,
    )
    if encoder is not data.encoder:
        reason = "it was read off the network's commonest verdict on each string of tags"
        found = replace(
            found,
            fidelity=None,
            fidelity_interval=None,
            label_fidelity={},
            notes=[],
            why_no_figure=f"{reason}, so only test sentences can measure it",
        )
    candidates = [replace(each, unknown=encoder.unknown) for each in found.candidates]
    automaton = replace(found.automaton, unknown=encoder.unknown)
    usage = usage_of([example.text for example in data.corpus.train], encoder)
    extraction = replace(found, automaton=automaton, candidates=candidates, usage=usage)
    return Extracted(extraction, encoder, strings, time.perf_counter() - started)


def assess(
    extracted: Extracted, network: Network, data: ClassifierData, verdicts: np.ndarray
) -> Assessment:
    """`verdicts` are the network's, on the test sentences."""
    extraction, encoder, corpus = extracted.extraction, extracted.encoder, data.corpus
    automaton = extraction.automaton
    test = data.test if encoder is data.encoder else Encoded.of(corpus.test, encoder)
    accepted = test.by_sentence(np.array([*map(automaton.accepts, test.encodings)], bool))
    figures = {
        "automaton/val_fidelity": extraction.fidelity,
        "automaton/mutation_fidelity": extraction.mutation_fidelity,
        "automaton/queries": extraction.queries,
        "time/extract_s": extracted.seconds,
        "gng/units": len(extraction.gas.vectors) if extraction.gas else None,
        "gng/quantization_error": extraction.quantization_error,
    }
    metrics = {
        name: figure
        for name, figure in figures.items()
        if figure is not None and not np.isnan(figure)
    }
    if corpus.test:
        scored = label_metrics(accepted, np.array([example.label for example in corpus.test]))
        metrics["automaton/test_accuracy"] = scored["test/accuracy"]
        metrics["automaton/test_mcc"] = scored["test/mcc"]
        metrics["automaton/test_fidelity"] = float(np.mean(accepted == verdicts))
    notes = [f"Extraction stopped: {extraction.stop_reason}.", extraction.verdict]
    if extraction.fidelity is None:
        notes.append(f"The automaton has no validation fidelity: {extraction.why_no_figure}.")
    if extraction.disagreements:
        shortest = _spelled(extraction.disagreements[0])
        notes.append(
            "The automaton is not an exact copy of the network: the shortest string of symbols "
            f"that they are known to judge differently is {shortest}. Such strings are often "
            "unlike the data; fidelity says how often the two agree on strings like it."
        )
    if corpus.target is not None and encoder.kind == "symbols":
        witness = automaton.counterexample(corpus.target)
        metrics["automaton/equivalent"] = int(witness is None)
        notes.append(_equivalence_note(witness, corpus.target))
    return Assessment(_view(extracted, network, corpus), accepted, metrics, notes)


def _view(extracted: Extracted, network: Network, corpus: Corpus) -> ExtractionView:
    extraction, encoder, strings = extracted.extraction, extracted.encoder, extracted.strings
    shown = strings[:: -(-len(strings) // _SHOWN_STRINGS)]
    states, verdicts = np.zeros((0, 1)), np.zeros(0, bool)
    if extraction.gas is not None:
        recogniser = encoder.recogniser(network)
        visited = hidden_states(recogniser, encoded(shown, encoder.alphabet))[:3000]
        states, verdicts = visited.cpu().numpy(), recogniser.verdict(visited).cpu().numpy()
    texts = dict.fromkeys(each.text for each in corpus.test + corpus.validation + corpus.train)
    traced = compress(texts, np.cumsum([len(text) for text in texts]) <= _TRACED_LETTERS)
    small = extraction.sketch
    return ExtractionView(
        extraction.describe(),
        extraction.describe(len(small)) if small else None,
        extraction.measured_on,
        encoder,
        [(text, worded(text, encoder)) for text in traced],
        states,
        verdicts,
        extraction.gas,
        [] if extraction.fidelity is None else extraction.tradeoff,
        extraction.disagreements,
    )


def _equivalence_note(witness: tuple[str, ...] | None, target: Automaton) -> str:
    if witness is None:
        return "The automaton accepts exactly the target's language."
    verdict = "accepts" if target.accepts(witness) else "rejects"
    return f"The shortest counterexample, which only the target {verdict}: {_spelled(witness)}."


def _spelled(string: tuple[str, ...]) -> str:
    return repr(" ".join(string)) if string else "the empty string"
