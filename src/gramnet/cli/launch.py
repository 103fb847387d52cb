"""Hydra's entry point: compose the config, guard the run's folder, start the task."""

import argparse
import json
import math
import os
import re
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import hydra
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gramnet.cli.overrides import as_typed, check_sweep_size, check_users_configs
from gramnet.errors import InputError
from gramnet.parts import targets
from gramnet.run.config_folder import config_folder
from gramnet.run.input_digests import recording_inputs
from gramnet.run.overwriting import FAILURE_FILE, obstacle
from gramnet.run.terminal import outlasting_the_reader

TASKS = {
    "classifier": "gramnet.tasks.classifier.experiment",
    "language_model": "gramnet.tasks.language_model.experiment",
    "treebank": "gramnet.tasks.treebank.experiment",
    "parse": "gramnet.tasks.parse.experiment",
    "selman1985": "gramnet.tasks.parse.selman1985",
}

_MODULE_PATH = "GRAMNET_MODULE_PATH"  # tells a launcher's workers where the user's classes are


class _Refusal(SystemExit):
    """Ends the launch at once. Hydra would preface an `Exception`, or turn it into a warning."""


class FolderGuard(Callback):
    """Refuses a folder that holds a run before Hydra writes there, and lists a sweep's failures."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(str(config.hydra.run.dir))
        if config.resume is not None and not Path(str(config.resume), "run.json").is_file():
            raise _Refusal(f"resume={config.resume}: no run.json there, so nothing to resume")
        if _resumes_in_place(config, folder):
            config.hydra.output_subdir = None  # Keep the first start's record.
        elif in_the_way := _obstacle(folder):
            raise _Refusal(in_the_way)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(str(config.hydra.sweep.dir))
        if folder.is_dir() and any(map(obstacle, folder.glob("*/"))):
            raise _Refusal(f"{folder} already holds a sweep: choose another hydra.sweep.dir")
        for stale in folder.glob(f"*/{FAILURE_FILE}"):
            if (stale.parent / ".hydra").is_dir():
                stale.unlink()
        _SWEEPS.append((folder, _is_search(config.hydra)))


_SWEEPS: list[tuple[Path, bool]] = []  # this launch's folder, and whether it is a search


def run_task(config: DictConfig) -> float:
    """Run one job, and return the figure that a sweeper maximises."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        with FileLock(folder / ".lock", timeout=0), outlasting_the_reader():
            is_new = not _resumes_in_place(config, folder)
            if is_new and (in_the_way := _obstacle(folder)):
                raise InputError(in_the_way)  # Another job came first, since FolderGuard looked.
            values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
            task = _task_module(values)
            with _user_modules(values), recording_inputs(values, folder, is_new):
                return task.run(values, folder)
    except Timeout:
        raise _Refusal(f"{folder}: another run is writing there now") from None
    except Exception as error:
        is_input_error = isinstance(error, InputError)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            cause = str(error) if is_input_error else traceback.format_exc()
            (folder / FAILURE_FILE).write_text(cause.strip() + "\n", encoding="utf-8")
            if _is_search(HydraConfig.get()):
                raise  # The sweeper counts a failed trial.
            return math.nan  # Hydra would name the first failure alone.
        if is_input_error:
            raise _Refusal(str(error)) from error
        raise


def launch(arguments: list[str]) -> None:
    token = secrets.token_hex(3)  # Tells apart runs that start in the same second.
    OmegaConf.register_new_resolver("launch_token", lambda: token, replace=True)
    OmegaConf.register_new_resolver("first_given", _first_given, replace=True)
    OmegaConf.register_new_resolver("stored", _stored, replace=True)
    # Hydra takes no flag between overrides.
    arguments = sorted(map(as_typed, arguments), key=lambda a: a not in ("-m", "--multirun"))
    check_sweep_size(arguments)
    arguments = _with_the_earlier_experiment(arguments)
    flags = argparse.ArgumentParser("gramnet train", add_help=False, allow_abbrev=False)
    flags.add_argument("--config-dir", "-cd", type=Path, default=None)
    flags.add_argument("-c", "--cfg")  # or it would be taken for -cd
    if (users := flags.parse_known_args(arguments)[0].config_dir) is not None:
        check_users_configs(users)
    modules = os.pathsep.join(str(path.resolve()) for path in (users, Path()) if path)
    _SWEEPS.clear()
    with ExitStack() as stack:
        # With full errors, they come back here, to be worded once.
        stack.enter_context(env_override({"HYDRA_FULL_ERROR": "1", _MODULE_PATH: modules}))
        stack.enter_context(outlasting_the_reader())
        stack.callback(setattr, sys, "argv", sys.argv)
        sys.argv = [sys.argv[0], *arguments]  # Hydra reads its arguments nowhere else.
        try:
            hydra.main(str(config_folder()), "train", version_base="1.3")(run_task)()
        except _Refusal as refusal:
            raise InputError(str(refusal)) from None
        except (HydraException, OmegaConfBaseException) as error:
            raise InputError(_config_message(str(error))) from error
        except ValueError:  # Optuna's, if no trial ended well
            _report_failures(is_fatal=True)
            raise
        _report_failures(is_fatal=False)


