"""Figures of a model's answers on the test rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from scipy.stats import beta

from missfit.metrics.confusion import Costs
from missfit.metrics.ranking import Ranking
from missfit.metrics.scores import Outcome
from missfit.report.canvas import BLUE, GREY, ORANGE, RED, panel, percent, short

DECILES = np.arange(1, 11) / 10
MOST_CURVES, MOST_COUNTED = 10, 15
"""So many classes get a curve, and up to so many have their counts written in the table of decisions."""
BAND_EDGES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9)
"""The probabilities that part the points of the calibration chart."""
LEGEND_LINE = 0.2
"""In inches."""
INTERVAL = (0.025, 0.975)
LEAST_THRESHOLD = 1e-9
"""Where the log axis of thresholds ends."""


def roc_points(ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    """The false-alarm rate and the recall at each threshold of `ranking`."""
    hits, alarms = ranking.flagged()
    return alarms / max(alarms[-1], 1), hits / max(hits[-1], 1)


def _curves(outcome: Outcome, labels: Sequence[str]) -> dict[str, Figure]:
    roc, roc_axes = panel("ROC", "false-alarm rate", "recall")
    recall, recall_axes = panel("Precision and recall", "recall", "precision")
    lift, lift_axes = panel("Lift", "share of rows checked, likeliest first", "times the rate in all rows")
    for code, ranking in list(outcome.rankings.items())[:MOST_CURVES]:
        auc, precision = ranking.areas()
        hits, alarms = ranking.flagged()
        name = short(labels, 16)[code]
        if hits[-1]:
            roc_axes.plot(*roc_points(ranking), label=f"{name}: AUC {auc:.3f}")
            label = f"{name}: {'average precision' if outcome.classes == 2 else 'mean'} {precision:.3f}"
            recall_axes.step(hits[1:] / hits[-1], hits[1:] / (hits + alarms)[1:], label=label)
            lift_axes.plot(DECILES, ranking.decile_lift(), "o-", ms=4, label=name)
    if outcome.classes == 2:
        (tn, fp), (fn, tp) = outcome.table()
        roc_axes.plot(fp / max(fp + tn, 1), tp / max(tp + fn, 1), "o", color=RED, label="at the threshold")
        recall_axes.plot(tp / max(tp + fn, 1), tp / max(tp + fp, 1), "o", color=RED, label="at the threshold")
    roc_axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    lift_axes.axhline(1, color=GREY, lw=0.8, ls=":")
    recall_axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.03))
    percent(roc_axes.xaxis, roc_axes.yaxis, recall_axes.xaxis, recall_axes.yaxis, lift_axes.xaxis)
    for figure in (roc, recall, lift):
        if outcome.classes == 2:
            figure.axes[0].legend(loc="lower right" if figure is roc else "best")
        else:  # the curves leave no room
            figure.set_figheight(figure.get_figheight() + LEGEND_LINE * len(figure.axes[0].lines) / 2)
            figure.legend(loc="outside lower center", ncols=2, columnspacing=0.8, handlelength=1)
    return {"roc": roc, "precision_recall": recall, "lift": lift}


def _confusion(outcome: Outcome, labels: Sequence[str]) -> Figure:
    figure, axes = panel("Decisions", "decided", "true")
    table = outcome.table()
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.15, aspect="auto")
    for (row, column), count in np.ndenumerate(table if len(table) <= MOST_COUNTED else []):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count:,.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(labels)), short(labels, 14), rotation=0 if len(labels) < 4 else 90)
    axes.set_yticks(range(len(labels)), short(labels, 14))
    axes.grid(False)
    return figure


def _calibration(outcome: Outcome) -> Figure:
    figure, axes = panel("Calibration", "probability given", "share that came true, with 95% interval")
    proba, codes = outcome.proba[outcome.scored], outcome.codes[outcome.scored]
    said = proba[:, 1] if outcome.classes == 2 else proba.max(axis=1)
    true = codes == (1 if outcome.classes == 2 else proba.argmax(axis=1))
    band = np.digitize(said, BAND_EDGES)
    rows, hits, total = (np.bincount(band, weights, len(BAND_EDGES) + 1) for weights in (None, true, said))
    rows, hits, total = rows[rows > 0], hits[rows > 0], total[rows > 0]
    low, high = (beta.ppf(level, hits + 0.5, rows - hits + 0.5) for level in INTERVAL)
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    axes.vlines(total / rows, low, high, color=BLUE, alpha=0.4)
    axes.plot(total / rows, hits / rows, "o-", color=BLUE, ms=4)
    percent(axes.xaxis, axes.yaxis)
    return figure


def _cost(outcome: Outcome) -> Figure:
    unit = "errors" if outcome.costs == Costs() else "cost"
    figure, axes = panel(f"{unit.capitalize()} against threshold", "threshold", f"{unit} on the test rows")
    ranking = outcome.rankings[1]
    costs = outcome.costs
    hits, alarms = ranking.flagged()
    none, everything = costs.miss * hits[-1], costs.false_alarm * alarms[-1]
    totals = costs.miss * (hits[-1] - hits) + costs.false_alarm * alarms
    axes.step(ranking.thresholds.clip(LEAST_THRESHOLD), totals[1:], where="post")
    axes.axvline(outcome.threshold, color=RED, lw=1, label=f"chosen before the test: {outcome.threshold:.3g}")
    label = "flag none" if none <= everything else "flag all"
    axes.axhline(min(none, everything), color=ORANGE, lw=1, ls="--", label=label)
    top = 1.45 * max(min(none, everything), costs.of(outcome.table()), costs.false_alarm)
    axes.set(xscale="log", xlim=(max(min(1e-3, outcome.threshold / 10), LEAST_THRESHOLD), 1), ylim=(0, top))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    figure.legend(loc="outside lower center", ncols=2, columnspacing=0.8)
    return figure


def figures(outcome: Outcome, labels: Sequence[str]) -> dict[str, Figure]:
    """The charts of `outcome` by name, for classes named `labels`. That of cost is drawn for two classes only."""
    drawn = _curves(outcome, labels) | {"confusion": _confusion(outcome, labels), "calibration": _calibration(outcome)}
    return drawn | ({"cost": _cost(outcome)} if outcome.classes == 2 else {})
