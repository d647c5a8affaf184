"""Figures of the grid and the search."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from missfit.report.canvas import panel
from missfit.search.candidate import Candidate

KEEP_ALL = 1.3
"""Where a pipeline without a cutoff stands on the axis of cutoffs."""


def grid(cells: Sequence[Candidate], groups: Mapping[str, list[str]], objective: str) -> Figure:
    """A heat map of the losses of `cells`, by classifier and by those `groups` of sensors that differ.

    `objective` is the loss's name.
    """
    alike = {name: [other for other in groups if groups[other] == own] for name, own in groups.items()}
    shown = {
        name: "\n".join([*(same if len(same) < len(groups) else []), f"{len(groups[name])} sensors"])
        for name, same in alike.items()
    }
    losses = [(cell.config.classifier, shown[cell.group], cell.loss) for cell in cells]
    rows = pd.DataFrame(losses, columns=["row", "column", "loss"])
    table = rows.pivot_table("loss", "row", "column", sort=False)
    figure, axes = panel(f"The grid: {objective}", "lower is better")
    rank = table.stack().rank(pct=True).unstack().loc[table.index, table.columns].to_numpy()
    axes.imshow(rank, cmap="Blues_r", vmin=-0.2, vmax=1.1, aspect="auto")
    for (row, column), loss in np.ndenumerate(table.to_numpy()):
        weight = "bold" if loss == rows["loss"].min() else "normal"
        colour = "white" if rank[row, column] < 0.35 else "black"
        text = "failed" if np.isnan(loss) else f"{loss:.3g}"
        axes.text(column, row, text, ha="center", va="center", color=colour, weight=weight)
    axes.set_xticks(range(table.shape[1]), table.columns)
    axes.set_yticks(range(len(table)), table.index)
    axes.grid(False)
    return figure


def by_cutoff(trials: Sequence[Candidate], winner: float, objective: str) -> Figure:
    """A chart of the complete `trials`' losses against their cutoffs, with a line at the loss `winner`."""
    figure, axes = panel("Score against cutoff", "cutoff on a column's missing share", objective)
    complete = [trial for trial in trials if trial.state == "complete"]
    for name in dict.fromkeys(trial.config.classifier for trial in complete):
        own = [trial for trial in complete if trial.config.classifier == name]
        cutoffs = [trial.config.cutoff or KEEP_ALL for trial in own]
        axes.scatter(cutoffs, [trial.loss for trial in own], s=24, alpha=0.8, label=name)
    axes.axhline(winner, color="black", lw=1, ls="--", label="the winner")
    axes.set_xscale("log")
    axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5, KEEP_ALL], ["2%", "5%", "10%", "20%", "50%", "keep all"])
    axes.set_xticks([], minor=True)
    figure.legend(loc="outside lower center", ncols=3, columnspacing=0.8, handletextpad=0.2)
    return figure
