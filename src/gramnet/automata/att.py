"""AT&T text, as OpenFst, foma and HFST read and print it.

A line `source target input [output] [weight]` is an arc, and `state [weight]` a final state. A
weight is minus the natural log of a probability: 0 is no weight, and infinity is no path. Fields
end at white space, so a symbol's white space is percent-encoded, as in `n4%20v2`.
"""

import math
import re
from array import array
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from gramnet.automata.tables import EPSILONS, Arcs, Expected, Tables, check_size
from gramnet.errors import InputError
from gramnet.files import naming, read_text

_ALWAYS_EPSILON = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@")
_BLANKS = {"@_SPACE_@": " ", "@_TAB_@": "\t", "@_COLON_@": ":"}
# foma's and HFST's wild cards and flag diacritics, and the usual names of OpenFst's wild cards.
_SPECIAL = re.compile(r"@_[A-Z_]+@|@[PNDRCUE]\.[^@]+@")
_MATCHERS = ("<rho>", "<sigma>", "<phi>")
_UNSAFE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|%(?=[0-9a-fA-F]{2})")
_WEIGHT = re.compile(r"[-+]?(\d++[.,]?\d*+|\.\d++)(e[-+]?\d+)?|\+?inf(inity)?", re.IGNORECASE)
_OPENFST_LABEL = re.compile("[1-9][0-9]{0,8}")  # OpenFst's labels have 32 bits, and 0 is epsilon.
# Matches each line. For an arc, the groups are its source, its target and its "ending": the rest
# of the line. Any other line is the fourth group.
_LINE = re.compile(
    r"^[^\S\n]*+(?:(\d{1,18}+)[^\S\n]++(\d{1,18}+)(\t.*|[^\S\n]++\S.*)|(.*))$", re.MULTILINE
)


def att_lines(tables: Tables) -> Iterator[str]:
    """A probabilistic automaton's arcs have weights, and those with no probability are left out."""
    if tables.is_mealy:
        inputs, outputs = [*map(_escaped, tables.alphabet)], _output_names(tables)
        for state, rows in enumerate(zip(tables.transitions, tables.outputs, strict=True)):
            steps = zip(inputs, *(row.tolist() for row in rows), strict=True)
            yield "".join(f"{state}\t{to}\t{read}\t{outputs[k]}\n" for read, to, k in steps)
            yield f"{state}\n"
        return
    if tables.labels is not None and not tables.is_acceptor:
        raise InputError("AT&T text has no place for the labels of states: save as .json or .dot")
    labels = [f"\t{label}\t{label}" for label in map(_escaped, tables.alphabet)]
    finals = tables.outputs if tables.labels is None else tables.state_labels
    for state, (row, final) in enumerate(zip(tables.transitions, finals, strict=True)):
        arcs = [f"{state}\t{to}{label}" for to, label in zip(row.tolist(), labels, strict=True)]
        if isinstance(final, np.ndarray):
            weighted = zip([*arcs, state], final.tolist(), strict=True)
            lines = [f"{line}\t{abs(math.log(chance))!r}" for line, chance in weighted if chance]
        else:
            lines = arcs + ([str(state)] if final else [])
        yield "\n".join(lines) + "\n"


def symbol_table_lines(tables: Tables) -> Iterator[str]:
    """The symbol "7" gets the number 7, and no other symbol gets a number that spells one.

    `fstprint` writes numbers unless it is given the table. This way a label means the same
    whether it is read as a symbol or as a number.
    """
    outputs = _output_names(tables) if tables.is_mealy else []
    names = dict.fromkeys(["<eps>", *map(_escaped, tables.alphabet), *outputs])
    free = (number for number in count() if not number or str(number) not in names)
    for name in names:
        yield f"{name}\t{name if _OPENFST_LABEL.fullmatch(name) else next(free)}\n"


