from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gramnet.chart.exact import PrunedLayer
from gramnet.chart.rules import NONE, Layer, Marks, Rules, ScoredSentence

SYMBOLS = 4
WORD = SYMBOLS - 1


def kept_rules(table, over_words):
    zeros, no_marks = np.zeros(len(table)), Marks(*np.zeros((3, 0), dtype=np.int64))
    layer = Layer(Rules(SYMBOLS, 0, np.array(table)), zeros, zeros, [], no_marks)
    words = np.full((len(over_words), SYMBOLS), -np.inf)
    words[range(len(over_words)), over_words] = 0.0
    return set(PrunedLayer([ScoredSentence(layer, words)]).rules.tolist())


def rules_of_each_tree(table, over_words):
    @cache
    def below(symbol, start, end):
        found = {frozenset()} if end - start == 1 and over_words[start] == symbol else set()
        for rule, (parent, left, right) in enumerate(table):
            if parent == symbol and right == NONE:
                found |= {used | {rule} for used in below(left, start, end)}
            elif parent == symbol:
                found |= {
                    first | second | {rule}
                    for cut in range(start + 1, end)
                    for first in below(left, start, cut)
                    for second in below(right, cut, end)
                }
        return found

    return below(0, 0, len(over_words))


def test_a_rule_is_kept_only_if_the_sentence_has_room_for_it():
    two_words, four_words = (1, WORD, WORD), (0, 1, 1)
    table = [two_words, four_words, (0, 1, WORD)]
    assert kept_rules(table, [WORD] * 3) == {0, 2}
    assert kept_rules(table, [WORD] * 4) == {0, 1, 2}


symbols = st.integers(0, WORD)
unary_rules = st.tuples(symbols, symbols, st.just(NONE)).filter(lambda rule: rule[0] < rule[1])
tables = st.lists(st.tuples(symbols, symbols, symbols) | unary_rules, min_size=4, max_size=12)


@given(tables, st.lists(symbols, min_size=1, max_size=4))
def test_no_rule_of_any_tree_is_dropped(table, over_words):
    assert set().union(*rules_of_each_tree(table, over_words)) <= kept_rules(table, over_words)
