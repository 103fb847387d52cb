"""The stored format of a run that trains a network: `run.json`, `data.json` and checkpoints."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from gramnet.automata.dfa import Automaton
from gramnet.automata.probabilistic import ProbabilisticAutomaton
from gramnet.errors import InputError
from gramnet.files import write_text
from gramnet.parts import targets
from gramnet.run.settings import TrainedSettings
from gramnet.run.training.checkpoint_files import Checkpoint, read_checkpoint

FORMAT = "gramnet-run"
# Of the whole folder. Version 1 is a classifier's, without the keys that have defaults.
VERSION = 2
_COMMANDS = {"classifier": "classify", "language_model": "score", "treebank": "parse"}

Settings = TypeVar("Settings", bound=TrainedSettings)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def automaton(self) -> Path:
        return self.path / "automaton.json"

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    @property
    def is_trained(self) -> bool:
        return self.is_finished or (self.checkpoints / "best.ckpt").exists()

    def copy_checkpoints_from(self, other: "RunFolder") -> None:
        if other.checkpoints.is_dir() and other.path.resolve() != self.path.resolve():
            shutil.copytree(other.checkpoints, self.checkpoints)

    def begin(self, settings: TrainedSettings, encoder: Any, data: Any) -> None:
        """Store all that it takes to finish the run. `run.json` comes last, and marks it."""
        write_text(self.path / "data.json", json.dumps(data))
        run = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"gramnet {version('gramnet')}",
            "settings": settings.model_dump(mode="json"),
            "encoder": encoder,
        }
        write_text(self.path / "run.json", json.dumps(run, indent=1))

    def store_automaton(self, automaton: Automaton | ProbabilisticAutomaton) -> None:
        for suffix in (".json", ".dot", ".att"):
            automaton.save(self.automaton.with_suffix(suffix))

    def take_back(self) -> None:
        """Undo `begin`."""
        for name in ("run.json", "data.json", "target.json", "hparams.yaml"):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def description(self) -> Iterator[dict[str, Any]]:
        """`run.json`. What goes wrong in the block is put down to its damage."""
        if not (self.path / "run.json").exists():
            raise InputError(f"{self.path}: not a trained run's folder: it has no run.json")
        with self.reading("run.json") as run:
            if run["version"] > VERSION:
                raise InputError(
                    f"{self.path / 'run.json'}: has format version {run['version']}, from a newer "
                    f"gramnet; this one reads up to {VERSION}: upgrade it"
                )
            yield run

    def task(self) -> str:
        with self.description() as run:
            return str(run["settings"]["task"])

    def settings(self, kind: type[Settings], task: str) -> Settings:
        """Reading them imports nothing. A stored run has no say in trust, or in where we cache."""
        if (own := self.task()) != task:
            command = f"gramnet {_COMMANDS[own]}, or " if own in _COMMANDS else ""
            raise InputError(
                f"{self.path}: this is a {own} run, not a {task} run: use it with {command}"
                "gramnet.load_run in Python"
            )
        with self.description() as run:
            values = run["settings"]
            if "cache" in values["data"]:
                values["data"]["cache"] = None
            return kind.model_validate(values | {"trust": False})

    def refuse_imports(self, settings: object) -> None:
        """Call this, unless the user trusts the run, on the settings that will be instantiated."""
        if names := list(dict.fromkeys(targets(settings))):
            raise InputError(
                f"{self.path}: the run names {', '.join(names)}, and importing that runs code. If "
                "you trust it, say so: trust=true to gramnet train, --trust to the other commands, "
                "or trust=True in Python"
            )

    def metrics(self) -> dict[str, float]:
        with self.reading("metrics.json") as metrics:
            return TypeAdapter(dict[str, int | float]).validate_python(metrics)

    def best_checkpoint(self) -> Checkpoint:
        if not self.is_trained:
            raise InputError(f"{self.path}: its training is unfinished: run resume={self.path}")
        return read_checkpoint(self.checkpoints / "best.ckpt")

    @contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """A JSON file's content. What goes wrong in the block is put down to its damage."""
        path = self.path / name
        try:
            yield json.loads(path.read_bytes())
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{path}: damaged run folder: {error.strerror}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path}: damaged: {cause}") from error