def _output_names(tables: Tables) -> list[str]:
    """The labels as a transducer writes them. The empty text is an epsilon."""
    return [_escaped(str(label)) or "<eps>" for label in tables.labels or ()]


def _escaped(symbol: str) -> str:
    if symbol.lower() in EPSILONS or symbol in ("@0@", *_MATCHERS) or _SPECIAL.search(symbol):
        return quote(symbol) if quote(symbol) != symbol else f"%{ord(symbol[0]):X}{symbol[1:]}"
    return _UNSAFE.sub(lambda match: quote(match[0]), symbol)


def read_att(text: str, path: Path, expected: Expected) -> Tables:
    """The first line's state is the start. The symbol table of `a.att` is `a.syms`, if it exists.

    Weights are refused unless probabilities are expected.
    """
    syms = path.with_suffix(".syms")
    numbers = _read_symbol_table(syms) if syms.is_file() else {}
    start, rows, endings, finals = _read_lines(text)
    inputs, outputs, weights = _labels_and_weights(endings, numbers, expected)
    placed = [*zip(endings.values(), weights, strict=True), *finals.values()]
    weighted = [line for line, weight in placed if weight not in (0, math.inf)]
    if weighted and expected != "probabilities":
        raise InputError(
            f"line {min(weighted)} has a weight, which this machine cannot hold. "
            "ProbabilisticAutomaton.load reads an acceptor's, and fstmap --map_type=rmweight "
            "removes them"
        )
    final_states = np.array([*finals], np.int64)
    states = np.unique(np.concatenate([rows[:, 0], rows[:, 1], final_states]))
    check_size(len(states), 1)
    rows = rows[np.array(weights)[rows[:, 2]] < math.inf]

    # A label has a name, by the symbol table, and a name spells a symbol or an epsilon.
    first_lines: dict[str, int] = {}  # of each label that is on a path
    for side in (inputs, outputs):
        for label, line, weight in zip(side, endings.values(), weights, strict=True):
            if weight < math.inf:
                first_lines.setdefault(label, line)
    names = _names(first_lines, numbers, syms.name)
    symbols = {
        label: _symbol(name, numbers, first_lines[label])
        for label, name in names.items()
        if not _is_epsilon(name, numbers)
    }
    read = (symbols.get(inputs[ending]) for ending in np.unique(rows[:, 2]).tolist())
    column = {symbol: at for at, symbol in enumerate(dict.fromkeys(filter(None, read)))}
    columns = np.array([column.get(symbols.get(label, ""), -1) for label in inputs], np.int64)

    # OpenFst has no initial weight. In its place, fstpush and fstminimize add a start state whose
    # only arc is an epsilon with that weight. We skip the arc, and each string pays when it stops.
    initial_weight, is_epsilon = 0.0, columns[rows[:, 2]] < 0
    for source, target, ending, line in rows[is_epsilon].tolist():
        is_the_starts_only_arc = source == start and (rows[:, :2] == start).sum() == 1
        if not is_the_starts_only_arc or start in finals or outputs[ending] != inputs[ending]:
            raise InputError(
                f"line {line}: {names[inputs[ending]] or 'an empty label'} reads no symbol: it is "
                "an epsilon, so the automaton is not deterministic"
            )
        start, states, initial_weight = target, states[states != source], weights[ending]
    sources, targets, arc_endings, lines = rows[~is_epsilon].T

    def index(state: np.ndarray) -> np.ndarray:
        """The start is 0, and the others keep the order of their numbers."""
        return np.where(state == start, 0, states.searchsorted(state) + (state < start))

    in_order = states[np.argsort(index(states))].tolist()
    arcs = Arcs(in_order, [*column], index(sources), columns[arc_endings], index(targets), lines)
    if column and not numbers and _may_be_numbers(arcs):
        raise InputError(
            "the labels may be the symbols or OpenFst's numbers for them, of which 0 is epsilon. "
            f"Copy the symbol table that it was compiled with to {syms.name}; if it had two, print "
            "it with fstprint --isymbols and --osymbols. Or, if they are the "
            "symbols, write that file with a line for each, such as '7 7', and '0 999' for 0"
        )
    stops = np.full(len(states), math.inf)
    stops[index(final_states)] = [weight for _, weight in finals.values()]
    if expected == "transducer" or outputs != inputs:
        if stops.any():
            raise InputError(
                f"state {in_order[stops.nonzero()[0][0]]} is not final. A transducer is read as a "
                "Mealy machine, in which a string may end anywhere"
            )
        return arcs.mealy([symbols.get(outputs[ending], "") for ending in arc_endings.tolist()])
    if expected == "labels":
        return arcs.acceptor(stops == 0)
    with np.errstate(all="ignore"), naming("reading each weight w as the probability exp(-w)"):
        chances = np.exp(-np.array(weights))[arc_endings]
        return arcs.probabilistic(chances, np.exp(-stops - initial_weight))


