"""The defaults in `conf/`, which the experiments and the estimators both start from."""

from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any


def config_folder() -> Path:
    """The checkout's `conf/` if this is a checkout, else the copy in the wheel."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def recipe_values(experiment: str) -> dict[str, Any]:
    """What `gramnet train experiment=NAME` would be given."""
    return deepcopy(_composed(experiment))


@cache
def _composed(experiment: str) -> dict[str, Any]:
    # `hydra.compose` would fail inside a caller's own Hydra program. Its loader shares no state.
    from hydra._internal.config_loader_impl import ConfigLoaderImpl
    from hydra._internal.utils import create_config_search_path
    from hydra.types import RunMode
    from omegaconf import OmegaConf

    loader = ConfigLoaderImpl(create_config_search_path(str(config_folder())))
    overrides = [f"experiment={experiment}", f"name={experiment}"]
    values: Any = OmegaConf.to_container(loader.load_configuration("train", overrides, RunMode.RUN))
    del values["hydra"]
    return values
