"""`gramnet train`: let Hydra compose the config, guard the run's folder, start the task."""

import argparse
import json
import math
import os
import re
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TextIO, cast

import hydra
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gramnet.cli.overrides import as_typed, check_sweep_size, check_users_configs
from gramnet.errors import InputError
from gramnet.files import config_folder
from gramnet.parts import targets
from gramnet.run.folder import RunFolder, digest_of_files, is_our_hydra_record
from gramnet.sections import dotted
from gramnet.tasks import run_task

_INPUT_KEYS = (
    "data.train",
    "data.test",
    "data.target",
    "parser.grammar",
    "parser.sentences",
    "parser.preferences",
)
_MODULE_PATH = "GRAMNET_MODULE_PATH"  # tells a launcher's workers where the user's classes are


class _Refusal(SystemExit):
    """Ends the launch at once. Hydra would preface an `Exception`, or turn it into a warning."""


class _Sweep(NamedTuple):
    folder: Path
    is_search: bool
    earlier_failures: list[Path]  # of other sweeps, further down in the folder


_SWEEPS: list[_Sweep] = []  # this launch's, if it is one


class FolderGuard(Callback):
    """Refuses a folder before Hydra writes there, if anything in it would be overwritten."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(str(config.hydra.run.dir))
        if config.resume is not None and not Path(str(config.resume), "run.json").is_file():
            raise _Refusal(f"resume={config.resume}: no run.json there, so nothing to resume")
        if _resumes_in_place(config, folder):
            config.hydra.output_subdir = None  # Keep the first start's record.
        elif obstacle := _obstacle(folder) or _others_record(folder, config.hydra.output_subdir):
            raise _Refusal(obstacle)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        folder = Path(str(config.hydra.sweep.dir))
        for path in (folder / "multirun.yaml", folder / "optimization_results.yaml"):
            if path.exists() and not is_our_hydra_record(folder / "multirun.yaml"):
                raise _Refusal(f"the sweep would overwrite {path}: choose another hydra.sweep.dir")
        # The jobs' names aren't known yet, so any folder at their depth may be one of theirs.
        pattern = str(OmegaConf.to_container(config.hydra.sweep)["subdir"])  # type: ignore[index, call-overload]
        for job in map(RunFolder, folder.glob("*/" * (1 + pattern.strip("/").count("/")))):
            if job.holds_a_run:
                raise _Refusal(f"{folder} already holds a sweep: choose another hydra.sweep.dir")
            if obstacle := _others_record(job.path, config.hydra.output_subdir, "sweep"):
                raise _Refusal(obstacle)
            if job.failure:
                job.failure.unlink()
        _SWEEPS.append(_Sweep(folder, _is_search(config.hydra), _failures(folder)))


def run_job(config: DictConfig) -> float:
    """Run one job, and return the figure that a sweeper maximises."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        with FileLock(folder / ".lock", timeout=0), _ignoring_broken_pipe():
            is_new = not _resumes_in_place(config, folder)
            if is_new and (obstacle := _obstacle(folder)):
                raise InputError(obstacle)  # Another job came first, since FolderGuard looked.
            values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
            task = _stored("task", values["resume"], values["from_run"], values["task"])
            given = OverridesParser.create().parse_overrides([*HydraConfig.get().overrides.task])
            with _user_modules(values), _recording_inputs(values, RunFolder(folder), is_new):
                return run_task(str(task), values, folder, [each.key_or_group for each in given])
    except Timeout:
        raise _Refusal(f"{folder}: another run is writing there now") from None
    except Exception as error:
        is_input_error = isinstance(error, InputError)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            RunFolder(folder).store_failure(
                str(error) if is_input_error else traceback.format_exc()
            )
            if _is_search(HydraConfig.get()):
                raise  # The sweeper counts a failed trial.
            return math.nan  # Hydra would name the first failure alone.
        if is_input_error:
            raise _Refusal(str(error)) from error
        raise


@contextmanager
def _recording_inputs(config: dict[str, Any], folder: RunFolder, is_new: bool) -> Iterator[None]:
    """Write `inputs.json` before training, and delete it if the run never begins."""
    if is_new:
        earlier, values = config["resume"] or config["from_run"], dotted(config)
        digests = RunFolder(Path(str(earlier))).input_digests() if earlier else {}
        for key in ("data.test",) if earlier else _INPUT_KEYS:
            if isinstance(values.get(key), str) and (digest := digest_of_files(Path(values[key]))):
                digests[key] = digest
        folder.store_input_digests(digests)
    try:
        yield
    finally:
        if not folder.holds_a_run:
            (folder.path / "inputs.json").unlink(missing_ok=True)


def run(arguments: list[str]) -> None:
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
        stack.enter_context(_ignoring_broken_pipe())
        stack.callback(setattr, sys, "argv", sys.argv)
        sys.argv = [sys.argv[0], *arguments]  # Hydra reads its arguments nowhere else.
        try:
            hydra.main(str(config_folder()), "train", version_base="1.3")(run_job)()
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
    for folder, is_search, earlier_failures in _SWEEPS:
        files = [path for path in _failures(folder) if path not in earlier_failures]
        causes = [f"\n  {f.parent}: {f.read_text('utf-8').splitlines()[-1]}" for f in files]
        message = f"{len(files)} of the sweep's runs failed; each has its error.txt:"
        if files and (is_fatal or not is_search):
            raise InputError(message + "".join(causes))
        if files:
            print(f"gramnet: warning: {message}{''.join(causes)}", file=sys.stderr)


def _failures(folder: Path) -> list[Path]:
    ours = (path for path in folder.rglob("*error.txt") if RunFolder(path.parent).failure == path)
    return sorted(ours, key=lambda path: (len(str(path)), path))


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


def _obstacle(path: Path) -> str | None:
    folder = RunFolder(path)
    if obstacle := folder.obstacle():
        is_unfinished = folder.holds_a_run and not folder.is_finished
        way_on = f", or finish it with resume={path}" if is_unfinished else ""
        return f"{obstacle}: choose another hydra.run.dir{way_on}"
    return None


def _others_record(folder: Path, subfolder: str | None, mode: str = "run") -> str | None:
    """A message, if Hydra would write its record of a job over that of another program."""
    if subfolder is not None and not is_our_hydra_record(folder / subfolder / "hydra.yaml"):
        for name in ("config.yaml", "hydra.yaml", "overrides.yaml"):
            if (path := folder / subfolder / name).exists():
                return f"the {mode} would overwrite {path}: choose another hydra.{mode}.dir"
    return None


def _resumes_in_place(config: DictConfig, folder: Path) -> bool:
    return config.resume is not None and folder.resolve() == Path(str(config.resume)).resolve()


def _config_message(message: str) -> str:
    if unknown := re.match(r"Could not override '([^']+)'", message):
        return f"unknown key {unknown[1]}; `gramnet train --cfg job` lists the keys"
    return " ".join(message.split("Config search path")[0].split())


class _IgnoringBrokenPipe:
    """Standard output, which drops what it is given once its reader has left."""

    def __init__(self, stream: TextIO):
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)


def _ignoring_broken_pipe() -> AbstractContextManager[object]:
    """A run's results are its files, so it goes on after `| head` has seen enough."""
    return redirect_stdout(cast(TextIO, _IgnoringBrokenPipe(sys.stdout)))
