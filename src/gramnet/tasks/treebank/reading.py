"""Reading treebanks: Penn brackets in a file or a folder, or NLTK's trees.

Two sets of conventions share the brackets. The Penn Treebank tags all that is no word `-NONE-`.
The Penn historical corpora, and those modelled on them (YCOE, IcePaHC, Keyaki), write notes and
empty elements as if they were words, and mark up the words themselves.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import nltk

from gramnet.errors import InputError
from gramnet.files import as_path, check_unicode, files_in, naming, read_text
from gramnet.grammar.trees import Tree
from gramnet.phrasing import counted
from gramnet.tasks.treebank.bracketing import ROOT_LABELS, TOP, Bracketing, Chain
from gramnet.text.reading import MAX_GROUPS

SAMPLE = str(files("gramnet.text") / "corpus" / "river.mrg")
SAMPLE_NAME = "the built-in sample"
SAMPLE_CAVEAT = (
    "This parser learned from the built-in sample, a model-labelled toy: set data.train."
)
MAX_DEPTH = 400  # brackets inside one another

Conventions = Literal["auto", "penn", "historical"]
LocatedTrees = list[tuple[str, Tree]]  # each tree after the place that an error would name

_TREE_TEXT = re.compile(r"\n|^\s*\(.*\)\s*$")  # and not a path
# Blocks as CorpusSearch writes them, then lines. *x* frames the Penn Treebank's copyright notice,
# and the Chinese Treebank wraps its trees in SGML.
_BETWEEN_TREES = re.compile(
    r"(?:[\s\ufeff]+|/~\*(?s:.*?)\*~/|/\*(?s:.*?)\*/|(?:\*x\*|#|%|;|//).*"
    r"|</?\w[^<>\n]*>[^(\n]*)*"
)
_CONLL_ROW = re.compile(r"\d[\d.-]*(\t[^\t\n]*){6}")
_NUMBERED_WORD = re.compile(r"(\d+)=(.+)")  # as disco-dop writes discontinuous trees
# The tags of what is no word: empty elements, Switchboard's marks of speech, and NEGRA's traces.
_EMPTY_TAG = re.compile(r"(?i)-NONE-?|-DFL-|\*T\d*\*.*")
_FEATURES = re.compile(r"(?<=.)##.*")  # SPMRL's NC##lem=chat##
_FUNCTION_TAGS = re.compile(r"(?<=[^-=])([-=:]|\^<).+")  # NP-SBJ-1, NP=2, NX:ON, NP^<S>; not -LRB-
_BINARISED = re.compile(r".+\|<.*>")  # NLTK's S|<VP-.> is the rest of an S, and no phrase

# The historical corpora's conventions.
_CLAUSES = ("IP-MAT", "IP-SUB")
_TRACE = re.compile(r"\*(T\d*|ICH|pro|PRO|con|exp|arb|speaker|hearer)\*(-\d+)?|\*-\d+")
_NOTE = re.compile(r"ID|CODE|COMMENT|LB|METADATA|VERSION|CODING(-.*)?")
# @ is the silent half of a split word, and {of} is a word that an editor supplied.
_NO_WORD = re.compile(r"0|@|\*([^*]+\*)?(-\d+)?|\{.+\}")
_SIGN_TAG = re.compile(r"(SYM|PU|PUNC|PON|NFP|LS|FW)\b|\W")  # under which * and 0 are written out
_NUMBER_TAG = re.compile(r"NUM|CD\b|CARD")
_EMPTY_PHRASE = re.compile(r"W?NP|C|\w+[-=].+")  # labels under which a * or a 0 is suspect
_LABEL_EXTENSION = re.compile(r"(?<=\w)[;^].*")  # Keyaki's NP;*SBJ* and YCOE's case, N^D
_TAG_EXTENSION = re.compile(r"(?<=\w)([-=]\d+)*(;.*)?$")  # a case stays: N-D, N^D
# We@ @'re, tungur$ $nar, and an emended $the. Without a second half after it, US$ is a word.
_SPLIT_MARK = re.compile(
    r"(?<!\S)[$@](?=[^\d\s])(?![$@](?!\S))"
    r"|(?<=[^\d\s])(@(?!\S)|\$(?=( \S+)*? \$[^\d\s]))"
)


class Treebank(NamedTuple):
    """Trees without function tags, indices, empty elements or an unlabelled outer bracket."""

    trees: tuple[Bracketing, ...]
    description: str  # their size, and how they were read
    files: tuple[str, ...] = ()  # each tree's, if a folder has several, and few enough to list


def described(trees: Sequence[Bracketing], left_out: Mapping[str, int]) -> str:
    """The trees' size, and how many others were left out for each reason."""
    words = sum(len(tree.words) for tree in trees)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    return f"{counted(len(trees), 'tree')}, {counted(words, 'word')}; left out: {reasons or 'none'}"


