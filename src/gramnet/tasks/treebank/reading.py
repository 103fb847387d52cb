"""Reading treebanks: Penn brackets in a file or a folder, or NLTK's trees."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nltk

from gramnet.errors import InputError
from gramnet.files import as_path, check_unicode, naming, read_text
from gramnet.grammar.trees import Tree
from gramnet.plurals import counted
from gramnet.tasks.treebank.bracketing import TOP, Bracketing, Chain

MAX_DEPTH = 400  # brackets inside one another

_EMPTY_ELEMENT = "-NONE-"
_ONLY_EMPTY = "with only empty elements"
_NOT_TREES = re.compile(r"(?i)(readme|licen[cs]e|copying|changelog|citation)\b|.*(~|\.bak)$")
_COMMENT = re.compile(r"\s*(\*x\*|#|%|;|//)")  # *x* frames the Penn Treebank's copyright notice
_TREE_TEXT = re.compile(r"\n|^\s*\(.*\)\s*$")  # and not a path
_PIECE = re.compile(r"[()]|[^\s()]+")
_FUNCTION_TAGS = re.compile(r"(?<=[^-=])[-=].+")  # NP-SBJ-1 and NP=2, but not -LRB-


@dataclass(frozen=True)
class Treebank:
    """Trees without function tags, indices, empty elements or an unlabelled outer bracket."""

    trees: tuple[Bracketing, ...]
    left_out: dict[str, int]  # how many trees, by the reason
    unread: tuple[str, ...] = ()  # a folder's README and the like

    def up_to(self, words: int) -> "Treebank":
        kept = tuple(tree for tree in self.trees if len(tree.words) <= words)
        longer = Counter({f"of more than {counted(words, 'word')}": len(self.trees) - len(kept)})
        return Treebank(kept, dict(Counter(self.left_out) + longer), self.unread)

    def __str__(self) -> str:
        words = sum(len(tree.words) for tree in self.trees)
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        unread = f"; not read: {', '.join(self.unread)}" if self.unread else ""
        sizes = f"{counted(len(self.trees), 'tree')}, {counted(words, 'word')}"
        return f"{sizes}; left out: {reasons or 'none'}{unread}"


def read_treebank(source: Any) -> Treebank:
    """From the path of a file or a folder, or from trees: NLTK's, ours, or bracketed text."""
    if isinstance(source, str) and not source:
        raise InputError("the treebank's path is empty")
    unread: tuple[str, ...] = ()
    if isinstance(source, str) and _TREE_TEXT.search(source):
        name, placed = "the text", _trees_in(source, "the text")
    elif isinstance(source, str | os.PathLike):
        name = str(source)
        files, unread = _files(as_path(source))
        placed = (tree for file in files for tree in _trees_in(read_text(file), str(file)))
    elif isinstance(source, Iterable) and not isinstance(source, nltk.Tree | Tree | bytes):
        name, placed = "the list", _listed(source)
    else:
        raise InputError(f"a treebank is a path or a list of trees, not {type(source).__name__}")
    trees, empty = [], 0
    for place, tree in placed:
        with naming(place):
            flat = _normalised(tree)
        trees += [flat] if flat.words else []
        empty += not flat.words
    if not trees:
        raise InputError(f"{name}: no trees with words; one looks like (S (NP (NN rain)) ...)")
    return Treebank(tuple(trees), {_ONLY_EMPTY: empty} if empty else {}, unread)


