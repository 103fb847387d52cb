"""A classifier run's stored formats: `run.json`, `data.json` and the checkpoints."""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from pickle import UnpicklingError
from typing import Annotated, Any

import torch
from pydantic import Field, TypeAdapter

from gramnet.automata.dfa import Automaton
from gramnet.data.examples import Example
from gramnet.encoding.encoded import Encoder
from gramnet.errors import InputError
from gramnet.experiments.classifier_settings import ClassifierSettings
from gramnet.files import write_text
from gramnet.networks.classifier import Network
from gramnet.runs.corpus import Corpus
from gramnet.training.recipe import Architecture

FORMAT = "gramnet-run"
VERSION = 1  # of the whole folder
_SPLITS = ("train", "validation", "test")
_ENCODER: TypeAdapter[Encoder] = TypeAdapter(Annotated[Encoder, Field(discriminator="kind")])


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    def copy_checkpoints_from(self, other: "RunFolder") -> None:
        if other.checkpoints.is_dir() and other.path.resolve() != self.path.resolve():
            shutil.copytree(other.checkpoints, self.checkpoints)

    def begin(self, settings: ClassifierSettings, encoder: Encoder, corpus: Corpus) -> None:
        """Store all that it takes to finish the run. `run.json` comes last, and marks it."""
        data: dict[str, Any] = {"origin": corpus.origin}
        for name in _SPLITS:
            data[name] = [[e.text, e.label, e.group] for e in getattr(corpus, name)]
        write_text(self.path / "data.json", json.dumps(data))
        if corpus.target is not None:
            corpus.target.save(self.path / "target.json")
        run = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"gramnet {version('gramnet')}",
            "settings": settings.model_dump(mode="json"),
            "encoder": asdict(encoder),
        }
        write_text(self.path / "run.json", json.dumps(run, indent=1))

    def description(self) -> tuple[ClassifierSettings, Encoder]:
        if not (self.path / "run.json").exists():
            raise InputError(f"{self.path}: not a classifier run's folder: it has no run.json")
        with self._reading("run.json") as path:
            run = json.loads(path.read_bytes())
            if run["version"] > VERSION:
                raise InputError(
                    f"{path}: has format version {run['version']}, from a newer gramnet; this one "
                    f"reads up to {VERSION}: upgrade it"
                )
            settings = ClassifierSettings.model_validate(run["settings"])
            return settings, _ENCODER.validate_python(run["encoder"])

    def corpus(self) -> Corpus:
        target_path = self.path / "target.json"
        target = Automaton.load(target_path) if target_path.exists() else None
        with self._reading("data.json") as path:
            data = json.loads(path.read_bytes())
            train, validation, test = ([Example(*row) for row in data[name]] for name in _SPLITS)
            return Corpus(train, validation, test, data["origin"], target)

    def metrics(self) -> dict[str, float]:
        with self._reading("metrics.json") as path:
            return {name: value + 0 for name, value in json.loads(path.read_bytes()).items()}

    def checkpoint(self, name: str) -> dict[str, Any]:
        with self._reading(f"checkpoints/{name}.ckpt") as path:
            with zipfile.ZipFile(path) as archive:  # torch doesn't verify the checksums.
                if archive.testzip() is not None:
                    raise ValueError("a checksum fails")
            return torch.load(path, map_location="cpu", weights_only=True)

    def trained(self) -> tuple[Network, dict[str, Any]]:
        """The chosen network, and the record of its training."""
        if not self.is_finished and not (self.checkpoints / "best.ckpt").exists():
            raise InputError(f"{self.path}: its training is unfinished: run resume={self.path}")
        stored = self.checkpoint("best")
        with self._reading("checkpoints/best.ckpt"), torch.random.fork_rng(devices=[]):
            shape = stored["hyper_parameters"]
            architecture = Architecture(**shape["architecture"])
            network = Network(architecture, shape["features"], shape["symbolic"])
            weights = {
                name.removeprefix("network."): value
                for name, value in stored["state_dict"].items()
                if name.startswith("network.")
            }
            network.load_state_dict(weights)
            return network.eval(), stored["callbacks"]["supervisor"]

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        path = self.path / name
        try:
            yield path
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{path}: damaged run folder: {error.strerror}") from error
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RuntimeError,
            UnpicklingError,
            zipfile.BadZipFile,
        ) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path}: damaged: {cause}") from error
