"""A classifier's sentences with their encodings, and how a run's folder stores them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, TypeAdapter

from gramnet.automata.machines import Automaton, Machine
from gramnet.errors import InputError
from gramnet.nn.pretrained import full_name
from gramnet.run.folder import RunFolder
from gramnet.run.terminal import split_note
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.corpus import load_corpus, read_test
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
from gramnet.text.examples import Corpus, Example, LabelSet, lone_label
from gramnet.text.toy_corpora import STANDIN, STANDIN_CAVEAT

Encoder = DiscreteEncoder | PretrainedEncoder
_SPLITS = ("train", "validation", "test")
_ENCODER: TypeAdapter[Encoder] = TypeAdapter(Annotated[Encoder, Field(discriminator="kind")])


@dataclass(frozen=True)
class Encoded:
    """Every encoding of some sentences."""

    encodings: list[Encoding]
    labels: list[int]
    owners: list[int]  # each encoding's sentence

    @classmethod
    def of_texts(cls, texts: Sequence[str], encoder: Encoder) -> "Encoded":
        """Where the labels are unknown, and not used."""
        return cls.of([Example(text, True) for text in texts], encoder)

    @classmethod
    def of(cls, examples: Sequence[Example], encoder: Encoder) -> "Encoded":
        found = {text: encoder.encodings(text) for text in {example.text for example in examples}}
        owners = [index for index, example in enumerate(examples) for _ in found[example.text]]
        encodings = [encoding for example in examples for encoding in found[example.text]]
        return cls(encodings, [examples[index].label for index in owners], owners)

    def without_contradictions(self, by_vote: bool) -> "Encoded":
        """Drop each encoding that has several labels or, `by_vote`, keep it with its commonest."""
        votes: dict[Encoding, Counter[int]] = defaultdict(Counter)
        for encoding, label in zip(self.encodings, self.labels, strict=True):
            votes[encoding][label] += 1

        def stays(encoding: Encoding, label: int) -> bool:
            rival = max((n for other, n in votes[encoding].items() if other != label), default=0)
            return rival < (votes[encoding][label] if by_vote else 1)

        kept = list(map(stays, self.encodings, self.labels))
        return Encoded(*([*compress(column, kept)] for column in vars(self).values()))

    def deciding(self, goodness: np.ndarray) -> np.ndarray:
        """For each sentence, the row that speaks for it: it is good if any of its encodings is.

        That is its first of the greatest `goodness` or, if all are 0, its last, with every word.
        """
        rows = np.arange(len(self.owners))
        order = np.lexsort(
            (np.where(goodness > 0, rows, -rows), -1.0 * goodness, np.array(self.owners))
        )
        return order[np.flatnonzero(np.diff(self.owners, prepend=-1))]

    def by_sentence(self, goodness: np.ndarray) -> np.ndarray:
        return goodness[self.deciding(goodness)]


@dataclass(frozen=True)
class LabelledSequences:
    """A *hint* is a second thing to learn: a class that the state after a step should predict."""

    sequences: Sequences
    labels: np.ndarray  # [sequences] their numbers
    hints: np.ndarray | None = None  # [steps]

    def __len__(self) -> int:
        return len(self.labels)


def balanced_accuracy(verdicts: np.ndarray, labels: np.ndarray) -> float:
    """The mean accuracy on the labels that occur."""
    # scikit-learn's takes milliseconds to check its arguments: more than a small epoch does.
    verdicts, labels = np.asarray(verdicts), np.asarray(labels)
    return float(np.mean([np.mean(verdicts[labels == each] == each) for each in np.unique(labels)]))


def foreign_symbols(encoder: Encoder, encodings: Sequence[Encoding]) -> list[list[str]]:
    """For each encoding, its symbols that training never showed."""
    if not isinstance(encoder, SymbolEncoder):
        return [[] for _ in encodings]
    known = set(encoder.alphabet)
    return [[symbol for symbol in encoding if symbol not in known] for encoding in encodings]


def automatons_encoder(encoder: Encoder) -> DiscreteEncoder:
    """What turns text into the automaton's symbols. A pretrained model's automaton reads tags."""
    if isinstance(encoder, PretrainedEncoder):
        return SymbolEncoder("tags", tagger=encoder.tagger)
    return encoder


def encoder_for(automaton: Machine, encoder: Encoder) -> DiscreteEncoder:
    """`automatons_encoder`, with this automaton's alphabet."""
    found = automatons_encoder(encoder)
    if isinstance(found, SymbolEncoder):
        return replace(found, alphabet=automaton.alphabet, unknown=automaton.unknown)
    return found


