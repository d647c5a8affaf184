import pandas as pd

from missfit.papers.advice import answers, dominance, recommendations


def test_wins_are_counted_with_ties_shared_and_close_rivals_named():
    rows = [("c45", "mean", 70), ("c45", "reduced", 80), ("1nn", "mean", 79.5), ("1nn", "reduced", 79.5)]
    results = pd.DataFrame(rows, columns=["classifier", "treatment", "accuracy"]).assign(
        dataset="t", scenario="s", missing_percent=10, accuracy_sd=1
    )
    assert dominance(results)[["mean", "reduced"]].to_numpy().tolist() == [[0.5, 1.5]]
    advice = recommendations(results, {"t": 10_000}).iloc[0]
    assert (advice["classifier"], advice["treatment"], advice["about_as_good"]) == (
        "c45",
        "reduced",
        "1nn + mean, 1nn + reduced",
    )


def test_impute_or_ignore_is_answered_for_each_level_and_a_lead_within_chance_is_a_tie():
    accuracies = {0: (90, 90), 10: (88, 88.5), 30: (78, 86), 50: (80, 70)}
    rows = [
        (level, treatment, accuracy)
        for level, both in accuracies.items()
        for treatment, accuracy in zip(("mean", "reduced"), both, strict=True)
    ]
    results = pd.DataFrame(rows, columns=["missing_percent", "treatment", "accuracy"])
    results = results.assign(dataset="t", scenario="s", classifier="c45")
    assert answers(results, {"t": 500})["answer"].tolist() == ["tie", "ignore", "impute"]
    assert set(answers(results, {"t": 20})["answer"]) == {"tie"}
    assert answers(results[results["treatment"] == "mean"], {"t": 500}).empty
