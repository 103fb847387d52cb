"""An experiment that trains: settle its settings, fit the estimator, write the run.

`gramnet train` comes in here, and takes the same private steps as `fit` and `save`.
"""

import shlex
import sys
from pathlib import Path
from typing import Any

from gramnet.errors import InputError
from gramnet.parts import made, maker_of
from gramnet.run.estimator import Data, Estimator, best_checkpoint
from gramnet.run.folder import RunFolder
from gramnet.run.report.board import writing_board
from gramnet.run.saving import write_results
from gramnet.run.settings import COLUMN_KEYS, Extracting
from gramnet.run.terminal import print_summary
from gramnet.run.training.loop import Checkpoints
from gramnet.sections import checked, dotted

_TEST_FILE_COLUMNS = ("group_column", "item_column")
# Any other key made the network, or decided which sentences it may be tested on.
_MAY_CHANGE = {
    "resume": {"device", "backend", "data.cache"},
    "from_run": {"device", "backend", "from_run", "name", "seed", "extract", "model.couplings"}
    | {
        f"data.{key}" for key in ("test", "cache", "conventions", *_TEST_FILE_COLUMNS, *COLUMN_KEYS)
    },
}


def run_experiment(
    kind: type[Estimator], config: dict[str, Any], path: Path, given_keys: list[str]
) -> float:
    """Return the figure that a search maximises. `given_keys` are those of the command line."""
    folder, earlier = RunFolder(path), None
    if config["resume"] is not None and config["from_run"] is not None:
        raise InputError("give from_run or resume, not both")
    if config["resume"] is None and config["from_run"] is None:
        settings: Any = checked(kind._settings_class, config)
    else:
        earlier = RunFolder(Path(config["resume"] or config["from_run"]))
        settings = _reused_settings(earlier, kind._stored_settings(earlier), config, given_keys)
    settings.torch_device()  # It refuses a device that isn't there.

    data = (
        kind._data_class.stored(earlier, settings) if earlier else kind._data_class.read(settings)
    )
    if config["from_run"] is not None and "data.test" in given_keys and settings.data.test:
        data = data.with_test_file()
    if folder.is_finished:
        print(f"{path} is already finished; nothing was changed.", file=sys.stderr)
    elif _write_run(kind, data, folder, earlier):
        print(f"{path} has the best automaton so far.", file=sys.stderr)
        raise KeyboardInterrupt
    summary = kind._summary(settings, folder.metrics())
    print_summary(summary.header, summary.rows, path, *summary.remarks, data.caveat)
    return summary.objective


def _write_run(
    kind: type[Estimator], data: Data, folder: RunFolder, earlier: RunFolder | None
) -> bool:
    """Return whether Ctrl-C cut extraction short."""
    settings, notes = data.settings, data.notes
    if settings.data.train or settings.data.test:  # A misread file should show before training.
        print(*notes, sep="\n", flush=True)
    callbacks = [] if settings.from_run else _instances("callbacks", settings.callbacks)
    loggers = _instances("logger", settings.logger)
    is_new = not folder.holds_a_run
    if earlier is not None:
        folder.take_checkpoints_of(earlier)
    try:
        data.store(folder)
        with writing_board(folder.path) as board:
            saving = Checkpoints(folder.checkpoints)
            model = kind._of_settings(
                settings, callbacks=[saving, *callbacks], logger=[board, *loggers]
            )
            if folder.is_trained:
                model._restore(data, folder)
            else:
                model._fit(data)
            interrupted = _extract(model, getattr(settings, "extract", None))
            notes = write_results(model, folder, board, settings.report)
            if notes and not settings.report:
                print(*notes, sep="\n")
    except KeyboardInterrupt:
        resume = f"resume={shlex.quote(str(folder.path))}"
        print(f"Interrupted. To finish the run: {resume}", file=sys.stderr)
        raise
    except Exception:
        if is_new and not folder.checkpoints.exists():  # The corrected command can have the folder.
            folder.undo_begin()
        raise
    return interrupted


def _extract(model: Any, wanted: Extracting | None) -> bool:
    """Read off the network what the `extract` section asks. Return whether Ctrl-C cut it short."""
    if wanted is None or not wanted.enabled:
        return False
    if wanted.wants_automaton and model.extract(**wanted.keywords).interrupted:
        return True
    return wanted.grammar and model.extract_grammar(wanted.seconds, wanted.max_length).interrupted


def _instances(key: str, parts: dict[str, Any]) -> list[Any]:
    return [made(maker_of(part, {}), f"{key}.{name}") for name, part in parts.items()]


def _reused_settings(
    earlier: RunFolder, stored: Any, config: dict[str, Any], given_keys: list[str]
) -> Any:
    """Under `resume` or `from_run`: the stored settings, with the keys of the command line."""
    how = "from_run" if config["resume"] is None else "resume"
    if "experiment" in given_keys and "name" not in given_keys and config["name"] != stored.name:
        raise InputError(f"experiment={config['name']}, but {earlier.path} ran {stored.name}")

    values = stored.model_dump(mode="json")
    keys = {*given_keys, "from_run"} if how == "from_run" else set(given_keys) - {"resume"}
    if how == "from_run" and config["task"] == stored.task:
        keys.add("extract")  # Extracting anew is what from_run is for.
    if values["data"].get("model"):
        keys.add("data.cache")  # Where we write is up to this command.
    for key in keys | {"logger", "report", "trust"}:
        section, name = [*key.split("."), ""][:2]
        if name and name in config.get(section, ()):
            values.setdefault(section, {})[name] = config[section][name]
        elif key in config:
            values[key] = config[key]
    settings = checked(type(stored), values)
    before, now = (dotted(each.model_dump(mode="json")) for each in (stored, settings))
    for key in before | now:
        is_fixed = _MAY_CHANGE[how].isdisjoint({key, key.partition(".")[0]})
        if is_fixed and now.get(key) != before.get(key):
            raise InputError(
                f"{key} can't change under {how}: {earlier.path} has {before.get(key)}"
            )
    if how == "from_run":
        best_checkpoint(earlier)  # It says so if there is no network to take.
        has_new_test_file = "data.test" in given_keys and settings.data.test
        for key in (f"data.{name}" for name in _TEST_FILE_COLUMNS):
            if now.get(key) != before.get(key) and not has_new_test_file:
                raise InputError(f"{key} needs the original file: give data.test too")

    if not settings.trust:
        # The user's own config may name the same parts, and so vouch for them.
        named = dotted(config)
        used = ("model",) if how == "from_run" else ("model", "training", "callbacks")
        parts = (
            (f"{section}.{name}", part)
            for section in used
            for name, part in values[section].items()
        )
        earlier.refuse_imports(
            [part for key, part in parts if not dotted({key: part}).items() <= named.items()]
        )
    return settings
