"""A grammar as a language model, against the grammar's own equations and brute force."""

import math
from collections import Counter
from functools import reduce
from itertools import chain, pairwise, product

import nltk
import numpy as np
import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from gramnet import InputError, Sampling, compile_grammar, extract_probabilistic

pytestmark = pytest.mark.filterwarnings("ignore:.*(can derive itself|normalised|not converged)")

LABELS, WORDS = "SAB", "ab"
RIGHT_SIDES = st.lists(st.sampled_from(LABELS + WORDS), max_size=3).map("".join)
RULES = st.dictionaries(RIGHT_SIDES, st.integers(1, 9), min_size=1, max_size=4)
GRAMMARS = st.fixed_dictionaries(dict.fromkeys(LABELS, RULES)).map(
    lambda counts: {
        (left, right): count / sum(rules.values())
        for left, rules in counts.items()
        for right, count in rules.items()
    }
)
SENTENCES = st.lists(st.sampled_from(WORDS), max_size=4)
AMBIGUOUS = """
S -> NP VP [1.0]
VP -> V NP [0.55] | VP PP [0.25] | V [0.2]
NP -> Det N [0.5] | NP PP [0.2] | 'Ann' [0.3]
PP -> 'with' NP [1.0]
Det -> 'the' [0.7] | [0.3]
N -> 'saw' [0.4] | 'fish' [0.6]
V -> 'saw' [0.8] | 'fish' [0.2]
"""


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def parser_of(rules, device=None):
    text = "\n".join(
        f"{left} -> {' '.join(repr(x) if x in WORDS else x for x in right)} [{weight!r}]"
        for (left, right), weight in rules.items()
    )
    try:
        return compile_grammar(f"%start S\n{text}", sampling=Sampling(device=device))
    except InputError as error:
        assert "the language is empty" in str(error)
        reject()


def solved(rules, words, goes_on=False):
    """The weight of the sentence, or of all sentences that begin so.

    Each symbol has a matrix over the states of the automaton "these words, then anything". The
    grammar's equations are iterated up to their fixed point.
    """
    size = len(words) + 1
    matrices = {label: np.zeros((size, size)) for label in LABELS}
    for word in WORDS:
        matrices[word] = np.diag([float(word == x) for x in words], 1)
        matrices[word][-1, -1] = goes_on
    for _ in range(400):
        sums = {label: np.zeros((size, size)) for label in LABELS}
        for (left, right), weight in rules.items():
            sums[left] += reduce(np.dot, map(matrices.get, right), weight * np.eye(size))
        if all((sums[x] - matrices[x] <= 1e-13 * sums[x]).all() for x in LABELS):
            return sums["S"][0, -1]
        matrices |= sums
    return reject()  # Near a critical grammar, plain iteration crawls.


def true_surprisals(rules, words):
    begun = [solved(rules, words[:length], goes_on=True) for length in range(len(words) + 1)]
    weights = [*begun, solved(rules, words)]
    return [math.log(before / after) if after else math.inf for before, after in pairwise(weights)]


@seeded(30)
@given(GRAMMARS, SENTENCES, st.sampled_from([None, None, "cpu"]))
def test_surprisals_are_those_of_the_grammars_equations(rules, words, device):
    parser, expected = parser_of(rules, device), true_surprisals(rules, words)
    (pairs, _) = parser.surprisals([words, "a"])
    assert [word for word, _ in pairs] == [*words, None]
    assert [nats for _, nats in pairs] == pytest.approx(expected, abs=1e-6)
    assert parser.log_probability([words])[0] == pytest.approx(-sum(expected), abs=1e-6)
    for place, (word, nats) in enumerate(zip([*words, None], expected, strict=True)):
        following = parser.next_words(words[:place])
        assert sum(following.values()) == pytest.approx(1)
        assert following.get(word, 0) == pytest.approx(math.exp(-nats), abs=1e-6)
        if nats == math.inf:
            failure = parser.parse(words)
            assert (failure.stuck_at, set(failure.expected)) == (place, set(following))
            break


