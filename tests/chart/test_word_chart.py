"""Which symbols derive which of a sentence's words."""

from gramnet.grammar.binary import binarise
from gramnet.grammar.chart import word_chart
from gramnet.grammar.reading import grammar_from_text


def test_the_chart_is_false_outside_the_sentence():
    grammar = binarise(grammar_from_text("S -> S S | 'a'"))
    widths, starts = word_chart(grammar, ["a"] * 3)[..., grammar.start].nonzero()
    assert (widths.tolist(), starts.tolist()) == ([1, 1, 1, 2, 2, 3], [0, 1, 2, 0, 1, 0])
