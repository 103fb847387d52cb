"""From a classifier's sentences to their encodings, with a note on everything that was left out."""

from dataclasses import dataclass

import numpy as np

from gramnet.errors import InputError
from gramnet.nn.frozen_model import full_name
from gramnet.run.folder import RunFolder
from gramnet.tasks.classifier.corpus import Corpus, caveat_of, lone_label, split_note
from gramnet.tasks.classifier.encoded import Encoded, Encoder, foreign_symbols
from gramnet.tasks.classifier.files import store_classifier
from gramnet.tasks.classifier.labelled import LabelledSequences
from gramnet.tasks.classifier.pretrained import PretrainedEncoder
from gramnet.tasks.classifier.settings import ClassifierSettings
from gramnet.text.english.tagging import TAGGER
from gramnet.text.symbols import SymbolEncoder, refuse_unspaced
from gramnet.text.windows import WindowEncoder


@dataclass(frozen=True)
class ClassifierData:
    settings: ClassifierSettings
    corpus: Corpus
    encoder: Encoder
    train: Encoded  # without contradictions
    validation: Encoded
    test: Encoded
    counts: dict[str, float]
    notes: list[str]

    @property
    def identity(self) -> object:
        shape = self.settings.data.model_dump(include={"window", "sliding", "model", "layer"})
        return shape, vars(self.train), vars(self.validation)

    def labelled(self, part: Encoded) -> LabelledSequences:
        return LabelledSequences(
            self.encoder.sequences(part.encodings), np.array(part.labels, bool)
        )

    def store(self, folder: RunFolder) -> None:
        store_classifier(folder, self.settings, self.encoder, self.corpus)


def prepare(
    settings: ClassifierSettings, corpus: Corpus, encoder: Encoder | None = None
) -> ClassifierData:
    """Without an `encoder` from an earlier run, fit one. It never sees the test set."""
    reader = encoder or _new_encoder(settings, corpus)
    whole, validation, test = (
        Encoded.of(examples, reader) for examples in (corpus.train, corpus.validation, corpus.test)
    )
    # The paper removes every contradiction. Elsewhere one bad label mustn't undo many good ones.
    train = whole.without_contradictions(by_vote=not isinstance(reader, WindowEncoder))
    if len(set(train.labels)) < 2:
        raise InputError(
            f"{corpus.origin}: with contradictory encodings removed, training is left without both "
            f"labels: data.encoding={settings.data.encoding} can't tell these sentences apart"
        )
    if encoder is None:
        is_symbolic = isinstance(reader, SymbolEncoder)
        encoder = reader.fitted(
            whole.encodings + validation.encodings if is_symbolic else train.encodings
        )

    seen_texts = {example.text for example in corpus.train + corpus.validation}
    repeated = [example.text for example in corpus.test if example.text in seen_texts]
    seen = {*train.encodings, *validation.encodings}
    alike = {o for o, encoding in zip(test.owners, test.encodings, strict=True) if encoding in seen}
    removed = len(whole.encodings) - len(train.encodings)
    foreign = sum(map(bool, foreign_symbols(encoder, test.encodings)))

    notes = [
        *corpus.readings,
        split_note(corpus.origin, corpus.train, corpus.validation, corpus.test),
        *filter(None, [caveat_of(corpus.origin)]),
    ]
    trained_texts = {example.text for example in corpus.train}
    distinct = len({example.text for example in corpus.test})
    tallies = {
        f"Contradictory training encodings removed, of {len(whole.encodings):,}": removed,
        "Validation strings that were also drawn for training": sum(
            example.text in trained_texts for example in corpus.validation
        ),
        "Distinct test sentences": distinct * (distinct < len(corpus.test)),
        "Test sentences whose encoding training had too, so that they test no new pattern": len(
            alike
        ),
        "Test sentences with a symbol that training never showed": foreign,
    }
    notes += [f"{what}: {count:,}." for what, count in tallies.items() if count]
    if repeated:
        notes.append(
            f"Sentences in both train and test: {len(repeated):,}, such as {repeated[0]!r}."
        )
    if corpus.test and (lone := lone_label(corpus.test)):
        notes.append(
            f"Every test sentence is {lone}, so balanced accuracy and MCC say little: see "
            "data.test or, for drawn strings, data.test_lengths."
        )
    counts: dict[str, float] = {
        "data/contradictions_removed": removed,
        "data/test_overlap": len(repeated),
        "data/test_encoding_overlap": len(alike),
    }
    return ClassifierData(settings, corpus, encoder, train, validation, test, counts, notes)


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