def test_a_critical_grammar_and_one_that_loses_weight_are_normalised():
    catalan = np.array([1, 1, 2, 5])
    sentences = ["a " * length for length in range(1, 5)]
    for grammar, branch in (("S -> S S | 'a'", 0.5), ("S -> S S [0.7] | 'a' [0.3]", 0.3)):
        expected = catalan * branch ** np.arange(4) * (1 - branch) ** np.arange(1, 5)
        parser = compile_grammar(grammar)
        assert np.exp(parser.log_probability(sentences)) == pytest.approx(expected, rel=1e-9)
        assert parser.next_words("a")[None] == pytest.approx(1 - branch, rel=1e-9)


def test_what_has_no_probability_is_refused():
    with pytest.raises(InputError, match="trees of S add up to infinity"):
        compile_grammar("S -> S S [0.505] | 'a' [0.504]").log_probability(["a"])
    with pytest.raises(InputError, match=r"no sentence begins so.*word 2, 'a'"):
        compile_grammar("S -> 'a' 'b'").next_words("a a")
    with pytest.raises(InputError, match="expected a list"):
        compile_grammar("S -> 'a'").surprisals("a")


def test_draws_come_as_often_as_their_probability():
    parser = compile_grammar("S -> S S [0.6] | A [0.4]\nA -> 'a' [0.5] | S 'b' [0.1] | [0.4]")
    drawn = parser.sample(4000, seed=1)
    assert drawn[:5] == parser.sample(5, seed=1) != parser.sample(5, seed=2)
    sentences, counts = zip(*Counter(drawn).most_common(5), strict=True)
    expected = 4000 * np.exp(parser.log_probability(sentences))
    assert (abs(counts - expected) < 4 * np.sqrt(expected)).all()


def test_surprisals_draw_themselves_and_words_stay_text():
    (pairs,) = compile_grammar("S -> '<b>' 'c' | '<b>'").surprisals(["<b> x"])
    assert pairs == [("<b>", 0), ("x", math.inf), (None, math.inf)]
    assert "&lt;b&gt;" in pairs._repr_svg_() and "∞" in pairs._repr_svg_()


def test_a_parser_is_a_model_to_extract_from():
    parser = compile_grammar("S -> 'a' 'b' S [0.7] | [0.3]")
    automaton = extract_probabilistic(parser, ["a", "b"], max_length=12).automaton
    assert automaton.log_probability("abab") == pytest.approx(math.log(0.7**2 * 0.3), abs=0.02)


@seeded(15)
@given(GRAMMARS, st.sampled_from([None, None, "cpu"]))
def test_a_step_of_fit_follows_the_gradient_of_the_likelihood(rules, device):
    """A rule's expected count is the slope of the log likelihood in its log weight."""
    corpus = [words for words in ("", "a", "b", "ab", "aa", "bab") if solved(rules, words)]
    assume(corpus)
    words = max(corpus, key=len)
    fitted = parser_of(rules, device).fit([list(words)] * 2, steps=1, restarts=0)
    before, step = solved(rules, words), 1e-6
    counts = {
        rule: math.log(solved(rules | {rule: weight * (1 + step)}, words) / before) / step
        for rule, weight in rules.items()
    }
    for found, ((left, _), count) in zip(
        fitted.to_nltk().productions(), counts.items(), strict=True
    ):
        if (total := sum(n for (other, _), n in counts.items() if other == left)) > 0.01:
            assert found.prob() == pytest.approx(count / total, abs=1e-4)


def test_fit_is_at_least_as_likely_as_the_true_weights(tmp_path):
    truth = compile_grammar(AMBIGUOUS)
    corpus = truth.sample(300, seed=0)
    rules = [nltk.Production(p.lhs(), p.rhs()) for p in truth.to_nltk().productions()]
    plain = compile_grammar(nltk.CFG(nltk.Nonterminal("S"), rules))
    with pytest.warns(UserWarning, match="no tree were left out: 1 of 301"):
        fitted = plain.fit([*corpus, "with with"], restarts=0)
    reached = fitted.log_probability(corpus).sum()
    assert reached >= truth.log_probability(corpus).sum()
    assert fitted.fitting.converged and fitted.fitting.without_tree == 1
    assert fitted.fitting.log_likelihoods[-1] == pytest.approx(reached)
    fitted.save(tmp_path / "fitted.pcfg")
    assert (
        compile_grammar(tmp_path / "fitted.pcfg").to_nltk().productions()
        == fitted.to_nltk().productions()
    )
    assert isinstance(nltk.PCFG.fromstring((tmp_path / "fitted.pcfg").read_text()), nltk.PCFG)


