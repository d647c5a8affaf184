"""The look that all figures share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

BLUE, ORANGE, GREEN, RED, GREY = "#2166ac", "#e08214", "#1b8a6b", "#b2182b", "#7d8590"
PALETTE = [BLUE, ORANGE, GREEN, RED, "#762a83", "#8c6d31", "#35a7c4", "#d45d9c", "#444444", "#93a521"]
HALF, FULL = 5.2, 10.6

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a column may be named $x$
        "font.size": 10,
        "axes.titlesize": 11,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e9ecef",
        "legend.frameon": False,
        "legend.fontsize": 9,
    }
)
DPI = 130


def panel(title: str, x: str = "", y: str = "", width: float = HALF, height: float = 3.7) -> tuple[Figure, Any]:
    """A figure of `width` x `height` inches and its one axes, with `title` and the axis labels `x` and `y`."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot(title=title, xlabel=x, ylabel=y)


def panels(count: int, across: int = 3, height: float = 3.4, **shared: Any) -> tuple[Figure, list[Any]]:
    """A figure and its `count` axes, `across` in a row of `height` inches. `shared` goes to `Figure.subplots`."""
    across = min(count, across)
    down = -(-count // across)
    figure = Figure((FULL if across > 1 else HALF, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).ravel())
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def percent(*axes: Any) -> None:
    """Label the ticks of each x or y axis in `axes` as percentages, with 1 as 100%."""
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1))


def short(names: Sequence[str], most: int = 24) -> list[str]:
    """`names`, cut to `most` characters. A leading underscore gets a space, or Matplotlib's legend would hide it."""
    cut = [name if len(name) <= most else f"{name[: most - 1]}…" for name in names]
    return [f" {name}" if name.startswith("_") else name for name in cut]


def say(axes: Any, text: str) -> None:
    """Write `text` on `axes`, in place of a plot that has nothing to show."""
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)
    axes.set_axis_off()


def save(figure: Figure, folder: Path, name: str) -> None:
    """Write `figure` to `folder`/figures/`name`.png."""
    (folder / "figures").mkdir(exist_ok=True)
    figure.savefig(folder / "figures" / f"{name}.png", dpi=DPI, metadata={"Software": None})
