"""From a treebank to the trees that train, validate and test, with notes on what is left out."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, replace

from gramnet.errors import InputError
from gramnet.run.folder import RunFolder
from gramnet.tasks.treebank.files import Trees, store_trees, stored_trees, tree_rows
from gramnet.tasks.treebank.learned_parser import MAX_WORDS
from gramnet.tasks.treebank.network import TreebankEncoder
from gramnet.tasks.treebank.reading import (
    SAMPLE,
    SAMPLE_CAVEAT,
    SAMPLE_NAME,
    Treebank,
    read_treebank,
)
from gramnet.tasks.treebank.settings import TreebankSettings
from gramnet.tasks.treebank.span_machine import SpanGrammar
from gramnet.tasks.treebank.word_vectors import WordVectors
from gramnet.tasks.treebank.words import Spelling, Tokeniser

MAX_VALIDATION = 1000  # trees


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

    @classmethod
    def of_files(cls, settings: TreebankSettings) -> "TreebankData":
        data = settings.data
        name = data.train or SAMPLE_NAME
        treebank = read_treebank(data.train or SAMPLE, data.conventions)
        if data.test is not None:
            rest, test_name = treebank.trees, data.test
            test = read_treebank(data.test, data.conventions)
        else:
            rest, last = _split(treebank.trees, data.test_share, len(treebank.trees))
            test, test_name = Treebank(last, {}), f"the end of {name}"
        trained = cls.of(settings, rest, [f"Read {name}: {treebank}."])
        return replace(trained, origin=name).tested_on(test, test_name)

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
        encoder = TreebankEncoder(grammar, Tokeniser.of(sentences), Spelling.of(sentences), vectors)
        notes = [*notes, f"Training on {Treebank(train, dict(left_out))}."]
        if validation.trees:
            notes.append(f"Validating on the end, held out: {validation}.")
        else:
            notes.append("There are no validation trees, so the probabilities are not calibrated.")
        return cls(settings, encoder, train, validation.trees, (), tuple(notes))

    def tested_on(self, test: Treebank, name: str) -> "TreebankData":
        note = f"Testing on {name}: {test}."
        if too_long := sum(len(tree.words) > MAX_WORDS for tree in test.trees):
            note += (
                f" Sentences past the limit of {MAX_WORDS} words, whose brackets all count as "
                f"missed: {too_long:,}."
            )
        known = {tree.words for tree in (*self.train, *self.validation)}
        if seen := sum(tree.words in known for tree in test.trees):
            note += f" Sentences that are in the training data too: {seen:,}."
        return replace(self, test=test.trees, test_note=note)

    @property
    def caveat(self) -> str | None:
        """What to know before believing anything that was learned from these trees."""
        return SAMPLE_CAVEAT if self.origin == SAMPLE_NAME else None

    @property
    def notes(self) -> list[str]:
        return [*self.training_notes, *filter(None, [self.test_note, self.caveat])]

    @property
    def identity(self) -> object:
        encoder = asdict(self.encoder)
        # Stored checkpoints have a digest of this, so it holds only the fields that they all know.
        encoder["tokeniser"] = {key: encoder["tokeniser"][key] for key in ("separate", "prefixes")}
        return encoder, tree_rows(self.train), tree_rows(self.validation)

    def store(self, folder: RunFolder) -> None:
        store_trees(folder, self.settings, self.encoder, vars(self))

    @classmethod
    def stored(cls, folder: RunFolder, settings: TreebankSettings) -> "TreebankData":
        parts, encoder = stored_trees(folder)
        return cls(settings, encoder, **parts)


def _split(trees: Trees, share: float, most: int) -> tuple[Trees, Trees]:
    """The last trees are held out. Trees drawn at random would share their documents' words with
    the training trees, and the parser would look better and surer than it is on new text."""
    cut = max(len(trees) - min(math.ceil(share * len(trees)), most), 1)
    return trees[:cut], trees[cut:]
