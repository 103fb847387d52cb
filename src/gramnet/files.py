"""Finding and reading users' files, and writing results so that no crash leaves half of one."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import chardet

from gramnet.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
# The usual encodings, by Python's names and by people's.
_NAMES = {
    **dict.fromkeys(("ascii", "utf-8", "utf-8-sig"), "UTF-8"),
    **dict.fromkeys(("utf-16", "utf-16-le", "utf-16-be"), "UTF-16"),
    "cp1252": "Windows-1252",
}
_OTHER_ENCODINGS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "cp949", "cp950", "gb18030", "euc_jp", "koi8-r", "iso8859-2", "mac-roman", "cp850"),
)
_NOT_DATA = re.compile(
    r"(LICEN[CS]E|COPYING|CHANGELOG|CITATION)\b|~\$"
    r"|(?i:readme\b|(licen[cs]e(\.txt)?|changelog|thumbs\.db|desktop\.ini|.*~)$)"
    r"|(?i:.*\.(bak|md|log|py|ipynb|r|sh|ya?ml|toml)$)"
)


class Decoded(NamedTuple):
    text: str  # with `\n` line ends
    encoding: str


def files_in(path: str | Path, apart: str | None = None) -> tuple[list[Path], list[str]]:
    """A folder's data files at any depth, in order, and the names of those that aren't data.

    Hidden files and runs' folders are left out. So are the files of `apart`, unless they are all:
    a test set may lie in the training folder, or the reverse. Any other path stands for itself.
    """
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir fails on a long name)
        return [Path(path)], []
    found, visited, runs = [], set(), []
    for folder, folders, names in os.walk(path, followlinks=True):
        real = Path(folder).resolve()  # Links may lead to a folder again.
        is_run = ".hydra" in folders or "run.json" in names
        if is_run:
            runs.append(Path(folder))
        if real in visited or is_run:
            folders[:], names = [], []
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    unread = {file for file in found if _NOT_DATA.match(file.name)}
    others = {file.resolve() for file in files_in(apart)[0]} if apart else set()
    data = set(found) - unread
    kept = {file for file in data if file.resolve() not in others} or data
    return sorted(kept), [str(x.relative_to(path)) for x in sorted({*found, *runs} - kept)]


def read_text(path: str | Path) -> str:
    """A file's text. The path `-` is standard input."""
    return decode_file(path).text


def decode_file(path: str | Path) -> Decoded:
    """A file's text, and the name of its encoding."""
    content = _read_bytes(path)
    encoding = (
        chardet.detect(
            content,
            include_encodings=[*_NAMES, *_OTHER_ENCODINGS],
            max_bytes=MAX_FILE_BYTES,
            compat_names=False,
            no_match_encoding=None,
        )["encoding"]
        or "ascii"
    )
    refusal = InputError(f"{path}: not text in one encoding: save it as UTF-8")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise refusal from error
    if "\0" in text or (not encoding.startswith(("ascii", "utf")) and _is_mostly_utf_8(content)):
        raise refusal
    name = _NAMES.get(encoding, encoding.replace("cp12", "Windows-12"))
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), name)


def _is_mostly_utf_8(content: bytes) -> bool:
    """Such a file had a line pasted in from elsewhere, so no one encoding reads it rightly."""
    lines = [line for line in content.splitlines() if not line.isascii()]
    return 2 * sum(line.decode(errors="ignore").encode() == line for line in lines) >= len(lines)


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


def as_path(path: object) -> Path:
    """A caller's path, or an InputError for anything else."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"expected a file's path, not {path!r:.60}")
    return Path(path)


def config_folder() -> Path:
    """The checkout's `conf/` if this is a checkout, else the copy in the wheel."""
    package = Path(__file__).resolve().parent
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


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
    """Write UTF-8, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
