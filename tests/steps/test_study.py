import pandas as pd
import pytest
from tables import boilers, saved


def study(folder, *options):
    result = folder.missfit("study", *options, "--out", "out")
    return result.out, pd.read_csv(folder / "out/results.csv").set_index(
        ["scenario", "classifier", "treatment", "missing_percent"]
    ).sort_index()


def test_the_default_study_covers_the_protocol_and_is_reused(folder):
    out, results = study(folder, "--repeats", "2", "--levels", "0,50", "--workers", "1")
    assert len(results) == 2 * 3 * 4 * 2 and set(results["dataset"]) == {"iris"}
    assert (results["accuracy"].xs(0, level="missing_percent").groupby("classifier").nunique() == 1).all()
    assert (
        results.loc[("test-only", "c45", "reduced", 50), "accuracy"]
        > results.loc[("test-only", "c45", "mean", 50), "accuracy"] + 10
    )
    assert len(folder.runs("study")) == 24 and "iris, test-only, 50% lost: use" in out
    assert pd.read_csv(folder / "out/dominance.csv").iloc[:, 2:].sum(axis=1).tolist() == pytest.approx([3, 3], abs=1e-3)
    assert "reusing" in study(folder, "--repeats", "2", "--levels", "0,50")[0]
    # Masks do not depend on what else is studied, nor on the workers.
    part = study(
        folder, "--repeats", "2", "--levels", "50", "--treatments", "reduced", "--classifiers", "c45", "--workers", "2"
    )[1]
    pd.testing.assert_frame_equal(part, results.loc[part.index])


@pytest.mark.parametrize("mechanism", ["sensors", "other-column", "own-value"])
def test_it_takes_a_users_table_with_categories_and_gaps(mechanism, folder):
    options = [
        "--data",
        saved(boilers(120), folder / "mine.csv"),
        "--mechanism",
        mechanism,
        "--levels",
        "30",
        "--repeats",
        "1",
        "--workers",
        "1",
    ]
    results = study(
        folder, *options, "--classifiers", "logistic,bayesnet", "--treatments", "nearest,regression,reduced,native"
    )[1]
    assert len(results) == 2 * 7 and results["accuracy"].between(70, 100).all()


def test_the_hybrid_is_a_classifier_of_the_study(folder):
    options = "--classifiers missfit --scenarios test-only --levels 0,50 --repeats 1 --trials 1"
    results = study(folder, *options.split())[1]
    assert results["accuracy"].min() > 75
