"""Keeping a new run from overwriting anything."""

from pathlib import Path

FAILURE_FILE = "error.txt"  # why a sweep's job failed
# What runs write, besides run.json and metrics.json.
_RESULTS = (
    *("checkpoints", "figures", "automaton.*", "nfa.*", "data.json", "target.json", "grammar.pcfg"),
    *("report.html", "predictions.*", "parses.jsonl", "hparams.yaml"),
    *("inputs.json", "calibration.json", "familiarity.json"),
)


def holds_a_run(folder: Path) -> bool:
    return (folder / "run.json").exists() or (folder / "metrics.json").exists()


def obstacle(folder: Path) -> str | None:
    """Why a new run can't have this folder."""
    if holds_a_run(folder):
        return f"{folder} already holds a run"
    if folder.exists() and not folder.is_dir():
        return f"{folder} is a file, not a folder"
    found = next((path for pattern in _RESULTS for path in folder.glob(pattern)), None)
    return f"the run would overwrite {found}" if found else None