def _read_lines(text: str) -> tuple[int, np.ndarray, dict[str, int], dict[int, tuple[int, float]]]:
    """Returns four things:

    - the start state;
    - [arcs, 4]: each arc's source, target, index of its ending, and line;
    - the endings, which are what follows an arc's states, each with its first line;
    - for each final state, its line and its weight.
    """
    start, arcs, finals = None, array("q"), {}
    endings: dict[str, tuple[int, int]] = {}  # each with its index and its first line
    for line, match in enumerate(_LINE.finditer(text), 1):
        source, target, ending, other = match.groups()
        if source:
            index = endings.setdefault(ending, (len(endings), line))[0]
            arcs.extend((int(source), int(target), index, line))
        elif fields := other.split():
            if fields == ["--"]:
                raise InputError(f"line {line}: -- starts a second automaton: keep one to a file")
            source, weight, *more = fields + (["0"] if len(fields) == 1 else [])
            if more or not re.fullmatch(r"\d{1,18}", source) or not _WEIGHT.fullmatch(weight):
                raise InputError(
                    f"line {line}: expected a final state's number, or two state numbers and a "
                    "symbol"
                )
            finals[int(source)] = line, float(weight.replace(",", "."))
        start = start or source
    first_lines = {ending: line for ending, (_, line) in endings.items()}
    return int(start or 0), np.array(arcs).reshape(-1, 4), first_lines, finals


def _labels_and_weights(
    endings: dict[str, int], numbers: dict[str, int], expected: Expected
) -> tuple[list[str], list[str], list[float]]:
    """The input, the output and the weight in each ending. An acceptor's output is its input."""
    rows = [*map(_fields, endings)]
    # `0 1 a 2` has two readings: the symbol a with the weight 2, or a transducer's arc from a to 2.
    # The fourth column is taken for weights only if some line cannot be a transducer's.
    is_short = expected != "transducer" and all(len(row) < 3 for row in rows)
    is_acceptor = is_short and any(
        len(row) == 1
        or (row[0] in numbers and row[1] not in numbers)
        or (row[0] != row[1] and _WEIGHT.fullmatch(row[1]) and not row[1].isdecimal())
        for row in rows
    )
    may_be_weights = is_short and all(
        _WEIGHT.fullmatch(row[-1]) and row[-1] not in numbers for row in rows
    )
    outputs, weights = [], []
    for (label, *others), line in zip(rows, endings.values(), strict=True):
        is_weight = others and is_acceptor and _WEIGHT.fullmatch(others[0])
        outputs.append(output := others.pop(0) if others and not is_weight else label)
        is_doubtful = is_acceptor or may_be_weights or re.fullmatch(r"\d*\.\d+", output)
        if output != label and expected != "transducer" and (is_doubtful or expected != "labels"):
            raise InputError(
                f"line {line}: {label!r} is followed by {output!r}: expected an acceptor, whose "
                "fourth column, if any, repeats the third or is a weight such as 0.5. If it is an "
                "output, use MealyMachine.load"
            )
        if not _WEIGHT.fullmatch(weight := " ".join(others) or "0"):
            raise InputError(f"line {line}: {weight!r} is not a weight")
        weights.append(float(weight.replace(",", ".")))
    return [row[0] for row in rows], outputs, weights


