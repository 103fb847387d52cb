"""The chart of a small grammar with most of its possible rules, as compiled CPU kernels.

They compute what `MatrixTotal` and `Best` do as tensor ops, for one sentence at a time. Every
symbol has a threshold over every span, and spans are in the order of `span_number`.

Totals are plain weights in float32, so that sums are matrix products. Each span's *cell* is scaled
to about 1 by a power of two, whose *exponent* is kept beside it.

The kernels make arrays only with `np.empty`, since each other way takes long to compile.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from gramnet.chart.rules import NONE
from gramnet.kernels import kernel

_LEAST_WEIGHT = 2.0**-90  # in a cell. Less is taken for 0, since subnormal floats are slow.
_HALVED = np.append(0.5 ** np.arange(60), 0).astype(np.float32)  # A smaller split is left out.
_NO_TREE = -(2**40)  # the exponent of an empty cell
_NEGLIGIBLE_FLOW = 1e-8  # A span that is less likely than this sends nothing to its children.
_TILE = 8  # rows and columns of a product that stay in the processor's registers
_FAST = ("contract", "nnan", "nsz")


@register_jitable
def span_number(start: Any, end: Any) -> Any:
    """A span's place among those of its sentence, which are ordered by end, then start."""
    return end * (end - 1) // 2 + start


def _matrix_product(zero: float, add_term: Callable) -> Any:
    """Make `product(out, a, b)` for kernels: out[i, j] is the sum over k of a[i, k] times b[k, j].

    All are float32, and the rows of `out` and `b` are contiguous. `add_term` says what sum and
    times are. It is written as LLVM's vector code, since on matrices this small the chart took
    twice as long with BLAS, which has no max-plus product either.
    """

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        """All of a kernel's calls share one copy of the code, which is slow to compile."""
        out, a, b = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        values = [out.data, out.strides, a.data, a.strides, b.data, b.strides, a.shape, b.shape]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, add_term.__name__)
        if function.is_declaration:
            function.linkage = "internal"
            function.attributes.add("noinline")
            _write_product(ir.IRBuilder(function.append_basic_block()), zero, add_term)
        builder.call(function, values)

    return intrinsic(lambda _, out, a, b: (types.void(out, a, b), call))


def _write_product(builder: Any, zero: float, add_term: Callable) -> None:
    """The function's body. It takes each matrix's data and strides, then the factors' shapes."""
    out, a, b, shapes = (builder.function.args[first : first + 2] for first in range(0, 8, 2))
    (rows, terms), (_, columns) = (cgutils.unpack_tuple(builder, shape) for shape in shapes)
    number = rows.type

    def at(matrix: Any, row: Any, column: Any, kind: Any) -> Any:
        data, strides = matrix
        steps = map(builder.mul, (row, column), cgutils.unpack_tuple(builder, strides))
        return cgutils.pointer_add(builder, data, builder.add(*steps), kind.as_pointer())

    def within(place: Any, count: Any, size: int) -> Any:
        """A tile that would pass the edge repeats some work instead."""
        last = builder.sub(count, number(size))
        return builder.select(builder.icmp_signed("<", place, last), place, last)

    def tile(top: Any, column: Any, lanes: int) -> None:
        vector, first = ir.VectorType(ir.FloatType(), lanes), ir.IntType(32)(0)
        own = [within(builder.add(top, number(n)), rows, 1) for n in range(lanes)]
        sums = [cgutils.alloca_once_value(builder, vector([zero] * lanes)) for _ in own]
        with cgutils.for_range(builder, terms) as loop:
            second = builder.load(at(b, loop.index, column, vector), align=4, typ=vector)
            for row, total in zip(own, sums, strict=True):
                value = builder.load(at(a, row, loop.index, vector.element), typ=vector.element)
                value = builder.insert_element(vector(None), value, first)
                value = builder.shuffle_vector(value, value, ir.VectorType(first.type, lanes)(None))
                builder.store(add_term(builder, builder.load(total), value, second), total)
        for row, total in zip(own, sums, strict=True):
            builder.store(builder.load(total), at(out, row, column, vector), align=4)

    def steps(count: Any, size: int) -> Any:
        return cgutils.for_range_slice(builder, number(0), count, number(size))

    with builder.if_else(builder.icmp_signed("<", columns, number(_TILE))) as branches:
        for branch, size in zip(branches, (1, _TILE), strict=True):
            with branch, steps(rows, size) as (top, _), steps(columns, size) as (left, _):
                tile(top, within(left, columns, size), size)
    builder.ret_void()


