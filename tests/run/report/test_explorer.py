"""The page in a real browser."""

import re
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gramnet import Classifier, load_run
from gramnet.automata.machines import Automaton, MooreMachine
from gramnet.grammar.trees import Tree
from gramnet.run.report.page import Page, Table
from gramnet.viz.pictures import Picture
from gramnet.viz.plots import learning_curves
from gramnet.viz.trees import trees_svg

STORED = Path(__file__).parents[2] / "stored_runs" / "format_1"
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
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
ON_SCREEN = """selector => [...document.querySelectorAll(selector)].map(element => {
  const own = element.getBoundingClientRect();
  const frame = (element.parentNode.closest(".viewport") ?? element).getBoundingClientRect();
  return own.top >= Math.max(0, frame.top) && own.bottom <= Math.min(innerHeight, frame.bottom)
    && own.left >= frame.left && own.right <= frame.right;
})"""
ON_ITS_LINE = """selector => [...document.querySelectorAll(`${selector} path`)].flatMap(line =>
  [0.2, 0.3, 0.4, 0.6, 0.7, 0.8].map(share => line.getPointAtLength(share * line.getTotalLength())
    .matrixTransform(line.getScreenCTM())).map(({x, y}) => [x, y])
).find(([x, y]) => document.elementFromPoint(x, y)?.closest(selector))"""


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize(("states", "unknown"), [(5, None), (320, "w1")])
def test_typed_strings_run_as_in_python(
    tmp_path, open_report, type_each, add_machine, random_automaton, states, unknown
):
    automaton = random_automaton(states, 6, unknown)
    add_machine(None, automaton).write(tmp_path)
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


@pytest.fixture(scope="module", params=["sentences", "window2"])
def english(request, tmp_path_factory):
    """A stored run's folder, with a new automaton and its report."""
    model, folder = Classifier.load(STORED / request.param), tmp_path_factory.mktemp("english")
    found = model.extract(rounds=0, initial_units=12, max_units=12)
    model.save(folder)
    assert load_run(folder).describe() == found.describe()
    return folder


@pytest.mark.filterwarnings("ignore:symbols that training never", "ignore:Trained on a toy")
def test_english_gets_the_verdict_of_classify(english, open_report, type_each):
    run, page = load_run(english), open_report(english)
    assert [judged.sentence for judged in run.classify({"It is": 1}.keys())] == ["It is"]
    corpus = run._data.corpus
    real = [example.text for example in corpus.train[::9] + corpus.test[::3]]
    eager = next(e.text for e in corpus.train + corpus.test if " eager to " in e.text).rstrip(".")
    strings = (judged.symbols for judged in run.classify(real[:20], "automaton"))
    texts = real + [" ".join(each) for each in strings if {*each} <= {*run.automaton.alphabet}]
    judgements = run.classify(texts, "automaton")
    assert {judged.grammatical for judged in judgements} == {True, False}
    shown = type_each(page, texts)
    for (verdict, (remark,)), judged in zip(shown, judgements, strict=True):
        assert verdict.startswith("Accepted" if judged.grammatical else "Rejected")
        assert not judged.doomed_after or f" {judged.doomed_after}, “" in verdict
        assert "tagger" not in remark

    # Letter case and curly apostrophes don't matter.
    owned = [text for text in real if "'s" in text]
    plain = type_each(page, owned, "#words select", "value")
    for retyped in (str.upper, str.lower, lambda text: text.replace("'", "’")):
        found = type_each(page, [*map(retyped, owned)], "#words select", "value")
        assert owned and [(x.lower(), y) for x, y in found] == [(x.lower(), y) for x, y in plain]

    page.fill("#symbols", eager.lower())
    page.get_by_role("button", name=eager).first.click()
    words = page.locator(".trail").last.locator(".word")
    assert page.locator("#trails button").count() == 2 * (run.encoding == "windows")
    assert words.all_text_contents() == eager.replace("'s", " 's").split()
    word, symbol = words.last.bounding_box(), page.locator(".trail .symbol").last.bounding_box()
    assert word["y"] < symbol["y"] and abs(middle(word)[0] - middle(symbol)[0]) < 1


