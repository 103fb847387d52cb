"""The experiments that learn a parser from a treebank."""

from pathlib import Path
from typing import Any

from gramnet.run.job import Job
from gramnet.run.terminal import print_closing_table
from gramnet.tasks.treebank.data import TreebankData
from gramnet.tasks.treebank.estimator import TreebankParser
from gramnet.tasks.treebank.reading import read_treebank

_ROWS = {
    "val/f1": ("validation F1", "{share}"),
    "test/f1": ("test F1", "{share}"),
    "test/pcfg_f1": ("  the plain PCFG's", "{share}"),
    "test/f1_up_to_40": ("test F1, up to 40 words", "{share}"),
    "test/pcfg_f1_up_to_40": ("  the plain PCFG's", "{share}"),
    "test/tag_accuracy": ("tagging accuracy", "{share}"),
    "test/calibration_error": ("calibration error", "{:.3f}"),
    "time/train_s": ("training time", "{:.1f} s"),
}


def run(config: dict[str, Any], path: Path) -> float:
    job = Job(TreebankParser, config, path)
    metrics = job.run(_data)
    print_closing_table(job.settings.name, _ROWS, metrics, path)
    return metrics.get("val/f1", 0.0)


def _data(job: Job) -> TreebankData:
    if job.earlier is None:
        return TreebankData.of_files(job.settings)
    data, test = TreebankData.stored(job.earlier, job.settings), job.settings.data.test
    if not job.has_new_test_set:
        return data
    return data.tested_on(read_treebank(test, job.settings.data.conventions), test)
