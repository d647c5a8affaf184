import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from missfit.models.bayesnet import BayesNet
from missfit.models.neighbours import OneNearest
from missfit.treatments import MeanImputer, NativeClassifier, NearestImputer, ReducedClassifier, RegressionImputer


def correlated(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width)) + 0.5 * rng.normal(size=(rows, width))
    return values, (values[:, 0] + values[:, 1] > 0).astype(int), rng


@pytest.mark.parametrize("imputer, expected", [(MeanImputer(), 2.5), (NearestImputer(), 4), (RegressionImputer(), 3)])
def test_the_papers_table_i(imputer, expected):
    assert imputer.fit_transform([[1, 2], [np.nan, 6], [4, 8]])[1, 0] == pytest.approx(expected, abs=1e-3)


def test_regression_equals_a_least_squares_fit_for_each_pattern():
    values, _, rng = correlated(200, 9)
    lost = rng.random((12, 9)) < 0.4
    found = RegressionImputer().fit(values).transform(np.where(lost, np.nan, values[:12]))
    for row, gaps, filled in zip(values, lost, found, strict=False):
        if gaps.any():
            expected = LinearRegression().fit(values[:, ~gaps], values[:, gaps]).predict([row[~gaps]])[0]
            np.testing.assert_allclose(filled[gaps], expected, atol=1e-3)


def test_rows_with_very_many_gaps_are_filled_nearly_as_the_exact_solution_would(monkeypatch):
    values, _, rng = correlated(600, 150)
    rows, imputer = (
        np.where(rng.random((30, 150)) < 0.6, np.nan, values[:30]),
        RegressionImputer(ridge=0.05).fit(values),
    )
    quick = imputer.transform(rows)
    monkeypatch.setattr("missfit.treatments.regression.EXACT_UP_TO", 999)
    assert 0 < np.abs(quick - imputer.fit(values).transform(rows)).max() < 0.05


def test_nearest_skips_rows_that_lack_the_value():
    train = [[0, np.nan], [3, 30], [9, 90]]
    assert NearestImputer().fit(train).transform([[0.1, np.nan], [np.nan, np.nan]]).tolist() == [[0.1, 30], [4, 60]]


@pytest.mark.parametrize("imputer", [NearestImputer(), RegressionImputer()])
def test_a_category_is_filled_from_the_other_columns(imputer):
    train = pd.DataFrame({"heat": [1.0, 2, 3, 11, 12], "season": ["cold"] * 3 + ["hot"] * 2})
    assert imputer.fit(train).transform(pd.DataFrame({"heat": [12.0], "season": [None]}))["season"].tolist() == ["hot"]


def test_a_reduced_model_learns_from_the_rows_that_have_its_columns():
    values, labels, rng = correlated(300, 4)
    values[rng.random(values.shape) < 0.2] = np.nan
    whole = ~np.isnan(values[:, :2]).any(axis=1)
    expected = LogisticRegression().fit(values[whole, :2], labels[whole]).predict_proba([[1, -2]])
    found = ReducedClassifier(LogisticRegression()).fit(values, labels).predict_proba([[1, -2, np.nan, np.nan]])
    np.testing.assert_allclose(found, expected)


def test_with_too_few_rows_a_pattern_gives_up_its_emptiest_column():
    values, labels, _ = correlated(300, 3)
    values[4:, 2] = np.nan
    model = ReducedClassifier().fit(values, labels)
    np.testing.assert_allclose(model.predict_proba([[1, 1, 5]]), model.predict_proba([[1, 1, np.nan]]))
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 3])[0, 1], labels.mean())


def test_reduced_models_train_on_first_use_in_bounded_memory_at_170_columns():
    values, labels, rng = correlated(400, 170)
    model = ReducedClassifier(DecisionTreeClassifier(max_depth=2, random_state=0), max_models=16).fit(
        values[:200], labels[:200]
    )
    assert not model.models_
    assert model.score(np.where(rng.random((200, 170)) < 0.3, np.nan, values[200:]), labels[200:]) > 0.8
    assert len(model.models_) == 16


@pytest.mark.parametrize("kind", [BayesNet, OneNearest])
def test_skipping_gaps_equals_refitting_without_them(kind):
    values, labels, _ = correlated(150, 4)
    rows = values[100:].copy()
    rows[:, 1] = np.nan
    expected = kind().fit(np.delete(values[:100], 1, axis=1), labels[:100]).predict_proba(np.delete(rows, 1, axis=1))
    np.testing.assert_allclose(ReducedClassifier(kind()).fit(values[:100], labels[:100]).predict_proba(rows), expected)


@pytest.mark.parametrize("side", [1, -1])
def test_native_reads_an_unseen_gap_as_neither_high_nor_low(side):
    values = np.random.default_rng(0).normal(size=(300, 1))
    model = NativeClassifier(XGBClassifier(n_estimators=10, n_jobs=1)).fit(values, side * values[:, 0] > 1)
    assert model.predict_proba([[np.nan]])[0, 1] < 0.2
