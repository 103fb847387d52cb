"""Testing a learned parser beside the plain PCFG, and the table with which its run ends."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gramnet.files import write_text
from gramnet.parser.request import MAX_WORDS, Request
from gramnet.parser.results import Parse
from gramnet.run.folder import RunFolder
from gramnet.run.results import NO_TEST_SET, Results, group_metrics, interval_metrics, write_table
from gramnet.run.terminal import Summary, cells, detail_rows
from gramnet.run.training.checkpoint_files import Record
from gramnet.tasks.treebank.bracketing import (
    SHORT,
    BracketCounts,
    Comparison,
    Reliability,
    Tested,
)
from gramnet.tasks.treebank.data import TreebankData, Trees
from gramnet.tasks.treebank.learned_parser import LearnedParser
from gramnet.tasks.treebank.plain_pcfg import nltk_text, pcfg_trees, plain_pcfg
from gramnet.tasks.treebank.report import fill_page
from gramnet.tasks.treebank.settings import TreebankSettings


def results_of(
    parser: LearnedParser, data: TreebankData, record: Record, folder: RunFolder
) -> Results:
    settings, pcfg = data.settings, plain_pcfg(data.train)
    write_text(folder.path / "grammar.pcfg", nltk_text(pcfg))
    metrics: dict[str, float] = {
        "data/train_trees": len(data.train),
        "data/validation_trees": len(data.validation),
        "data/test_trees": len(data.test),
        "model/temperature": parser.calibration.temperature,
    }

    def parsed(trees: Trees, request: Request) -> list[Parse]:
        return parser.parse_batch(
            [tree.words for tree in trees], request, cache=settings.data.cache
        )

    if data.validation:
        parses = parsed(data.validation, Request.of())
        metrics["val/f1"] = Comparison.of_parses(data.validation, parses).total().f1
    notes, tested = [], None
    if data.test:
        parses = parsed(data.test, Request.of(marginals=True, seed=settings.seed))
        tested = Tested(
            Comparison.of_parses(data.test, parses),
            Comparison(data.test, pcfg_trees(pcfg, [tree.words for tree in data.test])),
            Reliability.of(data.test, (parse.marginals or () for parse in parses)),
        )
        metrics |= _test_metrics(tested)
        counts = np.array(tested.learned.by_sentence)
        metrics |= group_metrics(
            "test/f1", data.test_files, counts, lambda rows: BracketCounts.total(rows).f1
        )
        _write_predictions(folder.path, tested.learned)
        if failed := tested.pcfg.found.count(None):
            notes.append(
                f"Test sentences without a tree from the plain PCFG, which isn't tried past "
                f"{MAX_WORDS} words: {failed:,}. It misses all their brackets."
            )
    else:
        notes.append(NO_TEST_SET)

    couplings = parser.calibration.couplings
    return Results(metrics, notes, lambda page: fill_page(page, tested, couplings, record.curves))


def summary_of(settings: TreebankSettings, metrics: Mapping[str, float]) -> Summary:
    short = f"f1_up_to_{SHORT}"
    rows: list[Sequence[str]] = [
        ["validation F1", *cells(metrics, "val/f1")],
        ["test F1", *cells(metrics, "test/f1", "test/pcfg_f1")],
        *detail_rows(metrics, "test/f1"),
        [f"  up to {SHORT} words", *cells(metrics, f"test/{short}", f"test/pcfg_{short}")],
        ["tagging accuracy", *cells(metrics, "test/tag_accuracy")],
        ["calibration error", *cells(metrics, "test/calibration_error", style=".3f")],
    ]
    return Summary((settings.name, "this run", "plain PCFG"), rows, [], metrics.get("val/f1", 0.0))


def _test_metrics(tested: Tested) -> dict[str, float]:
    learned, pcfg, reliability = tested
    metrics = {
        "test/f1": learned.total().f1,
        "test/precision": learned.total().precision,
        "test/recall": learned.total().recall,
        "test/pcfg_f1": pcfg.total().f1,
        "test/tag_accuracy": learned.tag_accuracy,
        "test/calibration_error": reliability.error,
    }
    counts = learned.by_sentence  # F1 is the share matched of the mean of gold and found.
    sizes = [(each.gold + each.found) / 2 for each in counts]
    metrics |= interval_metrics("test/f1", [each.matched for each in counts], sizes)
    if learned.total(longest=SHORT).gold:
        metrics[f"test/f1_up_to_{SHORT}"] = learned.total(longest=SHORT).f1
        metrics[f"test/pcfg_f1_up_to_{SHORT}"] = pcfg.total(longest=SHORT).f1
    return metrics


def _write_predictions(folder: Path, learned: Comparison) -> None:
    """A table, and the trees for evalb."""
    for name, text in zip(("gold", "evalb"), learned.evalb_files(), strict=True):
        write_text(folder / f"predictions.{name}.mrg", text)
    gold, found = ([str(t.tree()) if t else "" for t in s] for s in (learned.gold, learned.found))
    matched, in_gold, in_found = zip(*learned.by_sentence, strict=True)
    columns = {
        "matched": matched,
        "gold": in_gold,
        "found": in_found,
        "tree": found,
        "gold_tree": gold,
    }
    write_table(folder / "predictions.tsv", [" ".join(t.words) for t in learned.gold], columns)
