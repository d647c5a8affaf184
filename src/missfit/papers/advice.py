"""What a study's accuracies add up to."""

from __future__ import annotations

import pandas as pd

from missfit.papers.impute_vs_ignore import HYBRID


def dominance(results: pd.DataFrame) -> pd.DataFrame:
    """Tables IV and V: how many table-classifier pairs each treatment wins at each level. A tie is shared."""
    results = results[(results["missing_percent"] > 0) & (results["classifier"] != HYBRID)]
    pair = [results[name] for name in ("scenario", "missing_percent", "dataset", "classifier")]
    best = results["accuracy"] >= results["accuracy"].groupby(pair).transform("max") - 1e-9
    wins = results.assign(wins=best / best.groupby(pair).transform("sum"))
    return wins.pivot_table("wins", ["scenario", "missing_percent"], "treatment", "sum", sort=False).reset_index()


def recommendations(results: pd.DataFrame) -> pd.DataFrame:
    """The most accurate pair for each table, scenario and level, and whether it leads by more than the repeats vary."""
    rows = []
    for place, cells in results.groupby(["dataset", "scenario", "missing_percent"], sort=False):
        ranked = cells.sort_values("accuracy", ascending=False, kind="stable")
        best, others = ranked.iloc[0], ranked.iloc[1:]
        close = others[others["accuracy"] >= best["accuracy"] - best["accuracy_sd"] - 1e-9]
        rivals = ", ".join(close["classifier"].iloc[:3] + " + " + close["treatment"].iloc[:3])
        rows.append((*place, best["classifier"], best["treatment"], best["accuracy"], rivals))
    columns = ["dataset", "scenario", "missing_percent", "classifier", "treatment", "accuracy", "about_as_good"]
    return pd.DataFrame(rows, columns=columns)
