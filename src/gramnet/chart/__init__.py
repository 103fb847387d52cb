"""One chart over a semiring, which knows numbered rules and nothing of a grammar's text.

`exact.solve` is the way in. `kernel` is the chart of one sentence, compiled for the CPU;
`tree_distribution` is the same chart as tensor ops, for a batch on any device. A learned parser's
grammar has nearly every possible rule: `span_chart` gives it those tensor ops, or `dense_kernel`.
"""