def read_treebank(
    source: Any, conventions: Conventions = "auto", apart: str | None = None
) -> Treebank:
    """Read a file or a folder, bracketed text, or a list of trees: NLTK's, ours or bracketed.

    With `conventions="auto"`, each file is read by the conventions that it shows. A folder is read
    without the files of `apart`.
    """
    names: list[str] = []
    remarks: list[str] = []
    sources: Iterable[LocatedTrees]
    if isinstance(source, str) and _TREE_TEXT.search(source):
        name, sources = "the text", [_trees_in(source, "the text")]
    elif isinstance(source, str | os.PathLike):
        if not (name := str(source)):
            raise InputError("the treebank's path is empty")
        paths, unread = files_in(as_path(source), apart)
        if 1 < len(paths) <= MAX_GROUPS:
            names = [path.relative_to(as_path(source)).as_posix() for path in paths]
        remarks += [f"not read: {', '.join(unread)}"] if unread else []
        sources = (_trees_in(read_text(path), str(path)) for path in paths)
    elif isinstance(source, Iterable) and not isinstance(source, nltk.Tree | Tree | bytes):
        name, sources = "the list", [_listed(source)]
    else:
        raise InputError(f"a treebank is a path or a list of trees, not {type(source).__name__}")

    documents = [_read(located, conventions) for located in sources]
    remarks += [remark for _, own in documents for remark in own]
    worded = [(at, tree) for at, (own, _) in enumerate(documents) for tree in own if tree.words]
    if not (trees := tuple(tree for _, tree in worded)):
        raise InputError(f"{name}: no trees with words; one looks like (S (NP (NN rain)) ...)")
    size = described(trees, {"without words": sum(len(own) for own, _ in documents) - len(trees)})
    tree_files = tuple(names[at] for at, _ in worded if names)
    return Treebank(trees, "; ".join([size, *dict.fromkeys(remarks)]), tree_files)


def _read(located: LocatedTrees, conventions: Conventions) -> tuple[list[Bracketing], list[str]]:
    """One file's trees laid flat, and remarks on how they were read."""
    if conventions == "auto" and _looks_historical(located):
        conventions = "historical"
    trees = []
    for place, tree in located:
        with naming(place):
            trees.append(_flattened(tree, conventions))
    return _without_markup(trees) if conventions == "historical" else (trees, [])


def _listed(trees: Iterable[Any]) -> LocatedTrees:
    located = []
    for number, tree in enumerate(trees, 1):
        place = f"tree {number}"
        if isinstance(tree, str):
            if len(found := _trees_in(tree, place)) != 1:
                raise InputError(f"{place}: the text holds {len(found)} trees, not one")
            located += found
        else:
            with naming(place):
                located.append((place, _converted(tree)))
    return located


def _converted(node: Any, depth: int = 1) -> Tree:
    """NLTK's tree or ours, as ours, with only text in it."""
    if not isinstance(node, nltk.Tree | Tree):
        raise InputError(f"expected an nltk.Tree or bracketed text, not {node!r:.40}")
    if depth > MAX_DEPTH:
        raise InputError(f"the tree is past the limit of {MAX_DEPTH} levels")
    label, children = node if isinstance(node, Tree) else (node.label(), node)
    if not isinstance(label, str):
        raise InputError(f"the label {label!r:.40} is not text")
    converted: list[Tree | str] = []
    for child in children:  # A comprehension would double the depth of the recursion.
        converted.append(child if isinstance(child, str) else _converted(child, depth + 1))
    return Tree(label, tuple(converted))


