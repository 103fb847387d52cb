"""Hydra's entry point: compose the config, guard the run's folder, start the task."""

import os
import re
import secrets
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import hydra
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gramnet.errors import InputError

# Each is a module here, with `run(config, folder) -> float`.
TASKS = ("classifier", "parse", "selman1985")
# What runs write, besides run.json and metrics.json.
_RESULTS = (
    *("checkpoints", "figures", "automaton.*", "nfa.*", "data.json", "target.json"),
    *("report.html", "predictions.tsv", "parses.jsonl", "hparams.yaml"),
)


def config_folder() -> Path:
    """The checkout's `conf/` if this is a checkout, else the copy in the wheel."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def run_task(config: DictConfig) -> float:
    """Run one job, and return the figure that a sweeper maximises."""
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    if values["task"] not in TASKS:
        raise InputError(f"task={values['task']}: choose from {', '.join(TASKS)}")
    task = import_module(f"gramnet.experiments.{values['task']}")
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        with FileLock(folder / ".lock", timeout=0):
            if not _resumes_in_place(config, folder) and (obstacle := _obstacle(folder)):
                raise InputError(obstacle)  # Another job came first, since FolderGuard looked.
            return task.run(values, folder)
    except Timeout:
        raise _Refusal(f"{folder}: another run is writing there now") from None
    except InputError as error:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            raise  # Hydra says which job it was.
        raise _Refusal(str(error)) from error


def given_keys() -> list[str]:
    """The keys that this job's command line sets."""
    parser = OverridesParser.create()
    return [
        given.key_or_group for given in parser.parse_overrides([*HydraConfig.get().overrides.task])
    ]


class _Refusal(BaseException):
    """Carries an error through Hydra, which prefaces an `Exception`, or turns it into a warning."""


class FolderGuard(Callback):
    """Refuses a folder that holds a run, before Hydra writes its own files there."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.run.dir)
        if config.resume is not None and not Path(str(config.resume), "run.json").is_file():
            raise _Refusal(f"resume={config.resume}: no run.json there, so nothing to resume")
        if _resumes_in_place(config, folder):
            config.hydra.output_subdir = None  # Keep the first start's record.
        elif obstacle := _obstacle(folder):
            raise _Refusal(obstacle)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        if folder.is_dir() and any(map(_obstacle, folder.glob("*/"))):
            raise _Refusal(f"{folder} already holds a sweep: choose another hydra.sweep.dir")


def _obstacle(folder: Path) -> str | None:
    """Why a new run can't have this folder: it would overwrite something."""
    if (folder / "run.json").exists() or (folder / "metrics.json").exists():
        return (
            f"{folder} already holds a run: choose another hydra.run.dir, delete it, "
            f"or finish it with resume={folder}"
        )
    if folder.exists() and not folder.is_dir():
        return f"{folder} is a file, not a folder: choose another hydra.run.dir"
    found = next((path for pattern in _RESULTS for path in folder.glob(pattern)), None)
    return f"the run would overwrite {found}: choose another hydra.run.dir" if found else None


def _resumes_in_place(config: DictConfig, folder: Path) -> bool:
    return config.resume is not None and folder.resolve() == Path(str(config.resume)).resolve()


def _quoted(argument: str) -> str:
    """Quote a plain value that Hydra's grammar rejects, such as a path with an accent."""
    # Shells leave ~ alone after a dotted key.
    argument = re.sub(r"(?<=[=,])~(?=/)", lambda _: str(Path.home()), argument)
    if not (match := re.fullmatch(r"(\+{0,2}[\w.]+)=([^\[{'\"].*)", argument)):
        return argument
    try:
        OverridesParser.create().parse_override(argument)
    except HydraException:
        values = (value.replace("'", "\\'") for value in match[2].split(","))
        return f"{match[1]}=" + ",".join(f"'{value}'" for value in values)
    return argument


def launch(arguments: list[str]) -> None:
    token = secrets.token_hex(3)  # Tells apart runs that start in the same second.
    OmegaConf.register_new_resolver("launch_token", lambda: token, replace=True)
    OmegaConf.register_new_resolver(
        "first_given", lambda *values: next(v for v in values if v is not None), replace=True
    )
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Errors come back here, to be worded once.
    sys.argv[1:] = map(_quoted, arguments)
    try:
        hydra.main(str(config_folder()), "train", version_base="1.3")(run_task)()
    except _Refusal as refusal:
        raise InputError(str(refusal)) from None
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_config_message(str(error))) from error


def _config_message(message: str) -> str:
    if unknown := re.match(r"Could not override '([^']+)'", message):
        return f"unknown key {unknown[1]}; `gramnet train --cfg job` lists the keys"
    return " ".join(message.split("Config search path")[0].split())
