import pandas as pd

from missfit.papers.advice import dominance, recommendations


def test_wins_are_counted_with_ties_shared_and_close_rivals_named():
    rows = [("c45", "mean", 70), ("c45", "reduced", 80), ("1nn", "mean", 79.5), ("1nn", "reduced", 79.5)]
    results = pd.DataFrame(rows, columns=["classifier", "treatment", "accuracy"]).assign(
        dataset="t", scenario="s", missing_percent=10, accuracy_sd=1
    )
    assert dominance(results)[["mean", "reduced"]].to_numpy().tolist() == [[0.5, 1.5]]
    advice = recommendations(results).iloc[0]
    assert (advice["classifier"], advice["treatment"], advice["about_as_good"]) == (
        "c45",
        "reduced",
        "1nn + mean, 1nn + reduced",
    )
