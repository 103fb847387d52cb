from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest
from omegaconf import OmegaConf

from gramnet import compile_grammar
from gramnet.files import config_folder
from gramnet.grammar.trees import Tree
from gramnet.parser.results import Parse
from gramnet.parser.single_units.schedules import Annealing
from gramnet.run.report.page import Page
from gramnet.tasks.parse import report as parser_pages
from gramnet.tasks.parse import selman_report as selman1985
from gramnet.tasks.parse.paper_weights import PaperNetwork, PaperWeights
from gramnet.viz.trees import trees_svg

SELMAN = OmegaConf.to_container(
    OmegaConf.load(config_folder() / "experiment" / "selman1985.yaml").selman
)


def sections_of(write, *arguments):
    """What would be written, by title."""
    with mock.patch.object(Page, "write", autospec=True) as writing:
        write(None, *arguments)
    return writing.call_args.args[0].sections


def texts_of(svg):
    return ElementTree.XML(svg).findall(".//{*}text")


def test_a_parent_stands_above_its_child_of_the_same_span():
    parse = compile_grammar("M -> Z\nZ -> A\nA -> Q\nQ -> 'x'").parse("x", marginals=True)
    metrics = {f"parse/{key}": 1 for key in ("parsed", "exact", "not_found", "impossible")}
    run = [parse], [parse], [], None, metrics, {"parser": {"method": "blocks"}}
    chart = sections_of(parser_pages.write_parse_report, *run)["Parse 1"][-1]
    texts = sorted(texts_of(chart.svg), key=lambda text: float(text.get("y")))
    assert [text.text for text in texts] == list("MZAQx")


def test_a_tree_marks_the_given_constituents_and_no_others():
    tree = Tree("S", (Tree("NP", ("a",)), Tree("E", ()), Tree("VP", ("b", Tree("NP", ("c",))))))
    texts = texts_of(trees_svg([tree], {("NP", 2, 3), ("S", 0, 2)}))
    (marked,) = [text for text in texts if text.get("font-weight") == "bold"]
    (word,) = [text for text in texts if text.text == "c"]
    assert marked.text == "NP" and marked.get("x") == word.get("x")


def test_wide_characters_get_their_room():
    words = ("東京特許許可局", "国際連合教育科学")
    first, second, _ = texts_of(trees_svg([Tree("S", words)]))
    assert float(second.get("x")) - float(first.get("x")) > 10 * (7 + 8) / 2  # 10 points each


@pytest.mark.parametrize(
    ("change", "verdicts"),
    [
        ({}, ["differs", "differs", "matches", "differs"]),
        ({"zero_threshold": 14}, ["differs", "matches", "matches", "differs"]),
        ({"sweeps": 5}, ["not comparable"] * 4),
    ],
)
def test_selman1985_says_what_matches_the_paper(change, verdicts):
    network = PaperNetwork(SELMAN["sentence"].split(), SELMAN["groups"], PaperWeights())
    outputs = np.ones((3, len(network.names)))
    outputs[0, :3], outputs[2, 27] = 0, 0.88  # It freezes at 0.8, and then one unit thaws.
    annealing = Annealing((), np.array([1, 0.8, 0.6]), outputs, np.zeros(3))
    run = Parse(SELMAN["sentence"], "not_found"), network, annealing
    compared = selman1985.beside_the_paper(*run, SELMAN | change)
    with mock.patch.object(selman1985, "annealing_plots", return_value=[]):
        page = sections_of(selman1985.write_selman_report, *run, compared, {}, {})
    results = page["Beside the paper"][1].rows
    assert [row[-1].split(":")[0] for row in results] == verdicts
    assert results[-1][2] == "unit 27 thawed again"
    names = [row[1] for row in page["Grammar and units"][1].rows]
    assert len(set(names)) == len(names)
    assert names[27:29] == [
        "binder that expands VP[1:5] -> verb[1:2] NP[2:5]",
        "binder that expands VP[1:5] -> VP[1:2] PP[2:5]",
    ]
