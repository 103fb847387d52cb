"""Reading users' text files, and writing results so that a crash never leaves half of one."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from gramnet.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


class Decoded(NamedTuple):
    text: str  # with `\n` line ends
    encoding: str


def read_text(path: str | Path) -> str:
    """A file's text, with a warning if it is not UTF-8. The path `-` is standard input."""
    text, encoding = decode_file(path)
    if encoding == "UTF-16":
        warnings.warn(f"{path}: read as UTF-16", stacklevel=2)
    return text


def decode_file(path: str | Path) -> Decoded:
    """For readers that report the encoding themselves. Windows-1252, a guess, always warns."""
    content = _read_bytes(path)
    # The raised threshold lets files of bare symbols pass, which look like noise to the library.
    matches = charset_normalizer.from_bytes(content, cp_isolation=[*_ENCODINGS], threshold=100.0)
    # It ranks by how much a reading looks like prose, which lone symbols such as ∃ don't.
    readings = {name: match for match in matches for name in match.could_be_from_charset}
    name = next((name for name in _ENCODINGS if name in readings), None)
    if name is None or "\0" in str(readings[name]):
        place = _first_line_not_utf_8(path, content)
        raise InputError(f"{place}: not a text file in UTF-8, UTF-16 or Windows-1252")
    if name == "cp1252":
        warnings.warn(
            f"{_first_line_not_utf_8(path, content)}: not UTF-8, so the whole file is read as "
            "Windows-1252. If it is in another encoding, or in two, its accents are garbled: "
            "save it as UTF-8",
            stacklevel=3,
        )
    return Decoded(str(readings[name]).replace("\r\n", "\n").replace("\r", "\n"), _ENCODINGS[name])


def _read_bytes(path: str | Path) -> bytes:
    if path == "-" and (sys.stdin is None or sys.stdin.closed):
        raise InputError("-: standard input is closed")
    try:
        source = sys.stdin.fileno() if path == "-" else as_path(path)
        with open(source, "rb", closefd=path != "-") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            content = b"" if size > MAX_FILE_BYTES else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    if max(size, len(content)) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return content


def _first_line_not_utf_8(path: str | Path, content: bytes) -> str:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        lf, cr, both = (content.count(end, 0, error.start) for end in (b"\n", b"\r", b"\r\n"))
        return str(path) if b"\0" in content else f"{path}, line {1 + lf + cr - both}"
    return str(path)


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"expected a file's path, not {path!r:.60}")
    return Path(path)


def check_unicode(text: str, holder: str) -> None:
    """Refuse half of a surrogate pair, which JSON's escapes can spell but no file can hold."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        half = ascii(text[error.start])[1:-1]
        raise InputError(f"{holder} holds {half}, which is only half of a character") from error


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name, or a line's, before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes `path`'s place, in one step, when the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