def _trees_in(text: str, source: str) -> LocatedTrees:
    r"""`\)` is a bracket in a word to NLTK, and a word's end to others. Only one way balances."""
    literal, escaping = r"[^\s()]", r"(?:\\[()]|[^\s()])"
    try:
        return list(_bracketed(text, source, literal))
    except InputError as error:
        if "\\(" not in text and "\\)" not in text:
            raise
        with naming(f"{error}; or, if a backslash escapes a bracket"):
            return list(_bracketed(text, source, escaping))


def _bracketed(text: str, source: str, letter: str) -> Iterator[tuple[str, Tree]]:
    """The trees of a text whose labels and words are runs of `letter`, a pattern.

    NLTK's reader names no line, flattens an unbalanced tree, and cuts a word at a no-break space.
    """
    # An opening bracket with its label, a closing one, or a word.
    pieces = re.compile(rf"\(\s*({letter}*)|\)|({letter}+(?:[^\S\0-\x7f]+{letter}+)*)")
    end, line, counted_to = 0, 1, 0
    while (gap := _BETWEEN_TREES.match(text, end)) and (start := gap.end()) < len(text):
        line, counted_to = line + text.count("\n", counted_to, start), start
        place = f"{source}, line {line}"
        if text[start] != "(":
            raise InputError(f"{place}: {_why_no_tree(text[start : start + 1000])}")
        unclosed: list[tuple[str, list[Tree | str]]] = []
        for piece in pieces.finditer(text, start):
            label, word = piece.groups()
            if word:
                unclosed[-1][1].append(word)
            elif label is not None:
                unclosed.append((label, []))
                if len(unclosed) > MAX_DEPTH:
                    raise InputError(
                        f"{place}: unbalanced, or past the limit of {MAX_DEPTH} levels"
                    )
            else:
                label, children = unclosed.pop()
                tree = Tree(label, tuple(children))
                if not unclosed:
                    break
                unclosed[-1][1].append(tree)
        else:
            raise InputError(f"{place}: unbalanced tree: it starts here and lacks a )")
        yield place, tree
        end = piece.end()


def _why_no_tree(text: str) -> str:
    if text.startswith(")"):
        return "unbalanced tree: a ) too many"
    if _CONLL_ROW.match(text):
        return (
            "this is CoNLL's format, which holds dependency trees; the parser learns from "
            "constituency trees, in brackets such as (S (NP (NN rain)) (VP (VBD fell)))"
        )
    return f"{text.split()[0][:40]!r} stands outside a tree's brackets"


def _looks_historical(located: LocatedTrees) -> bool:
    """By an ID beside a tree, a label such as IP-MAT, or a trace that isn't tagged as empty."""
    doubt, tags_empties = "", False
    for place, tree in located:
        if tree.label in ("", *ROOT_LABELS) and len(tree.children) > 1:
            labels = [child.label for child in tree.children if isinstance(child, Tree)]
            if labels.count("ID") == 1 and "ID" in (labels[0], labels[-1]):
                return True
        pending: list[Any] = [tree]
        while pending:
            label, children = pending.pop()
            if len(children) != 1 or not isinstance(word := children[0], str):
                if label.startswith(_CLAUSES):
                    return True
                if label == "CODE":
                    doubt = doubt or f"{place}: what (CODE ...) holds"
                pending += [child for child in children if not isinstance(child, str)]
            elif _EMPTY_TAG.fullmatch(label):
                tags_empties = True
            elif _TRACE.fullmatch(word):
                return True
            elif label == "CODE" or (_is_silent(label, word) and _EMPTY_PHRASE.fullmatch(label)):
                doubt = doubt or f"{place}: in ({label:.40} {word:.40}), {word!r:.40}"
    if doubt and not tags_empties:
        raise InputError(
            f"{doubt} is a word by the Penn Treebank's conventions, and no word by those of the "
            "Penn historical corpora: set data.conventions to penn or historical"
        )
    return False


def _is_silent(tag: str, word: str) -> bool:
    """Whether this is an empty element of the historical corpora, and no written 0 or *."""
    if not _NO_WORD.fullmatch(word) or _SIGN_TAG.match(tag):
        return False
    return word != "0" or not _NUMBER_TAG.match(tag)


