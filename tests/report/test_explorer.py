"""The page in a real browser."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from gramnet.automata.dfa import Automaton
from gramnet.report.classifier import write_classifier_report

TYPE_EACH = """texts => texts.map(text => {
  const input = document.getElementById("symbols");
  input.value = text;
  input.dispatchEvent(new Event("input"));
  const lit = [...document.querySelectorAll(".lit")].map(element => element.id);
  return [document.getElementById("verdict").textContent, lit];
})"""


@pytest.mark.parametrize(("states", "unknown"), [(5, None), (300, "w1")])
def test_typed_strings_run_as_in_python(
    tmp_path, open_report, report_of, random_automaton, states, unknown
):
    automaton = random_automaton(states, 6, unknown)
    write_classifier_report(report_of(automaton), tmp_path)
    random = np.random.default_rng(1)
    symbols = [*automaton.alphabet, "constructor"]
    strings = [random.choice(symbols, random.integers(1, 8)).tolist() for _ in range(40)]
    shown = open_report(tmp_path).evaluate(TYPE_EACH, [" ".join(string) for string in strings])

    assert len({verdict[:9] for verdict, _ in shown}) == 3  # Each kind of verdict occurs.
    for string, (verdict, lit) in zip(strings, shown, strict=True):
        assert verdict.startswith("Accepted") == automaton.accepts(string)
        doomed = re.search(r"after symbol (\d+)", verdict)
        assert (doomed and int(doomed[1])) == automaton.doomed_after(string)
        path = [state for state in automaton.path(string) if automaton.live[state]]
        assert set(lit) == {f"state-{s}" for s in path} | {
            f"edge-{a}-{b}" for a, b in pairwise(path)
        }


def test_a_reader_types_zooms_drags_and_prints(tmp_path, open_report, report_of):
    automaton = Automaton(("a", "b"), np.array([[1, 2], [2, 0], [2, 2]]), np.arange(3) == 0)
    write_classifier_report(report_of(automaton), tmp_path)
    page = open_report(tmp_path)
    line = page.locator("#edge-0-1 path")
    unlit = line.evaluate("path => getComputedStyle(path).stroke")
    page.get_by_label("Type symbols").press_sequentially("a  b b")
    assert line.evaluate("path => getComputedStyle(path).stroke") != unlit
    assert page.inner_text("#verdict").endswith("impossible after symbol 3, “b”.")
    assert page.locator("#state-2").count() == 0

    page.click("#zoom-all")
    state = page.locator("#state-1")
    whole = state.bounding_box()
    page.click("#zoom-in")
    near = state.bounding_box()
    assert near["width"] == pytest.approx(1.5 * whole["width"], rel=0.1)
    page.mouse.move(near["x"], near["y"])
    page.mouse.down()
    page.mouse.move(near["x"] + 60, near["y"], steps=3)
    page.mouse.up()
    assert state.bounding_box()["x"] == pytest.approx(near["x"] + 60, abs=1)
    page.click("#zoom-all")
    assert state.bounding_box() == pytest.approx(whole, abs=1)

    page.emulate_media(media="print")
    assert state.is_visible() and not page.is_visible("#symbols")


def test_text_stays_text(tmp_path, open_report, report_of):
    symbols = ("</script>", "<!--<script>", "\"'", "\\N\\", "$x$", "<C-v>", "&amp;", "a b", "{{1}}")
    sentence = "<script>alert(1)</script> " + " ".join(symbols)
    table = np.full((len(symbols) + 2, len(symbols)), len(symbols) + 1)
    np.fill_diagonal(table, np.arange(len(symbols)) + 1)  # Only the symbols in order are accepted.
    automaton = Automaton(symbols, table, np.arange(len(table)) == len(symbols))
    report = report_of(automaton, [(sentence, symbols)])
    report = replace(
        report,
        title=sentence,
        notes=[sentence],
        sentences=[sentence] * 5,
        settings={sentence: sentence},
        extraction=replace(report.extraction, disagreements=[symbols], stop_reason=sentence),
    )
    write_classifier_report(report, tmp_path)
    page = open_report(tmp_path)

    assert page.locator("script").count() == 1
    assert page.title() == page.inner_text("h1") == page.inner_text(".notes li") == sentence
    cells = page.locator("td").all_text_contents()
    assert cells.count(sentence) == 5 and " ".join(symbols) in cells
    assert page.locator(".edges text").all_text_contents() == list(symbols)
    assert page.text_content("#edge-5-6 title") == "5 → 6: <C-v>"
    page.get_by_role("button", name=sentence).click()
    assert page.inner_text("#verdict") == "Accepted."
    assert page.locator("#trail span").all_text_contents() == list(symbols)
    page.fill("#symbols", "<b>x</b>")
    assert page.inner_text("#verdict").endswith("“<b>x</b>”, which is not in the alphabet.")
    page.fill("#symbols", "")
    page.click("summary")
    page.click("#alphabet button")
    assert page.input_value("#symbols") == "</script>"
