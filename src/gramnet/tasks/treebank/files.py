"""What a learned parser keeps in its run's folder: its trees and its encoder."""

from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from gramnet.run.folder import RunFolder
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.network import TreebankEncoder
from gramnet.tasks.treebank.settings import TreebankSettings

_SPLITS = ("train", "validation", "test")
_REMARKS = ("training_notes", "test_note", "origin")

Trees = tuple[Bracketing, ...]


def store_trees(
    folder: RunFolder, settings: TreebankSettings, encoder: TreebankEncoder, parts: dict[str, Any]
) -> None:
    data = {name: tree_rows(parts[name]) for name in _SPLITS}
    folder.begin(settings, asdict(encoder), data | {name: parts[name] for name in _REMARKS})


def stored_trees(folder: RunFolder) -> tuple[dict[str, Any], TreebankEncoder]:
    """The parts that `store_trees` was given, by name, and the encoder."""
    with folder.description() as run:
        encoder = TypeAdapter(TreebankEncoder).validate_python(run["encoder"])
    with folder.reading("data.json") as data:
        trees = {name: tuple(map(_tree, data[name])) for name in _SPLITS}
        notes = {"training_notes": tuple(data["training_notes"]), "test_note": data["test_note"]}
        return {**trees, **notes, "origin": str(data.get("origin", ""))}, encoder


def tree_rows(trees: Trees) -> list[Any]:
    return [
        [" ".join(words), " ".join(tags), [[*span, *c] for span, c in sorted(chains.items())]]
        for words, tags, chains in trees
    ]


def _tree(row: list[Any]) -> Bracketing:
    words, tags, phrases = row
    chains = {(start, end): tuple(chain) for start, end, *chain in phrases}
    return Bracketing(tuple(words.split(" ")), tuple(tags.split(" ")), chains)
