"""Figures 2 to 5 of the sorted-missing-percentage paper."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from missfit.metrics.ranking import Ranking
from missfit.metrics.scores import Outcome
from missfit.papers.sorted_missing import PaperResults
from missfit.report.canvas import GREY, PALETTE, panel, panels, percent, short
from missfit.report.result_figures import DECILES, roc_points
from missfit.settings import Paper


def _rankings(outcome: Outcome, code: int) -> list[tuple[Ranking, str, str]]:
    """With a line style and a label: the rows that have a score, then all rows if some have none."""
    scores = outcome.proba[:, 1] if code else 1 - np.nan_to_num(outcome.proba[:, 1])
    everything = Ranking(outcome.codes == code, scores)
    scored = outcome.scored
    covered = outcome.coverage()
    if scored.all() or not scored.any():
        return [(everything, "-", "all rows")]
    label = f"{covered['rows_covered']:.0%} of rows, {covered['failures_covered']:.0%} of failures"
    return [(Ranking(outcome.codes[scored] == code, scores[scored]), "-", label), (everything, ":", "all rows")]


def _bins(found: PaperResults, paper: Paper) -> Figure:
    figure, axes = panel("Figure 2. Columns by missing share", "missing", "columns")
    names = list(found.profiles["training"].bins)
    series = {side: [len(columns) for columns in each.bins.values()] for side, each in found.profiles.items()}
    if paper.published.bins:
        series["published"] = [paper.published.bins.get(name, [0])[0] for name in names]
    for at, (label, counts) in enumerate(series.items()):
        bars = axes.bar(np.arange(len(names)) + 0.28 * at, counts, 0.26, label=label, color=[*PALETTE[:2], GREY][at])
        axes.bar_label(bars)
    axes.set_xticks(np.arange(len(names)) + 0.14 * (len(series) - 1), names)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _lift(found: PaperResults, labels: Sequence[str]) -> Figure:
    figure, axes = panels(2, height=3.9)
    group = found.focus[0]
    for code, each in enumerate(axes):
        names = [name for name in dict.fromkeys([found.focus[1], "knn"]) if (group, name) in found.outcomes]
        for name, colour in zip(names, PALETTE, strict=False):
            for ranking, style, label in _rankings(found.outcomes[group, name]["test"], code):
                each.plot(DECILES, ranking.decile_lift(), style, color=colour, label=f"{name}: {label}")
        title = f"Figure 3{'ab'[code]}. Lift for '{labels[code]}', {group}"
        each.set(title=title, xlabel="share of test rows, likeliest first")
        each.legend()
        percent(each.xaxis)
    return figure


def _roc(found: PaperResults, labels: Sequence[str], code: int, paper: Paper) -> Figure:
    figure, axes = panels(2, height=3.9)
    for each, (side, outcome) in zip(axes, found.outcomes[found.focus].items(), strict=True):
        for ranking, style, label in _rankings(outcome, code):
            each.plot(*roc_points(ranking), style, color=PALETTE[0], label=f"AUC {ranking.areas()[0]:.3f}: {label}")
        if side in paper.published.auc:
            each.plot([], [], " ", label=f"AUC {paper.published.auc[side]:.3f}: published")
        title = f"Figure {4 + code}. ROC for '{labels[code]}'\n{' '.join(found.focus)}, {side}"
        each.set(title=title, xlabel="1 - specificity", ylabel="sensitivity")
        each.legend(loc="lower right")
    return figure


def figures(found: PaperResults, labels: Sequence[str], paper: Paper | None) -> dict[int, Figure]:
    """The figures of `found` by their numbers, for classes named `labels`, beside what `paper` published."""
    paper = paper or Paper()
    labels = short(labels, 10)
    return {
        2: _bins(found, paper),
        3: _lift(found, labels),
        4: _roc(found, labels, 0, paper),
        5: _roc(found, labels, 1, paper),
    }
