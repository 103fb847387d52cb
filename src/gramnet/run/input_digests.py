"""`inputs.json`: a digest of each file that a run read, since a name can stand for other data."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gramnet.errors import InputError
from gramnet.files import MAX_FILE_BYTES, write_text
from gramnet.run.dotted_keys import dotted
from gramnet.run.overwriting import holds_a_run

_FILE = "inputs.json"
_FILE_KEYS = ("data.train", "data.test", "data.target", "parser.grammar", "parser.sentences")


@contextmanager
def recording_inputs(config: Mapping[str, Any], folder: Path, is_new: bool) -> Iterator[None]:
    """Written first, so that a killed run has it too; taken back if no run comes of the block."""
    if is_new:
        store_digests(folder, _input_digests(config))
    try:
        yield
    finally:
        if not holds_a_run(folder):
            (folder / _FILE).unlink(missing_ok=True)


def _input_digests(config: Mapping[str, Any]) -> dict[str, str]:
    """A run that goes on from another has that one's, but for the files that it reads itself."""
    earlier = Path(str(config["resume"] or config["from_run"]), _FILE)
    try:
        digests = dict(json.loads(earlier.read_bytes())) if earlier.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{earlier}: damaged: {error}") from error
    values = dotted(config)
    for key in _FILE_KEYS if config["resume"] is config["from_run"] is None else ("data.test",):
        if isinstance(values.get(key), str) and (digest := _digest(Path(values[key]))):
            digests[key] = digest
    return digests


def store_digests(folder: Path, digests: Mapping[str, str]) -> None:
    if digests:
        write_text(folder / _FILE, json.dumps(digests, indent=1, sort_keys=True) + "\n")


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def stored_digests(folder: Path) -> str | None:
    """One short digest of them all."""
    path = folder / _FILE
    return digest_of(sorted(json.loads(path.read_bytes()).items()))[:8] if path.exists() else None


def _digest(path: Path) -> str | None:
    """None for a pipe, or for what the reader will refuse."""
    digests = []
    try:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                with file.open("rb") as content:
                    digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    except OSError:
        return None
    return digest_of(digests) if digests else None