def _files(path: Path) -> tuple[list[Path], tuple[str, ...]]:
    """The files to read, in the order of their names, and the names of those passed over."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir fails on a long name)
        return [path], ()
    found, visited = [], set()
    for folder, folders, names in os.walk(path, followlinks=True):
        if (real := Path(folder).resolve()) in visited:  # Links may lead to a folder again.
            folders[:], names = [], []
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    unread = {file for file in found if _NOT_TREES.match(file.name)}
    return sorted(set(found) - unread), tuple(sorted(file.name for file in unread))


def _listed(trees: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    for number, tree in enumerate(trees, 1):
        place = f"tree {number}"
        if isinstance(tree, nltk.Tree | Tree):
            yield place, tree
        elif not isinstance(tree, str):
            raise InputError(f"{place}: an nltk.Tree or bracketed text, not {type(tree).__name__}")
        elif len(found := list(_trees_in(tree, place))) == 1:
            yield from found
        else:
            raise InputError(f"{place}: the text holds {len(found)} trees, not one")


def _trees_in(text: str, source: str) -> Iterator[tuple[str, nltk.Tree]]:
    """Each tree after the place where it starts.

    NLTK's corpus reader names no line, and turns an unbalanced tree into a flat one. So the trees
    are cut apart here, and NLTK reads each.
    """
    pieces: list[str] = []
    depth, place = 0, ""
    for number, line in enumerate(text.split("\n"), 1):
        line = line.lstrip("\ufeff")  # Joined files keep their byte-order marks.
        if not depth and _COMMENT.match(line):
            continue
        for piece in _PIECE.findall(line):
            if not depth:
                if piece == ")":
                    raise InputError(f"{source}, line {number}: unbalanced tree: a ) too many")
                place = f"{source}, line {number}"
                if piece != "(":
                    raise InputError(f"{place}: {piece[:40]!r} stands outside a tree's brackets")
            pieces.append(piece)
            depth += (piece == "(") - (piece == ")")
            if depth > MAX_DEPTH:
                raise InputError(f"{place}: unbalanced, or past the limit of {MAX_DEPTH} levels")
            if not depth:
                yield place, nltk.Tree.fromstring(" ".join(pieces))
                pieces = []
    if depth:
        raise InputError(f"{place}: unbalanced tree: it starts here and lacks a )")


def _normalised(tree: Any) -> Bracketing:
    words: list[str] = []
    tags: list[str] = []
    chains: dict[tuple[int, int], Chain] = {}
    pending = [(tree, 1)]  # a node and its depth, or a label and where its phrase began
    while pending:
        node, number = pending.pop()
        if isinstance(node, str):
            if number < len(words):
                chains[number, len(words)] = (node, *chains.get((number, len(words)), ()))
            continue
        label, children = _parts(node)
        if number > MAX_DEPTH:
            raise InputError(f"the tree is past the limit of {MAX_DEPTH} levels")
        if isinstance(children[0], str):
            if label != _EMPTY_ELEMENT:
                words.append(_checked(children[0], "word"))
                tags.append(_checked(label, "tag"))
            continue
        if label:
            pending.append((_FUNCTION_TAGS.sub("", _checked(label, "label")), len(words)))
        elif number > 1:
            raise InputError("a bracket inside the tree has no label; is a ) missing before it?")
        elif len(children) > 1:
            pending.append((TOP, 0))
        pending += [(child, number + 1) for child in reversed(children)]
    return Bracketing(tuple(words), tuple(tags), chains)


def _parts(node: Any) -> tuple[str, list[Any]]:
    """A node's label, and either its one word or its subtrees."""
    if not isinstance(node, nltk.Tree | Tree):
        raise InputError(f"{node!r:.40} is neither a word nor a tree")
    label, children = node if isinstance(node, Tree) else (node.label(), node)
    if not isinstance(label, str):
        raise InputError(f"the label {label!r:.40} is not text")
    if not children:
        raise InputError(f"empty tree: ({label:.40}) holds nothing")
    if len(children) > 1 and (bare := [child for child in children if isinstance(child, str)]):
        raise InputError(
            f"{bare[-1]!r:.40} in ({label:.40} ...) needs a tag of its own: (TAG word)"
        )
    return label, list(children)


def _checked(text: str, kind: str) -> str:
    if text.split() != [text]:
        raise InputError(f"the {kind} {text!r:.40} is empty or holds a space")
    if not text.isascii():
        check_unicode(text, f"a {kind}")
    return unicodedata.normalize("NFC", text)