def _with_the_earlier_experiment(arguments: list[str]) -> list[str]:
    """Another task's keys exist only in its own experiment, which has the task's name."""
    given = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    key = next((key for key in ("resume", "from_run") if key in given), None)
    if key is None or "experiment" in given:
        return arguments
    earlier = given[key].split(",")[0].strip("'")
    if (task := _stored("task", earlier, None, "classifier")) == "classifier":
        return arguments
    names = [] if "name" in given else ["name='${stored:name,${resume},${from_run},run}'"]
    place = arguments.index(f"{key}={given[key]}")  # Overrides must stand together.
    return [*arguments[:place], f"experiment={task}", *names, *arguments[place:]]


def _report_failures(is_fatal: bool) -> None:
    """A failed run fails its sweep, but a failed trial doesn't fail a search."""
    for folder, is_search in _SWEEPS:
        files = sorted(folder.rglob(FAILURE_FILE), key=lambda path: (len(str(path)), path))
        causes = [f"\n  {f.parent}: {f.read_text('utf-8').splitlines()[-1]}" for f in files]
        message = f"{len(files)} of the sweep's runs failed; each has its {FAILURE_FILE}:"
        if files and (is_fatal or not is_search):
            raise InputError(message + "".join(causes))
        if files:
            print(f"gramnet: warning: {message}{''.join(causes)}", file=sys.stderr)


def _task_module(values: dict[str, Any]) -> Any:
    """A task's module has `run(config, folder) -> float`."""
    task = _stored("task", values["resume"], values["from_run"], values["task"])
    if str(task) not in TASKS:
        raise InputError(f"task={task}: no such task; start from one of gramnet's experiments")
    return import_module(TASKS[str(task)])


def _stored(key: str, resume: object, from_run: object, otherwise: object) -> object:
    """A setting of the earlier run, if there is one. Opening it properly names any damage."""
    try:
        earlier = Path(str(_first_given(resume, from_run)), "run.json")
        value = str(json.loads(earlier.read_bytes())["settings"][key])
        return re.sub(r"[/\\$]|^\.", "_", value)  # It may name a folder, but none elsewhere.
    except (OSError, ValueError, LookupError, TypeError, StopIteration):
        return otherwise


def _is_search(hydra_config: Any) -> bool:
    return not hydra_config.sweeper["_target_"].endswith("BasicSweeper")


def _first_given(*values: object) -> object:
    return next(value for value in values if value is not None)


@contextmanager
def _user_modules(values: dict[str, Any]) -> Iterator[None]:
    """Let a `_target_` name a module in the --config-dir or in the working folder.

    Other runs don't look there, since a library's optional import would run what it found.
    """
    before, modules = list(sys.path), {name.partition(".")[0] for name in targets(values)}
    if values["trust"] or not all(name in sys.modules or find_spec(name) for name in modules):
        sys.path += filter(None, os.environ.get(_MODULE_PATH, "").split(os.pathsep))
    try:
        yield
    finally:
        sys.path[:] = before


def _obstacle(folder: Path) -> str | None:
    if in_the_way := obstacle(folder):
        resumable = (folder / "run.json").exists() and not (folder / "metrics.json").exists()
        way_on = f", or finish it with resume={folder}" if resumable else ""
        return f"{in_the_way}: choose another hydra.run.dir{way_on}"
    return None


def _resumes_in_place(config: DictConfig, folder: Path) -> bool:
    return config.resume is not None and folder.resolve() == Path(str(config.resume)).resolve()


def _config_message(message: str) -> str:
    if unknown := re.match(r"Could not override '([^']+)'", message):
        return f"unknown key {unknown[1]}; `gramnet train --cfg job` lists the keys"
    return " ".join(message.split("Config search path")[0].split())
