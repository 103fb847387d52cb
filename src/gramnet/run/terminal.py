"""What a run tells the terminal. All else that it has to say is in its report."""

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gramnet.phrasing import counted, percent

GROUP_SIZES = "test/count_by/"  # With a group's name, the metric that holds its size.
RAN_OUT = "time/extract_ran_out"  # 1 if extraction stopped for lack of time, and else absent


class Summary(NamedTuple):
    """The arguments of `print_summary`, and the figure that a search maximises."""

    header: Sequence[str]
    rows: list[Sequence[str]]
    remarks: list[str]
    objective: float


def split_note(origin: str, train: Sized, validation: Sized, test: Sized) -> str:
    return (
        f"Data: {origin}; {counted(len(train), 'sentence')} to train, {len(validation):,} to "
        f"validate and {len(test):,} to test."
    )


def time_remarks(metrics: Mapping[str, float]) -> list[str]:
    remark = "Extraction ran out of time: more extract.seconds may find a better automaton."
    return [remark] if RAN_OUT in metrics else []


def cells(metrics: Mapping[str, float], *keys: str, style: str | None = None) -> list[str]:
    """Each metric in a format `style`, by default as a percentage. Empty if the run lacks it."""
    shown = percent if style is None else lambda value: format(value, style)
    return [shown(metrics[key]) if key in metrics else "" for key in keys]


def detail_rows(
    metrics: Mapping[str, float], key: str, style: str | None = None
) -> list[Sequence[str]]:
    """The rows that go under a figure's own: its interval, and its value in each group."""
    interval = " to ".join(filter(None, cells(metrics, f"{key}_low", f"{key}_high")))
    groups = group_rows(metrics, key, style)
    return [("  95% interval", interval), *((f"  {name} ({n})", x) for name, n, x in groups)]


def group_rows(
    metrics: Mapping[str, float], key: str, style: str | None
) -> list[tuple[str, str, str]]:
    """Each group's name, its size, and its value of the metric."""
    prefix = f"{key}_by/"
    names = (name.removeprefix(prefix) for name in metrics if name.startswith(prefix))
    return [
        (name, f"{metrics[GROUP_SIZES + name]:,.0f}", cells(metrics, prefix + name, style=style)[0])
        for name in names
    ]


def without_blanks(
    header: Sequence[str], rows: Iterable[Sequence[str]]
) -> tuple[list[str], list[list[str]]]:
    """A row's first cell names its figures. A row or a column with no figure is left out."""
    filled = [[*row, *[""] * (len(header) - len(row))] for row in rows if any(row[1:])]
    kept = [at for at in range(len(header)) if at == 0 or any(row[at] for row in filled)]
    return [header[at] for at in kept], [[row[at] for at in kept] for row in filled]


def print_summary(
    header: Sequence[str], rows: Iterable[Sequence[str]], folder: Path, *remarks: str | None
) -> None:
    """How a run ends: a short table, any remarks, and where the rest is."""
    names, filled = without_blanks(header, rows)
    table = Table(
        *(Column(Text(x), justify="right" if at else "left") for at, x in enumerate(names))
    )
    for row in filled:
        table.add_row(*map(Text, row))
    Console(file=sys.stdout).print(table)
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    has_report = (folder / "report.html").exists()
    place = f"Report: {shown / 'report.html'}" if has_report else f"Run folder: {shown}"
    print(*filter(None, remarks), place, sep="\n", flush=True)
