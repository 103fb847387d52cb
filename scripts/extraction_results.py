"""Print the error and size of automata from TAYSIR's networks, beside KV's, and draw the curves."""

from pathlib import Path

from aalpy_kv import kv_steps
from matplotlib.figure import Figure
from taysir import KV_STATES, Problem, load_problem

from gramnet import extract
from runs import data_arguments, print_table

Curve = list[tuple[int, float]]  # states, and error on the test strings


def fewest_states(curve: Curve, error: float) -> int:
    return min(states for states, own in curve if own <= error)


def widest_gap(ours: Curve, theirs: Curve) -> str:
    """The error, of those that both reach, at which KV needs the most states for each of ours.

    An error that one state reaches, by always giving the commoner label, doesn't count.
    """
    least = max(min(error for _, error in curve) for curve in (ours, theirs))
    errors = sorted(error for _, error in ours + theirs if least <= error < ours[0][1])
    error = max(errors, key=lambda e: fewest_states(theirs, e) / fewest_states(ours, e))
    return f"{error:.4f}: {fewest_states(ours, error)} against {fewest_states(theirs, error)}"


def draw(curves: dict[str, tuple[Curve, Curve, tuple[int, float]]], path: Path) -> None:
    figure = Figure((4.4 * len(curves), 3.2), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for axes, (name, (ours, theirs, chosen)) in zip(panels, curves.items(), strict=True):
        for curve, label, colour in ((theirs, "AALpy's KV", "#888888"), (ours, "gramnet", "#26a")):
            shown = [point for point in curve if point[0] > 1]
            axes.plot(*zip(*shown, strict=True), ".", ms=5, color=colour, label=label)
        axes.plot(*chosen, "o", color="#dd6622", label="gramnet's choice")
        axes.set(title=f"network {name}", xscale="log", xlabel="states", ylabel="test error")
        axes.set_ylim(-ours[0][1] / 50, 1.05 * ours[0][1])  # up to the error of one state
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def measured(problem: Problem, seed: int) -> tuple[list[str], Curve, Curve, tuple[int, float]]:
    found = extract(problem.model, problem.alphabet, problem.train, seed=seed)
    steps = kv_steps(problem.model, problem.alphabet, problem.train, KV_STATES)
    ours = [(len(automaton), problem.error(automaton)) for automaton in found.candidates]
    theirs = [(len(step.automaton), problem.error(step.automaton)) for step in steps]
    chosen = len(found.automaton), problem.error(found.automaton)
    points = [f"{error:.4f} at {states}" for states, error in (chosen, theirs[-1])]
    row = [problem.name, *points, widest_gap(ours, theirs), f"{found.queries:,}"]
    return row, ours, theirs, chosen


def main() -> None:
    parser = data_arguments(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default=Path("docs/taysir.svg"))
    options = parser.parse_args()
    folders = sorted(options.data.glob("taysir/*/"))
    if not folders:
        parser.error(f"{options.data} has no taysir: docs/data.md says where it is from")
    results = {folder.name: measured(load_problem(folder), options.seed) for folder in folders}
    print_table(
        "TAYSIR: test error at so many states",
        ["network", "gramnet", "KV", "states for one error, at the widest gap", "our queries"],
        [row for row, *_ in results.values()],
    )
    # A network with a tiny exact automaton has no curve to speak of.
    draw({name: r[1:] for name, r in results.items() if len(r[2]) > 10}, options.picture)


if __name__ == "__main__":
    main()
