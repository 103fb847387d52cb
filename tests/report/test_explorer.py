"""The page in a real browser."""

import re
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gramnet import Classifier, load_run
from gramnet.automata.machines import Automaton
from gramnet.grammar.trees import Tree
from gramnet.run.report.page import Page
from gramnet.tasks.classifier.report import write_classifier_report
from gramnet.viz.pictures import Picture
from gramnet.viz.trees import trees_svg

STORED = Path(__file__).parents[1] / "stored_runs" / "format_1"
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("svg text")].map(text => {
  if (!text.getBoundingClientRect().width) return Infinity;
  const {a, b} = text.getScreenCTM();
  return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
}))"""
PRINTED_WHOLE = """
[...document.querySelectorAll("#diagram .paper :is(.state, .label)")].filter(g => {
  const [own, part] = [g, g.ownerSVGElement].map(element => element.getBoundingClientRect());
  return own.left >= part.left && own.right <= part.right
    && own.top >= part.top && own.bottom <= part.bottom;
}).map(g => g.id)"""


def plain(report, **kept):
    """Without the plots, which take most of the time."""
    view = replace(report.extraction, gas=None, tradeoff=[])
    return replace(report, **{"curves": {}, "sentences": [], "extraction": view} | kept)


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize(("states", "unknown"), [(5, None), (320, "w1")])
def test_typed_strings_run_as_in_python(
    tmp_path, open_report, type_each, report_of, random_automaton, states, unknown
):
    automaton = random_automaton(states, 6, unknown)
    write_classifier_report(plain(report_of(automaton)), tmp_path)
    random = np.random.default_rng(1)
    symbols = [*automaton.alphabet, "constructor"]
    strings = [random.choice(symbols, random.integers(1, 8)).tolist() for _ in range(40)]
    shown = type_each(open_report(tmp_path), [" ".join(string) for string in strings], ".lit", "id")

    assert len({verdict[:12] for verdict, _ in shown}) == 3  # Each kind of verdict occurs.
    for string, (verdict, lit) in zip(strings, shown, strict=True):
        assert verdict.startswith("Accepted") == automaton.accepts(string)
        doomed = re.search(r"after symbol (\d+)", verdict)
        assert (doomed and int(doomed[1])) == automaton.doomed_after(string)
        path = [state for state in automaton.path(string) if automaton.live[state]]
        steps = [(a, b) for a, b in pairwise(path) if max(a, b) < 300]  # The rest aren't drawn.
        assert set(lit) == {f"state-{s}" for s in path if s < 300} | {
            f"{part}-{a}-{b}" for a, b in steps for part in ("edge", "label")
        }


@pytest.mark.filterwarnings("ignore:symbols that training never")
@pytest.mark.parametrize("name", ["sentences", "window2"])
def test_the_page_gives_the_verdict_of_classify_or_none(tmp_path, open_report, type_each, name):
    model = Classifier.load(STORED / name)
    found = model.extract(rounds=0, initial_units=40, max_units=40)
    model.save(tmp_path)
    run, page = load_run(tmp_path), open_report(tmp_path)
    assert run.describe() == found.describe()
    assert [judged.sentence for judged in run.classify({"It is": 1}.keys())] == ["It is"]

    corpus = run._data.corpus
    real = [example.text for example in corpus.train + corpus.test]
    eager = next(text for text in real if " eager to " in text).rstrip(".")
    in_symbols = [" ".join(judged.symbols) for judged in run.classify(real[:30], "automaton")]
    real += [eager, f" {eager} ?"]
    foreign = ["John sleeps very loudly", eager.upper(), "n4 v4.", "NAME.m sleeps", "he 's", "?"]
    texts = real + in_symbols + foreign
    shown = [verdict for verdict, _ in type_each(page, texts)]
    judgements = run.classify(texts[: -len(foreign)], "automaton")
    assert {judged.grammatical for judged in judgements} == {True, False}
    for verdict, judged in zip(shown, judgements, strict=False):
        assert verdict.startswith("Accepted" if judged.grammatical else "Rejected")
        assert not judged.doomed_after or f" {judged.doomed_after}, “" in verdict
    for verdict in shown[-len(foreign) :]:
        assert verdict.startswith("No verdict") and "gramnet classify" in verdict

    page.fill("#symbols", eager.lower())
    page.get_by_role("button", name=eager).first.click()
    words = page.locator(".trail .word")
    if name == "window2":
        assert words.all_text_contents().count("to arrive") == 1
        assert page.locator("#trails button").count() == 2
    last = page.locator(".trail").last.locator(".word").all_text_contents()
    assert last == eager.replace("'s", " 's").split()
    word, symbol = words.last.bounding_box(), page.locator(".trail .symbol").last.bounding_box()
    assert word["y"] < symbol["y"] and abs(middle(word)[0] - middle(symbol)[0]) < 1


def test_typed_characters_and_what_the_page_cannot_read(
    tmp_path, open_report, type_each, report_of
):
    automaton = Automaton(("a", "𝜀"), np.array([[1, 0], [0, 1]]), np.array([True, False]))
    write_classifier_report(plain(report_of(automaton, split="characters")), tmp_path)
    page = open_report(tmp_path)
    assert page.inner_text("#outcome").strip() == "" and page.locator(".lit").count() == 0
    assert "sink" not in page.inner_text("main")
    page.get_by_role("button", name="(the empty string)").click()
    assert page.inner_text("#verdict") == "Accepted (the empty string)."
    texts = {"a𝜀 a": "Accepted", "𝜀a": "Rejected", "aa\u200b": "No verdict", " ": ""}
    texts["a" * 1002] = "No verdict"
    shown = type_each(page, list(texts))
    assert [re.split("[.:]", verdict)[0] for verdict, _ in shown] == list(texts.values())


def test_a_large_automaton_by_mouse_keys_fingers_and_on_paper(
    tmp_path, open_report, report_of, random_automaton
):
    automaton, small = random_automaton(60, 40), random_automaton(3, 40)
    report = report_of(automaton, small=small)
    write_classifier_report(plain(report, curves=report.curves | {"lr": [(0, 1)]}), tmp_path)
    page = open_report(tmp_path)
    assert page.locator("h2").all_text_contents()[3:5] == ["A small automaton", "The automaton"]
    assert "3 states and a fidelity of 70.0%" in page.inner_text("#section-4")

    # A cut label can be read with a finger, and in the table.
    symbols = " | ".join(np.array(small.alphabet)[small.transitions[0] == 1])
    page.locator("#small_automaton-label-0-1 text", has_text="more)").tap()
    assert page.inner_text("#small_automaton .edge-symbols") == f"0 → 1: {symbols}"
    assert page.locator("#small_automaton-edge-0-1.pointed").count() == 1
    assert f"0\t1\t{symbols}\n" in page.inner_text("#section-4")
    page.get_by_text("The transitions as a table").press("Enter")
    edges = automaton.to_networkx().number_of_edges()
    assert page.locator("details[open] tbody tr").count() == edges

    def place():
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        box = page.locator("#state-0 circle").first.bounding_box()
        return np.array([*middle(box), box["width"]])

    page.locator("#diagram .viewport").focus()
    page.locator("#diagram .viewport").evaluate("view => view.scrollIntoView()")
    page.keyboard.press("0")
    whole = place()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowUp")
    assert place() - whole == pytest.approx([-60, 60, 0], abs=1)
    page.keyboard.press("+")
    assert place()[2] == pytest.approx(1.5 * whole[2], rel=0.05)
    page.keyboard.press("0")
    assert place() == pytest.approx(whole, abs=1)

    x, y, _ = whole
    fingers = page.context.new_cdp_session(page)
    for kind, gap in [("touchStart", 30), ("touchMove", 45), ("touchMove", 60), ("touchEnd", 0)]:
        points = [{"x": x + side * gap, "y": y} for side in (-1, 1) if gap]
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    pinched = place()
    assert pinched[:2] == pytest.approx(whole[:2], abs=6) and pinched[2] > 1.3 * whole[2]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 50, y, steps=2)
    page.mouse.up()
    assert place() - pinched == pytest.approx([50, 0, 0], abs=1)

    page.set_viewport_size({"width": 390, "height": 800})
    place()
    assert page.evaluate(SMALLEST_TEXT) > 9
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.emulate_media(color_scheme="dark")
    picture = Image.open(BytesIO(page.locator("[data-name=learning_curves]").screenshot())).convert(
        "L"
    )
    assert np.median(picture) < 40 and np.max(picture) > 200

    page.set_viewport_size({"width": 703, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    drawn = page.locator("#diagram :is(.state, .label)").evaluate_all("all => all.map(g => g.id)")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(SMALLEST_TEXT) * 0.75 > 6 and not page.is_visible("#symbols")
    assert (
        page.locator("#small_automaton .paper svg").count()
        == 1
        < page.locator("#diagram .paper svg").count()
    )
    assert set(page.evaluate(PRINTED_WHOLE)) == set(drawn)
    assert page.evaluate("document.documentElement.scrollWidth") == 703


def test_a_long_sentences_tree_is_legible_on_a_phone_and_on_paper(tmp_path, open_report):
    tree = Tree("S", tuple(Tree("NP", (f"word{number}",)) for number in range(30)))
    report = Page("t", {}, {})
    report.section("s", Picture("tree", trees_svg([tree])))
    report.write(tmp_path)
    page = open_report(tmp_path)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(SMALLEST_TEXT) > 9
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.is_visible(".sideways")
    page.set_viewport_size({"width": 703, "height": 1000})
    page.emulate_media(media="print")
    scales = page.locator(".strip").evaluate_all("all => all.map(each => each.getScreenCTM().a)")
    assert len(scales) > 1 and 10 * min(scales) * 0.75 > 6 and not page.is_visible(".picture")


def test_text_stays_text(tmp_path, open_report, report_of):
    symbols = ("</script>", "<!--<script>", "\"'", "\\N\\", "$x$", "<C-v>", "&amp;", "{{1}}")
    sentence = "<script>alert(1)</script> " + " ".join(symbols)
    table = np.full((len(symbols) + 2, len(symbols)), len(symbols) + 1)
    np.fill_diagonal(table, np.arange(len(symbols)) + 1)  # Only the symbols in order are accepted.
    automaton = Automaton(symbols, table, np.arange(len(table)) == len(symbols))
    report = plain(report_of(automaton, [symbols]))
    report = replace(
        report,
        title=sentence,
        notes=[sentence],
        sentences=[sentence] * 5,
        settings={sentence: sentence},
        extraction=replace(report.extraction, disagreements=[symbols]),
    )
    write_classifier_report(report, tmp_path)
    page = open_report(tmp_path)

    assert page.locator("script").count() == 2
    assert page.title() == page.inner_text("h1") == page.inner_text(".notes li") == sentence
    cells = page.locator("td").all_text_contents()
    assert cells.count(sentence) == 5 and " ".join(symbols) in cells
    assert "</script> <!--<script> (1)" in cells
    assert page.locator(".labels text").all_text_contents() == list(symbols)
    assert page.text_content("#label-5-6 title") == "5 → 6: <C-v>"
    page.get_by_role("button", name=" ".join(symbols)).click()
    assert page.inner_text("#verdict") == "Accepted."
    assert page.locator(".trail .symbol").all_text_contents() == list(symbols)
    page.fill("#symbols", "<b>x</b>")
    assert page.inner_text("#verdict").endswith("“<b>x</b>”, which is not in the alphabet.")
    page.fill("#symbols", "")
    page.click(".controls summary")
    page.click("#alphabet button")
    assert page.input_value("#symbols") == "</script>"