def _flattened(tree: Tree, conventions: Conventions) -> Bracketing:
    """Checked, and without notes, empty elements, the phrases of only those, or function tags."""
    is_historical = conventions == "historical"
    words: list[str] = []
    tags: list[str] = []
    chains: dict[tuple[int, int], Chain] = {}

    def add(label: str, children: Sequence[Any]) -> None:
        label = _FEATURES.sub("", label)
        if _NOTE.fullmatch(label) if is_historical else label == "CODE" and conventions == "auto":
            return
        if not children:
            raise InputError(f"empty tree: ({label:.40}) holds nothing")
        if len(children) == 1 and isinstance(word := children[0], str):
            if is_historical and label == "ORTHO":
                raise InputError("words are in ORTHO nodes (the deep format): write (TAG word)")
            if not (_EMPTY_TAG.fullmatch(label) or (is_historical and _is_silent(label, word))):
                words.append(_checked(word, "word").replace("\\(", "(").replace("\\)", ")"))
                tags.append(_checked(label, "tag"))
            return
        start = len(words)
        if bare := [child for child in children if isinstance(child, str)]:
            raise InputError(
                f"{bare[-1]!r:.40} in ({label:.40} ...) needs a tag of its own: (TAG word)"
            )
        for child in children:
            if child.children and not child.label:
                raise InputError(
                    "a bracket inside the tree has no label; is a ) missing before it?"
                )
            add(*child)
        if label and start < len(words) and not _BINARISED.fullmatch(label):
            label = _FUNCTION_TAGS.sub("", _checked(label, "label"))
            label = _LABEL_EXTENSION.sub("", label) if is_historical else label
            chains[start, len(words)] = (label, *chains.get((start, len(words)), ()))

    add(*tree)
    if len(words) > 1:  # An outer bracket without a label may hold several subtrees.
        chains.setdefault((0, len(words)), (TOP,))
    return Bracketing(_unnumbered(words), tuple(tags), chains)


@lru_cache(maxsize=2**16)  # Equal words then share their memory, too.
def _checked(text: str, kind: str) -> str:
    """With its accents composed, and a no-break space for any space outside ASCII."""
    if not text or " " in text or not text.isprintable():
        if not re.fullmatch(r"\S+([^\S\0-\x7f]+\S+)*", text):
            raise InputError(f"the {kind} {text!r:.40} is empty or holds a space")
        check_unicode(text, f"a {kind}")
        text = re.sub(r"\s+", "\N{NO-BREAK SPACE}", text)
    return unicodedata.normalize("NFC", text)


def _unnumbered(words: list[str]) -> tuple[str, ...]:
    """`0=put 1=it` are the words `put it`. Numbers out of order mean that branches cross."""
    numbered = [found for word in words if (found := _NUMBERED_WORD.fullmatch(word))]
    places = [int(found[1][:9]) for found in numbered]
    if len(numbered) < len(words) or (len(places) == 1 and places[0]):
        return tuple(words)
    if places != sorted(places):
        raise InputError(
            f"the tree is discontinuous ({' '.join(words):.60}), and the parser's phrases have "
            "no gaps: convert the treebank to continuous trees"
        )
    return tuple(found[2] for found in numbered)


def _without_markup(trees: list[Bracketing]) -> tuple[list[Bracketing], list[str]]:
    """One historical file's trees with their words as the text had them, and remarks on that.

    IcePaHC writes `menn-maður`, a word and its lemma. No text has a hyphen in most of its words.
    """
    words = [word for tree in trees for word in tree.words]
    has_lemmas = 2 * sum("-" in word[1:-1] for word in words) > len(words)

    def without_lemma(word: str) -> str:
        pieces = word.split("-")  # A word's own hyphens are as a rule in its lemma too.
        return "-".join(pieces[: (len(pieces) + 1) // 2]) or word

    def written(words: Iterable[str]) -> tuple[str, ...]:
        text = " ".join(map(without_lemma, words) if has_lemmas else words)
        return tuple(_SPLIT_MARK.sub("", text).replace("<dash/>", "-").split(" ")) if text else ()

    plain = [
        Bracketing(written(words), tuple(_TAG_EXTENSION.sub("", tag) for tag in tags), chains)
        for words, tags, chains in trees
    ]
    lemmas = ["each word's lemma was cut off"] if has_lemmas else []
    return plain, ["read by the Penn historical corpora's conventions", *lemmas]