def _fields(ending: str) -> list[str]:
    """Split at white space, or at tabs alone where a label is empty or has a space in it."""
    fields = ending.split()
    if ending[0] == "\t" and ("\t" in ending[1:].rstrip() or len(fields) != 2):
        by_tabs = [field.strip() or field for field in ending[1:].rstrip("\t").split("\t")]
        return by_tabs if len(by_tabs) > 1 or not fields else fields
    return fields


def _may_be_numbers(arcs: Arcs) -> bool:
    """Whether `fstprint` could have written these labels as numbers, in place of their symbols.

    Then 0 would be epsilon. It isn't if it loops on a state or leaves every state, as it does in a
    complete automaton: no tool writes such epsilons.
    """
    zeros = np.array([symbol == "0" for symbol in arcs.alphabet])[arcs.columns]
    sources, targets = arcs.sources[zeros], arcs.targets[zeros]
    if (sources == targets).any() or len(set(sources)) == len(arcs.states):
        return False
    return all(symbol == "0" or _OPENFST_LABEL.fullmatch(symbol) for symbol in arcs.alphabet)


def _read_symbol_table(path: Path) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for place, line in enumerate(read_text(path).split("\n"), 1):
        if entry := re.fullmatch(r"\s*+(\S++)\s++(\d{1,18})\s*|( )\t(\d{1,18})\s*", line):
            numbers[entry[1] or entry[3]] = int(entry[2] or entry[4])
        elif line.strip():
            raise InputError(f"{path.name}: line {place}: expected a symbol and its number")
    return numbers


def _names(labels: dict[str, int], numbers: dict[str, int], syms: str) -> dict[str, str]:
    """Each label's name in the symbol table. The labels are either all names or all numbers."""
    by_number = {str(number): name for name, number in numbers.items()}
    are_names, are_numbers = labels.keys() <= numbers.keys(), labels.keys() <= by_number.keys()
    if numbers and not are_names:
        if not are_numbers:
            label = min(labels, key=lambda label: (label in numbers, label in by_number))
            raise InputError(f"line {labels[label]}: {label!r} is not in {syms}")
        return {label: by_number[label] for label in labels}
    # Labels that could be either are names if they come in the table's order, as `save` writes.
    may_be_either = (
        are_numbers and "0" not in labels and [*labels] != [*filter(numbers.get, numbers)]
    )
    if may_be_either and (label := next((x for x in labels if by_number[x] != x), "")):
        raise InputError(
            f"line {labels[label]}: by {syms}, {label} may be the symbol {label!r} or the "
            f"number of {by_number[label]!r}. If the labels are symbols, give each its own "
            f"number in the table, as in '{label} {label}'. If they are numbers, do so after "
            f"printing the file with fstprint --isymbols={syms} --osymbols={syms}"
        )
    return {label: label for label in labels}


def _is_epsilon(name: str, numbers: dict[str, int]) -> bool:
    is_listed = numbers[name] == 0 if numbers else name.lower() in EPSILONS
    return is_listed or not name or name in _ALWAYS_EPSILON


def _symbol(name: str, numbers: dict[str, int], line: int) -> str:
    """The symbol that a name spells, with its escapes undone."""
    for spelling, blank in _BLANKS.items():
        name = name.replace(spelling, blank)
    if _SPECIAL.fullmatch(name) or (name in _MATCHERS and not numbers):
        raise InputError(
            f"line {line}: {name} is a wild card or a flag, and not a symbol: "
            "write out what it stands for"
        )
    try:
        return unquote(name, errors="strict")
    except UnicodeDecodeError:  # Such as %FF, which we would not have written.
        return name
