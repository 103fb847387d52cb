"""An estimator's defaults: the very files in `conf/` that the experiments are made of.

Hydra would compose them too, but only through state that it shares with the caller's own program.
"""

from functools import cache
from typing import Any

import yaml

from gramnet.run.config_folder import config_folder


def recipe_names(task: str) -> list[str]:
    names = sorted(path.stem for path in (config_folder() / "experiment").glob("*.yaml"))
    return [name for name in names if _task_of(name) == task]


def recipe_values(name: str) -> dict[str, Any]:
    """What `gramnet train experiment=NAME` would be given."""
    shared = {
        key: value for key, value in _read("train").items() if key not in ("defaults", "hydra")
    }
    return shared | _composed("experiment", name) | {"name": name}


@cache
def _task_of(name: str) -> str | None:
    try:
        return _composed("experiment", name)["task"]
    except (OSError, LookupError, TypeError, AttributeError, ValueError, yaml.YAMLError):
        return None  # A user's own file in a checkout's conf/, which takes Hydra to compose.


def _composed(group: str, name: str) -> dict[str, Any]:
    """Follow a file's `defaults`: another file of its group, or `/group: name` as a section."""
    own = _read(f"{group}/{name}")
    values: dict[str, Any] = {}
    entries = own.pop("defaults", [])
    for entry in entries if "_self_" in entries else [*entries, "_self_"]:
        if entry == "_self_":
            part = own
        elif isinstance(entry, str):
            part = _composed(group, entry)
        else:
            ((section, choice),) = entry.items()
            section = section.rpartition("/")[2]
            part = {section: _composed(section, choice)}
        values = _merged(values, part)
    return values


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    both = (key for key in old.keys() & new.keys() if type(old[key]) is type(new[key]) is dict)
    return old | new | {key: _merged(old[key], new[key]) for key in both}


def _read(name: str) -> dict[str, Any]:
    return yaml.safe_load((config_folder() / f"{name}.yaml").read_bytes())
