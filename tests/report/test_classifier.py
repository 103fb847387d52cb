import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import confusion_matrix as reference_matrix

from gramnet.automata.machines import Automaton
from gramnet.tasks.classifier import report as plots
from gramnet.tasks.classifier.report import write_classifier_report

pytestmark = pytest.mark.filterwarnings("error")


def saved(folder):
    return {path.stem for path in folder.glob("figures/*.svg")}


def test_every_picture_is_saved_and_sent_to_tensorboard(tmp_path, report_of, on_the_board):
    automaton = Automaton(("$\\frac$", "ж\a"), np.array([[0, 1], [1, 0]]), np.array([True, False]))
    write_classifier_report(report_of(automaton), tmp_path)
    images, notes = on_the_board(tmp_path)
    assert not notes
    assert (
        set(images)
        == saved(tmp_path)
        == {
            "confusion_matrix",
            "scores",
            "learning_curves",
            "hidden_states",
            "size_against_fidelity",
            "automaton",
        }
    )
    assert all(np.median(image) > 150 > np.min(image) for image in images.values())
    assert "$\\frac$" in ElementTree.parse(tmp_path / "figures/automaton.svg").getroot().itertext()


def test_errors_are_listed_worst_first_and_a_weak_result_is_called_so(tmp_path, report_of):
    report = replace(report_of(None), curves={})
    write_classifier_report(report, tmp_path)
    assert saved(tmp_path) == {"confusion_matrix", "scores"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"<tr><td>(\w+)</td><td>(\w*grammatical)", page) == [
        ("worst", "ungrammatical"),
        ("bad", "grammatical"),
        ("doubtful", "grammatical"),
    ]
    assert "No better than the commoner label&#39;s 60.0%" in page
    assert "automaton" not in page.lower()


def test_the_papers_figures_stand_beside_the_runs(tmp_path, report_of):
    report = replace(report_of(None), curves={}, sentences=[], paper={"test/accuracy": 0.637})
    write_classifier_report(report, tmp_path)
    page = re.sub("<.*?>", "|", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "|Test accuracy||40.0%||63.7%|" in page and "|The network||40.0%|" in page


def test_the_barest_run_gets_a_report(tmp_path, report_of):
    report = report_of(Automaton(("a", "b"), np.array([[0, 0]]), np.array([False])), dimensions=1)
    view = replace(report.extraction, states=np.zeros((40, 1)), tradeoff=[(1, 1.0)])
    unmeasured = replace(view.exported, fidelity=None)
    view = replace(view, exported=unmeasured, small=unmeasured)
    report = replace(
        report,
        metrics={"automaton/states": 1},
        curves={"train/accuracy": [(0, 1.0)], "lr": [(0, 0.0)]},
        sentences=[""],
        labels=np.array([False]),
        scores=np.array([0.0]),
        extraction=view,
    )
    write_classifier_report(report, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall('class="value">(.*?)<', page) == ["1 state"]
    assert "makes no error" in page and "rejects every string" in page
    assert not re.search(r"\b1 (sentence|dimension|state|symbol|row)s", page)


def test_the_confusion_matrix_agrees_with_scikit_learn():
    labels, verdicts = np.random.default_rng(0).random((2, 200)) < [[0.7], [0.4]]
    axes = plots.confusion_matrix(labels, verdicts).axes[0]
    shown = {text.get_position(): text.get_text() for text in axes.texts}
    for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
        assert [tick.get_text() for tick in ticks] == ["grammatical", "ungrammatical"]
    expected = reference_matrix(labels, verdicts, labels=[True, False])
    assert [[int(shown[x, y]) for x in (0.5, 1.5)] for y in (0.5, 1.5)] == expected.tolist()


def test_states_and_units_that_lie_in_a_plane_keep_their_distances():
    random = np.random.default_rng(0)
    points = random.normal(size=(25, 2)) @ random.normal(size=(2, 6)) + 3
    figure = plots.hidden_states(points[:20], np.arange(20) < 8, points[20:], [(0, 3)])
    accepted, rejected, edges, units = (line.get_xydata() for line in figure.axes[0].lines)
    assert pdist(np.concatenate([accepted, rejected, units])) == pytest.approx(pdist(points))
    assert edges[:2] == pytest.approx(units[[0, 3]])