@dataclass(frozen=True)
class ClassifierData:
    """Sentences are encoded when first needed, so that opening a run tags nothing."""

    settings: ClassifierSettings
    corpus: Corpus
    encoder: Encoder
    _encoded: dict[str, Encoded] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.encoder, PretrainedEncoder):  # These two are up to whoever uses the run.
            place: Any = {
                "cache": self.settings.data.cache,
                "device": self.settings.torch_device().type,
            }
            object.__setattr__(self, "encoder", replace(self.encoder, **place))

    @classmethod
    def of(cls, settings: ClassifierSettings, corpus: Corpus) -> Self:
        """With a new encoder, which never sees the test set."""
        if settings.extract.enabled and settings.extract.grammar:
            refuse_grammar_without_good_label(corpus.labels)
        data = cls(settings, corpus, _new_encoder(settings, corpus))
        if len(set(data.train.labels)) < 2:
            raise InputError(
                f"{corpus.origin}: with contradictory encodings removed, training is left without "
                f"two labels: data.encoding={settings.data.encoding} can't tell these sentences "
                "apart"
            )
        if not isinstance(data.encoder, SymbolEncoder):
            return replace(data, encoder=data.encoder.fitted(data.train.encodings))
        seen = data._split("train").encodings + data.validation.encodings
        encoder = replace(data.encoder.fitted(seen), rejects_foreign=corpus.labels.are_good_and_bad)
        return replace(data, encoder=encoder)

    @classmethod
    def read(cls, settings: ClassifierSettings) -> Self:
        return cls.of(settings, load_corpus(settings.data, settings.seed))

    def with_test_file(self) -> Self:
        test, file_notes = read_test(self.settings.data, self.corpus.labels)
        return replace(
            self, corpus=replace(self.corpus, test=test, file_notes=file_notes), _encoded={}
        )

    def store(self, folder: RunFolder) -> None:
        corpus = self.corpus
        data: dict[str, Any] = {"origin": corpus.origin, "labels": corpus.labels.names}
        data["good_and_bad"] = corpus.labels.are_good_and_bad
        data["favours_second"] = corpus.labels.favours_second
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
        target_path = folder.path / "target.json"
        target = Automaton.load(target_path) if target_path.exists() else None
        with folder.reading("data.json") as data:
            train, validation, test = ([Example(*row) for row in data[name]] for name in _SPLITS)
            names = tuple(data.get("labels", (False, True)))
            if "favours_second" in data:
                labels = LabelSet(names, data["good_and_bad"], data["favours_second"])
            else:  # Before format 3, the two names told.
                labels = LabelSet.in_order(names)
            corpus = Corpus(train, validation, test, data["origin"], target, labels=labels)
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
        return LabelledSequences(sequences, np.array(part.labels, np.int64))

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
            *corpus.file_notes,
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
        if lone := lone_label(corpus.test, corpus.labels):
            notes.append(
                f"Every test sentence is {lone}, so balanced accuracy and MCC say little: see "
                "data.test or, for drawn strings, data.test_lengths."
            )
        return notes


def refuse_grammar_without_good_label(labels: LabelSet) -> None:
    if not labels.are_good_and_bad:
        raise InputError(
            "a grammar derives the good sentences, and these labels are not good and bad: fit on "
            f"True and False, as in labels == {labels.names[-1]!r}"
        )


def _new_encoder(settings: ClassifierSettings, corpus: Corpus) -> Encoder:
    data = settings.data
    if data.encoding == "pretrained":
        return PretrainedEncoder("pretrained", full_name(data.model), data.layer)
    if data.split is None and not corpus.closed_alphabet:
        refuse_unspaced([example.text for example in corpus.train], corpus.origin)
    if data.encoding == "windows":
        return WindowEncoder("windows", data.window, data.sliding, TAGGER)
    if data.encoding == "symbols":
        return SymbolEncoder("symbols", tuple(corpus.closed_alphabet), split=data.split or "words")
    return SymbolEncoder("tags", tagger=TAGGER)
