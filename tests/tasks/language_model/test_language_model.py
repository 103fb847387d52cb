import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from nltk.lm import KneserNeyInterpolated
from sklearn.base import clone

from gramnet.errors import InputError
from gramnet.sequences import Sequences
from gramnet.tasks.language_model.estimator import LanguageModel
from gramnet.tasks.language_model.module import LanguageModule
from gramnet.tasks.language_model.results import Trigram
from gramnet.text.toy_corpora import elman_sentences

QUICK = {"units": 8, "epochs": 1, "trainer": {"max_steps": 3}}


@pytest.fixture(scope="module")
def model():
    return LanguageModel(**QUICK).fit([*elman_sentences(60, 0), "", "zebra <unk>", "<unk>"])


def test_the_network_agrees_with_torchs_own_rnn(model):
    network, size = model.network_, len(model.alphabet_)
    peer = torch.nn.RNN(network.cell.input.in_features, 8)
    weights = [network.cell.input.weight, network.cell.recurrent.weight, network.cell.input.bias]
    peer.load_state_dict(dict(zip(peer.state_dict(), [*weights, torch.zeros(8)], strict=True)))
    sentences = ["dog sleep", "", "man see cat cat"]
    for sentence, found in zip(sentences, model.log_probability(sentences), strict=True):
        symbols = [model.alphabet_.index(word) for word in sentence.split()]
        states = peer(network.embedding(torch.tensor([size, *symbols])))[0].detach()
        logs = network.readout(states).log_softmax(1)[range(len(states)), [*symbols, size]]
        assert found == pytest.approx(logs.sum().item(), abs=1e-4)
        assert model.states(sentence) == pytest.approx(states[1:].numpy(), abs=1e-5)
    assert model.score(sentences) == pytest.approx(model.log_probability(sentences).sum() / 9)
    assert model.log_probability([]).shape == (0,)


def test_rare_and_unseen_words_are_one_symbol(model):
    assert model.alphabet_.count("<unk>") == 1 and "zebra" not in model.alphabet_
    found = model.log_probability(["zebra sleep", ["okapi", "sleep"]])
    assert np.isfinite(found[0]) and found == pytest.approx([found[0]] * 2)
    assert [word for word, _ in model.surprisals(["okapi sleep"])[0]] == ["okapi", "sleep", None]


def test_a_fit_repeats_and_leaves_the_callers_state(model):
    before = torch.random.get_rng_state()
    again = clone(model).fit([*elman_sentences(60, 0), "", "zebra <unk>", "<unk>"])
    assert len(again.extract(initial_units=4, max_states=4).candidates[-1]) <= 4
    assert len(again.extract().candidates[-1]) > 4  # The options were for one call.
    assert torch.equal(before, torch.random.get_rng_state())
    again = pickle.loads(pickle.dumps(again))
    assert again.log_probability(["dog sleep"]) == model.log_probability(["dog sleep"])
    wanted = again.automaton_.log_probability(["dog", "<unk>"])
    assert again.log_probability(["dog <unk>"], using="automaton") == pytest.approx([wanted])


def test_a_large_alphabets_sampled_softmax_estimates_the_whole_one():
    rng = np.random.default_rng(0)
    strings = Sequences.of(rng.integers(3000, size=(40, 5)).tolist())
    settings = LanguageModel(units=8, dropout=0.0)._settings()
    module = LanguageModule(settings.model, settings.training, 3000, strings, strings)
    torch.nn.init.zeros_(module.learner.readout.bias)
    batch = module.batch(np.arange(40))
    assert len(batch.outcomes) < 700
    whole = module.learner.surprisals(strings).values.mean()
    assert module.loss(batch)[0].item() == pytest.approx(whole, abs=0.01)
    assert module.network.embedding.weight is module.network.readout.weight


def test_a_final_stop_is_a_symbol_unless_training_has_it_inside_its_word():
    model = LanguageModel(**QUICK).fit(["dogs etc. sleep.", "dogs sleep ?", "cats etc."] * 4)
    assert model.alphabet_ == (".", "?", "cats", "dogs", "etc.", "sleep", "<unk>")
    found = model._symbols(["dogs sleep?", "dogs sleep ?", "dogs etc.", "cats. sleep", "..."])
    assert list(map(" ".join, found)) == [
        *["dogs sleep ?"] * 2,
        *("dogs etc.", "<unk> sleep", "<unk>"),
    ]
    assert [word for word, _ in model.surprisals(["Rex."])[0]] == ["Rex", ".", None]


