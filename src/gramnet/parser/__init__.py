"""The parser of a written grammar. `parser.Parser` is the way in.

`by_blocks` answers by charts, and `by_single_units` by the paper's machine. `steering` turns the
user's `preferences` into biases and `couplings`. `failures` and `repair` explain a sentence that
has no tree, and `probabilities` makes the grammar a language model.
"""
