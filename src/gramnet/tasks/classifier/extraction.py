"""A classifier's automaton: reading it off the network, over the symbols of its sentences."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramnet.automata.machines import Machine, MooreMachine
from gramnet.extraction.context_free.extract import extract_grammar
from gramnet.extraction.context_free.result import GrammarExtraction
from gramnet.extraction.extract import extract
from gramnet.extraction.oracle import PartlyAnswered
from gramnet.extraction.result import Extraction
from gramnet.nn.network import Network
from gramnet.tasks.classifier.data import ClassifierData, Encoded, automatons_encoder
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.tasks.classifier.verdicts import network_chances
from gramnet.text.encoders import DiscreteEncoder, Encoding, SymbolEncoder
from gramnet.text.examples import LabelSet
from gramnet.text.wording import usage_of

_PRETRAINED_SECONDS = 60.0  # Each query passes through the language model, so a search is slow.
_UNKNOWN_WORD = "thing"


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


@dataclass(frozen=True)
class TagModel:
    """A network over a language model's vectors, seen as a judge of strings of tags.

    A string that the corpus has gets the network's verdict on its real sentences. Any other is
    first spelled out, with each tag's commonest word.
    """

    network: Network
    encoder: PretrainedEncoder
    encoder_of_tags: SymbolEncoder
    train: list[Encoding]
    validation: list[Encoding]
    answers: dict[Encoding, int]
    words: dict[str, str]
    ending: str

    @classmethod
    def of(cls, network: Network, encoder: PretrainedEncoder, data: ClassifierData) -> "TagModel":
        reader = automatons_encoder(encoder)
        assert isinstance(reader, SymbolEncoder)
        votes: dict[Encoding, Counter[int]] = defaultdict(Counter)
        words: dict[str, Counter[str]] = defaultdict(Counter)
        parts = []
        for part in (data.train, data.validation):  # as trained on, so their vectors are at hand
            texts = [text for (text,) in part.encodings]
            parts.append(Encoded.of_texts(texts, reader).encodings)
            verdicts = network_chances(network, encoder, part.encodings).argmax(1).tolist()
            for text, string, verdict in zip(texts, parts[-1], verdicts, strict=True):
                votes[string][verdict] += 1
                for symbol, word in zip(string, reader.words(text), strict=True):
                    is_capitalised = symbol.startswith("NAME") or word == "i"
                    words[symbol][word.capitalize() if is_capitalised else word] += 1
        stops = sum(example.text.endswith(".") for example in data.corpus.train)
        return cls(
            network,
            encoder,
            reader.fitted(parts[0] + parts[1]),
            parts[0],
            parts[1],
            {string: max(sorted(own), key=own.__getitem__) for string, own in votes.items()},
            {symbol: counts.most_common(1)[0][0] for symbol, counts in words.items()},
            "." if 2 * stops > len(data.corpus.train) else "",
        )

    def __call__(self, strings: list[Encoding]) -> list[int]:
        new = [string for string in dict.fromkeys(strings) if string not in self.answers]
        encoded = Encoded.of_texts(list(map(self.spelled, new)), self.encoder)
        uncached = replace(self.encoder, cache=None)  # These are asked only once.
        verdicts = network_chances(self.network, uncached, encoded.encodings).argmax(1)
        # Kept, since rounding in another batch could turn a close verdict.
        self.answers.update(zip(new, verdicts.tolist(), strict=True))
        return [self.answers[string] for string in strings]

    def spelled(self, string: Encoding) -> str:
        words = (self.words.get(symbol, _UNKNOWN_WORD) for symbol in string)
        text = "".join(w if w.startswith(("'", ",", "n't")) else f" {w}" for w in words).strip()
        return text[:1].upper() + text[1:] + self.ending
