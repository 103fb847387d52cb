"""What a run tells the terminal."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gramnet.percentages import percent
from gramnet.run.report.metrics import group_figures


def print_notes(notes: list[str]) -> None:
    for note in notes:
        print(note, flush=True)


def print_summary(
    header: Sequence[str], rows: Iterable[Sequence[str]], folder: Path, *remarks: str | None
) -> None:
    """How a run ends: a short table, any remarks, and where the rest is.

    The first cell of a row names its figure. A row or a column with no figures is left out.
    """
    filled = [row for row in rows if any(row[1:])]
    kept = [at for at in range(len(header)) if at == 0 or any(row[at] for row in filled)]
    table = Table(*(Column(Text(header[at]), justify="right" if at else "left") for at in kept))
    for row in filled:
        table.add_row(*(Text(row[at]) for at in kept))
    Console(file=sys.stdout).print(table)
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    has_report = (folder / "report.html").exists()
    place = f"Report: {shown / 'report.html'}" if has_report else f"Run folder: {shown}"
    print(*filter(None, remarks), place, sep="\n", flush=True)


def print_closing_table(
    name: str, rows: Mapping[str, tuple[str, str]], metrics: dict[str, float], folder: Path
) -> None:
    """`rows` gives a label and a format for each metric to show, if the run has it.

    `{share}` in a format is a percentage. A metric's interval and its groups follow it.
    """
    table = Table(Column(Text(name)), Column(justify="right"))
    for key, (label, style) in rows.items():
        if key in metrics:
            table.add_row(Text(label), _shown(metrics[key], style))
        if f"{key}_low" in metrics:
            ends = (_shown(metrics[f"{key}_{end}"], style) for end in ("low", "high"))
            table.add_row("  95% interval", " to ".join(ends))
        for group, size, value in group_figures(metrics, key):
            table.add_row(Text(f"  {group} ({size:,})"), _shown(value, style))
    Console(file=sys.stdout).print(table)
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    print(f"Run folder: {shown}\nReport:     {shown / 'report.html'}", flush=True)


def _shown(value: float, style: str) -> str:
    return style.format(value, share=percent(value))


class _Outlasting:
    """Standard output, which drops what it is given once its reader has left."""

    def __init__(self, stream: TextIO):
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return len(text)


def outlasting_the_reader() -> AbstractContextManager[object]:
    """A run's results are its files, so it goes on after `| head` has seen enough."""
    return redirect_stdout(cast(TextIO, _Outlasting(sys.stdout)))
