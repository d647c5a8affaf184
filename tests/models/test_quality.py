import numpy as np
import pandas as pd
import pytest
from tables import labelled, sensors

from missfit import MissfitClassifier


def table(rows, seed):
    """s0 and s1 are twins, and show most of the risk; s2 shows a little, and is often absent; 40 others are noise."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 43))
    values[:, 1] = values[:, 0] + 0.2 * values[:, 1]
    failed = 2 * values[:, 0] + 0.5 * values[:, 2] + 0.5 * rng.normal(size=rows) > 2.5
    values[rng.random(rows) < 0.3, 2] = np.nan
    return labelled(sensors(values), failed)


TEST = table(500, 1).drop(columns="state")


@pytest.fixture(scope="module")
def model():
    train = table(2000, 0)
    return MissfitClassifier(1, 5, trials=2, classifiers="xgboost").fit(train.drop(columns="state"), train["state"])


def commonest_quality(model, lost):
    answers = model.answers(TEST.assign(**dict.fromkeys(lost, np.nan)))
    assert answers["prediction"].isin(["ok", "fail"]).all() and answers["probability"].between(0, 1).all()
    counts = answers["quality"].value_counts(normalize=True)
    assert counts.iloc[0] > 0.95
    return counts.index[0]


@pytest.mark.parametrize(
    "lost, quality",
    [
        ([], "ok"),
        (["s2"], "ok"),
        (["s30"], "ok"),
        (["s0"], "degraded"),
        (TEST.columns[2:], "degraded"),
        (["s0", "s1"], "blind"),
        (TEST.columns[:-1], "blind"),
        (TEST.columns.drop("s2"), "blind"),
        (TEST.columns, "blind"),
    ],
    ids=["none", "a usual gap", "noise", "one twin", "all but the twins", "both", "42 of 43", "all but s2", "all"],
)
def test_quality_follows_what_is_left_to_go_by(model, lost, quality):
    assert commonest_quality(model, lost) == quality


def test_answers_keep_the_index_and_the_callers_labels():
    train = table(300, 0)
    labels = np.where(train.pop("state") == "fail", 2.0, 7.0)
    model = MissfitClassifier(trials=1, classifiers="logistic").fit(train.to_numpy(), labels)
    rows = TEST[::-7].set_axis(range(43), axis=1)
    answers = model.answers(rows)
    assert answers.index.equals(rows.index)
    np.testing.assert_array_equal(answers["prediction"], model.predict(rows))
    np.testing.assert_allclose(answers["probability"], model.predict_proba(rows)[:, 0])
    assert list(model.answers(pd.DataFrame(columns=range(43), dtype=float))) == list(answers)