def test_characters_and_english_symbols():
    with pytest.raises(InputError, match="characters"):
        LanguageModel(**QUICK).fit(["abab", "bba", "aab"])
    model = LanguageModel(split="characters", **QUICK).fit(["abab", "bba", "aab"])
    assert model.alphabet_ == ("a", "b", "<unk>")
    assert len(set(model.log_probability(["ab", "a b", ["a", "b"]]).round(5))) == 1
    model = LanguageModel("sentences", **QUICK).fit(["The dogs sleep.", "The tables sleep."] * 3)
    (symbols,) = model._symbols(["The cars sleep."])
    assert "<unk>" not in symbols and model._symbols([" ".join(symbols)]) == [symbols]
    assert [word for word, _ in model.surprisals(["The cars sleep."])[0]][1] == "cars"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: LanguageModel().fit(["a b"]), "too few"),
        (lambda _: LanguageModel().fit(["a b", "c d", "e f"]), "min_count"),
        (lambda _: LanguageModel().fit(["a b", "a b"], [1, 0]), "no labels"),
        (lambda _: LanguageModel("tomita").fit(["a b"] * 3), "strings, sentences"),
        (lambda model: model.log_probability("dog sleep"), "expected a list"),
        (lambda model: model.log_probability([float("nan")]), "empty"),
        (lambda model: model.log_probability(["dog"], "automaton"), "extract"),
        (lambda model: model.log_probability(["dog"], "both"), "using"),
        (lambda model: model.extract(max_states=0), "max_states"),
        (lambda model: model.extract(rounds=3), "rounds"),
    ],
)
def test_bad_input_is_named(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_the_trigram_is_nltks_kneser_ney_and_sums_to_one():
    rng = np.random.default_rng(0)
    strings = [tuple(rng.integers(4, size=rng.integers(6)).tolist()) for _ in range(25)]
    padded = [(-1, -1, *string, 4) for string in strings]
    trigrams = [three for p in padded for three in zip(p, p[1:], p[2:], strict=False)]
    tally = [trigrams.count(three) for three in set(trigrams)]
    peer = KneserNeyInterpolated(
        3, (tally.count(1) + 1) / (tally.count(1) + 2 * tally.count(2) + 2)
    )
    peer.counts.update([trigrams, [three[1:] for three in trigrams]])
    ours, with_unseen = Trigram(Sequences.of(strings), 4), Trigram(Sequences.of(strings), 6)
    for one, two, three in itertools.product(range(4), repeat=3):
        found = np.exp(-ours.surprisals(Sequences.of([(one, two, three)])).values[2])
        assert found == pytest.approx(peer.unmasked_score(three, (one, two)))
    for context in [(), (0,), (5,), (1, 2), (4, 4)]:
        found = with_unseen.surprisals(Sequences.of([*((*context, s) for s in range(6)), context]))
        chances = np.exp(-found.values[found.offsets[:-1] + len(context)])
        assert chances.sum() == pytest.approx(1) and chances.min() > 0


def test_symbols_given_as_a_list_stay_as_they_are(model, tmp_path):
    odd = ["p\u2019", "a\u0303", "y?"]  # an ejective, and an accent that is not composed
    listed = LanguageModel(**QUICK).fit([odd, ["x", "y?"]] * 4)
    assert set(listed.alphabet_) == {*odd, "x", "<unk>"}
    listed.save(tmp_path / "run")
    for each in (listed, LanguageModel.load(tmp_path / "run"), pickle.loads(pickle.dumps(listed))):
        assert each._symbols(each._texts([odd, " ".join(odd)])) == [odd, odd]
        assert each._data.unknown_share(each._data.texts.train) == 0
    assert [word for word, _ in model.surprisals([["dog", "sleep?"]])[0]] == ["dog", "sleep?", None]
    single = LanguageModel(min_count=1, **QUICK).fit([[word] for word in ("ab", "cd", "ef", "gh")])
    assert len(single.alphabet_) == 4  # Not refused as text without spaces.


def test_no_sentence_wins_by_an_unknown_word():
    sentences = [f"the rare{number} runs" for number in range(60)] + ["the dog runs"] * 6
    model = LanguageModel(**QUICK).fit(sentences)
    model.extract(initial_units=2, max_units=2)
    for using in ("network", "automaton"):
        asked = ["the dog runs", "the qqqq runs", "the <unk> runs"]
        known, one_unknown, any_unknown = model.log_probability(asked, using)
        assert one_unknown < known < any_unknown
        assert any_unknown - one_unknown == pytest.approx(np.log(1e7), abs=1e-4)
        assert model.perplexity(asked[1:2], using) == pytest.approx(np.exp(-any_unknown / 4))
    # A search over min_count must not be won by the model that knows the fewest words.
    assert model.score(asked[1:2]) == pytest.approx(model.log_probability(asked[1:2])[0] / 4)


def test_next_words_and_draws_agree_with_the_surprisals(model):
    drawn = model.sample(3000, seed=1)
    assert drawn == model.sample(3000, seed=1) != model.sample(3000, seed=2)
    sentences, counts = zip(*Counter(drawn).most_common(3), strict=True)
    expected = 3000 * np.exp(model.log_probability(sentences))
    assert (abs(counts - expected) < 4 * np.sqrt(expected)).all()
    (pairs,) = model.surprisals([longest := max(drawn, key=len)[:4]])
    for place, (word, nats) in enumerate(pairs):
        following = model.next_words(longest[:place])
        assert following[word] == pytest.approx(np.exp(-nats), rel=1e-4)
        assert sum(following.values()) == pytest.approx(1)
    assert "(end)" in pairs._repr_svg_()
