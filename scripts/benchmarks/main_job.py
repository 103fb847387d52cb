"""`python train.py experiment=window2`, from start to exit, beside release 0.2.0's."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .measure import Comparison, Growth, in_turns

ROOT, RELEASE = Path(__file__).parents[2], "4dab861"
RELEASE_FOLDER = ROOT / "outputs" / "benchmark_release"  # kept, with its compiled kernels


def comparisons(device: str, data: Path) -> list[Comparison]:
    if not (RELEASE_FOLDER / "train.py").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        if archive.returncode:
            print(f"This copy lacks commit {RELEASE}, so the main job's row is left out.")
            return []
        RELEASE_FOLDER.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=RELEASE_FOLDER, check=True)
    metrics = {}

    def run(root: Path) -> None:
        environment = os.environ | {"PYTHONPATH": str(root / "src")}
        command = [sys.executable, "train.py", "experiment=window2", f"device={device}"]
        with TemporaryDirectory() as folder:
            command.append(f"hydra.run.dir={folder}")
            subprocess.run(command, cwd=root, env=environment, capture_output=True, check=True)
            metrics[root] = json.loads(Path(folder, "metrics.json").read_text())

    roots = (ROOT, RELEASE_FOLDER)
    for root in roots:  # This compiles the kernels.
        run(root)
    times = in_turns(lambda: run(ROOT), lambda: run(RELEASE_FOLDER))
    quality = "; ".join(
        "{} {:.1f} and {:.1f} s".format(name, *(metrics[root][key] for root in roots))
        for name, key in (("training", "time/train_s"), ("extraction", "time/extract_s"))
    )
    work = "`experiment=window2`, warm, from start to exit"
    return [Comparison(work, f"release 0.2.0 ({RELEASE})", *times, 2, quality)]


def growth(device: str) -> list[Growth]:
    return []
