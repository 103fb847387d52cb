import json

import pytest

from gramnet.cli import main

USUAL = {"device": "cpu", "report": "false"}


@pytest.fixture(scope="session")
def train():
    """Run `gramnet train` in this process, and return the metrics."""

    def run(folder, *overrides):
        given = {override.partition("=")[0] for override in overrides}
        usual = [f"{key}={value}" for key, value in USUAL.items() if key not in given]
        assert main(["train", *overrides, *usual, f"hydra.run.dir={folder}"]) == 0
        return json.loads((folder / "metrics.json").read_text())

    return run


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that must fail, and return its one line."""

    def run(*arguments):
        capsys.readouterr()
        has_folder = arguments[0] != "train" or any("hydra.run.dir" in a for a in arguments)
        folder = [] if has_folder else [f"hydra.run.dir={tmp_path / 'refused'}"]
        assert main([*map(str, arguments), *folder]) == 2
        assert not (tmp_path / "refused" / "checkpoints").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture(scope="session")
def timeless():
    return lambda metrics: {k: v for k, v in metrics.items() if not k.startswith("time/")}
