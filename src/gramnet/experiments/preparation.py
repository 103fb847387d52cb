"""From a run's sentences to its encodings, with a note on everything that was left out."""

from dataclasses import dataclass
from pathlib import Path

from gramnet.encoding.encoded import Encoded, Encoder, foreign_symbols
from gramnet.encoding.pretrained import PretrainedEncoder
from gramnet.encoding.symbols import SymbolEncoder
from gramnet.encoding.windows import WindowEncoder
from gramnet.errors import InputError
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.runs.corpus import Corpus, lone_label


@dataclass(frozen=True)
class Prepared:
    encoder: Encoder
    train: Encoded  # without contradictions
    validation: Encoded
    test: Encoded
    counts: dict[str, float]
    notes: list[str]


def prepare(settings: ClassifierSettings, corpus: Corpus, encoder: Encoder | None) -> Prepared:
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
        f"Data: {corpus.origin}; {len(corpus.train):,} sentences to train, "
        f"{len(corpus.validation):,} to validate and {len(corpus.test):,} to test."
    ]
    trained_texts = {example.text for example in corpus.train}
    distinct = len({example.text for example in corpus.test})
    tallies = {
        f"Contradictory training encodings removed, of {len(whole.encodings):,}": removed,
        "Validation strings that were also drawn for training": sum(
            example.text in trained_texts for example in corpus.validation
        ),
        "Distinct test sentences": distinct * (distinct < len(corpus.test)),
        "Test sentences that share an encoding with the training data": len(alike),
        "Test sentences with a symbol that training never showed": foreign,
    }
    notes += [f"{what}: {count:,}." for what, count in tallies.items() if count]
    if repeated:
        notes.append(
            f"Sentences in both train and test: {len(repeated):,}, such as {repeated[0]!r}."
        )
    if lone := lone_label(corpus.test):
        notes.append(
            f"Every test sentence is {lone}, so balanced accuracy and MCC say little: see "
            "data.test or, for drawn strings, data.test_lengths."
        )
    if settings.data.encoding == "symbols" and max(map(len, train.encodings)) == 1:
        notes.append("Each string is one symbol: separate symbols by spaces, as in '0 1 1 0'.")
    counts = {"data/contradictions_removed": removed, "data/test_overlap": len(repeated)}
    return Prepared(encoder, train, validation, test, dict(counts), notes)


def _new_encoder(settings: ClassifierSettings, corpus: Corpus) -> Encoder:
    data = settings.data
    match data.encoding:
        case "windows":
            return WindowEncoder("windows", data.window, data.sliding)
        case "pretrained":
            device, local = settings.torch_device().type, Path(data.model)
            model = str(local.resolve()) if local.is_dir() else data.model
            return PretrainedEncoder("pretrained", model, data.layer, (), (), data.cache, device)
        case "symbols":
            return SymbolEncoder("symbols", tuple(corpus.closed_alphabet))
    return SymbolEncoder("tags")
