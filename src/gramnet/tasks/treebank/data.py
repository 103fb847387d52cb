"""From a treebank to the trees that train, validate and test, with notes on what is left out."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from gramnet.errors import InputError
from gramnet.phrasing import counted
from gramnet.run.folder import RunFolder
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.learned_parser import MAX_WORDS
from gramnet.tasks.treebank.network import EncodedWords, TreebankEncoder
from gramnet.tasks.treebank.reading import (
    SAMPLE,
    SAMPLE_CAVEAT,
    SAMPLE_NAME,
    Treebank,
    described,
    read_treebank,
)
from gramnet.tasks.treebank.settings import TreebankSettings
from gramnet.tasks.treebank.span_machine import SpanGrammar
from gramnet.tasks.treebank.tokeniser import Tokeniser
from gramnet.tasks.treebank.words import Spelling, WordVectors

MAX_VALIDATION = 1000  # trees
_NO_VALIDATION = "There are no validation trees, so the probabilities are not calibrated."
_SPLITS = ("train", "validation", "test")

Trees = tuple[Bracketing, ...]


@dataclass(frozen=True)
class TreebankData:
    settings: TreebankSettings
    encoder: TreebankEncoder
    train: Trees
    validation: Trees
    test: Trees
    training_notes: tuple[str, ...]
    test_note: str | None = None
    origin: str = ""  # of the training trees; empty for those that `fit` was given
    test_files: tuple[str, ...] = ()  # each test tree's, if they came from a folder

    @classmethod
    def read(cls, settings: TreebankSettings) -> "TreebankData":
        data = settings.data
        name = data.train or SAMPLE_NAME
        treebank = read_treebank(data.train or SAMPLE, data.conventions, apart=data.test)
        trees, notes = treebank.trees, [f"Read {name}: {treebank.description}."]
        if data.test is not None:
            return replace(cls.of(settings, trees, notes), origin=name).with_test_file()
        rest, last = _split(trees, data.test_share, len(trees))
        trained = replace(cls.of(settings, rest, notes), origin=name)
        return trained._tested_on(Treebank(last, described(last, {})), f"the end of {name}")

    @classmethod
    def of(cls, settings: TreebankSettings, trees: Trees, notes: list[str]) -> "TreebankData":
        """Hold out the last trees for validation, and read the encoder off the others."""
        data = settings.data
        rest, last = _split(trees, data.validation_share, MAX_VALIDATION)
        short, validation = (
            tuple(tree for tree in part if len(tree.words) <= data.max_words)
            for part in (rest, last)
        )
        if len(short) < settings.training.processes:
            raise InputError(
                f"too few trees of at most {data.max_words} words (data.max_words) are left to "
                "train on, once those for validation and testing are held out"
            )
        grammar = SpanGrammar.read_off(short, settings.model.symbols)
        train = tuple(tree for tree in short if tree.chains)
        sentences = [tree.words for tree in train]
        vectors = None if data.model is None else WordVectors.of(data.model, data.layer)
        encoder = TreebankEncoder(grammar, Tokeniser(sentences), Spelling.of(sentences), vectors)
        too_long = f"of more than {counted(data.max_words, 'word')}"
        left_out = {
            too_long: len(rest) - len(short),
            "of one word and no phrase": len(short) - len(train),
        }
        held_out = described(validation, {too_long: len(last) - len(validation)})
        notes = [
            *notes,
            f"Training on {described(train, left_out)}.",
            f"Validating on the end, held out: {held_out}." if validation else _NO_VALIDATION,
        ]
        return cls(settings, encoder, train, validation, (), tuple(notes))

    def with_test_file(self) -> "TreebankData":
        data = self.settings.data
        test = read_treebank(data.test, data.conventions, apart=data.train)
        return self._tested_on(test, str(data.test))

    def _tested_on(self, test: Treebank, name: str) -> "TreebankData":
        note = f"Testing on {name}: {test.description}."
        if too_long := sum(len(tree.words) > MAX_WORDS for tree in test.trees):
            note += (
                f" Sentences past the limit of {MAX_WORDS} words, whose brackets all count as "
                f"missed: {too_long:,}."
            )
        known = {tree.words for tree in (*self.train, *self.validation)}
        if seen := sum(tree.words in known for tree in test.trees):
            note += f" Sentences that are in the training data too: {seen:,}."
        return replace(self, test=test.trees, test_note=note, test_files=test.files)

    def words(self, trees: Trees) -> EncodedWords:
        """The trees' words, as the network reads them."""
        sentences, settings = [tree.words for tree in trees], self.settings
        return self.encoder.encode(sentences, settings.torch_device(), settings.data.cache)

    @property
    def caveat(self) -> str | None:
        """What to know before believing anything that was learned from these trees."""
        return SAMPLE_CAVEAT if self.origin == SAMPLE_NAME else None

    @property
    def notes(self) -> list[str]:
        return [*self.training_notes, *filter(None, [self.test_note, self.caveat])]

    @property
    def identity(self) -> object:
        # Stored checkpoints hold a digest of this value's repr, so its form must never change.
        tokeniser = self.encoder.tokeniser
        separate = "".join(sign for sign in "-/–—" if sign in tokeniser.separate)
        prefixes = tuple(sorted(prefix for prefix in tokeniser.prefixes if prefix[-1] in separate))
        known = {"separate": separate, "prefixes": prefixes}
        encoder = {"grammar": None, "tokeniser": known} | self._encoder_fields  # in this order
        return encoder, _tree_rows(self.train), _tree_rows(self.validation)

    @property
    def content(self) -> object:
        return self.identity  # The split doesn't depend on the seed.

    @property
    def _encoder_fields(self) -> dict[str, Any]:
        """Without the tokeniser, which `stored` makes anew from the training trees."""
        parts = {name: getattr(self.encoder, name) for name in ("grammar", "spelling", "vectors")}
        return {name: None if part is None else asdict(part) for name, part in parts.items()}

    def store(self, folder: RunFolder) -> None:
        data = {name: _tree_rows(getattr(self, name)) for name in _SPLITS}
        remarks = "training_notes", "test_note", "origin", "test_files"
        data |= {name: getattr(self, name) for name in remarks}
        folder.begin(self.settings.model_dump(mode="json"), self._encoder_fields, data)

    @classmethod
    def stored(cls, folder: RunFolder, settings: TreebankSettings) -> "TreebankData":
        with folder.reading("data.json") as data:
            train, validation, test = (tuple(map(_tree, data[name])) for name in _SPLITS)
            remarks = tuple(data["training_notes"]), data["test_note"], str(data.get("origin", ""))
            files = tuple(data.get("test_files", ()))
        with folder.reading_run() as run:
            fields = run["encoder"] | {"tokeniser": Tokeniser([tree.words for tree in train])}
            encoder = TypeAdapter(TreebankEncoder).validate_python(fields)
        return cls(settings, encoder, train, validation, test, *remarks, files)


def _tree_rows(trees: Trees) -> list[Any]:
    return [
        [" ".join(words), " ".join(tags), [[*span, *c] for span, c in sorted(chains.items())]]
        for words, tags, chains in trees
    ]


def _tree(row: list[Any]) -> Bracketing:
    words, tags, phrases = row
    chains = {(start, end): tuple(chain) for start, end, *chain in phrases}
    return Bracketing(tuple(words.split(" ")), tuple(tags.split(" ")), chains)


def _split(trees: Trees, share: float, most: int) -> tuple[Trees, Trees]:
    """The last trees are held out. Trees drawn at random would share their documents' words with
    the training trees, and the parser would look better and surer than it is on new text."""
    cut = max(len(trees) - min(math.ceil(share * len(trees)), most), 1)
    return trees[:cut], trees[cut:]
