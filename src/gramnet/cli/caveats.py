"""Saying once, with the answers, that a run learned from toy data."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def telling(caveat: str | None, is_json: bool) -> Iterator[None]:
    """Print the caveat after the block, in place of its warnings. JSON keeps standard output."""
    with warnings.catch_warnings():
        if caveat:
            warnings.filterwarnings("ignore", re.escape(caveat))
        yield
    if caveat:
        print(caveat, file=sys.stderr if is_json else sys.stdout)
