"""Where the defaults are."""

from pathlib import Path


def config_folder() -> Path:
    """The checkout's `conf/` if this is a checkout, else the copy in the wheel."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"
