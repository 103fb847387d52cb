"""The settings of a run that goes on from an earlier one, under `resume` or `from_run`."""

from typing import Any

from gramnet.errors import InputError
from gramnet.run.dotted_keys import dotted
from gramnet.run.folder import RunFolder, Settings
from gramnet.run.settings import COLUMN_KEYS
from gramnet.sections import checked

# Any other key made the network, or decided which sentences it may be tested on.
_MAY_CHANGE = {
    "resume": {"device", "backend", "data.cache"},
    "from_run": {"device", "backend", "from_run", "name", "seed", "extract"}
    | {"data.test", "data.cache", "data.group_column", "data.item_column", "model.couplings"}
    | {f"data.{key}" for key in COLUMN_KEYS},
}


def reused_settings(
    earlier: RunFolder, stored: Settings, config: dict[str, Any], given_keys: list[str]
) -> Settings:
    """The stored settings, with the keys that the command line gave."""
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
