"""A learned parser's maths, against a list of every tree over four words."""

from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from gramnet import InputError, Preferences
from gramnet.parser import block_sampler, by_blocks
from gramnet.parser.chains import Sampling
from gramnet.parser.couplings import CouplingGraph
from gramnet.parser.request import Request
from gramnet.run.estimator import recipe_values
from gramnet.tasks.treebank.bracketing import Bracketing
from gramnet.tasks.treebank.couplings import (
    KINDS,
    CoupledPairs,
    WeightedDraws,
    coupling_weights,
    likenesses,
    weighed_marginals,
)
from gramnet.tasks.treebank.data import TreebankData
from gramnet.tasks.treebank.learned_parser import Calibration, LearnedParser
from gramnet.tasks.treebank.module import Examples, TreebankModule
from gramnet.tasks.treebank.reading import read_treebank
from gramnet.tasks.treebank.settings import TreebankSettings

pytestmark = pytest.mark.filterwarnings("ignore:no tree can hold both")

TREES = read_treebank(
    [
        "(S (NP (N a) (N b) (N c)) (VP (NP (N d))))",
        "(S (NP (N a) (N b) (N a) (N b) (N c)) (NP (NP (V c))) (NP (V d)) (NP (N a)))",
    ]
).trees
WORDS = TREES[0].words
CHAINS = [("NP",), ("VP", "NP"), ("NP", "NP")]
SPANS = [(start, end) for end in range(1, 5) for start in range(end)]  # in the machine's order
TEMPERATURE = 1.3


def every_tree():
    inner = [(start, end) for start, end in SPANS if 1 < end - start < 4]
    for spans in (chosen for count in range(3) for chosen in combinations(inner, count)):
        if not any(a < c < b < d for (a, b), (c, d) in combinations(sorted(spans), 2)):
            places = [*spans, *((start, start + 1) for start in range(4))]
            for chains in product(*[CHAINS] * len(spans), *[[None, *CHAINS]] * 4):
                phrases = {span: chain for span, chain in zip(places, chains, strict=True) if chain}
                yield Bracketing(WORDS, (), phrases | {(0, 4): ("S",)})


class Case:
    """A network with random weights, and the counts of units and rules in every tree."""

    def __init__(self):
        values = recipe_values("treebank")
        values["data"]["validation_share"] = 0
        values["model"] |= {"units": 4, "layers": 1, "embedding": 4, "span_units": 8, "symbols": 5}
        settings = TreebankSettings(**values)
        encoder = TreebankData.of(settings, TREES, []).encoder
        self.words = encoder.encode([tree.words for tree in TREES], torch.device("cpu"))
        train, none = Examples(TREES, self.words), Examples((), self.words)
        self.module = TreebankModule(settings.model, settings.training, encoder, train, none, 0)
        self.network, self.grammar = self.module.eval().learner, encoder.grammar
        generator = torch.Generator().manual_seed(0)
        for weights in (self.network.rule_weights, *self.network.readout.parameters()):
            weights.data.normal_(std=0.8, generator=generator)
        self.parser = LearnedParser(self.network, encoder, Calibration(TEMPERATURE))
        self.analysis = dict(self.parser.analyses([t.words for t in TREES], self.words))[0]

        self.trees = list(every_tree())
        self.phrases = [set(tree.phrases()) for tree in self.trees]
        self.units = np.zeros((len(self.trees), len(SPANS), self.grammar.units))
        self.rules = np.zeros((len(self.trees), *self.network.rule_weights.shape))
        for number, tree in enumerate(self.trees):
            units, rules = self.grammar.derivation(tree)
            for start, end, unit in units.tolist():
                self.units[number, SPANS.index((start, end)), unit] = 1
            for rule in rules.tolist():
                self.rules[(number, *rule)] += 1
        self.log_weights = np.tensordot(self.units, self.analysis.thresholds)
        self.log_weights += np.tensordot(self.rules, self.network.rule_weights.detach().numpy(), 3)

    def holds(self, *spans):
        return np.array([phrases.issuperset(spans) for phrases in self.phrases])

    def chances(self, extra=0.0, temperature=TEMPERATURE):
        weights = np.exp(self.log_weights / temperature + extra)
        return weights / weights.sum()

    def number_of(self, tree):
        return [each.chains for each in self.trees].index(Bracketing.of(tree).chains)

    def check_marginals(self, parse, chances, tolerance):
        listed = {m[:3]: m.probability for m in parse.marginals}
        for label, span in product(self.grammar.labels, SPANS):
            truth = chances @ self.holds((label, *span))
            assert listed.get((label, *span), 0) == pytest.approx(
                truth, abs=tolerance + 0.001 * (truth < 0.001)
            )


