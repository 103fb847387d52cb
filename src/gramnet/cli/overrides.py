"""Keeping what was typed: YAML and Hydra read `1.10`, `0110` and `2026_12_26` as numbers."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import RangeSweep
from hydra.errors import HydraException

from gramnet.errors import InputError
from gramnet.files import config_folder

MAX_JOBS = 10_000
TEXT_KEY = re.compile(
    r"name|from_run|resume|data\.(train|test|target|language|model|cache|\w+_column)"
    r"|parser\.(grammar|sentences|preferences)|selman\.sentence|trainer\.max_time"
    r"|hydra\.(run\.dir|sweep\.(sub)?dir|job\.name|launcher\.partition)"
)
# Lightning's arguments, and those of a user's parts, need no entry in conf/.
_OPEN_KEY = re.compile(r"(trainer|callbacks|logger|model\.cell|training\.(optimizer|schedule))\.")
_OVERRIDE = re.compile(r"(\+{0,2})([\w.]+)=(.*)", re.DOTALL)
# Quoted already, a list, an interpolation, or one of Hydra's functions.
_HYDRAS_OWN = re.compile(r"""['"\[{].*|.*\$\{.*|(choice|range|glob|sort|shuffle|str)\(.*\)""")


def as_typed(argument: str) -> str:
    """The argument in Hydra's own syntax."""
    # Shells leave ~ alone after a dotted key.
    argument = re.sub(r"(?<=[=,])~(?=/)", lambda _: str(Path.home()), argument)
    if not (match := _OVERRIDE.fullmatch(argument)):
        return argument
    plus, key, value = match.groups()
    if _OPEN_KEY.match(key):
        plus = "++"
    values = [part.strip() for part in re.split(r"(?<!\\),", value)]
    if not all(values):
        raise InputError(f"{key}={value}: the value is empty; is a shell variable unset?")
    is_path = value[0] in "[{" and TEXT_KEY.fullmatch(key) and key != "trainer.max_time"
    is_hydras = _HYDRAS_OWN.fullmatch(value) and not is_path
    if is_hydras or not (TEXT_KEY.fullmatch(key) or _is_rejected(argument)):
        return f"{plus}{key}={value}"
    return f"{plus}{key}=" + ",".join(map(_quoted, values))


def _quoted(value: str) -> str:
    if value == "null" or ("\\" in value and not _is_rejected(f"key={value}")):
        return value  # None, or escaped as Hydra has it
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + ("\\'" if m[2] else ""), value) + "'"


def _is_rejected(argument: str) -> bool:
    """As a path with an accent is."""
    try:
        OverridesParser.create().parse_override(argument)
    except HydraException:
        return True
    return False


def check_sweep_size(arguments: list[str]) -> None:
    jobs = 1.0
    for argument in arguments:
        if _OVERRIDE.fullmatch(argument) and not _is_rejected(argument):
            sweep = OverridesParser.create().parse_override(argument).value()
            if isinstance(sweep, RangeSweep):
                if not sweep.step:
                    raise InputError(f"{argument}: a range's step can't be 0")
                jobs *= max(1, math.ceil((sweep.stop - sweep.start) / sweep.step))  # type: ignore[operator]
            else:
                jobs *= len(getattr(sweep, "list", "1"))
    if jobs > MAX_JOBS:
        raise InputError(f"a sweep of {jobs:,.0f} runs is past the limit of {MAX_JOBS:,}")


def check_users_configs(folder: Path) -> None:
    """Refuse what Hydra would silently ignore or misread in a `--config-dir`."""
    groups = [group.name for group in config_folder().iterdir() if group.is_dir()]
    for path in sorted(path for group in groups for path in (folder / group).glob("*.yaml")):
        ours = config_folder() / path.relative_to(folder)
        if ours.exists() and not ours.samefile(path):
            raise InputError(f"{path} has the name of one of gramnet's, which would win: rename it")
        try:
            root = yaml.compose(path.read_bytes())
        except yaml.YAMLError as error:
            raise InputError(f"{path}: {' '.join(str(error).split())}") from error
        section = "" if b"_global_" in path.read_bytes() else f"{path.parent.name}."
        for key, node in _scalars(root, section):
            if TEXT_KEY.fullmatch(key) and _is_misread(node):
                raise InputError(
                    f"{path}, line {node.start_mark.line + 1}: YAML doesn't read {node.value} as "
                    f"text: put the value of {key} in quotes"
                )


def _scalars(node: yaml.Node | None, prefix: str) -> Iterator[tuple[str, yaml.ScalarNode]]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(value, yaml.ScalarNode):
            yield f"{prefix}{key.value}", value
        else:
            yield from _scalars(value, f"{prefix}{key.value}.")


def _is_misread(node: yaml.ScalarNode) -> bool:
    if node.tag.endswith(":int"):
        return str(yaml.safe_load(node.value)) != node.value
    return node.tag.endswith((":float", ":bool"))
