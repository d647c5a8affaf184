"""Figures of a new batch beside the training rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from missfit.models.baseline import Baseline
from missfit.monitoring.drift import Batch
from missfit.report.canvas import BLUE, FULL, GREY, ORANGE, panel, percent, short

MOST_SENSORS = 15


def missing_shares(names: Sequence[str], baseline: Baseline, batch: Batch) -> Figure:
    """A chart of the sensors, of these `names`, whose missing share moved most from `baseline` to `batch`."""
    then, now = (tally.missing / tally.rows for tally in (baseline.tally, batch.tally))
    top = np.argsort(-np.abs(now - then), kind="stable")[:MOST_SENSORS][::-1]
    figure, axes = panel("The missing shares that moved most", "missing", "", FULL, 1.5 + 0.24 * len(top))
    places = range(len(top))
    axes.hlines(places, then[top], now[top], color=GREY, lw=1)
    axes.plot(then[top], places, "o", color=BLUE, label="training")
    axes.plot(now[top], places, "o", color=ORANGE, label="this batch")
    axes.set_yticks(places, short([names[at] for at in top]))
    figure.legend(loc="outside lower center", ncols=2)
    percent(axes.xaxis)
    return figure
