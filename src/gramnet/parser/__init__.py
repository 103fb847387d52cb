"""The parser of a written grammar. `parser.Parser` is the way in.

`by_blocks` answers by charts, and `by_single_units` by the paper's machine.
"""