@pytest.mark.filterwarnings("ignore:symbols that training never", "ignore:Trained on a toy")
def test_new_sentences_of_the_runs_words_are_traced(english, open_report, type_each):
    run, page, random = load_run(english), open_report(english), np.random.default_rng(0)
    sentences = [example.text.rstrip(".?").split() for example in run._data.corpus.test[::2]]
    for words, donor in zip(sentences, random.permutation(len(sentences)), strict=True):
        words[random.integers(1, len(words))] = sentences[donor][-1]  # half of a minimal pair
    texts = [" ".join(words) for words in sentences]
    shown = type_each(page, texts, ".trail:last-child .symbol")
    assert all(verdict.startswith(("Accepted", "Rejected")) for verdict, _ in shown)
    tagged = [run._data.encoder.encodings(text)[-1] for text in texts]
    agreeing = [
        ours.partition(" (as")[0] == theirs
        for (_, symbols), wanted in zip(shown, tagged, strict=True)
        for ours, theirs in zip(symbols, wanted, strict=True)
    ]
    assert np.mean(agreeing) > 0.94 and "not the tagger's own" in page.inner_text("#remark")


def test_the_reader_chooses_a_words_symbol_and_a_button_keeps_the_words(english, open_report):
    automaton, page = load_run(english).automaton, open_report(english)
    page.fill("#symbols", "John zorbs")
    assert page.inner_text("#verdict").startswith("No verdict: the run has not seen “zorbs”")
    menus = page.locator("#words select")
    first = menus.first.input_value()
    for symbol in automaton.alphabet[:4]:
        menus.last.select_option(symbol)
        assert page.locator(".trail .symbol").all_text_contents() == [first, symbol]
        is_accepted = page.inner_text("#verdict").startswith("Accepted")
        assert is_accepted == automaton.accepts([first, symbol])
    for text in ("to John zorbs", "John zorbs"):  # Typing elsewhere doesn't undo the choice.
        page.fill("#symbols", text)
        assert menus.last.input_value() == symbol
    page.click(".controls summary")
    for column in (0, -1):
        page.locator("#alphabet button").nth(column).click()
    added = automaton.alphabet[0], automaton.alphabet[-1]
    assert page.input_value("#symbols") == " ".join(["John zorbs", *added])
    assert page.locator(".trail .symbol").all_text_contents() == [first, symbol, *added]
    assert "changed" in menus.nth(1).get_attribute("class")
    for text in ("", "John zorbs"):  # A choice goes with its word.
        page.fill("#symbols", text)
    assert page.inner_text("#verdict").startswith("No verdict")


def test_text_without_spaces_and_a_moore_machines_labels(
    tmp_path, open_report, type_each, add_machine
):
    machine = MooreMachine("01", [[0, 1], [1, 2], [2, 2]], [0, 1, 2], ["none", "<one>", "many"])
    add_machine(None, machine).write(tmp_path)
    page = open_report(tmp_path)
    assert [verdict for verdict, _ in type_each(page, ["0011", "0 0 1", "00", "0x1"])] == [
        *("Label: many", "Label: <one>", "Label: none"),
        "No label: “x” is not in the alphabet.",
    ]
    page.click(".controls summary")
    for typed, then in [("00", "001"), ("0 0", "0 0 1"), ("0 x", "0 x 1")]:
        page.fill("#symbols", typed)
        page.locator("#alphabet button").last.click()
        assert page.input_value("#symbols") == then


def test_a_path_and_what_a_click_shows_stay_on_the_screen(
    tmp_path, open_report, add_machine, random_automaton
):
    automaton = random_automaton(60, 40)
    report = Page("t", {}, {}, ["A note."] * 30)
    add_machine(report, automaton, [("w1", "w2")]).write(tmp_path)
    page, random = open_report(tmp_path), np.random.default_rng(0)
    strings = (random.choice(automaton.alphabet, 6).tolist() for _ in range(100))
    string = next(each for each in strings if automaton.doomed_after(each) is None)
    page.fill("#symbols", " ".join(string))
    page.evaluate(NEXT_FRAME)
    assert all(page.evaluate(ON_SCREEN, "#symbols, .state.lit, .label.lit text.extra"))

    dashed = page.locator(".label.extra").last
    source, target = map(int, dashed.get_attribute("id").split("-")[1:])
    symbols = " | ".join(np.array(automaton.alphabet)[automaton.transitions[source] == target])
    dashed.locator("text").click()
    assert page.inner_text(".details") == f"{source} → {target}: {symbols}"
    page.mouse.click(*page.evaluate(ON_ITS_LINE, ".edge.extra"))
    assert page.locator(".edge.extra.pointed").count() == 1 and "→" in page.inner_text(".details")

    page.fill("#symbols", "w1")
    page.evaluate(
        f"{NEXT_FRAME}.then(() => scrollBy(0, -60))"
    )  # The diagram's foot is now below the window.
    page.locator("#state-0").dispatch_event("click")
    said = page.inner_text(".details")
    assert said.startswith("State 0: accepts") and f"→ {automaton.transitions[0, 1]}: w1" in said
    assert page.evaluate(ON_SCREEN, ".viewport, .details") == [True, True]


