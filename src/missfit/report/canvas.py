"""The look that all figures share."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from missfit.report.pages import CHARTS, FIGURES

BLUE, ORANGE, GREEN, RED, GREY = "#2166ac", "#e08214", "#1b8a6b", "#b2182b", "#7d8590"
PALETTE = [BLUE, ORANGE, GREEN, RED, "#762a83", "#8c6d31", "#35a7c4", "#d45d9c", "#444444", "#93a521"]
NARROW, HALF, FULL = 4.4, 4.8, 10.0
"""Widths in inches. On a screen of 390 px, a point of text is then about a pixel."""
STACKED_HEIGHT, MOST_NARROW_TICKS = 0.85, 22
CONTEXT = 4
"""A cut name keeps so many characters before the place where it differs from another."""
WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "WenQuanYi Micro Hei")
"""Those that are installed draw the PNG files' Chinese, Japanese and Korean."""
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a column may be named $x$
        "font.family": [
            "DejaVu Sans",
            *sorted({font.name for font in fontManager.ttflist} & {*WIDE_FONTS}),
            "sans-serif",
        ],
        "svg.fonttype": "none",
        "svg.hashsalt": "missfit",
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


def _cut(name: str, most: int, others: Sequence[str]) -> str:
    """Around the place where `name` parts from the one of `others` that is most like it."""
    if len(name) <= most:
        return name
    shared = max((len(os.path.commonprefix([name, other])) for other in others if other != name), default=0)  # noqa: RUF071
    if shared < most - CONTEXT:
        return f"{name[: most - 1]}…"
    start = min(shared - CONTEXT, len(name) - most + 1)
    return f"…{name[start:]}" if len(name) - start < most else f"…{name[start : start + most - 2]}…"


def short(names: Sequence[str], most: int = 24, among: Sequence[str] = ()) -> list[str]:
    """`names`, cut to about `most` characters so that they stay distinct, from those `among` others too.

    A leading underscore gets a space, or Matplotlib's legend would hide it.
    """
    cut = [re.sub(r"[\x00-\x1f]", " ", _cut(name, most, among or names)) for name in names]  # SVG cannot hold those
    cut = [f"{each} ({at + 1})" if cut.count(each) > 1 else each for at, each in enumerate(cut)]
    return [f" {name}" if name.startswith("_") else name for name in cut]


def _stack(figure: Figure) -> None:
    """Lay a wide figure out for a narrow screen: its panels one under another, and its legend in two columns."""
    axes = figure.axes
    rows = axes[0].get_subplotspec().get_gridspec().nrows  # type: ignore[union-attr]
    figure.set_size_inches(NARROW, figure.get_figheight() / rows * len(axes) * (STACKED_HEIGHT if axes[1:] else 1))
    grid = figure.add_gridspec(len(axes))
    for at, each in enumerate(axes):
        each.set_subplotspec(grid[at])
        each.tick_params(labelleft=True)
        if len(each.get_xticks()) > MOST_NARROW_TICKS:
            each.set_xticks([])
        for label in each.get_xticklabels():
            if label.get_rotation():
                label.set(rotation=90, va="center")
    for legend in figure.legends[:]:
        handles: Any = legend.legend_handles
        figure.legend(handles, [text.get_text() for text in legend.get_texts()], loc="outside lower center", ncols=2)
        legend.remove()


def save(figure: Figure, folder: Path, name: str) -> None:
    """Write `figure` under `folder`, as a PNG file and for the pages. A wide one gets a narrow form too.

    The pages' charts keep their text as text, so the reader's fonts draw any script, and sharply at any size.
    """
    for kind in (FIGURES, CHARTS):
        (folder / kind).mkdir(exist_ok=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of glyphs that the font lacks
        figure.savefig(folder / FIGURES / f"{name}.png", dpi=DPI, metadata={"Software": None})
        figure.set_layout_engine("none")
        figure.savefig(folder / CHARTS / f"{name}.svg", metadata=_NO_METADATA)
        if figure.get_figwidth() > HALF:
            figure.set_layout_engine("constrained")
            _stack(figure)
            figure.savefig(folder / CHARTS / f"{name}.narrow.svg", metadata=_NO_METADATA)
