"""The accuracy curves of "Impute vs. Ignore", Figures 4 to 9."""

import pandas as pd
from matplotlib.figure import Figure

from missfit.report.canvas import PALETTE, panels


def _curves(results: pd.DataFrame, lines: str, split_by: str | None, colours: pd.DataFrame) -> Figure:
    parts = list(results.groupby(split_by, sort=False)) if split_by else [("All classifiers", results)]
    figure, axes = panels(len(parts), across=4 if len(parts) == 4 else 3, sharey=True)
    order = list(colours[lines].unique())
    handles = {}
    for each, (title, rows) in zip(axes, parts, strict=True):
        for name, own in rows.groupby(lines, sort=False):
            curve = own.groupby("missing_percent")["accuracy"].mean()
            colour = PALETTE[order.index(name) % len(PALETTE)]
            (handles[name],) = each.plot(curve.index, curve, "o-", ms=4, color=colour)
        each.set(title=title, xlabel="percent lost")
    axes[0].set_ylabel("accuracy, %")
    across = min(len(handles), 3 if len(parts) == 1 else 8)
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=across)
    return figure


def figures(results: pd.DataFrame) -> dict[str, Figure]:
    """Charts of the accuracies in `results`, by name: for each scenario, overall, by classifier and by treatment."""
    drawn = {}
    for scenario, rows in results.groupby("scenario", sort=False):
        drawn[f"{scenario}_overall"] = _curves(rows, "treatment", None, results)
        drawn[f"{scenario}_by_classifier"] = _curves(rows, "treatment", "classifier", results)
        drawn[f"{scenario}_by_treatment"] = _curves(rows, "classifier", "treatment", results)
    return drawn