def test_typed_characters_and_what_the_page_cannot_read(
    tmp_path, open_report, type_each, add_machine
):
    automaton = Automaton(("a", "𝜀"), np.array([[1, 0], [0, 1]]), np.array([True, False]))
    add_machine(None, automaton, split="characters").write(tmp_path)
    page = open_report(tmp_path)
    assert page.inner_text("#outcome").strip() == "" and page.locator(".lit").count() == 0
    assert "sink" not in page.inner_text("main")
    page.get_by_role("button", name="(the empty string)").click()
    assert page.inner_text("#verdict") == "Accepted (the empty string)."
    texts = {"a𝜀 a": "Accepted", "𝜀a": "Rejected", "aa\u200b": "Accepted", " ": ""}
    texts["a" * 1002] = "No verdict"
    shown = type_each(page, list(texts))
    assert [re.split("[.:]", verdict)[0] for verdict, _ in shown] == list(texts.values())


def test_a_large_automaton_by_mouse_keys_fingers_and_on_paper(
    tmp_path, open_report, add_machine, random_automaton
):
    automaton, small = random_automaton(60, 40), random_automaton(3, 40)
    report = add_machine(add_machine(None, small, name="small_automaton"), automaton)
    curves = {"loss": [(0, 0.3), (1, 0.1)], "lr": [(0, 1)]}
    report.section("Learning", learning_curves(curves, "Error", {"loss": "error"}, {}))
    report.write(tmp_path)
    page = open_report(tmp_path)

    # A cut label can be read with a finger, and in the table.
    symbols = " | ".join(np.array(small.alphabet)[small.transitions[0] == 1])
    page.locator("#small_automaton-label-0-1 text", has_text="more)").tap()
    assert page.inner_text("#small_automaton .details") == f"0 → 1: {symbols}"
    assert page.locator("#small_automaton-edge-0-1.pointed").count() == 1
    assert f"0\t1\t{symbols}\n" in page.inner_text("#section-1")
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


def test_text_stays_text(tmp_path, open_report, add_machine):
    symbols = ("</script>", "<!--<script>", "\"'", "\\N\\", "$x$", "<C-v>", "&amp;", "{{1}}")
    sentence = "<script>alert(1)</script> " + " ".join(symbols)
    table = np.full((len(symbols) + 2, len(symbols)), len(symbols) + 1)
    np.fill_diagonal(table, np.arange(len(symbols)) + 1)  # Only the symbols in order are accepted.
    automaton = Automaton(symbols, table, np.arange(len(table)) == len(symbols))
    report = add_machine(Page(sentence, {}, {sentence: sentence}, [sentence]), automaton, [symbols])
    report.section("Errors", Table(["Sentence"], [[sentence]]))
    report.write(tmp_path)
    page = open_report(tmp_path)

    assert page.locator("script").count() == 2
    assert page.title() == page.inner_text("h1") == page.inner_text(".notes li") == sentence
    cells = page.locator("td").all_text_contents()
    assert cells.count(sentence) == 3
    assert "</script> <!--<script> (1)" in cells
    assert page.locator(".labels text").all_text_contents() == list(symbols)
    assert page.text_content("#label-5-6 title") == "5 → 6: <C-v>"
    page.locator("#state-2").click()
    assert "</script> <!--<script> (1)" in page.inner_text(".details")
    page.get_by_role("button", name=" ".join(symbols)).click()
    assert page.inner_text("#verdict") == "Accepted."
    assert page.locator(".trail .symbol").all_text_contents() == list(symbols)
    page.fill("#symbols", "<b>x</b>")
    assert page.inner_text("#verdict").endswith("“<b>x</b>”, which is not in the alphabet.")
    page.fill("#symbols", "")
    page.click(".controls summary")
    page.click("#alphabet button")
    assert page.input_value("#symbols") == "</script>"
