"""The `trainer` section of the config: the arguments of Lightning's Trainer that we can honour."""

import inspect
from typing import Any, Literal

from pydantic import PositiveInt, model_validator

from gramnet.sections import Positive, Section

_ROUNDS = "a Lightning epoch here is a round, which is validated once, outside Lightning's loops"
_INSTEAD = {
    "accelerator": "set device",
    "callbacks": "set callbacks",
    "devices": "set training.processes",
    "strategy": "set training.processes",
    "num_nodes": "one run uses one machine",
    "logger": "set logger",
    "precision": "networks are trained and stored in single precision",
    "enable_checkpointing": "a run always keeps checkpoints; in Python, add gramnet.Checkpoints",
    "default_root_dir": "set hydra.run.dir",
    "min_epochs": "set training.patience",
    "min_steps": "set training.patience",
    "fast_dev_run": "set trainer.max_steps=1",
}
_OF_SINGLE_UPDATES = {"max_steps", "accumulate_grad_batches", "gradient_clip_val", "detect_anomaly"}


class TrainerOptions(Section):
    """None leaves an argument as it is. `max_epochs` counts the epochs of all attempts."""

    max_epochs: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    max_time: str | dict[Literal["days", "hours", "minutes", "seconds"], float] | None = None
    accumulate_grad_batches: PositiveInt | None = None
    gradient_clip_val: Positive | None = None
    gradient_clip_algorithm: Literal["norm", "value"] | None = None
    deterministic: bool | Literal["warn"] | None = None
    benchmark: bool | None = None
    detect_anomaly: bool | None = None
    profiler: Literal["simple", "advanced"] | None = None
    enable_progress_bar: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuses_the_rest(cls, values: Any) -> Any:
        for name in sorted(values.keys() - cls.model_fields) if isinstance(values, dict) else ():
            from lightning import Trainer  # Slow to import, and opening a run does without.

            if name in inspect.signature(Trainer).parameters:
                is_of_loops = any(word in name for word in ("val", "batches", "every_n"))
                why = _INSTEAD.get(name, _ROUNDS if is_of_loops else "gramnet's loop sets it")
                raise ValueError(f"{name} can't be honoured: {why}")
        return values

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @property
    def acts_on_single_updates(self) -> bool:
        return any(self.arguments.get(name) for name in _OF_SINGLE_UPDATES)
