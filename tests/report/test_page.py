import re
from xml.etree import ElementTree

import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from gramnet.percentages import percent
from gramnet.run.report.metrics import record_section
from gramnet.run.report.page import Headline, Plot, Section, Table, write_page
from gramnet.viz.style import styled


@styled
def titled(title):
    figure = Figure((3, 2))
    figure.subplots().set_title(title)
    return figure


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [r"$\frac$ and $x$", "<script>'\"&amp;\\", "猫", "bell\a"])
def test_a_figures_text_is_saved_as_it_is(tmp_path, text):
    with rc_context({"text.usetex": True}):  # A user's own settings.
        figure = titled(text)
        figures = write_page(tmp_path, "t", [], [], [Section("s", [Plot("plot", figure)])])
    assert figures == {"plot": figure}
    picture = ElementTree.parse(tmp_path / "figures" / "plot.svg").getroot()
    assert text.replace("\a", "\ufffd") in picture.itertext()


def test_every_string_on_the_page_is_escaped(tmp_path):
    text = "<mark>"
    blocks = [text, Table([text], [[text]], text), Plot("plot", titled(text), text)]
    write_page(tmp_path, text, [Headline(text, text, text)], [text], [Section(text, blocks)])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert text not in page
    assert page.count("&lt;mark&gt;") == 14  # The titles of the page and the section stand twice.


def test_a_page_is_the_same_each_time_and_skips_empty_sections(tmp_path):
    for name in "ab":
        sections = [Section("empty", []), Section("full", [Plot("plot", titled("x"))])]
        write_page(tmp_path / name, "t", [], [], sections)
    first, second = ((tmp_path / name / "report.html").read_bytes() for name in "ab")
    assert first == second
    assert re.findall(b"<h2>(.*)</h2>", first) == [b"full"]


def test_settings_are_listed_under_their_override_keys():
    settings = {"seed": 0, "data": {"test": None, "split": {"share": 0.2}}, "prune": True}
    (table,) = record_section({}, settings).blocks
    assert dict(table.rows) == {
        "seed": "0",
        "data.test": "null",
        "data.split.share": "0.2",
        "prune": "true",
    }


def test_a_share_is_never_rounded_to_all_or_none():
    shares = [0, 0.00001, 0.5, 0.99999, 1]
    assert [percent(share) for share in shares] == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]
