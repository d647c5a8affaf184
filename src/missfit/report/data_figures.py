"""Figures of a table's gaps."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from missfit.missingness.patterns import commonest_patterns
from missfit.missingness.profile import Profile
from missfit.report.canvas import BLUE, FULL, GREY, ORANGE, RED, panel, percent, short

NAMED = 45
"""Up to so many sensors are named on the axis."""
MOST_PATTERNS, NAMED_IN_PATTERNS = 12, 24
LOG_SCALE_RATIO = 10


def sorted_missing(found: Profile, agreement: pd.DataFrame, cutoffs: Mapping[str, float]) -> Figure:
    """A chart of the missing shares in `found`, with the test rows' from `agreement` and a line at each cutoff."""
    shares = found.missing
    places = np.arange(len(shares))
    named = len(shares) <= NAMED
    label = "" if named else f"{len(shares)} sensors, emptiest first"
    figure, axes = panel("Sorted missing percentages", label, "missing", FULL, 4.2)
    if named:
        axes.bar(places, shares, color=BLUE, label="training")
        axes.set_xticks(places, short(list(shares.index), 18), rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.stairs(shares, np.arange(len(shares) + 1) - 0.5, fill=True, color=BLUE, label="training")
    tested = agreement.set_index("column")["test"][shares.index]
    axes.plot(places, tested, ".", color=ORANGE, ms=7 if named else 2.5, label="test")
    for group, cutoff in cutoffs.items():
        axes.axhline(cutoff, color=GREY, lw=0.8, ls="--")
        text = f"{group}: under {cutoff:.0%}, {len(found.groups[group])} kept"
        axes.text(1, cutoff, text, transform=axes.get_yaxis_transform(), ha="right", va="bottom", fontsize=9)
    axes.set(xlim=(-0.7, len(shares) - 0.3), ylim=(0, 1.1 * max(*cutoffs.values(), shares.max(), tested.max())))
    axes.grid(False)
    figure.legend(loc="outside lower center", ncols=2)
    percent(axes.yaxis)
    return figure


def gap_patterns(gaps: np.ndarray, names: Sequence[str]) -> Figure:
    """A chart of the commonest patterns in `gaps` (rows x sensors), whose columns have these `names`."""
    figure, axes = panel("The commonest gap patterns", y="share of rows")
    patterns, counts = commonest_patterns(gaps, MOST_PATTERNS)
    columns = np.argsort(-gaps.mean(axis=0), kind="stable")
    columns = columns[patterns[:, columns].any(axis=0)]
    colours = ListedColormap(["#eef1f4", BLUE])
    axes.imshow(patterns[:, columns], aspect="auto", interpolation="nearest", cmap=colours, vmin=0, vmax=1)
    axes.set_yticks(range(len(counts)), [f"{count / len(gaps):.1%}" for count in counts])
    axes.hlines(np.arange(len(counts)) + 0.5, -0.5, len(columns) - 0.5, color="white", lw=1.5)
    if len(columns) <= NAMED_IN_PATTERNS:
        axes.set_xticks(range(len(columns)), short([names[at] for at in columns], 16, names), rotation=90, fontsize=9)
    else:
        axes.set_xlabel(f"the {len(columns)} sensors in these patterns, emptiest first")
    axes.grid(False)
    return figure


def ir_check(found: Profile) -> Figure:
    """A chart of each sensor in `found`: the imbalance ratio where it is present, against its missing share."""
    figure, axes = panel("Do gaps depend on the class?", "missing", "imbalance ratio where present")
    rows = found.ir_check.set_index("column").assign(missing=found.missing)
    rows = rows[np.isfinite(rows["ir"]) & (rows["ir"] > 0)]
    telling = rows.index.isin(found.informative_gaps)
    axes.axhline(found.imbalance_ratio, color=GREY, lw=1, label=f"all rows: {found.imbalance_ratio:.1f}")
    for chosen, colour, label in ((~telling, BLUE, "within chance"), (telling, RED, "gaps are evidence")):
        own = rows[chosen]
        axes.scatter(own["missing"], own["ir"], s=18, color=colour, alpha=0.6, label=f"{label} ({len(own)})")
    if len(rows) and rows["ir"].max() > LOG_SCALE_RATIO * rows["ir"].min():
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    figure.legend(loc="outside lower center", ncols=2, columnspacing=0.8, handletextpad=0.3)
    percent(axes.xaxis)
    return figure
