"""What a classifier's run tells the terminal."""

import sys
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_ROWS = {
    "train/accuracy": ("training accuracy", "{:.1%}"),
    "train/error": ("training error (E_avg)", "{:.5f}"),
    "val/balanced_accuracy": ("validation balanced accuracy", "{:.1%}"),
    "test/accuracy": ("test accuracy", "{:.1%}"),
    "test/majority_accuracy": ("  majority baseline", "{:.1%}"),
    "test/grammatical_accuracy": ("  on grammatical sentences", "{:.1%}"),
    "test/ungrammatical_accuracy": ("  on ungrammatical sentences", "{:.1%}"),
    "test/mcc": ("  Matthews correlation", "{:.2f}"),
    "nfa/states": ("the paper's automaton: states", "{:,.0f}"),
    "nfa/train_accuracy": ("  training accuracy", "{:.1%}"),
    "nfa/test_accuracy": ("  test accuracy", "{:.1%}"),
    "automaton/states": ("exported automaton: states", "{:,.0f}"),
    "automaton/test_accuracy": ("  test accuracy", "{:.1%}"),
    "automaton/test_fidelity": ("  test fidelity to the network", "{:.1%}"),
    "automaton/mutation_fidelity": ("  fidelity on mutated strings", "{:.1%}"),
    "time/train_s": ("training time", "{:.1f} s"),
    "time/extract_s": ("extraction time", "{:.1f} s"),
}


def print_notes(notes: list[str]) -> None:
    for note in notes:
        print(note, flush=True)


def print_closing_table(name: str, metrics: dict[str, float], folder: Path) -> None:
    table = Table(Column(Text(name)), Column(justify="right"))
    for key, (label, style) in _ROWS.items():
        if key in metrics:
            seen = key == "nfa/test_accuracy" and metrics["nfa/saw_test_set"]
            table.add_row(label + (" (test set seen)" if seen else ""), style.format(metrics[key]))
    Console(file=sys.stdout).print(table)
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    print(f"Run folder: {shown}\nReport:     {shown / 'report.html'}", flush=True)
