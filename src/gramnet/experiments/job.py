"""What every experiment that trains does: settle its settings, fit an estimator, write the run."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser

from gramnet.errors import InputError
from gramnet.estimators.estimator import Estimator, PreparedData
from gramnet.experiments.terminal import print_notes
from gramnet.parts import made, maker_of
from gramnet.runs.folder import RunFolder
from gramnet.runs.overwriting import holds_a_run
from gramnet.runs.reuse import reused_settings
from gramnet.runs.tensorboard import open_board
from gramnet.sections import checked
from gramnet.training.checkpoints import Checkpoints

Model = TypeVar("Model", bound=Estimator)


class Job(Generic[Model]):
    """`earlier` is the run that `resume` or `from_run` names, whose data this one takes."""

    def __init__(self, estimator: type[Model], config: dict[str, Any], path: Path):
        self._estimator, self.folder = estimator, RunFolder(path)
        self.earlier: RunFolder | None = None
        self.has_new_test_set = False
        self.was_cut_short = False  # by Ctrl-C in extraction, which keeps its best so far
        self.settings: Any
        if config["resume"] is not None and config["from_run"] is not None:
            raise InputError("give from_run or resume, not both")
        if config["resume"] is None and config["from_run"] is None:
            self.settings = checked(estimator._kind, config)
        else:
            self.earlier, keys = RunFolder(Path(config["resume"] or config["from_run"])), _given()
            stored = estimator._stored_settings(self.earlier)
            self.settings = reused_settings(self.earlier, stored, config, keys)
            if config["from_run"] is not None:
                self.earlier.checkpoint("best")  # Says so if there is no network to take.
                self.has_new_test_set = "data.test" in keys and bool(self.settings.data.test)
        self.settings.torch_device()  # Refuses a device that isn't there.

    def has_work(self) -> bool:
        if self.folder.is_finished:
            print(f"{self.folder.path} is already finished; nothing was changed.", file=sys.stderr)
        return not self.folder.is_finished

    @contextmanager
    def fitted(self, data: PreparedData) -> Iterator[Model]:
        """Fit, or take the earlier network. When the block ends, write the run's results."""
        settings, folder = self.settings, self.folder
        print_notes(data.notes)
        callbacks = [] if settings.from_run else _instances("callbacks", settings.callbacks)
        loggers = _instances("logger", settings.logger)
        is_new = not holds_a_run(folder.path)
        if self.earlier is not None:
            folder.copy_checkpoints_from(self.earlier)
        data.store(folder)
        board = open_board(folder.path)
        model = self._estimator._of(
            settings,
            callbacks=[Checkpoints(folder.checkpoints), *callbacks],
            logger=[board, *loggers],
        )
        try:
            yield model._restore(data, folder) if folder.is_trained else model.fit(data)
            with model._threads(settings):
                print_notes(model._write_results(folder, board))
        except KeyboardInterrupt:
            resume = f"resume={shlex.quote(str(folder.path))}"
            print(f"Interrupted. To finish the run: {resume}", file=sys.stderr)
            raise
        except Exception:
            if is_new and not folder.checkpoints.exists():  # Let the mended command have it.
                folder.take_back()
            raise
        finally:
            board.experiment.close()
        if self.was_cut_short:
            print(f"{folder.path} has the best automaton so far.", file=sys.stderr)
            raise KeyboardInterrupt


def _instances(key: str, parts: dict[str, Any]) -> list[Any]:
    return [made(maker_of(part, {}), f"{key}.{name}") for name, part in parts.items()]


def _given() -> list[str]:
    """The keys that this job's command line sets."""
    overrides = OverridesParser.create().parse_overrides([*HydraConfig.get().overrides.task])
    return [override.key_or_group for override in overrides]
