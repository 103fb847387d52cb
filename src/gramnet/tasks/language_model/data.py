"""From a language model's sentences to strings of symbols, with a note on what is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gramnet.errors import InputError
from gramnet.plurals import counted
from gramnet.run.folder import RunFolder
from gramnet.sequences import Sequences
from gramnet.tasks.classifier.corpus import caveat_of, split_note
from gramnet.tasks.language_model.files import store_texts
from gramnet.tasks.language_model.settings import LanguageSettings
from gramnet.tasks.language_model.texts import Texts
from gramnet.tasks.language_model.vocabulary import UNKNOWN, with_vocabulary
from gramnet.text.english.tagging import TAGGER
from gramnet.text.sentences import Listed
from gramnet.text.symbols import STOPPED, STOPS, Encoding, SymbolEncoder, refuse_unspaced


@dataclass(frozen=True)
class LanguageData:
    """Sentences are encoded when first needed, so that opening a run tags nothing."""

    settings: LanguageSettings
    texts: Texts
    encoder: SymbolEncoder
    _encodings: dict[str, Encoding] = field(default_factory=dict)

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
            reader = replace(reader, alphabet=tuple(inner), splits_stop=splits_stop)
        found = {text: reader.encodings(text)[0] for text in set(texts.train)}
        encoder = with_vocabulary(reader, map(found.__getitem__, texts.train), data.min_count)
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
            *texts.readings,
            split_note(texts.origin, texts.train, texts.validation, texts.test),
            *filter(None, [caveat_of(texts.origin)]),
            f"The alphabet has {counted(len(self.encoder.alphabet) - 1, 'symbol')}, seen at least "
            f"{counted(least, 'time')} in training. The rest are {UNKNOWN}: {', '.join(shares)}.",
        ]
        if self.overlap:
            notes.append(f"Test sentences that training or validation has too: {self.overlap:,}.")
        return notes

    def store(self, folder: RunFolder) -> None:
        store_texts(folder, self.settings, self.encoder, self.texts)
