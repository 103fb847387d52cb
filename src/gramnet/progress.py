"""The progress bar of all long work."""

import sys
from typing import Any

from tqdm import tqdm

_DELAY = 0.5  # seconds; quicker work shows no bar


class ProgressBar(tqdm):
    """Drawn in a terminal and in Jupyter, where it needs no widgets. A log file gets none.

    With `always` it is drawn anywhere. The other options are tqdm's.
    """

    monitor_interval = 0  # tqdm's monitor is a thread that would outlive the bar.

    def __init__(
        self, description: str, total: int | None = None, always: bool = False, **options: Any
    ):
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        super().__init__(
            desc=description,
            total=total,
            disable=not (is_watched or always),
            delay=_DELAY,
            miniters=0,
            mininterval=0.25,
            **options,
        )
