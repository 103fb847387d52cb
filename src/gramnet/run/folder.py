"""A run's folder: its stored format, and the rules that keep it from overwriting anything.

This file imports nothing heavy, so that `gramnet gather` starts at once.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from gramnet.errors import InputError
from gramnet.files import MAX_FILE_BYTES, write_text
from gramnet.parts import targets

FORMAT = "gramnet-run"
# Of the whole folder. Version 1 is a classifier's, without the keys that have defaults. Before
# version 3, a classifier has two labels and an acceptor.
VERSION = 3
AUTOMATON_KEYS = ("automaton/", "gng/", "time/extract")  # The metrics that go with automaton.json.
# Why a sweep's job failed. The second name is for a folder where the first is someone else's.
_FAILURE_FILES = ("error.txt", "gramnet_error.txt")
_FAILURE_HEADING = b"gramnet: this run failed\n"
# `run.json` marks a run that has begun, and `metrics.json` one that has finished.
_MARKS = ("run.json", "metrics.json")
_OTHER_FILES = (
    *("checkpoints", "figures", "data.json", "target.json", "grammar.pcfg", "grammar.cfg"),
    *(f"{name}.{kind}" for name in ("automaton", "nfa") for kind in ("json", "dot", "att", "syms")),
    *("report.html", "predictions.tsv", "predictions.*.mrg", "parses.jsonl", "hparams.yaml"),
    *("inputs.json", "calibration.json", "familiarity.json"),
)
_SCRATCH = re.compile(r"\.\d+\.(.+)")  # `files.replacing` writes here first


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
    def grammar(self) -> Path:
        return self.path / "grammar.cfg"

    @property
    def holds_a_run(self) -> bool:
        return any((self.path / name).exists() for name in _MARKS)

    @property
    def is_trained(self) -> bool:
        return self.is_finished or (self.checkpoints / "best.ckpt").exists()

    @property
    def is_finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    @property
    def was_launched(self) -> bool:
        """Whether `gramnet train` started a job here, even one that failed at once."""
        return is_our_hydra_record(self.path / ".hydra" / "hydra.yaml")

    @property
    def failure(self) -> Path | None:
        """The file that says why this job of a sweep failed, if it did."""
        paths = (self.path / name for name in _FAILURE_FILES)
        ours = (p for p in paths if p.is_file() and p.read_bytes().startswith(_FAILURE_HEADING))
        return next(ours, None)

    def store_failure(self, cause: str) -> None:
        first, second = (self.path / name for name in _FAILURE_FILES)
        path = self.failure or (second if first.exists() else first)
        path.write_bytes(_FAILURE_HEADING + f"{cause.strip()}\n".encode(errors="replace"))

    def obstacle(self) -> str | None:
        """Why a new run can't have this folder."""
        if self.holds_a_run and ((self.path / "hparams.yaml").exists() or not self.is_finished):
            return f"{self.path} already holds a run"
        if self.path.exists() and not self.path.is_dir():
            return f"{self.path} is a file, not a folder"
        found = next(
            (path for name in (*_MARKS, *_OTHER_FILES) for path in self.path.glob(name)), None
        )
        return f"the run would overwrite {found}" if found else None

    @contextmanager
    def all_or_nothing(self) -> Iterator["RunFolder"]:
        """Yield a scratch folder. Its files move here if the block succeeds, the marks last."""
        if obstacle := self.obstacle():
            raise InputError(f"{obstacle}: choose another folder")
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=self.path) as scratch:
            yield RunFolder(Path(scratch))
            names = {path.name for path in Path(scratch).iterdir()}
            for name in [*names.difference(_MARKS), *_MARKS]:
                Path(scratch, name).rename(self.path / name)

    def begin(self, settings: Mapping[str, Any], encoder: Any, data: Any) -> None:
        """Store all that it takes to finish the run. All three are plain values."""
        write_text(self.path / "data.json", json.dumps(data))
        run = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"gramnet {version('gramnet')}",
            "settings": settings,
            "encoder": encoder,
        }
        write_text(self.path / "run.json", json.dumps(run, indent=1))

    def store_automaton(self, automaton: Any) -> None:
        is_moore = {*map(type, getattr(automaton, "labels", ()))} - {bool}
        for suffix in (".json", ".dot") if is_moore else (".json", ".dot", ".att"):
            automaton.save(self.automaton.with_suffix(suffix))

    def undo_begin(self) -> None:
        for name in ("run.json", "data.json", "target.json", "hparams.yaml"):
            (self.path / name).unlink(missing_ok=True)

    def take_checkpoints_of(self, earlier: "RunFolder") -> None:
        """Copy them here, unless they are here, and delete what a killed run half wrote."""
        if earlier.checkpoints.is_dir() and earlier.path.resolve() != self.path.resolve():
            shutil.copytree(earlier.checkpoints, self.checkpoints)
        ours = (*_MARKS, *_OTHER_FILES, "checkpoints/*.ckpt", "figures/*.svg")
        for path in [*self.path.glob(".*"), *self.path.glob("*/.*")]:
            scratch = _SCRATCH.fullmatch(path.name)
            if scratch and any(map(path.with_name(scratch[1]).match, ours)):
                path.unlink()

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

    @contextmanager
    def reading_run(self) -> Iterator[dict[str, Any]]:
        """The same for `run.json`, whose version is checked."""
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
        with self.reading_run() as run:
            return str(run["settings"]["task"])

    def metrics(self) -> dict[str, float]:
        with self.reading("metrics.json") as metrics:
            return TypeAdapter(dict[str, int | float]).validate_python(metrics)

    def refuse_imports(self, settings: object) -> None:
        """Call this, unless the user trusts the run, on the settings that will be instantiated."""
        if names := list(dict.fromkeys(targets(settings))):
            raise InputError(
                f"{self.path}: the run names {', '.join(names)}, and importing that runs code. If "
                "you trust it, say so: trust=true to gramnet train, --trust to the other commands, "
                "or trust=True in Python"
            )

    def input_digests(self) -> dict[str, str]:
        """A digest of each input, since one file's name can stand for other data later."""
        if not (self.path / "inputs.json").exists():
            return {}
        with self.reading("inputs.json") as digests:
            return dict(digests)

    def store_input_digests(self, digests: Mapping[str, str]) -> None:
        if digests:
            text = json.dumps(digests, indent=1, sort_keys=True)
            write_text(self.path / "inputs.json", text + "\n")


def is_our_hydra_record(path: Path) -> bool:
    """Whether gramnet wrote this `hydra.yaml` or `multirun.yaml`, and not another program."""
    return path.is_file() and bool(re.search(rb"_target_: gramnet\.\S*Guard", path.read_bytes()))


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def digest_of_files(path: Path) -> str | None:
    """Of a file, or of a folder's files. None for a pipe, or for what the reader will refuse."""
    digests = []
    try:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                with file.open("rb") as content:
                    digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    except OSError:
        return None
    return digest_of(digests) if digests else None