def _add_product(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return builder.fadd(total, builder.fmul(first, second, flags=_FAST), flags=_FAST)


def _keep_larger_sum(builder: Any, best: Any, first: Any, second: Any) -> Any:
    term = builder.fadd(first, second)
    return builder.select(builder.fcmp_ordered(">", term, best), term, best)


_product = _matrix_product(0.0, _add_product)
_max_plus_product = _matrix_product(-math.inf, _keep_larger_sum)


class DenseRules(NamedTuple):
    """The rules' weights, in float32. Each order of their axes suits one product."""

    rights: np.ndarray  # the symbols that can be a right child
    by_parent: np.ndarray  # [parent, left * right]
    by_pair: np.ndarray  # [left * right, parent]

    @classmethod
    def of(cls, weights: np.ndarray, rights: np.ndarray) -> "DenseRules":
        """From [parent, left, right]."""
        by_parent = weights[:, :, rights].reshape(len(weights), -1).astype(np.float32, order="C")
        return cls(rights, by_parent, by_parent.T.copy())


class Cells(NamedTuple):
    """A sentence's chart, filed twice, so that a span's left and right children are two slices."""

    left: np.ndarray  # [start, end, symbols]
    right: np.ndarray  # [end, start, rights]
    exponents: np.ndarray  # [start, end] and again [end, start]
    # [start, end, symbols]: what the sum of a symbol's rules was multiplied by to give its cell
    factors: np.ndarray

    @classmethod
    def empty(cls, length: int, rules: DenseRules) -> "Cells":
        square, symbols = (length + 1, length + 1), len(rules.by_parent)
        left, right, factors = (
            np.empty((*square, size), np.float32) for size in (symbols, len(rules.rights), symbols)
        )
        return cls(left, right, np.empty(square, np.int64), factors)


@register_jitable
def _scale_splits(
    cells: Cells, start: int, end: int, shares: np.ndarray, scaled: np.ndarray
) -> int:
    """Bring a span's splits to one exponent, which is returned. Each has its share of it in
    `shares`, and its right child times that in `scaled`."""
    first, second = cells.exponents[start, start + 1 : end], cells.exponents[end, start + 1 : end]
    right, top = cells.right[end, start + 1 : end], 2 * _NO_TREE
    for split in range(len(first)):
        top = max(top, first[split] + second[split])
    for split in range(len(first)):
        share = _HALVED[min(top - first[split] - second[split], len(_HALVED) - 1)]
        shares[split] = share
        for column in range(right.shape[1]):
            scaled[split, column] = share * right[split, column]
    return top


@kernel
def inside(rules: DenseRules, weights: np.ndarray, exponents: np.ndarray, cells: Cells) -> None:
    """Fill the cells with the total weight of each symbol's trees.

    The thresholds, not in logs, are `weights` [spans, symbols] times 2 to their `exponents`.
    """
    length, symbols, rights = len(cells.left) - 1, weights.shape[1], rules.rights
    shares, scaled = np.empty(length, np.float32), np.empty((length, len(rights)), np.float32)
    pairs = np.empty((length, symbols, len(rights)), np.float32)  # summed over the splits
    sums, tops = np.empty((length, symbols), np.float32), np.empty(length, np.int64)
    sums[:], tops[:] = 1, 0
    for width in range(1, length + 1):
        starts = length - width + 1
        if width > 1:
            for start in range(starts):
                tops[start] = _scale_splits(cells, start, start + width, shares, scaled)
                _product(pairs[start], cells.left[start, start + 1 : start + width].T, scaled)
            _product(sums, pairs.reshape(length, -1)[:starts], rules.by_pair)
        for start in range(starts):
            end, span, total = start + width, span_number(start, start + width), np.float32(0)
            for symbol in range(symbols):
                total += weights[span, symbol] * sums[start, symbol]
            shift = math.frexp(total)[1]
            scale = np.float32(math.ldexp(1.0, -shift) if total > _LEAST_WEIGHT else 0.0)
            for symbol in range(symbols):
                factor = scale * weights[span, symbol]
                factor = factor if factor * sums[start, symbol] > _LEAST_WEIGHT else np.float32(0)
                cells.factors[start, end, symbol] = factor
                cells.left[start, end, symbol] = factor * sums[start, symbol]
            for column in range(len(rights)):
                cells.right[end, start, column] = cells.left[start, end, rights[column]]
            exponent = exponents[span] + tops[start] + shift if scale else _NO_TREE
            cells.exponents[start, end] = cells.exponents[end, start] = exponent


@kernel
def outside(
    rules: DenseRules, cells: Cells, times: float, flows: np.ndarray, by_rule: np.ndarray
) -> None:
    """Write each symbol's probability, so many `times`, to `flows` [spans, symbols].

    Unless it is empty, `by_rule` [parent, left * right] gains each rule's mean count, as many
    times, divided by its weight.
    """
    length, symbols, rights = len(cells.left) - 1, flows.shape[1], rules.rights
    # The gradient of the log partition in each cell, as a left child and as a right child.
    as_left = np.empty(cells.left.shape, np.float32)
    as_right = np.empty(cells.right.shape, np.float32)
    as_left[:], as_right[:], total = 0, 0, np.float32(0)
    for symbol in range(symbols):
        total += cells.left[0, length, symbol]
    as_left[0, length] = times / total
    shares, scaled = np.empty(length, np.float32), np.empty((length, len(rights)), np.float32)
    to_left, to_right = np.empty((length, symbols), np.float32), np.empty(scaled.shape, np.float32)
    # For the spans of one width that are likely enough: the gradient in their sums and pairs.
    likely, by_sum = np.empty(length, np.int64), np.empty((length, symbols), np.float32)
    pairs = np.empty((length, symbols, len(rights)), np.float32)
    by_pair = np.empty(pairs.shape, np.float32)
    mirrored, counts = (
        np.empty((len(rights), symbols), np.float32),
        np.empty(by_rule.shape, np.float32),
    )
    for width in range(length, 0, -1):
        count = 0
        for start in range(length - width + 1):
            end, span, total = start + width, span_number(start, start + width), np.float32(0)
            for column in range(len(rights)):
                as_left[start, end, rights[column]] += as_right[end, start, column]
            for symbol in range(symbols):
                flows[span, symbol] = as_left[start, end, symbol] * cells.left[start, end, symbol]
                by_sum[count, symbol] = (
                    as_left[start, end, symbol] * cells.factors[start, end, symbol]
                )
                total += flows[span, symbol]
            likely[count] = start
            if width > 1 and total / times > _NEGLIGIBLE_FLOW:
                count += 1
        _product(by_pair.reshape(length, -1), by_sum[:count], rules.by_parent)
        for row in range(count):
            start = int(likely[row])
            end = start + width
            _scale_splits(cells, start, end, shares, scaled)
            left = cells.left[start, start + 1 : end]
            for column in range(len(rights)):
                for symbol in range(symbols):
                    mirrored[column, symbol] = by_pair[row, symbol, column]
            _product(to_left, scaled[: width - 1], mirrored)
            _product(to_right, left, by_pair[row])
            if len(by_rule):
                _product(pairs[row], left.T, scaled)
            lefts, seconds = as_left[start, start + 1 : end], as_right[end, start + 1 : end]
            for split in range(width - 1):
                for symbol in range(symbols):
                    lefts[split, symbol] += to_left[split, symbol]
                for column in range(len(rights)):
                    seconds[split, column] += shares[split] * to_right[split, column]
        if len(by_rule):
            _product(counts, by_sum[:count].T, pairs.reshape(length, -1))
            for parent in range(symbols):
                for pair in range(by_rule.shape[1]):
                    by_rule[parent, pair] += counts[parent, pair]


@register_jitable
def _choose(first: np.ndarray, second: np.ndarray, lot: float) -> int:
    """A place, by the product of the two weights there. `lot` is uniform from 0 to 1."""
    total, chosen = 0.0, 0
    for place in range(len(first)):
        total += first[place] * second[place]
    total *= lot
    for place in range(len(first)):
        weight = first[place] * second[place]
        if total >= 0 and weight > 0:
            total, chosen = total - weight, place
    return chosen


@kernel
def draw(rules: DenseRules, cells: Cells, lots: np.ndarray, on: np.ndarray) -> None:
    """Draw a tree into each row of `on` [trees, spans], which comes full of NONE.

    `lots` [trees, 2 length - 1] are uniform: one for the root, and two for each span that splits.
    """
    length, symbols, rights = len(cells.left) - 1, cells.left.shape[2], rules.rights
    shares, scaled = np.empty(length, np.float32), np.empty((length, len(rights)), np.float32)
    pairs, ones = np.empty((symbols, len(rights)), np.float32), np.empty(symbols, np.float32)
    used = np.empty(len(on), np.int64)
    ones[:], used[:] = 1, 1
    for tree in range(len(on)):
        on[tree, span_number(0, length)] = _choose(cells.left[0, length], ones, lots[tree, 0])
    for end in range(length, 1, -1):
        for start in range(end - 1):
            is_summed = False
            for tree in range(len(on)):
                parent = on[tree, span_number(start, end)]
                if parent == NONE:
                    continue
                left, lot = cells.left[start, start + 1 : end], lots[tree, used[tree] :]
                if not is_summed:
                    _scale_splits(cells, start, end, shares, scaled)
                    _product(pairs, left.T, scaled)
                pair = _choose(rules.by_parent[parent], pairs.reshape(-1), lot[0])
                first, column = divmod(pair, len(rights))
                split = start + 1 + _choose(left[:, first], scaled[:, column], lot[1])
                on[tree, span_number(start, split)], on[tree, span_number(split, end)] = (
                    first,
                    rights[column],
                )
                is_summed, used[tree] = True, used[tree] + 2


@kernel
def best_rules(rules: DenseRules, thresholds: np.ndarray, cells: Cells, bests: np.ndarray) -> None:
    """The inside pass for the likeliest tree, with the rules and `thresholds` in logs.

    `bests` [spans, symbols] gets the log weight of each symbol's best tree, less its own threshold.
    """
    length, symbols, rights = len(cells.left) - 1, thresholds.shape[1], rules.rights
    pairs = np.empty((length, symbols, len(rights)), np.float32)
    below = np.empty((length, symbols), np.float32)
    below[:] = 0
    for width in range(1, length + 1):
        starts = length - width + 1
        if width > 1:
            for start in range(starts):
                splits, end = slice(start + 1, start + width), start + width
                _max_plus_product(
                    pairs[start], cells.left[start, splits].T, cells.right[end, splits]
                )
            _max_plus_product(below, pairs.reshape(length, -1)[:starts], rules.by_pair)
        for start in range(starts):
            end, span = start + width, span_number(start, start + width)
            for symbol in range(symbols):
                bests[span, symbol] = below[start, symbol]
                cells.left[start, end, symbol] = below[start, symbol] + thresholds[span, symbol]
            for column in range(len(rights)):
                cells.right[end, start, column] = cells.left[start, end, rights[column]]


@kernel
def best_bracketing(gains: np.ndarray, nodes: np.ndarray) -> None:
    """Write to `nodes` [2 length - 1, (start, end)] the binary tree whose spans gain the most."""
    length = (len(nodes) + 1) // 2
    totals = np.empty((length + 1, length + 1))  # [start, end] and again [end, start]
    splits = np.empty((length + 1, length + 1), np.int64)
    for end in range(1, length + 1):
        for start in range(end - 1, -1, -1):
            best, splits[start, end] = -np.inf if end - start > 1 else 0.0, start + 1
            for split in range(start + 1, end):
                total = totals[start, split] + totals[end, split]
                if total > best:
                    best, splits[start, end] = total, split
            totals[start, end] = totals[end, start] = best + gains[span_number(start, end)]
    nodes[0, 0], nodes[0, 1], count = 0, length, 1
    for node in range(len(nodes)):
        start, end = nodes[node, 0], nodes[node, 1]
        if end - start > 1:
            nodes[count, 0], nodes[count + 1, 1] = start, end
            nodes[count, 1] = nodes[count + 1, 0] = splits[start, end]
            count += 2
