"""A classifier's automaton: reading it off the network, over the symbols of its sentences."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramnet.automata.machines import Machine, MooreMachine
from gramnet.extraction.context_free.extract import extract_grammar
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.extraction.extract import PartlyAnswered, extract
from gramnet.extraction.result import Extraction
from gramnet.nn.network import Network
from gramnet.tasks.classifier.data import ClassifierData
from gramnet.tasks.classifier.tag_model import TagModel
from gramnet.text.encoders import DiscreteEncoder, Encoding
from gramnet.text.labels import LabelSet
from gramnet.text.wording import usage_of

_PRETRAINED_SECONDS = 60.0  # Each query passes through the language model, so a search is slow.


@dataclass(frozen=True)
class Extracted:
    extraction: Extraction
    encoder: DiscreteEncoder  # of the automaton's symbols
    strings: list[Encoding]  # that it was extracted on
    seconds: float


def _as_model(
    network: Network, data: ClassifierData, seconds: float | None
) -> tuple[Any, DiscreteEncoder, list[Encoding], list[Encoding], float | None]:
    """The network over symbols, their encoder, training and validation strings, and the time."""
    if isinstance(encoder := data.encoder, DiscreteEncoder):
        strings = data.train.encodings, data.validation.encodings
        return encoder.recogniser(network), encoder, *strings, seconds
    tags = TagModel.of(network, encoder, data)
    model, seconds = PartlyAnswered(tags, dict(tags.answers)), seconds or _PRETRAINED_SECONDS
    return model, tags.encoder_of_tags, tags.train, tags.validation, seconds


def extract_grammar_from(
    network: Network, data: ClassifierData, seconds: float | None, max_length: int | None
) -> GrammarExtraction:
    model, encoder, strings, _, seconds = _as_model(network, data, seconds)
    return extract_grammar(
        model,
        encoder.alphabet,
        strings,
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
    labels = data.corpus.labels
    names: Any = (False, True) if labels.are_good_and_bad else labels.names
    extraction = replace(
        found,
        automaton=_named(found.automaton, labels, encoder),
        candidates=[_named(each, labels, encoder) for each in found.candidates],
        label_fidelity={names[int(k)]: share for k, share in found.label_fidelity.items()},
        usage=usage_of([example.text for example in data.corpus.train], encoder),
    )
    return Extracted(extraction, encoder, strings, time.perf_counter() - started)


def _named(machine: Any, labels: LabelSet, encoder: DiscreteEncoder) -> Machine:
    """A machine that gives the labels' numbers, as an acceptor or with the user's own labels."""
    if labels.are_good_and_bad:
        return replace(machine, unknown=encoder.unknown)
    outputs = np.array(machine.labels, int)[machine.outputs]
    # A machine's labels can't be floats, which is how NumPy and pandas often hold whole numbers.
    names = [(str(x) if x % 1 else int(x)) if isinstance(x, float) else x for x in labels.names]
    return MooreMachine(machine.alphabet, machine.transitions, outputs, (*names,), encoder.unknown)
