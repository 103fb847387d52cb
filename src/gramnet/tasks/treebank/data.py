"""From a treebank to the trees that train, validate and test, with notes on what is left out."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, replace

from gramnet.errors import InputError
from gramnet.run.folder import RunFolder
from gramnet.tasks.classifier.corpus import caveat_of
from gramnet.tasks.treebank import river
from gramnet.tasks.treebank.encoder import TreebankEncoder
from gramnet.tasks.treebank.files import Trees, store_trees, stored_trees, tree_rows
from gramnet.tasks.treebank.learned_parser import MAX_WORDS
from gramnet.tasks.treebank.reading import Treebank, read_treebank
from gramnet.tasks.treebank.settings import TreebankSettings
from gramnet.tasks.treebank.span_grammar import SpanGrammar
from gramnet.tasks.treebank.spelling import Spelling
from gramnet.tasks.treebank.tokeniser import Tokeniser
from gramnet.tasks.treebank.word_vectors import WordVectors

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
        treebank, name = read_treebank(data.train or river.SAMPLE), data.train or river.NAME
        if data.test is not None:
            rest, test, test_name = treebank.trees, read_treebank(data.test), data.test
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
        train = tuple(tree for tree in short.trees if grammar.derivation(tree) is not None)
        left_out = Counter(short.left_out)
        left_out += {"with no phrase, or a rare chain of labels": len(short.trees) - len(train)}
        if not train:
            raise InputError("every tree has a chain of labels that is too rare to learn")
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
        test = test.up_to(MAX_WORDS)
        if not test.trees:
            raise InputError(f"{name}: no trees of at most {MAX_WORDS} words to test on")
        note = f"Testing on {name}: {test}."
        known = {tree.words for tree in (*self.train, *self.validation)}
        if seen := sum(tree.words in known for tree in test.trees):
            note += f" Sentences that are in the training data too: {seen:,}."
        return replace(self, test=test.trees, test_note=note)

    @property
    def notes(self) -> list[str]:
        return [*self.training_notes, *filter(None, [self.test_note, caveat_of(self.origin)])]

    @property
    def identity(self) -> object:
        return asdict(self.encoder), tree_rows(self.train), tree_rows(self.validation)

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
