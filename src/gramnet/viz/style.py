"""The look that all figures share. Make each in a function marked `@styled`."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from matplotlib import style
from matplotlib.axes import Axes

# Blue and orange stay apart for colour-blind readers.
INK, GREY, RULE = "#1c2430", "#66707f", "#dde1e7"
BLUE, ORANGE, GREEN = "#2563b0", "#d9660f", "#1d8462"
PALE_BLUE, DARK_ORANGE = "#e3edf9", "#b4530a"  # The second is for text.
HALF_PAGE = 4.9  # inches

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, GREY]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.06,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "text.color": INK,
    # Users' `$` stays text. So a logarithmic axis needs a plain formatter, such as "{x:g}".
    "text.parse_math": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
}

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def styled(draw: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Run `draw` in the reports' style, whatever the user's own matplotlibrc says."""

    @wraps(draw)
    def in_style(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with style.context(["default", _STYLE]):
            return draw(*args, **kwargs)

    return in_style


def percent_axis(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 0), min(high, 1 + 0.04 * (1 - low)))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