@pytest.fixture(scope="module")
def case():
    case = Case()
    assert case.grammar.parts == ("NP",) and case.grammar.units > case.grammar.symbols + 1
    return case


@pytest.fixture(autouse=True)
def few_chains(monkeypatch):
    monkeypatch.setattr("gramnet.parser.couplings.MOST_CHAINS", 32)


def test_the_gradient_is_clamped_minus_free_counts(case):
    batch, seen = case.module.batch(np.array([0])), []
    hook = case.network.register_forward_hook(lambda *call: seen.append(call[-1].thresholds))
    loss, _ = case.module.loss(batch)
    hook.remove()
    gradients = torch.autograd.grad(-loss * len(WORDS), [seen[0], case.network.rule_weights])
    gold, chances = case.number_of(TREES[0].tree()), case.chances(temperature=1)
    for gradient, counts in zip(gradients, (case.units, case.rules), strict=True):
        expected = counts[gold] - np.tensordot(chances, counts, 1)
        assert np.abs(expected).max() > 0.5
        np.testing.assert_allclose(gradient, expected, atol=1e-5)


def test_a_training_step_never_waits_for_the_device(case, no_host_sync, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)  # so that a GPU's code runs
    batch = case.module.batch(np.array([0, 1]))
    case.module.loss(batch)  # This copies the grammar's tables to the device, once.
    with no_host_sync():
        case.module.train().loss(batch)[0].backward()
    case.module.eval()
    assert all(weights.grad.any() for weights in case.network.parameters())


def test_marginals_energy_and_the_tree_with_most_expected_brackets(case):
    parse, _ = case.parser.parse_batch([WORDS, TREES[1].words], Request.of(marginals=True))
    chances = case.chances()
    case.check_marginals(parse, chances, 1e-5)
    assert parse.exact and {m.error for m in parse.marginals} == {0}
    assert parse.energy == pytest.approx(-np.log(chances[case.number_of(parse.tree)]), abs=1e-4)
    held = (case.units @ case.grammar.brackets).reshape(len(chances), -1)
    gains = held @ (chances @ held - 0.42)
    assert gains[case.number_of(parse.tree)] == pytest.approx(gains.max())


def test_readings_are_the_likeliest_trees_and_change_nothing_else(case):
    plain, listed = (
        case.parser.parse_batch([WORDS], Request.of(marginals=True, readings=readings))[0]
        for readings in (False, True)
    )
    assert listed.tree == plain.tree != listed.readings[0].tree
    assert (listed.energy, listed.marginals, listed.exact) == (plain.energy, plain.marginals, True)
    likeliest = np.argsort(-case.chances())[: len(listed.readings)]
    assert [case.number_of(tree) for tree, _ in listed.readings] == likeliest.tolist()
    shares = [share for _, share in listed.readings]
    np.testing.assert_allclose(shares, case.chances()[likeliest], atol=1e-5)


def test_autocast_changes_nothing(case):
    request = Request.of(marginals=True)
    (expected,) = case.parser.parse_batch([WORDS], request)
    with torch.autocast("cpu", torch.bfloat16):
        (found,) = case.parser.parse_batch([WORDS], request)
    assert (found.tree, found.marginals) == (expected.tree, expected.marginals)


