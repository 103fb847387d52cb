"""What every experiment that trains does: settle its settings, fit an estimator, write the run."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser

from gramnet.errors import InputError
from gramnet.parts import made, maker_of
from gramnet.run.estimator import (
    Model,
    PreparedData,
    checked_settings,
    fitted_in,
    stored_settings,
)
from gramnet.run.folder import RunFolder
from gramnet.run.overwriting import holds_a_run
from gramnet.run.reuse import reused_settings
from gramnet.run.terminal import print_notes

# Says whether Ctrl-C cut it short, which keeps its best automaton so far.
_Extract = Callable[[Model, Any], bool]


class Job(Generic[Model]):
    """`earlier` is the run that `resume` or `from_run` names, whose data this one takes."""

    def __init__(self, estimator: type[Model], config: dict[str, Any], path: Path):
        self._estimator, self._folder = estimator, RunFolder(path)
        self.earlier: RunFolder | None = None
        self.has_new_test_set = False
        self.settings: Any
        if config["resume"] is not None and config["from_run"] is not None:
            raise InputError("give from_run or resume, not both")
        if config["resume"] is None and config["from_run"] is None:
            self.settings = checked_settings(estimator, config)
        else:
            self.earlier, keys = RunFolder(Path(config["resume"] or config["from_run"])), _given()
            stored = stored_settings(estimator, self.earlier)
            self.settings = reused_settings(self.earlier, stored, config, keys)
            if config["from_run"] is not None:
                self.earlier.best_checkpoint()  # Says so if there is no network to take.
                self.has_new_test_set = "data.test" in keys and bool(self.settings.data.test)
                for key in ("group_column", "item_column"):
                    now, before = (getattr(s.data, key, None) for s in (self.settings, stored))
                    if now != before and not self.has_new_test_set:
                        raise InputError(
                            f"a run keeps no other columns: give data.test with data.{key}"
                        )
        self.settings.torch_device()  # Refuses a device that isn't there.

    def run(
        self, prepare: Callable[["Job"], PreparedData], extract: _Extract[Model] | None = None
    ) -> dict[str, float]:
        """Fit or take the earlier network, extract, and write the run. Return its metrics."""
        folder = self._folder
        if folder.is_finished:
            print(f"{folder.path} is already finished; nothing was changed.", file=sys.stderr)
        elif self._write_run(prepare(self), extract):
            print(f"{folder.path} has the best automaton so far.", file=sys.stderr)
            raise KeyboardInterrupt
        return folder.metrics()

    def _write_run(self, data: PreparedData, extract: _Extract[Model] | None) -> bool:
        settings, folder = self.settings, self._folder
        print_notes(data.notes)
        callbacks = [] if settings.from_run else _instances("callbacks", settings.callbacks)
        loggers = _instances("logger", settings.logger)
        is_new = not holds_a_run(folder.path)
        if self.earlier is not None:
            folder.copy_checkpoints_from(self.earlier)
        try:
            with fitted_in(folder, self._estimator, data, callbacks, loggers, print_notes) as model:
                return extract is not None and extract(model, settings)
        except KeyboardInterrupt:
            resume = f"resume={shlex.quote(str(folder.path))}"
            print(f"Interrupted. To finish the run: {resume}", file=sys.stderr)
            raise
        except Exception:
            if is_new and not folder.checkpoints.exists():  # Let the mended command have it.
                folder.take_back()
            raise


def _instances(key: str, parts: dict[str, Any]) -> list[Any]:
    return [made(maker_of(part, {}), f"{key}.{name}") for name, part in parts.items()]


def _given() -> list[str]:
    """The keys that this job's command line sets."""
    overrides = OverridesParser.create().parse_overrides([*HydraConfig.get().overrides.task])
    return [override.key_or_group for override in overrides]
