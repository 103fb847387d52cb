import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from gramnet.automata.machines import Automaton
from gramnet.grammar.trees import Tree
from gramnet.phrasing import percent
from gramnet.run.report.page import Page, Table, interval
from gramnet.viz.pictures import Picture
from gramnet.viz.plots import picture_of, styled
from gramnet.viz.trees import trees_svg

pytestmark = pytest.mark.filterwarnings("error")


@styled
def titled(title):
    figure = Figure((3, 2))
    figure.subplots().set_title(title)
    return picture_of(figure, "plot", title)


def written(page, folder):
    page.write(folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_plots_text_is_saved_as_it_is():
    text = r"$\frac$ and $x$ <script>'\"&amp;\ 猫 बिल्ली bell" + "\a"
    with rc_context({"text.usetex": True}):  # A user's own settings.
        picture = titled(text)
    assert text.replace("\a", "\ufffd") in ElementTree.XML(picture.svg).itertext()


def test_every_string_on_the_page_is_escaped(tmp_path):
    text = "<mark>"
    page = Page(text, {}, {}, [text])
    page.headline(text, text, text)
    page.section(text, text, Table([text], [[text]], text), titled(text))
    html = written(page, tmp_path)
    assert text not in html
    assert html.count("&lt;mark&gt;") == 14  # The titles of the page and the section stand twice.


def test_a_page_is_the_same_each_time_and_skips_empty_sections(tmp_path):
    pages = [Page("t", {}, {}), Page("t", {}, {})]
    for page in pages:
        page.section("empty", None, "", Table(["no rows"], []))
        page.section("full", titled("x"))
    first, second = (written(page, tmp_path) for page in pages)
    assert first == second
    assert re.findall("<h2>(.*)</h2>", first) == ["full"]


def test_settings_are_listed_under_their_override_keys(tmp_path):
    settings = {"seed": 0, "data": {"test": None, "split": {"share": 0.2}}, "prune": True}
    html = written(Page("t", {}, settings), tmp_path)
    assert dict(re.findall("<tr><td>(.*?)</td><td>(.*?)<", html)) == {
        "seed": "0",
        "data.test": "null",
        "data.split.share": "0.2",
        "prune": "true",
    }


def test_only_the_figures_that_a_run_has_are_said():
    page = Page("t", {"a/x": 0.25, "a/x_low": 0.1, "a/x_high": 1, "n": 1}, {})
    said = page.say("{a/x:%} {a/x:.2f}.", "{a/x:%} {b:%}.", interval("a/x"), "{n:states}")
    assert said == "25.0% 0.25. 95% interval: 10.0% to 100.0%. 1 state"
    table = page.comparison(["", "A", "B"], [("one", "{b:%}", "{a/x:%}"), ("two", "{b:%}", "")])
    assert (table.header, table.rows) == (["", "B"], [["one", "25.0%"]])


def test_tensorboard_gets_a_note_where_no_font_has_a_character(tmp_path, on_the_board, capfd):
    page = Page("t", {}, {})
    words = {"one": "кот", "other": "кит", "yezidi": "\U00010e80"}
    page.section("s", *(Picture(x, trees_svg([Tree("S", (word,))])) for x, word in words.items()))
    page.write(tmp_path)
    images, notes = on_the_board(tmp_path)
    assert not np.array_equal(images["one"], images["other"])  # Empty boxes would be the same.
    assert ("yezidi" in images) != ("yezidi/text_summary" in notes)
    assert capfd.readouterr() == ("", "")


def test_a_share_is_never_rounded_to_all_or_none():
    shares = [0, 0.00001, 0.5, 0.99999, 1]
    assert [percent(share) for share in shares] == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_a_diagram_is_saved_and_sent_to_tensorboard(tmp_path, add_machine, on_the_board):
    automaton = Automaton(("$\\frac$", "ж\a"), np.array([[0, 1], [1, 0]]), np.array([True, False]))
    page = add_machine(None, automaton)
    page.section("plot", titled("x"))
    page.write(tmp_path)
    images, notes = on_the_board(tmp_path)
    assert set(images) == {"automaton", "plot"} and not notes
    assert all(np.median(image) > 150 > np.min(image) for image in images.values())
    assert "$\\frac$" in ElementTree.parse(tmp_path / "figures/automaton.svg").getroot().itertext()


def test_the_barest_automaton_is_shown(tmp_path, add_machine):
    html = written(add_machine(None, Automaton("a", [[0]], [False]), [("a",)]), tmp_path)
    assert "rejects every string" in html
    assert not re.search(r"\b1 (sentence|state|symbol|row)s", html)


def test_a_picture_too_large_to_read_in_tensorboard_goes_there_as_an_outline(
    tmp_path, add_machine, random_automaton, on_the_board
):
    add_machine(None, random_automaton(200, 3)).write(tmp_path)
    (image,) = on_the_board(tmp_path)[0].values()
    assert image.size < 400_000 and np.median(image) > 230 > np.min(image)
