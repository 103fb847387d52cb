"""From a treebank to the trees that train, validate and test, with notes on what is left out."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from gramnet.errors import InputError
from gramnet.run.folder import RunFolder
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.learned_parser import MAX_WORDS
from gramnet.tasks.treebank.network import EncodedWords, TreebankEncoder
from gramnet.tasks.treebank.reading import (
    SAMPLE,
    SAMPLE_CAVEAT,
    SAMPLE_NAME,
    Treebank,
    read_treebank,
)
from gramnet.tasks.treebank.settings import TreebankSettings
from gramnet.tasks.treebank.span_machine import SpanGrammar
from gramnet.tasks.treebank.tokeniser import Tokeniser
from gramnet.tasks.treebank.words import Spelling, WordVectors

MAX_VALIDATION = 1000  # trees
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
        trees, notes = treebank.trees, [f"Read {name}: {treebank}."]
        if data.test is not None:
            return replace(cls.of(settings, trees, notes), origin=name).with_test_file()
        rest, last = _split(trees, data.test_share, len(trees))
        trained = replace(cls.of(settings, rest, notes), origin=name)
        return trained._tested_on(Treebank(last, {}), f"the end of {name}")

    @classmethod
    def of(cls, settings: TreebankSettings, trees: Trees, notes: list[str]) -> "TreebankData":
        data = settings.data
        rest, last = _split(trees, data.validation_share, MAX_VALIDATION)
        short, validation = Treebank(rest, {}).up_to(data.max_words), Treebank(last, {})
        validation = validation.up_to(data.max_words)
        if len(short.trees) < settings.training.processes:
            raise InputError(
                f"too few trees of at most {data.max_words} words (data.max_words) are left to "
                "train on, once those for validation and testing are held out"
            )
        grammar = SpanGrammar.read_off(short.trees, settings.model.symbols)
        train = tuple(tree for tree in short.trees if tree.chains)
        left_out = Counter(short.left_out)
        left_out += {"of one word and no phrase": len(short.trees) - len(train)}
        sentences = [tree.words for tree in train]
        vectors = None if data.model is None else WordVectors.of(data.model, data.layer)
        encoder = TreebankEncoder(grammar, Tokeniser(sentences), Spelling.of(sentences), vectors)
        notes = [*notes, f"Training on {Treebank(train, dict(left_out))}."]
        if validation.trees:
            notes.append(f"Validating on the end, held out: {validation}.")
        else:
            notes.append("There are no validation trees, so the probabilities are not calibrated.")
        return cls(settings, encoder, train, validation.trees, (), tuple(notes))

    def with_test_file(self) -> "TreebankData":
        data = self.settings.data
        test = read_treebank(data.test, data.conventions, apart=data.train)
        return self._tested_on(test, str(data.test))

    def _tested_on(self, test: Treebank, name: str) -> "TreebankData":
        note = f"Testing on {name}: {test}."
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
        # Stored checkpoints have a digest of this, so it keeps the form that they all know.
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
