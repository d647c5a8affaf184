"""What a study's accuracies add up to."""

import pandas as pd

from missfit.papers.impute_vs_ignore import HYBRID

TIE = 1e-9
"""Accuracies that differ by no more than this are equal."""
MOST_RIVALS = 3


def dominance(results: pd.DataFrame) -> pd.DataFrame:
    """Tables IV and V: how many table-classifier pairs of `results` each treatment wins a level. A tie is shared."""
    results = results[(results["missing_percent"] > 0) & (results["classifier"] != HYBRID)]
    pair = [results[name] for name in ("scenario", "missing_percent", "dataset", "classifier")]
    best = results["accuracy"] >= results["accuracy"].groupby(pair).transform("max") - TIE
    wins = results.assign(wins=best / best.groupby(pair).transform("sum"))
    return wins.pivot_table("wins", ["scenario", "missing_percent"], "treatment", "sum", sort=False).reset_index()


def recommendations(results: pd.DataFrame) -> pd.DataFrame:
    """The most accurate pair in `results` for each table, scenario and level, and those about as good.

    A pair is about as good if it trails by no more than the best one's repeats vary.
    """
    rows = []
    for place, cells in results.groupby(["dataset", "scenario", "missing_percent"], sort=False):
        ranked = cells.sort_values("accuracy", ascending=False, kind="stable")
        best, others = ranked.iloc[0], ranked.iloc[1:]
        close = others[others["accuracy"] >= best["accuracy"] - best["accuracy_sd"] - TIE]
        rivals = ", ".join((close["classifier"] + " + " + close["treatment"]).iloc[:MOST_RIVALS])
        rows.append((*place, best["classifier"], best["treatment"], best["accuracy"], rivals))
    columns = ["dataset", "scenario", "missing_percent", "classifier", "treatment", "accuracy", "about_as_good"]
    return pd.DataFrame(rows, columns=columns)