def test_restarts_leave_a_symmetric_start():
    parser = compile_grammar("S -> A A | B B\nA -> 'a' | 'b'\nB -> 'a' | 'b'")
    fitted = parser.fit(["a a", "b b"])
    assert np.exp(fitted.log_probability(["a a", "b b"])) == pytest.approx(0.5, abs=1e-3)


def energy_of(rules, tree):
    below = [child for child in tree.children if not isinstance(child, str)]
    right = "".join(getattr(child, "label", child) for child in tree.children)
    return sum(energy_of(rules, child) for child in below) - math.log(rules[tree.label, right])


def distance(first, second):
    return nltk.edit_distance(list(first), list(second))


@seeded(30)
@given(GRAMMARS, st.lists(st.sampled_from("abx"), max_size=3))
def test_a_repair_is_the_nearest_sentence_and_the_likeliest_of_those(rules, words):
    parser = parser_of(rules)
    repair = parser.repair(words)
    assume(len(words) + len(repair.edits) <= 6)
    edited = [[word] for word in (*words, None)]
    for position, old, new in reversed(repair.edits):
        edited[position] = [new, *edited[position][old is not None :]]
    assert tuple(filter(None, chain(*edited))) == repair.words == repair.tree.words()
    lengths = range(len(words) + len(repair.edits) + 1)
    near = [
        s
        for n in lengths
        for s in product(WORDS, repeat=n)
        if distance(s, words) <= len(repair.edits)
    ]
    found = [
        (distance(s, words), p.energy)
        for s, p in zip(near, parser.parse_all(near), strict=True)
        if p.tree
    ]
    assert (len(repair.edits), energy_of(rules, repair.tree)) == pytest.approx(min(found))


def test_a_repair_may_add_many_words_around_one_but_not_without_end():
    parser = compile_grammar("S -> 'a' A 'a'\nA -> 'b' B 'b'\nB -> 'c' C\nC -> 'd' 'x' | 'e' 'e'")
    assert "".join(parser.repair("x").words) == "abcdxba"
    doubling = "\n".join(f"A{n} -> A{n + 1} A{n + 1}" for n in range(40)) + "\nA40 -> 'a'"
    with pytest.raises(InputError, match="more than 400 edits away"):
        compile_grammar(doubling).repair("a")


@pytest.mark.parametrize("word", ["cat", "dog", "fish", "otter"])
def test_of_equally_likely_repairs_the_nearest_spelling_wins(word):
    parser = compile_grammar("S -> 'a' N | 'a' M\nN -> 'cat' | 'dog'\nM -> 'fish' | 'otter'")
    assert parser.repair(f"a {word}s").words == ("a", word)


def test_a_label_that_fit_never_uses_keeps_its_own_weights():
    rules = "S -> A A | B B | C\nA -> 'a' | 'b'\nB -> 'a' | 'b'\nC -> 'c' | 'd'"
    fitted = compile_grammar(rules).fit(["a a", "b b"])
    assert [rule.prob() for rule in fitted.to_nltk().productions()[-2:]] == [0.5, 0.5]


def test_fit_says_what_it_left_out_and_when_its_steps_ran_out():
    parser = compile_grammar("S -> 'a' [0.5] | 'b' [0.5] | 'a' 'b' [0]")
    with pytest.warns(UserWarning, match="1 of 2, such as 'a b': .*rule whose probability is 0"):
        parser.fit(["a", "a b"])
    with pytest.raises(InputError, match="unknown word 'c'"):
        parser.fit(["c"])
    with pytest.warns(UserWarning, match="not converged after 1 step"):
        parser.fit(["a"], steps=1)


@pytest.mark.filterwarnings("error")
def test_normalising_is_said_once_with_the_total():
    parser = compile_grammar("S -> S S [0.7] | 'a' [0.3]")
    with pytest.warns(UserWarning, match="add up to 0.4286.*normalised") as caught:
        parser.log_probability(["a"]), parser.next_words("a")
    assert [warning.filename for warning in caught] == [__file__]
    compile_grammar("S -> S S | 'a'").log_probability(["a"])


def test_an_impossible_prefix_is_not_blamed_for_its_length():
    with pytest.raises(InputError, match=r"so: it fails at word 2, 'a', where .* wants 'b'$"):
        compile_grammar("S -> 'a' 'b' 'c'").next_words("a a")
