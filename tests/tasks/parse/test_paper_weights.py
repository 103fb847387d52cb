import numpy as np
import pytest
from omegaconf import OmegaConf

from gramnet.errors import InputError
from gramnet.files import config_folder
from gramnet.tasks.parse.paper_weights import PaperNetwork, PaperWeights

SELMAN = OmegaConf.load(config_folder() / "experiment" / "selman1985.yaml").selman
WORDS = SELMAN.sentence.split()
FIGURE_6 = (
    "(S (NP (NP2 (noun noun))) (VP (VP (verb verb)) "
    "(PP (preposition preposition) (NP (determiner determiner) (NP2 (noun noun))))))"
)


@pytest.mark.parametrize("weights", [PaperWeights(), PaperWeights(-20.0, 19.0)])
def test_sentence_7_is_parsed_in_9_of_10_seeds(weights):
    network = PaperNetwork(WORDS, SELMAN.groups, weights)
    runs = (
        network.anneal(list(SELMAN.temperatures), SELMAN.sweeps, np.random.default_rng(seed))
        for seed in range(10)
    )
    assert sum(str(network.tree(run.outputs[-1])) == FIGURE_6 for run in runs) >= 9


def test_the_weights_follow_rules_5_and_the_energy_equation_3():
    network = PaperNetwork(WORDS, SELMAN.groups, PaperWeights())
    weights = np.zeros((len(network.names),) * 2)
    for (one, other), weight in network.links.items():
        weights[one, other] = weights[other, one] = weight
    assert set(weights.flat) == {0, 1, 2, -3}
    binders = np.arange(len(network.network.nodes), len(weights))
    assert ((weights[binders] == -3).sum(axis=1) == 1).all()
    assert (network.thresholds[binders] == 2).all()
    assert network.thresholds[network.names.index("S[0:5]")] == -2
    for state in np.random.default_rng(0).integers(2, size=(5, len(weights))):
        outputs = 2 * state - 1
        energy = (-weights @ outputs / 2 + network.thresholds) @ outputs
        assert network.machine().cost(state) == pytest.approx(energy)
    assert network.tree(np.ones(len(weights))) is None


@pytest.mark.parametrize(
    ("words", "weights", "message"),
    [
        (WORDS, PaperWeights(zero_threshold=1), r"these are: 0 \(S\[0:5\]\)"),
        (["noun", "verb"], PaperWeights(), "needs an input group"),
        (["John"], PaperWeights(), "'John' is none of"),
    ],
)
def test_bad_settings_are_named(words, weights, message):
    with pytest.raises(InputError, match=message):
        PaperNetwork(words, SELMAN.groups, weights)
