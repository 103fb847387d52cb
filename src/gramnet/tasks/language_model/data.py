"""A language model's sentences: their split, their alphabet, and how a run's folder stores them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain

import numpy as np
from pydantic import TypeAdapter

from gramnet.automata.probabilistic import UNKNOWN_SURPRISAL
from gramnet.errors import InputError
from gramnet.phrasing import counted
from gramnet.run.folder import RunFolder
from gramnet.run.terminal import split_note
from gramnet.sequences import Sequences
from gramnet.tasks.language_model.settings import LanguageSettings
from gramnet.text.encoders import STOPPED, STOPS, Encoding, SymbolEncoder, refuse_unspaced
from gramnet.text.english.tagging import TAGGER
from gramnet.text.examples import MAX_SYMBOLS, Listed
from gramnet.text.reading import read_unlabelled
from gramnet.text.toy_corpora import ELMAN, ELMAN_CAVEAT, elman_sentences

_BUILT_IN_SENTENCES = 5000
UNKNOWN = "<unk>"


@dataclass(frozen=True)
class Texts:
    origin: str
    train: list[str]
    validation: list[str]
    test: list[str]
    pairs: list[tuple[str, str]] = field(default_factory=list)  # (good, bad), to test on
    categories: list[str] = field(default_factory=list)  # each test sentence's group, or its file
    file_notes: list[str] = field(default_factory=list)  # how each file was read


@dataclass(frozen=True)
class LanguageData:
    """Sentences are encoded when first needed, so that opening a run tags nothing."""

    settings: LanguageSettings
    texts: Texts
    encoder: SymbolEncoder
    _encodings: dict[str, Encoding] = field(default_factory=dict)

    @classmethod
    def read(cls, settings: LanguageSettings) -> "LanguageData":
        data, seed = settings.data, settings.seed
        if data.train:
            found = read_unlabelled(data.train, apart=data.test, **data.columns)
            sentences, origin, file_notes = found.sentences, data.train, [found.description]
            categories = found.report_groups
        else:
            sentences, origin = elman_sentences(_BUILT_IN_SENTENCES, seed), ELMAN
            file_notes, categories = [], []
        test: list[str] = []
        if not data.test:
            sentences, test = held_out(sentences, data.test_share, seed, origin)
            categories = categories and held_out(categories, data.test_share, seed, origin)[1]
        train, validation = held_out(sentences, data.validation_share, seed, origin)
        prepared = cls.of(
            settings, Texts(origin, train, validation, test, [], categories, file_notes)
        )
        return prepared.with_test_file() if data.test else prepared

    def with_test_file(self) -> "LanguageData":
        data = self.settings.data
        columns = data.columns | {"group_column": data.group_column}
        found = read_unlabelled(str(data.test), apart=data.train, **columns)
        if found.pairs and len(found.pairs) != len(found.sentences):
            raise InputError(f"{data.test}: it mixes minimal pairs with lone sentences: part them")
        texts = replace(
            self.texts,
            test=found.sentences,
            pairs=found.pairs,
            categories=found.report_groups,
            file_notes=[*self.texts.file_notes, found.description],
        )
        return replace(self, texts=texts)

    def store(self, folder: RunFolder) -> None:
        data = {name: value for name, value in vars(self.texts).items() if name != "file_notes"}
        folder.begin(self.settings.model_dump(mode="json"), asdict(self.encoder), data)

    @classmethod
    def stored(cls, folder: RunFolder, settings: LanguageSettings) -> "LanguageData":
        with folder.reading_run() as run:
            encoder = TypeAdapter(SymbolEncoder).validate_python(run["encoder"])
        with folder.reading("data.json") as data:
            return cls(settings, TypeAdapter(Texts).validate_python(data), encoder)

    @classmethod
    def of(cls, settings: LanguageSettings, texts: Texts) -> "LanguageData":
        """With a new alphabet, from the training sentences alone."""
        data = settings.data
        if data.split is None:
            refuse_unspaced(texts.train, texts.origin, "language_model")
        reader = SymbolEncoder(data.encoding, split=data.split or "words", tagger=TAGGER)
        if data.encoding == "symbols" and not data.by_characters:
            # A word that has its stop inside a sentence, as "etc." does, keeps it at the end.
            inner = {w for text in texts.train for w in text.split()[:-1] if w[-1] in STOPS}
            # A run stores lists as text, so where that would cut a symbol, no stop is split off.
            ends = (text.split()[-1] for text in texts.train if text and isinstance(text, Listed))
            splits_stop = not any(map(STOPPED.fullmatch, ends))
            reader = replace(reader, alphabet=(*inner, UNKNOWN), splits_stop=splits_stop)
        found = {text: reader.encodings(text)[0] for text in set(texts.train)}
        encoder = _with_vocabulary(reader, map(found.__getitem__, texts.train), data.min_count)
        if len(encoder.alphabet) == 1:
            raise InputError(
                f"{texts.origin}: no symbol comes {counted(data.min_count, 'time')} in training, "
                "so all would be unknown: give more sentences, or lower data.min_count"
            )
        return cls(settings, texts, encoder, found)

    def encodings(self, texts: Sequence[str]) -> list[Encoding]:
        for text in texts:
            if text not in self._encodings:
                self._encodings[text] = self.encoder.encodings(text)[0]
        return [self._encodings[text] for text in texts]

    def strings(self, texts: Sequence[str]) -> Sequences:
        return self.encoder.sequences(self.encodings(texts))

    def unknown_share(self, texts: Sequence[str]) -> float:
        symbols = self.strings(texts).values
        return np.count_nonzero(symbols == len(self.encoder.alphabet) - 1) / max(1, len(symbols))

    @property
    def identity(self) -> object:
        return self.encoder, self.texts.train, self.texts.validation

    @property
    def content(self) -> object:
        return sorted(self.texts.train + self.texts.validation)

    @property
    def caveat(self) -> str | None:
        return ELMAN_CAVEAT if self.texts.origin == ELMAN else None

    @property
    def overlap(self) -> int:
        seen = {*self.texts.train, *self.texts.validation}
        return sum(text in seen for text in self.texts.test)

    @property
    def notes(self) -> list[str]:
        texts, least = self.texts, self.settings.data.min_count
        self.encodings([bad for _, bad in texts.pairs])  # A bad one stops the run before training.
        parts = {"training": texts.train, "validation": texts.validation, "test": texts.test}
        shares = [
            f"{self.unknown_share(part):.1%} in {name}" for name, part in parts.items() if part
        ]
        notes = [
            *texts.file_notes,
            split_note(texts.origin, texts.train, texts.validation, texts.test),
            *filter(None, [self.caveat]),
            f"The alphabet has {counted(len(self.encoder.alphabet) - 1, 'symbol')}, seen at least "
            f"{counted(least, 'time')} in training. The rest are {UNKNOWN}: {', '.join(shares)}.",
        ]
        if self.overlap:
            notes.append(f"Test sentences that training or validation has too: {self.overlap:,}.")
        return notes


def held_out(
    sentences: list[str], share: float, seed: int, origin: str
) -> tuple[list[str], list[str]]:
    """(kept, held out). Equal sentences may fall on both sides: how often one comes matters."""
    if len(sentences) < 2:
        raise InputError(f"{origin}: too few sentences to hold some out")
    count = min(max(1, round(share * len(sentences))), len(sentences) - 1)
    is_held = np.random.default_rng(seed).permutation(len(sentences)) < count
    column = np.array(sentences, object)
    return column[~is_held].tolist(), column[is_held].tolist()


def _with_vocabulary(
    encoder: SymbolEncoder, encodings: Iterable[Encoding], min_count: int
) -> SymbolEncoder:
    """A corpus's own `<unk>` is ours. Past the limit, the commonest symbols are kept."""
    counts = Counter(chain.from_iterable(encodings))
    del counts[UNKNOWN]
    common = [symbol for symbol, count in counts.most_common(MAX_SYMBOLS - 1) if count >= min_count]
    return replace(encoder, alphabet=(*sorted(common), UNKNOWN), unknown=UNKNOWN)


def word_surprisals(
    surprisals: Sequences, encodings: Sequence[Encoding], alphabet: Sequence[str]
) -> Sequences:
    """From the surprisals of symbols and ends, in which <unk> stands for all unknown words."""
    known = {*alphabet, None}
    is_unknown = [symbol not in known for encoding in encodings for symbol in (*encoding, None)]
    extra = UNKNOWN_SURPRISAL * np.array(is_unknown)
    return Sequences(surprisals.values + extra, surprisals.offsets)
