"""Testing a learned parser, and writing its run's results."""

from pathlib import Path

from lightning.pytorch.loggers import TensorBoardLogger

from gramnet.files import write_text
from gramnet.parser.request import Request
from gramnet.run.finishing import finish_run
from gramnet.run.folder import RunFolder
from gramnet.run.predictions import write_table
from gramnet.run.training.supervisor import Record
from gramnet.run.uncertainty import interval_metrics
from gramnet.tasks.treebank.bracketing import SHORT, Bracketing, Comparison, Reliability, Tested
from gramnet.tasks.treebank.data import TreebankData
from gramnet.tasks.treebank.learned_parser import LearnedParser
from gramnet.tasks.treebank.plain_pcfg import PCFG_WORDS, nltk_text, pcfg_trees, plain_pcfg
from gramnet.tasks.treebank.report import write_treebank_report


def write_results(
    parser: LearnedParser,
    data: TreebankData,
    record: Record,
    folder: RunFolder,
    board: TensorBoardLogger,
) -> list[str]:
    """Return the notes that the report adds to the data's."""
    settings, pcfg = data.settings, plain_pcfg(data.train)
    write_text(folder.path / "grammar.pcfg", nltk_text(pcfg))
    metrics: dict[str, float] = {
        "data/train_trees": len(data.train),
        "data/validation_trees": len(data.validation),
        "data/test_trees": len(data.test),
        "model/temperature": parser.calibration.temperature,
        "time/train_s": 0.0 if settings.from_run else record.seconds,
    }
    if record.best_merit:
        metrics["val/f1"] = record.best_merit[0]
    notes, tested = [], None
    if data.test:
        sentences, request = [t.words for t in data.test], Request.of(True, seed=settings.seed)
        parses = parser.parse_batch(sentences, request, cache=settings.data.cache)
        tested = Tested(
            Comparison(data.test, [parse.tree and Bracketing.of(parse.tree) for parse in parses]),
            Comparison(data.test, pcfg_trees(pcfg, sentences)),
            Reliability.of(data.test, (parse.marginals or () for parse in parses)),
        )
        metrics |= _test_metrics(tested)
        _write_predictions(folder.path, tested.learned)
        if failed := tested.pcfg.found.count(None):
            notes.append(
                f"Test sentences without a tree from the plain PCFG, which isn't tried past "
                f"{PCFG_WORDS} words: {failed:,}. It misses all their brackets."
            )
    else:
        notes.append("There is no test set: gramnet train from_run=RUN data.test=TREES adds one.")

    figures = {}
    if settings.report:
        figures = write_treebank_report(
            folder.path,
            tested,
            parser.calibration.couplings,
            record.curves,
            data.notes + notes,
            metrics,
            settings.model_dump(mode="json"),
        )
    finish_run(board, settings, metrics, figures, record.last_epoch + 1)
    return notes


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
