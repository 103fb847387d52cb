import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import confusion_matrix as reference_matrix

from gramnet import Classifier
from gramnet.run.report.page import Page
from gramnet.tasks.classifier import report
from gramnet.text.examples import Example, LabelSet

pytestmark = pytest.mark.filterwarnings("error")


def test_errors_are_listed_worst_first_and_a_weak_result_is_called_so():
    page = Page("A run", {"test/accuracy": 0.4, "test/majority_accuracy": 0.6}, {})
    test = [*map(Example, ["right", "doubtful", "worst", "bad", "fine"], [1, 1, 0, 1, 0])]
    scores = np.array([0.9, 0.5, 0.99, 0.2, 0.1])
    report.add_headlines(page, {"test/accuracy": 0.637}, labels=2)
    report.add_results(page, test, np.stack([1 - scores, scores], 1), LabelSet(), {})
    assert [row[:2] for row in page.sections["Results"][-1].rows] == [
        ("worst", "ungrammatical"),
        ("bad", "grammatical"),
        ("doubtful", "grammatical"),
    ]
    assert "No better than the commonest label's 60.0%" in page.headlines[0][2]
    assert page.sections["Beside the paper"][1].rows == [["Test accuracy", "40.0%", "63.7%"]]


def test_the_confusions_agree_with_scikit_learn():
    wanted, verdicts = np.random.default_rng(0).integers(5, size=(2, 200))
    titles, expected = [*"abcde"], reference_matrix(wanted, verdicts)
    svg = ElementTree.XML(report.confusion_matrix(wanted, verdicts, titles).svg)
    assert [int(text) for text in svg.itertext() if text.isdecimal()] == expected.ravel().tolist()
    rows = report.confusion_table(wanted, verdicts, titles).rows
    for (label, taken, size, right, _), counts in zip(rows, expected, strict=True):
        found = dict(re.findall(r"(\w) \((\d+)\)", taken)) | {label: right}
        assert [int(found[title]) for title in titles] == counts.tolist()
        assert int(size) == counts.sum()


def test_more_labels_than_a_picture_can_hold(tmp_path):
    strings = [" ".join(f"{number:08b}") for number in range(256)]
    labels = [f"__<{number % 16}>" for number in range(256)]
    model = Classifier("tomita", units=1, epochs=2, attempts=1).fit(strings, labels)
    model.extract(max_units=5, rounds=0)
    model.save(tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "any other" in html and "__&lt;0&gt;" in html and "__<" not in html


def test_states_and_units_that_lie_in_a_plane_keep_their_distances():
    random = np.random.default_rng(0)
    points = random.normal(size=(25, 2)) @ random.normal(size=(2, 6)) + 3
    figure = report.states_and_units(
        points[:20], np.arange(20) // 10, [*"ab"], points[20:], [(0, 3)]
    )
    accepted, rejected, edges, units = (line.get_xydata() for line in figure.axes[0].lines)
    assert pdist(np.concatenate([accepted, rejected, units])) == pytest.approx(pdist(points))
    assert edges[:2] == pytest.approx(units[[0, 3]])
