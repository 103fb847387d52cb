"""Tiny Hugging Face models with random weights, built here."""

import copy
from itertools import product

import numpy as np
import pytest
import torch

from gramnet import InputError, compare, extract, extract_grammar, extract_probabilistic
from gramnet.extraction.hugging_face import WordPredictor, as_label_function, default_limits

transformers = pytest.importorskip("transformers")

WORDS = ["a", "ab", "abb", "ba", "."]
END = "<|endoftext|>"


@pytest.fixture(scope="module")
def tokenizer():
    """Byte pairs as in GPT-2, where Ġ is a space."""
    vocabulary = {token: number for number, token in enumerate([END, *"ab.Ġ", "Ġa", "ba"])}
    return transformers.GPT2Tokenizer(vocab=vocabulary, merges=[("Ġ", "a"), ("b", "a")])


def built(kind, **options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 7, "n_positions": 24, "n_embd": 8, "n_layer": 1, "n_head": 2}
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    return kind(transformers.GPT2Config(**sizes, **ends, initializer_range=0.5, **options))


@pytest.fixture(scope="module")
def generator(tokenizer):
    model = built(transformers.GPT2LMHeadModel)
    return transformers.pipeline("text-generation", model, tokenizer=tokenizer, device="cpu")


@pytest.fixture(scope="module")
def classifier(tokenizer):
    model = built(transformers.GPT2ForSequenceClassification, id2label={0: "no", 1: "yes"})
    model.transformer.wte.weight.data *= 10  # So the last token outweighs its position.
    model.score.weight.data = model.transformer.wte.weight.data[[5, 2]]  # " a" and "b"
    return transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")


@torch.no_grad()
def expected_row(generator, prefix):
    """Each whole text is tokenised and scored on its own."""

    def probability(words, end=""):
        text = END + " ".join(words).replace(" .", ".") + end
        tokens = generator.tokenizer(text, return_tensors="pt").input_ids
        logs = generator.model.eval()(tokens[:, :-1]).logits[0].double().log_softmax(1)
        return logs.gather(1, tokens[:, 1:].T).sum().exp().item()

    row = np.array([probability([*prefix, word]) for word in WORDS] + [probability(prefix, END)])
    row[:2] -= row[1:3].copy()  # The tokens of a begin ab, and those of ab begin abb.
    return row / row.sum()


def test_a_words_probability_is_that_of_its_text(generator):
    prefixes = [prefix for length in range(3) for prefix in product(WORDS, repeat=length)]
    rows = WordPredictor(generator, WORDS)(prefixes * 2)
    wanted = np.array([expected_row(generator, prefix) for prefix in prefixes] * 2)
    assert rows == pytest.approx(wanted, rel=1e-3, abs=1e-6)


def test_a_bare_language_model_gives_an_automaton_and_a_figure(generator, tmp_path, clock):
    generator.save_pretrained(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path).train()
    model.register_forward_hook(lambda *_: setattr(clock, "now", clock.now + 0.5))
    found = extract_probabilistic(model, WORDS, max_length=1)
    assert clock.now < 61
    assert found.automaton.probabilities[0] == pytest.approx(expected_row(generator, ()), abs=0.01)
    assert found.model_perplexity <= found.perplexity < 1.01 * found.model_perplexity
    assert "prefixes, of up to 1 word, of" in str(found) and model.training


def test_the_default_limits_fit_the_models_positions(generator, classifier):
    predictor = WordPredictor(generator, WORDS)
    assert default_limits(predictor, WORDS, None, None) == (60, 7)  # abb has 3 of the 24 tokens.
    assert default_limits(classifier, WORDS, 5, 99) == (5, 8)
    assert default_limits(len, WORDS, None, None) == (None, None)
    longest = ("abb",) * 7
    assert predictor([longest])[0] == pytest.approx(expected_row(generator, longest), rel=1e-3)


def test_a_pipeline_is_asked_as_its_user_would_ask_it(classifier):
    def by_hand(strings):
        return [classifier(" ".join(string))[0]["label"] for string in strings]

    classifier.model.eval()
    strings = [*product(WORDS[:3], repeat=2)]
    found = extract(classifier, WORDS[:3], strings, max_length=2, rounds=0)
    assert [*map(found.automaton.output, strings)] == by_hand(strings)
    assert set(by_hand(strings)) == {"no", "yes"}
    grammar = extract_grammar(classifier, WORDS[:3], strings, max_length=2)
    assert [*map(grammar.accepts, strings)] == [label == "yes" for label in by_hand(strings)]
    assert compare(classifier, by_hand, WORDS[:3], max_length=2).disagreements == []


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_changes_no_label(classifier, side):
    padded = copy.deepcopy(classifier)
    padded.tokenizer.pad_token, padded.tokenizer.padding_side = END, side
    padded.model.config.pad_token_id = 0
    strings = [string for length in (1, 2, 3) for string in product(WORDS[:3], repeat=length)]
    assert as_label_function(padded)(strings) == as_label_function(classifier)(strings)


def test_what_cannot_be_asked_is_named(generator, classifier):
    for call, message in [
        (lambda: extract(generator, WORDS, [WORDS]), "extract_probabilistic takes"),
        (lambda: compare(classifier.model, classifier, WORDS), "text-classification"),
        (lambda: extract_probabilistic(built(transformers.GPT2LMHeadModel), WORDS), "no name"),
        (lambda: extract_probabilistic(generator, ["a", "z"]), "can't spell 'z'"),
        (lambda: extract_probabilistic(generator, ["a", "az"]), "spells 'az' and 'a' alike"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
