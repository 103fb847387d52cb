"""A run's figures and settings, as every report words them."""

from collections.abc import Mapping
from typing import Any

from gramnet.percentages import percent
from gramnet.plurals import counted
from gramnet.run.dotted_keys import dotted, spelled
from gramnet.run.report.page import Section, Table

GROUP_SIZES = "test/count_by/"


def metric_in_words(metrics: Mapping[str, float], key: str, wording: str) -> str:
    """The `wording` with the metric for `{}` or `{share}`. Empty if the run lacks the metric."""
    value = metrics.get(key)
    return "" if value is None else wording.format(value, share=percent(value))


def interval_in_words(metrics: Mapping[str, float], key: str) -> str:
    """Empty if the metric has no interval."""
    if f"{key}_low" not in metrics:
        return ""
    return f"95% interval: {percent(metrics[f'{key}_low'])} to {percent(metrics[f'{key}_high'])}. "


def automaton_size(metrics: Mapping[str, float]) -> str:
    """Empty if the run has no automaton."""
    states = metrics.get("automaton/states")
    return "" if states is None else counted(int(states), "state")


def group_figures(metrics: Mapping[str, float], key: str) -> list[tuple[str, int, float]]:
    """Each group's name, its size, and its value of the metric."""
    prefix = f"{key}_by/"
    names = (name.removeprefix(prefix) for name in metrics if name.startswith(prefix))
    return [(name, int(metrics[GROUP_SIZES + name]), metrics[prefix + name]) for name in names]


def accuracy_by_group(metrics: Mapping[str, float], key: str, counted_as: str) -> list[Table]:
    """A table, if the run has groups."""
    rows = [(name, f"{n:,}", percent(share)) for name, n, share in group_figures(metrics, key)]
    caption = "By group. A small group's accuracy is far less sure than the whole's."
    return [Table(("Group", counted_as, "Accuracy"), rows, caption, (1, 2))] if rows else []


def record_section(metrics: Mapping[str, float], settings: Mapping[str, Any]) -> Section:
    figures = [
        (key, f"{value:,.0f}" if float(value).is_integer() or value >= 1000 else f"{value:.6g}")
        for key, value in sorted(metrics.items())
    ]
    values = [(key, spelled(value)) for key, value in dotted(settings).items()]
    tables = [
        Table(("Metric", "Value"), figures, numeric=(1,), wide=False),
        Table(("Setting", "Value"), values, wide=False),
    ]
    return Section("Metrics and settings", [table for table in tables if table.rows])
