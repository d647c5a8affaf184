"""Figures of the grid and the search."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from missfit.report.canvas import panel
from missfit.search.candidate import Candidate


def grid(cells: Sequence[Candidate], objective: str) -> Figure:
    rows = pd.DataFrame(
        [(cell.config.classifier, cell.group, cell.loss) for cell in cells], columns=["row", "column", "loss"]
    )
    table = rows.pivot_table("loss", "row", "column", sort=False)
    figure, axes = panel(f"The grid: {objective}, lower is better")
    rank = table.stack().rank(pct=True).unstack().loc[table.index, table.columns].to_numpy()
    axes.imshow(rank, cmap="Blues_r", vmin=-0.2, vmax=1.1, aspect="auto")
    for (row, column), loss in np.ndenumerate(table.to_numpy()):
        weight = "bold" if loss == rows["loss"].min() else "normal"
        colour = "white" if rank[row, column] < 0.35 else "black"
        axes.text(
            column,
            row,
            "failed" if np.isnan(loss) else f"{loss:.3g}",
            ha="center",
            va="center",
            color=colour,
            weight=weight,
        )
    axes.set_xticks(range(table.shape[1]), table.columns)
    axes.set_yticks(range(len(table)), table.index)
    axes.grid(False)
    return figure


def by_cutoff(trials: Sequence[Candidate], winner: float, objective: str) -> Figure:
    figure, axes = panel("Score against cutoff", "cutoff on a column's missing share", objective)
    complete = [trial for trial in trials if trial.state == "complete"]
    for name in dict.fromkeys(trial.config.classifier for trial in complete):
        own = [trial for trial in complete if trial.config.classifier == name]
        axes.scatter(
            [trial.config.cutoff or 1.3 for trial in own], [trial.loss for trial in own], s=24, alpha=0.8, label=name
        )
    axes.axhline(winner, color="black", lw=1, ls="--", label="the winner")
    axes.set_xscale("log")
    axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5, 1.3], ["2%", "5%", "10%", "20%", "50%", "keep all"])
    axes.set_xticks([], minor=True)
    figure.legend(loc="outside lower center", ncols=4, columnspacing=0.8, handletextpad=0.2)
    return figure