def test_raw_draws_follow_the_distribution(case):
    draws = case.parser.machine(case.analysis).draw(6000, torch.Generator().manual_seed(0))
    numbers = {tuple(units): n for n, units in enumerate(case.units.argmax(2).tolist())}
    counts = np.bincount([numbers[tuple(d)] for d in draws.tolist()], minlength=len(numbers))
    expected = 6000 * case.chances()
    common = expected > 5
    assert common.sum() > 50
    pooled = [np.append(x[common], x[~common].sum()) for x in (counts, expected)]
    assert chisquare(*pooled).pvalue > 0.001


@pytest.mark.parametrize(
    ("pairs", "route"),
    [
        (0, "summed"),
        (9, "summed"),
        (7, "weighed"),
        (7, "chains"),
        (7, "cpu"),
        pytest.param(7, "cuda", marks=pytest.mark.cuda),
    ],
)
def test_biases_and_couplings_multiply_a_trees_weight(case, pairs, route, monkeypatch):
    if route == "weighed":
        monkeypatch.setattr(CouplingGraph, "patterns", lambda self, most: None)
        monkeypatch.setattr(block_sampler, "sample_posterior", None)
    elif route != "summed":
        monkeypatch.setattr(by_blocks, "MOST_SUMMED", 0)
    error_wanted = 0.01 if route == "weighed" else 0.02
    tolerance = 2e-5 if route == "summed" else 3 * error_wanted
    sampling = Sampling(tolerance=error_wanted, device=route if route in ("cpu", "cuda") else None)
    rng = np.random.default_rng(pairs)
    spans = [(label, *span) for label in ("NP", "VP") for span in SPANS if span != (0, 4)]
    spans = [spans[number] for number in rng.permutation(len(spans))]
    biases, size = {("VP", 1, 3): 2.5, ("NP", 0, 1): -1.5}, 20.0 if pairs == 9 else 2.0
    couplings = {(spans[2 * n], spans[2 * n + 1]): size * (-1) ** n for n in range(pairs)}
    extra = sum(strength * case.holds(span) for span, strength in biases.items())
    extra = extra + sum(strength * case.holds(*pair) for pair, strength in couplings.items())
    request = Request.of(marginals=True, biases=biases, couplings=couplings)
    (parse,) = case.parser.parse_batch([WORDS], request, sampling)
    chances = case.chances(extra)
    case.check_marginals(parse, chances, tolerance)
    assert parse.exact == (route == "summed") and parse.reading_count == len(chances)
    for *span, probability, error in () if parse.exact else parse.marginals:
        assert (
            abs(probability - chances @ case.holds(tuple(span))) < 4.5 * error < 4.6 * error_wanted
        )
    shares = [share for _, share in parse.readings]
    assert shares[:3] == pytest.approx(np.sort(chances)[::-1][:3], abs=tolerance)
    best = case.number_of(parse.tree)
    assert best == chances.argmax()
    assert parse.energy == pytest.approx(-np.log(case.chances()[best]) - extra[best], abs=1e-4)


