"""A folder that keeps a pretrained model's vectors between runs."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from gramnet.files import replacing


def cached_file(folder: str, name: str, key: object, write: Callable[[Path], None]) -> Path:
    """The file for this key, written if it is missing. The key's digest fills `{}` in `name`."""
    path = Path(folder, name.format(hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]))
    if not path.exists():
        with replacing(path) as scratch:
            write(scratch)
    return path
