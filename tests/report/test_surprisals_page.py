"""A language model's page, in a real browser."""

import numpy as np
import pytest

from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.run.report.automata import probabilities_table
from gramnet.tasks.language_model.report import LanguageReport, write_language_report
from gramnet.text.encoders import SymbolEncoder
from gramnet.text.sentences import given_text

ALPHABET = ("a", "é", "𝜀", "it's", "N.sg", "</script><b>", "𝜀!", "<unk>")
PLAIN = ["", "a", "N.sg  a\u00a0é", "N.sg </script><b>", "a N.sg it's 𝜀"]
UNTAGGED = ["é", "aé𝜀 constructor", "The dogs sleep.", "a é?", "a. 𝜀!", "a a?!", "a ."]
UNSURE = ["it’s", "e\u0301", "a\u200b", "a\x1fa", "a " * 1001]


@pytest.mark.parametrize(
    ("kind", "split"), [("symbols", "words"), ("symbols", "characters"), ("tags", "words")]
)
def test_the_page_gives_the_commands_figures_or_none(tmp_path, open_report, type_each, kind, split):
    rng, encoder = (
        np.random.default_rng(0),
        SymbolEncoder(kind, ALPHABET, "<unk>", split, splits_stop=True),
    )
    table, rows = rng.integers(300, size=(300, 8)), rng.dirichlet(np.ones(9), 300)
    automaton = ProbabilisticAutomaton(ALPHABET, table, rows, "<unk>")
    curves = dict.fromkeys(("train/loss", "val/loss"), ((1, 2.0),))
    examples = [("a <i>", encoder.encodings("a <i>")[0])]
    report = LanguageReport("A run", {}, [], curves, {}, encoder, examples, automaton, [])
    write_language_report(report, tmp_path)
    page = open_report(tmp_path)

    assert page.inner_text("#outcome").strip() == ""
    refused = UNSURE + UNTAGGED * (kind == "tags")
    texts = [*PLAIN, *UNTAGGED, *UNSURE, "a <i>"]
    for text, (verdict, shown) in zip(texts, type_each(page, texts, "#steps b"), strict=True):
        if text in refused:
            assert verdict.startswith("No figure") and not shown
        else:
            wanted = automaton.surprisals(encoder.encodings(given_text(text, ""))[0])
            assert shown == [f"{value:.2f}" for value in wanted]
            assert verdict.endswith(f"{-wanted.sum():.2f}")
    assert page.locator("#state-0.lit").count() == 1
    assert ("common noun; singular" in page.inner_text("main")) == (kind == "tags")


def test_the_table_gives_each_states_likely_steps_the_likeliest_first():
    rows = [[0.2, 0.7, 0.1], [0.001, 0.099, 0.9]]
    table = probabilities_table(ProbabilisticAutomaton(("a", "b"), [[0, 1], [1, 0]], rows))
    assert [" ".join(steps.split()) for _, steps in table.rows] == [
        "b → 1 (0.700) | a → 0 (0.200) | the end (0.100)",
        "the end (0.900) | b → 0 (0.099)",
    ]
