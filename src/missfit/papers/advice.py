"""What a study's accuracies add up to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from missfit.errors import listed
from missfit.papers.impute_vs_ignore import HYBRID
from missfit.treatments import TREATMENTS

TIE = 1e-9
"""Accuracies that differ by no more than this are equal."""
MOST_RIVALS = 3
IMPUTE, IGNORE, TIED = "impute", "ignore", "tie"
STANDARD_ERRORS = 2
FEWEST_TABLES = 3
"""From so many tables, their differences count in the standard error."""


def dominance(results: pd.DataFrame) -> pd.DataFrame:
    """Tables IV and V: how many table-classifier pairs of `results` each treatment wins a level. A tie is shared."""
    results = results[(results["missing_percent"] > 0) & (results["classifier"] != HYBRID)]
    pair = [results[name] for name in ("scenario", "missing_percent", "dataset", "classifier")]
    best = results["accuracy"] >= results["accuracy"].groupby(pair).transform("max") - TIE
    wins = results.assign(wins=best / best.groupby(pair).transform("sum"))
    return wins.pivot_table("wins", ["scenario", "missing_percent"], "treatment", "sum", sort=False).reset_index()


def _sampling_error(accuracy: Any, rows: Any) -> Any:
    """Of the difference, in points, of two pairs with about this `accuracy` in percent, on a table of so many `rows`.

    They are taken to differ on half as many rows as either gets wrong. The variance is that share over the rows.
    """
    return 100 * np.sqrt((1 - accuracy / 100) / 2 / rows)


def _lead_error(imputing: pd.Series, ignoring: pd.Series, rows: Mapping[str, int]) -> float:
    """The standard error of the mean difference of two pairs' accuracies by table, or their spread if that is more."""
    within = np.sqrt((_sampling_error(np.minimum(imputing, ignoring), pd.Series(rows)) ** 2).sum()) / len(imputing)
    return float(max(within, (imputing - ignoring).sem() if len(imputing) >= FEWEST_TABLES else 0))


def answers(results: pd.DataFrame, rows: Mapping[str, int]) -> pd.DataFrame:
    """Impute or ignore? For each scenario and level, the best pair of each kind in `results`, and which leads.

    `rows` holds each table's size. Levels at which nothing is lost, or one kind was not tried, are left out.
    """
    results = results[(results["missing_percent"] > 0) & (results["classifier"] != HYBRID)]
    found = []
    for (scenario, level), cells in results.groupby(["scenario", "missing_percent"], sort=False):
        by_table = cells.pivot_table("accuracy", "dataset", ["treatment", "classifier"], sort=False)
        means = by_table.mean()
        fills = np.array([TREATMENTS[name].fills for name, _ in means.index])
        if fills.all() or not fills.any():
            continue
        best = [means[side].idxmax() for side in (fills, ~fills)]
        lead = means[best[0]] - means[best[1]]
        clear = abs(lead) > STANDARD_ERRORS * _lead_error(by_table[best[0]], by_table[best[1]], rows) + TIE
        sides = [value for pair in best for value in (f"{pair[1]} + {pair[0]}", means[pair])]
        found.append((scenario, level, (IMPUTE if lead > 0 else IGNORE) if clear else TIED, *sides))
    columns = [
        "scenario",
        "missing_percent",
        "answer",
        "imputing",
        "imputing_accuracy",
        "ignoring",
        "ignoring_accuracy",
    ]
    return pd.DataFrame(found, columns=columns)


def recommendations(results: pd.DataFrame, sizes: Mapping[str, int]) -> pd.DataFrame:
    """The most accurate pair in `results` for each table, scenario and level, and those about as good.

    A pair is about as good if it trails by no more than the best one's repeats vary, or than chance allows on a table
    of its size in `sizes`.
    """
    rows = []
    for place, cells in results.groupby(["dataset", "scenario", "missing_percent"], sort=False):
        ranked = cells.sort_values("accuracy", ascending=False, kind="stable")
        best, others = ranked.iloc[0], ranked.iloc[1:]
        by_chance = STANDARD_ERRORS * _sampling_error(best["accuracy"], sizes[place[0]])
        close = others[others["accuracy"] >= best["accuracy"] - np.fmax(best["accuracy_sd"], by_chance) - TIE]
        rivals = listed(close["classifier"] + " + " + close["treatment"], MOST_RIVALS)
        rows.append((*place, best["classifier"], best["treatment"], best["accuracy"], rivals))
    columns = ["dataset", "scenario", "missing_percent", "classifier", "treatment", "accuracy", "about_as_good"]
    return pd.DataFrame(rows, columns=columns)
