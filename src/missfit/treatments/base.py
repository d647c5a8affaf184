"""The base classes of treatments and classifiers.

Each has two doors. `fit`, `transform` and `predict` follow scikit-learn and check their input. `learn`, `fill` and
`proba` take encoded matrices unchecked, because the study fits a hundred thousand small models.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from missfit.treatments.matrix import OneHot, Rows

PROBE_ROWS = 32


def margin_shares(margins: np.ndarray) -> np.ndarray:
    """Uncalibrated probabilities from one margin for two classes, or from one for each of more."""
    return softmax(np.hstack([-margins, margins]) if margins.shape[1] == 1 else 2 * margins, axis=1)


class TableEstimator(BaseEstimator):
    """Takes arrays of numbers, or DataFrames whose text and category columns are categorical."""

    def _encode(self, X: Any, reset: bool) -> Any:
        if reset:
            kinds = X.dtypes if isinstance(X, pd.DataFrame) else []
            self.categories_ = {
                at: X.iloc[:, at].dropna().astype(object).value_counts().index
                for at, kind in enumerate(kinds)
                if kind.kind == "O" and X.iloc[:, at].notna().any()
            }
        if not isinstance(X, pd.DataFrame) or not (reset or X.shape[1] == self.n_features_in_):
            return X
        X = X.copy(deep=False)
        for at, kind in enumerate(X.dtypes):
            if at in self.categories_:
                codes = self.categories_[at].get_indexer(X.iloc[:, at].astype(object))
                X.isetitem(at, np.where(codes < 0, np.nan, codes))
            elif kind.kind == "O":
                X.isetitem(at, pd.to_numeric(X.iloc[:, at].astype(object)))
        return X

    def _read(self, X: Any, y: Any = "no_validation", reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self)
        return validate_data(self, self._encode(X, reset), y, reset=reset, dtype=float, ensure_all_finite="allow-nan")

    @property
    def _categorical(self) -> np.ndarray:
        return np.isin(np.arange(self.n_features_in_), list(self.categories_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Imputer(TransformerMixin, TableEstimator):
    """Fills every gap and drops no column. A table with categories comes back as a DataFrame of those categories.

    With `add_indicator`, a 0/1 column follows for each column that had a gap in training.
    """

    def __init__(self, add_indicator: bool = False) -> None:
        self.add_indicator = add_indicator

    def learn(self, values: np.ndarray, categorical: np.ndarray) -> Self:
        raise NotImplementedError

    def fill(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        values = self._read(X, reset=True)
        self.indicated_ = np.flatnonzero(np.isnan(values).any(axis=0) & self.add_indicator)
        return self.learn(values, self._categorical)

    def transform(self, X: Any) -> Any:
        values = self._read(X)
        result = np.hstack([self.fill(values), np.isnan(values[:, self.indicated_])])
        if not self.categories_:
            return result
        frame = pd.DataFrame(result, columns=self.get_feature_names_out(), index=getattr(X, "index", None))
        for at, categories in self.categories_.items():
            frame.isetitem(at, categories[result[:, at].astype(int)].infer_objects())
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        return np.array([*input_features, *(f"{input_features[at]}_missing" for at in self.indicated_)], object)


class Classifier(ClassifierMixin, TableEstimator):
    skips_gaps = False
    """Whether a gap is left out of the decision, where a boosted tree would read it as a value."""
    marginalises = False
    """Whether skipping a row's gaps equals refitting without those columns, when training rows are complete."""

    def learn(self, rows: Rows) -> Self:
        raise NotImplementedError

    def proba(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def compact(self) -> Classifier:
        """The same answers, in the form that is best to store and serve."""
        return self

    def fit(self, X: Any, y: Any) -> Self:
        values, y = self._read(X, y, reset=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self.learn(Rows(values, codes, len(self.classes_), self._categorical))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.proba(self._read(X))

    def predict(self, X: Any) -> np.ndarray:
        decided = np.nan_to_num(self.predict_proba(X)).argmax(axis=1)
        return self.classes_[decided]


class Linear(Classifier):
    """A fitted linear classifier as plain arrays: `margin_shares(one_hot(values) @ weights + intercept)`.

    `weights` is columns x margins, and `seen` holds the codes of the classes that its training rows had.
    """

    def __init__(
        self, weights: np.ndarray, intercept: np.ndarray, one_hot: OneHot, seen: np.ndarray, classes: int
    ) -> None:
        self.weights = weights
        self.intercept = intercept
        self.one_hot = one_hot
        self.seen = seen
        self.classes = classes

    def proba(self, values: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(values), self.classes))
        proba[:, self.seen] = margin_shares(self.one_hot(values).astype(float) @ self.weights + self.intercept)
        return proba


def _weights_argument(estimator: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    """Row weights as `fit` takes them. A pipeline hands them to its last step; equal ones may be left out."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return {f"{step}__{name}": value for name, value in _weights_argument(last, weights).items()}
    if weights is None or not (np.ptp(weights) or has_fit_parameter(estimator, "sample_weight")):
        return {}
    return {"sample_weight": weights}


class Adapted(Classifier):
    """Any scikit-learn classifier, with categories one-hot encoded. Margins stand in for absent probabilities."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def learn(self, rows: Rows) -> Self:
        self.one_hot_, self.n_classes_ = OneHot.of(rows.values, rows.categorical), rows.classes
        self.seen_, codes = np.unique(rows.codes, return_inverse=True)
        weights = _weights_argument(self.estimator, rows.weights)
        self.estimator_ = clone(self.estimator).fit(self.one_hot_(rows.values), codes, **weights)
        return self

    def _shares(self, encoded: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.predict_proba(encoded)
        return margin_shares(self.estimator_.decision_function(encoded).reshape(len(encoded), -1))

    def proba(self, values: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(values), self.n_classes_))
        proba[:, self.seen_] = self._shares(self.one_hot_(values).astype(float))
        return proba

    def compact(self) -> Classifier:
        """A `Linear`, if the estimator's `coef_` and `intercept_` give its answers. No other can be stored."""
        estimator = self.estimator_
        if not hasattr(estimator, "coef_") or not hasattr(estimator, "intercept_"):
            return self
        margin_per_unit = 0.5 if hasattr(estimator, "predict_proba") else 1.0  # a margin is half the log-odds
        weights = np.atleast_2d(estimator.coef_).T.astype(float) * margin_per_unit
        intercept = np.atleast_1d(estimator.intercept_).astype(float) * margin_per_unit
        # Rows whose margins are small, where two ways to turn margins into probabilities differ most.
        probe = np.random.default_rng(0).normal(size=(PROBE_ROWS, len(weights))) / (1 + np.linalg.norm(weights))
        found = margin_shares(probe @ weights + intercept)
        expected = self._shares(probe)
        if found.shape != expected.shape or not np.allclose(found, expected):
            return self
        return Linear(weights, intercept, self.one_hot_, self.seen_, self.n_classes_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags
