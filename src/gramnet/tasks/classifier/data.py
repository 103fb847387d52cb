"""A classifier's sentences with their encodings, and how a run's folder stores them."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, TypeAdapter

from gramnet.automata.machines import Automaton
from gramnet.errors import InputError
from gramnet.nn.network import Network
from gramnet.nn.pretrained import full_name
from gramnet.run.folder import RunFolder
from gramnet.run.terminal import split_note
from gramnet.tasks.classifier.corpus import Corpus, has_meaning, load_corpus, lone_label, read_file
from gramnet.tasks.classifier.labelled import LabelledSequences
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.text.encoders import (
    DiscreteEncoder,
    Encoding,
    SymbolEncoder,
    WindowEncoder,
    refuse_unspaced,
)
from gramnet.text.english.tagging import TAGGER
from gramnet.text.examples import Example
from gramnet.text.toy_corpora import STANDIN, STANDIN_CAVEAT

Encoder = DiscreteEncoder | PretrainedEncoder
_SPLITS = ("train", "validation", "test")
_ENCODER: TypeAdapter[Encoder] = TypeAdapter(Annotated[Encoder, Field(discriminator="kind")])


@dataclass(frozen=True)
class Encoded:
    """Every encoding of some sentences."""

    encodings: list[Encoding]
    labels: list[bool]
    owners: list[int]  # each encoding's sentence

    @classmethod
    def of_texts(cls, texts: Sequence[str], encoder: Encoder) -> "Encoded":
        """Where there are no labels, and each counts as grammatical."""
        return cls.of([Example(text, True) for text in texts], encoder)

    @classmethod
    def of(cls, examples: Sequence[Example], encoder: Encoder) -> "Encoded":
        found = {text: encoder.encodings(text) for text in {example.text for example in examples}}
        owners = [index for index, example in enumerate(examples) for _ in found[example.text]]
        encodings = [encoding for example in examples for encoding in found[example.text]]
        return cls(encodings, [examples[index].label for index in owners], owners)

    def where(self, keep: Callable[[Encoding, bool], bool]) -> "Encoded":
        kept = [
            i for i, pair in enumerate(zip(self.encodings, self.labels, strict=True)) if keep(*pair)
        ]
        return Encoded(*([column[i] for i in kept] for column in vars(self).values()))

    def without_contradictions(self, by_vote: bool) -> "Encoded":
        """Drop each encoding that has both labels or, `by_vote`, keep it with its commoner one."""
        counts = Counter(zip(self.encodings, self.labels, strict=True))
        return self.where(
            lambda encoding, label: (
                counts[encoding, not label] < (counts[encoding, label] if by_vote else 1)
            )
        )

    def by_sentence(self, values: np.ndarray) -> np.ndarray:
        """A sentence is grammatical if any of its encodings is: it gets their largest value."""
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.maximum.reduceat(values, firsts) if len(values) else values


def foreign_symbols(encoder: Encoder, encodings: Sequence[Encoding]) -> list[list[str]]:
    """For each encoding, its symbols that training never showed."""
    if not isinstance(encoder, SymbolEncoder):
        return [[] for _ in encodings]
    known = set(encoder.alphabet)
    return [[symbol for symbol in encoding if symbol not in known] for encoding in encodings]


def network_scores(network: Network, encoder: Encoder, encodings: Sequence[Encoding]) -> np.ndarray:
    """One for each encoding; 0 for one with a symbol outside a closed alphabet."""
    scores = network.scores(encoder.sequences(encodings))
    if isinstance(encoder, SymbolEncoder) and encoder.unknown is None:
        scores[[bool(symbols) for symbols in foreign_symbols(encoder, encodings)]] = 0
    return scores


def sentence_scores(network: Network, encoder: Encoder, encoded: Encoded) -> np.ndarray:
    if not encoded.encodings:
        return np.zeros(0, np.float32)
    return encoded.by_sentence(network_scores(network, encoder, encoded.encodings))


def warn_of_foreign_symbols(encoder: Encoder, encoded: Encoded) -> None:
    if found := sorted(set(chain.from_iterable(foreign_symbols(encoder, encoded.encodings)))):
        unknown = getattr(encoder, "unknown", None)
        fate = f"read as {unknown}" if unknown else "their strings are rejected"
        more = f" and {len(found) - 5} more" if len(found) > 5 else ""
        names = ", ".join(map(repr, found[:5])) + more
        warnings.warn(f"symbols that training never showed ({names}): {fate}", stacklevel=3)


def automatons_encoder(encoder: Encoder) -> DiscreteEncoder:
    """What turns text into the automaton's symbols. A pretrained model's automaton reads tags."""
    if isinstance(encoder, PretrainedEncoder):
        return SymbolEncoder("tags", tagger=encoder.tagger)
    return encoder


@dataclass(frozen=True)
class ClassifierData:
    """Sentences are encoded when first needed, so that opening a run tags nothing."""

    settings: ClassifierSettings
    corpus: Corpus
    encoder: Encoder
    _encoded: dict[str, Encoded] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: ClassifierSettings, corpus: Corpus) -> Self:
        """With a new encoder, which never sees the test set."""
        data = cls(settings, corpus, _new_encoder(settings, corpus))
        if len(set(data.train.labels)) < 2:
            raise InputError(
                f"{corpus.origin}: with contradictory encodings removed, training is left without "
                f"both labels: data.encoding={settings.data.encoding} can't tell these sentences "
                "apart"
            )
        if not isinstance(data.encoder, SymbolEncoder):
            return replace(data, encoder=data.encoder.fitted(data.train.encodings))
        seen = data._split("train").encodings + data.validation.encodings
        # A closed alphabet rejects a string with a new symbol, so it needs a label that means bad.
        encoder = data.encoder.fitted(seen, is_open=not has_meaning(corpus.label_names))
        return replace(data, encoder=encoder)

    @classmethod
    def read(cls, settings: ClassifierSettings) -> Self:
        return cls.of(settings, load_corpus(settings.data, settings.seed))

    def with_test_file(self) -> Self:
        test, readings = read_file(str(self.settings.data.test), self.settings.data)
        return replace(self, corpus=replace(self.corpus, test=test, readings=readings), _encoded={})

    def store(self, folder: RunFolder) -> None:
        corpus = self.corpus
        data: dict[str, Any] = {"origin": corpus.origin, "labels": corpus.label_names}
        for name in _SPLITS:
            data[name] = [list(vars(example).values()) for example in getattr(corpus, name)]
        if corpus.target_rules:
            data["target_rules"] = corpus.target_rules
        if corpus.target is not None:
            corpus.target.save(folder.path / "target.json")
        folder.begin(self.settings.model_dump(mode="json"), asdict(self.encoder), data)

    @classmethod
    def stored(cls, folder: RunFolder, settings: ClassifierSettings) -> Self:
        with folder.reading_run() as run:
            encoder = _ENCODER.validate_python(run["encoder"])
        if isinstance(encoder, PretrainedEncoder):  # These two are up to whoever opens the run.
            device = settings.torch_device().type
            encoder = replace(encoder, cache=settings.data.cache, device=device)
        target_path = folder.path / "target.json"
        target = Automaton.load(target_path) if target_path.exists() else None
        with folder.reading("data.json") as data:
            train, validation, test = ([Example(*row) for row in data[name]] for name in _SPLITS)
            bad, good = data.get("labels", (False, True))
            corpus = Corpus(
                train, validation, test, data["origin"], target, label_names=(bad, good)
            )
            corpus = replace(corpus, target_rules=data.get("target_rules", []))
        return cls(settings, corpus, encoder)

    def _split(self, name: str) -> Encoded:
        if name not in self._encoded:
            self._encoded[name] = Encoded.of(getattr(self.corpus, name), self.encoder)
        return self._encoded[name]

    @property
    def train(self) -> Encoded:
        """Without contradictions."""
        if "consistent" not in self._encoded:
            # The paper removes them all. Elsewhere one bad label mustn't undo many good ones.
            by_vote = not isinstance(self.encoder, WindowEncoder)
            self._encoded["consistent"] = self._split("train").without_contradictions(by_vote)
        return self._encoded["consistent"]

    @property
    def validation(self) -> Encoded:
        return self._split("validation")

    @property
    def test(self) -> Encoded:
        return self._split("test")

    def labelled(self, part: Encoded) -> LabelledSequences:
        sequences = self.encoder.sequences(part.encodings)
        return LabelledSequences(sequences, np.array(part.labels, bool))

    @property
    def identity(self) -> object:
        shape = self.settings.data.model_dump(include={"window", "sliding", "model", "layer"})
        return shape, vars(self.train), vars(self.validation)

    @property
    def content(self) -> object:
        return sorted((e.text, e.label) for e in self.corpus.train + self.corpus.validation)

    @property
    def caveat(self) -> str | None:
        return STANDIN_CAVEAT if self.corpus.origin == STANDIN else None

    @property
    def counts(self) -> dict[str, float]:
        """The `data/` metrics."""
        seen, test = {*self.train.encodings, *self.validation.encodings}, self.test
        alike = {owner for owner, e in zip(test.owners, test.encodings, strict=True) if e in seen}
        return {
            "data/contradictions_removed": len(self._split("train").labels)
            - len(self.train.labels),
            "data/test_overlap": len(self._in_train_and_test()),
            "data/test_encoding_overlap": len(alike),
        }

    def _in_train_and_test(self) -> list[str]:
        seen = {example.text for example in self.corpus.train + self.corpus.validation}
        return [example.text for example in self.corpus.test if example.text in seen]

    @property
    def notes(self) -> list[str]:
        corpus, counts = self.corpus, self.counts
        notes = [
            *corpus.readings,
            split_note(corpus.origin, corpus.train, corpus.validation, corpus.test),
            *filter(None, [self.caveat]),
        ]
        distinct, encodings = len({e.text for e in corpus.test}), len(self._split("train").labels)
        tallies = {
            f"Contradictory training encodings removed, of {encodings:,}": counts[
                "data/contradictions_removed"
            ],
            "Distinct test sentences": distinct * (distinct < len(corpus.test)),
            "Test sentences whose encoding training had too, so that they test no new pattern": (
                counts["data/test_encoding_overlap"]
            ),
            "Test sentences with a symbol that training never showed": sum(
                map(bool, foreign_symbols(self.encoder, self.test.encodings))
            ),
        }
        notes += [f"{what}: {count:,}." for what, count in tallies.items() if count]
        if both := self._in_train_and_test():
            notes.append(f"Sentences in both train and test: {len(both):,}, such as {both[0]!r}.")
        if corpus.test and (lone := lone_label(corpus.test)):
            notes.append(
                f"Every test sentence is {lone}, so balanced accuracy and MCC say little: see "
                "data.test or, for drawn strings, data.test_lengths."
            )
        return notes


def _new_encoder(settings: ClassifierSettings, corpus: Corpus) -> Encoder:
    data = settings.data
    if data.encoding == "pretrained":
        model, device = full_name(data.model), settings.torch_device().type
        return PretrainedEncoder("pretrained", model, data.layer, cache=data.cache, device=device)
    if data.split is None and not corpus.closed_alphabet:
        refuse_unspaced([example.text for example in corpus.train], corpus.origin)
    if data.encoding == "windows":
        return WindowEncoder("windows", data.window, data.sliding, TAGGER)
    if data.encoding == "symbols":
        return SymbolEncoder("symbols", tuple(corpus.closed_alphabet), split=data.split or "words")
    return SymbolEncoder("tags", tagger=TAGGER)
