"""A language model's page, in a real browser."""

import numpy as np
import pytest

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.run.report.automata import probabilities_table
from gramnet.run.report.page import Page
from gramnet.tasks.language_model.report import add_automaton
from gramnet.text.encoders import SymbolEncoder
from gramnet.text.examples import given_text

ALPHABET = ("a", "é", "𝜀", "it's", "N.sg", "</script><b>", "𝜀!", "<unk>")
TEXTS = ["", "a", "N.sg  a\u00a0é", "N.sg </script><b>", "a N.sg it's 𝜀", "é", "aé𝜀 constructor"]
TEXTS += ["a é?", "a. 𝜀!", "a a?!", "a .", "it’s", "e\u0301", "a\u200b", "a\x1fa", "a <i>"]


@pytest.fixture
def open_automaton(tmp_path, open_report):
    def opened(automaton, encoder, texts=()):
        add_automaton(page := Page("A run", {}, {}), automaton, encoder, texts)
        page.write(tmp_path)
        return open_report(tmp_path)

    return opened


@pytest.mark.parametrize(
    ("kind", "split"), [("symbols", "words"), ("symbols", "characters"), ("tags", "words")]
)
def test_the_page_gives_the_commands_figures(open_automaton, type_each, kind, split):
    encoder = SymbolEncoder(kind, ALPHABET, "<unk>", split, splits_stop=True)
    rng = np.random.default_rng(0)
    table, rows = rng.integers(300, size=(300, 8)), rng.dirichlet(np.ones(9), 300)
    automaton = ProbabilisticAutomaton(ALPHABET, table, rows, "<unk>")
    page = open_automaton(automaton, encoder, ["A dog can't sleep.", "a <i>"])

    assert page.inner_text("#outcome").strip() == ""
    assert type_each(page, ["a " * 1001])[0][0] == "No figure: the text is too long."
    texts = TEXTS if kind == "symbols" else ["", "a N.sg é", "a DOG can’t sleep", "a dog"]
    for text, (verdict, shown) in zip(texts, type_each(page, texts, "#steps b"), strict=True):
        wanted = automaton.surprisals(encoder.encodings(given_text(text, ""))[0])
        assert shown == [f"{value:.2f}" for value in wanted]
        assert verdict.endswith(f"{-wanted.sum():.2f}")
    assert page.locator("#state-0.lit").count() == 1
    assert ("common noun; singular" in page.inner_text("main")) == (kind == "tags")
    page.fill("#symbols", "a dog")
    page.locator("#likeliest button").first.click()
    assert page.input_value("#symbols").replace(" ", "").startswith("adog")


def test_an_unlikely_word_shows_on_its_edge_and_its_bar_is_to_scale(open_automaton):
    alphabet = ("man", "see", "cat", "<unk>")
    rows = [[0.9, 1e-9, 0.1 - 2e-9, 1e-9, 0], [0.5, 0, 1e-14, 0, 0.5 - 1e-14]]
    automaton = ProbabilisticAutomaton(alphabet, [[1, 1, 1, 1], [1, 1, 0, 1]], rows, "<unk>")
    page = open_automaton(automaton, SymbolEncoder("symbols", alphabet, "<unk>"))
    page.fill("#symbols", "see cat man")
    lit = page.locator(".label.lit text:visible").all_text_contents()
    assert lit == ["see | man", "cat"] and page.locator("#edge-1-0.extra.lit").count() == 1
    page.locator("#label-0-1 text:visible").click()
    assert page.inner_text(".details") == "0 → 1: man (0.90) | cat (0.10) | see (1.0e-9)"
    heights = page.locator("#steps i").evaluate_all("all => all.map(i => i.offsetHeight - 1)")
    assert heights[0] / heights[1] == pytest.approx(9 / 14, abs=0.02)
    page.locator("#state-1").click()
    assert "the end (0.500)" in " ".join(page.inner_text(".details").split())


def test_the_table_gives_each_states_likely_steps_the_likeliest_first():
    rows = [[0.2, 0.7, 0.1], [0.001, 0.099, 0.9]]
    table = probabilities_table(ProbabilisticAutomaton(("a", "b"), [[0, 1], [1, 0]], rows))
    assert [" ".join(steps.split()) for _, steps in table.rows] == [
        "b → 1 (0.700) | a → 0 (0.200) | the end (0.100)",
        "the end (0.900) | b → 0 (0.099)",
    ]