@pytest.mark.parametrize("sampled", [False, True])
def test_a_pair_of_patterns_is_a_set_of_couplings(case, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(by_blocks, "MOST_SUMMED", 0)
    spans = [("VP", *span) for span in SPANS]
    extra = sum(1.0 * case.holds(a, b) for a, b in product(spans, spans) if a[2] <= b[1])
    (parse,) = case.parser.parse_batch(
        [WORDS],
        Request.of(True),
        Sampling(tolerance=0.03),
        preferences=Preferences("1 VP ... VP"),
    )
    assert np.abs(case.chances(extra) - case.chances()).sum() > 0.2 and parse.exact != sampled
    case.check_marginals(parse, case.chances(extra), 0.08 if sampled else 1e-5)
    assert case.number_of(parse.tree) == case.chances(extra).argmax()


@pytest.mark.parametrize("sampled", [False, True])
def test_a_coupling_lets_a_tag_move_a_phrase(case, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(by_blocks, "MOST_SUMMED", 0)
    phrase, chance = ("VP", 1, 3), np.exp(case.analysis.tags[1, case.grammar.tags.index("V")])
    request = Request.of(marginals=True, couplings={(("V", 1, 2), phrase): 4})
    (parse,) = case.parser.parse_batch([WORDS], request, Sampling(tolerance=0.02))
    extra = np.log(1 + chance * np.expm1(4)) * case.holds(phrase)
    case.check_marginals(parse, case.chances(extra), 0.06 if sampled else 1e-5)
    assert parse.reading_count == 2 * len(extra)


def test_stated_preferences_multiply_a_trees_weight(case):
    def has_child(tree, parent, child):
        below = [node for node in tree.children if not isinstance(node, str)]
        own = tree.label == parent and any(node.label == child for node in below)
        return own + sum(has_child(node, parent, child) for node in below)

    trees = [tree._replace(tags=case.analysis.tree.tags).tree() for tree in case.trees]
    extra = 2.0 * np.array([has_child(tree, "S", "VP") for tree in trees])
    extra -= 1.5 * np.array([has_child(tree, "NP", "NP") for tree in trees])
    extra += case.holds(("VP", 1, 3))
    liked = Preferences({"(S VP)": 2, "(NP NP)": -1.5})
    request = Request.of(marginals=True, readings=3, biases={("VP", 1, 3): 1})
    (parse,) = case.parser.parse_batch([WORDS], request, preferences=liked)
    case.check_marginals(parse, chances := case.chances(extra), 1e-5)
    assert parse.exact and parse.reading_count == len(trees)
    assert [tree for tree, _ in parse.readings] == [trees[n] for n in np.argsort(-chances)[:3]]
    best = chances.argmax()
    assert parse.energy == pytest.approx(-np.log(case.chances()[best]) - extra[best], abs=1e-4)
    assert (
        sum(one.strength for one in parse.applied) == extra[best] - case.holds(("VP", 1, 3))[best]
    )
    (longer,) = case.parser.parse_batch([WORDS * 3], Request.of(), preferences=liked)
    assert (
        not longer.exact
        and "(searched within" in longer.summary
        and longer.tree.words() == WORDS * 3
    )
    with pytest.raises(InputError, match="can never apply"):
        case.parser.check(Preferences("1 (N NP)"))


def test_a_bias_can_name_a_tag(case):
    other = ({"N", "V"} - {case.analysis.tree.tags[1]}).pop()
    (parse,) = case.parser.parse_batch([WORDS], Request.of(biases={(other, 1, 2): 20}))
    tags = case.analysis.tree.tags
    assert Bracketing.of(parse.tree).tags == (tags[0], other, *tags[2:])


@pytest.mark.parametrize("times", [1, 2])
def test_a_stated_preference_can_change_a_tag(case, times):
    tags = case.analysis.tree.tags
    other = ({"N", "V"} - {tags[1]}).pop()
    words, liked = WORDS + WORDS[2:] * (times - 1), Preferences(f"20 {other}:'b'")
    (parse,) = case.parser.parse_batch([words], Request.of(), preferences=liked)
    (biased,) = case.parser.parse_batch([words], Request.of(biases={(other, 1, 2): 20}))
    assert parse.tree == biased.tree and parse.energy == pytest.approx(biased.energy, abs=1e-4)
    assert [one.constituents for one in parse.applied] == [((other, 1, 2),)]


def coupled(case):
    """Two couplings, each of a kind of its own, and which trees have them on."""
    pairs = [(("NP", 0, 1), ("NP", 2, 3)), (("NP", 1, 2), ("NP", 3, 4))]
    on = np.stack([case.holds(*pair) for pair in pairs], 1).astype(float)
    return CoupledPairs(pairs, np.eye(2, dtype=np.float32)), on


def test_weighed_draws_give_the_coupled_marginals_within_their_errors(case):
    (couplings, on), weights = coupled(case), np.array([1.5, -1.0], np.float32)
    draws = WeightedDraws(case.parser.machine(case.analysis), couplings, 0, draws=4000)
    uncoupled = case.analysis.brackets
    marginals, errors, converged = draws.estimate(torch.tensor(weights), torch.tensor(uncoupled))
    truth = np.tensordot(case.chances(on @ weights), case.units @ case.grammar.brackets, 1)
    assert converged and errors.max() < 0.015
    assert np.abs(uncoupled - truth).max() > 0.1
    assert (np.abs(marginals.numpy() - truth) < 4 * errors.numpy() + 1e-4).all()


def test_draws_are_weighed_only_where_they_can_be_trusted(case):
    def weighed(couplings, tolerance=0.004, best_gain=0.0):
        return weighed_marginals(machine, Request.of(couplings=couplings), tolerance, best_gain)

    thresholds, rare = case.analysis.thresholds.copy(), (("VP", 0, 1), ("VP", 2, 3))
    thresholds[np.ix_([0, 5], case.grammar.brackets[:, case.grammar.labels.index("VP")] > 0)] -= 7
    machine = case.parser.machine(case.analysis._replace(thresholds=thresholds))
    usual = {coupled(case)[0].pairs[0]: 1.5}
    one_round, several = (weighed(usual, tolerance)[2].max() for tolerance in (0.02, 0.002))
    assert several <= 0.002 < one_round
    assert weighed(usual, tolerance=1e-4) is None
    assert weighed(usual | {rare: 1}) and weighed(usual | {rare: 12}) is None
    assert weighed(usual, best_gain=9) is None


def test_a_coupling_reaches_unlikely_phrases_under_stated_preferences(case):
    pair = ("VP", 1, 6), ("VP", 7, 11)
    request, liked = Request.of(couplings={pair: 20}), Preferences("0.1 (S VP)")
    (parse,) = case.parser.parse_batch([WORDS * 3], request, preferences=liked)
    assert set(pair) <= set(parse.tree.spans())


def test_the_boltzmann_rule_finds_the_couplings_that_made_the_trees(case):
    (couplings, on), weights = coupled(case), np.array([1.2, -0.8])
    gold = np.random.default_rng(0).choice(len(on), 1500, p=case.chances(on @ weights))
    draws = WeightedDraws(case.parser.machine(case.analysis), couplings, 0, draws=3000).statistics
    drawn = draws.view(15, 200, 2).repeat(100, 1, 1)
    np.testing.assert_allclose(
        coupling_weights(torch.tensor(on[gold]).float(), drawn), weights, atol=0.25
    )


def test_calibration_finds_the_temperature_that_made_the_trees(case):
    drawn = np.random.default_rng(0).choice(len(case.trees), 600, p=case.chances(temperature=2))
    words = case.parser.encode([WORDS] * len(drawn))
    found = case.parser.calibrated([case.trees[number] for number in drawn], words, False, 0)
    assert found.calibration.temperature == pytest.approx(2, abs=0.25)


def test_the_kinds_of_likeness():
    words = ["old", "men", ",", "and", "old", "men", "saw", "big", "dogs"]
    tags = ["J", "N", ",", "CC", "J", "N", "V", "J", "N"]
    marginals = np.zeros((45, 2))
    for label, start, end in [(0, 0, 2), (0, 4, 6), (1, 4, 9), (0, 7, 9)]:
        marginals[end * (end - 1) // 2 + start, label] = 0.5
    pairs, kinds = likenesses(words, tags, ["NP", "S"], marginals)
    found = {
        (*first, *second): {kind for kind, on in zip(KINDS, row, strict=True) if on}
        for (first, second), row in zip(pairs, kinds, strict=True)
    }
    assert found == {
        ("NP", 0, 2, "NP", 4, 6): set(KINDS) - {"repeated tags"},
        ("NP", 0, 2, "S", 4, 9): {"conjuncts", "conjuncts with one first tag"},
    }
