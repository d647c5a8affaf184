"""The base classes of treatments and classifiers. All are scikit-learn estimators, and are called only as such.

The base class checks the input, and hands a subclass's `_fit`, `_transform` or `_predict_proba` a matrix of floats.
As dataclasses, they get the constructor that only stores.
"""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_consistent_length, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from missfit.treatments.matrix import OneHot, Rows

PROBE_ROWS = 32


def margin_shares(margins: np.ndarray, seen: np.ndarray, classes: int) -> np.ndarray:
    """Rows x classes, uncalibrated: from one margin for two `seen` classes, or from one for each of more."""
    proba = np.zeros((len(margins), classes))
    proba[:, seen] = softmax(np.hstack([-margins, margins]) if margins.shape[1] == 1 else 2 * margins, axis=1)
    return proba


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

    def _read(self, X: Any, reset: bool = False) -> np.ndarray:
        if not reset and not hasattr(self, "categories_"):
            check_is_fitted(self, "categories_")
        X = self._encode(X, reset)
        # A sound matrix skips scikit-learn's checks, which take longer than many of the study's fits.
        sound = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fd" and not np.isinf(X).any()
        if sound and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", X.shape[1]):  # model format 1 did not store it
                return X
        return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")

    @property
    def _categorical(self) -> np.ndarray:
        categorical = np.zeros(self.n_features_in_, bool)
        categorical[list(self.categories_)] = True
        return categorical

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class Imputer(TransformerMixin, TableEstimator):
    """Fills every gap and drops no column. A table with categories comes back as a DataFrame of those categories.

    Parameters
    ----------
    add_indicator : bool, default=False
        Whether a 0/1 column follows for each column that had a gap in training.

    Attributes
    ----------
    indicated_ : ndarray
        The places of the columns that get an indicator.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    add_indicator: bool = False

    def _fit(self, values: np.ndarray, categorical: np.ndarray) -> None:
        raise NotImplementedError

    def _transform(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows `X`, and return self. `y` is not used."""
        values = self._read(X, reset=True)
        self.indicated_ = np.flatnonzero(np.isnan(values).any(axis=0) if self.add_indicator else [])
        self._fit(values, self._categorical)
        return self

    def transform(self, X: Any) -> Any:
        """The rows `X` with their gaps filled, and then any indicators."""
        values = self._read(X)
        result = self._transform(values)
        if self.add_indicator:
            result = np.hstack([result, np.isnan(values[:, self.indicated_])])
        if not self.categories_:
            return result
        frame = pd.DataFrame(result, columns=self.get_feature_names_out(), index=getattr(X, "index", None))
        for at, categories in self.categories_.items():
            frame.isetitem(at, categories[result[:, at].astype(int)].infer_objects())
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns, from `input_features` or else from the names seen in `fit`."""
        check_is_fitted(self)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        return np.array([*input_features, *(f"{input_features[at]}_missing" for at in self.indicated_)], object)


class Predictor(Protocol):
    """A fitted classifier, or the compact form that stands for it in a stored model."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows x classes, for the rows `X`."""


class Classifier(ClassifierMixin, TableEstimator):
    """A classifier of numbers with gaps. A DataFrame's categories reach a subclass as 0/1 columns."""

    skips_gaps = False
    """Whether a gap is left out of the decision, where a boosted tree would read it as a value."""
    marginalises = False
    """Whether skipping a row's gaps equals refitting without those columns, when training rows are complete."""

    def _fit(self, rows: Rows) -> None:
        raise NotImplementedError

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _numbers(self, X: Any, reset: bool = False) -> np.ndarray:
        values = self._read(X, reset)
        if reset and self.categories_:
            self.one_hot_ = OneHot.of(values, self._categorical)
        return self.one_hot_(values) if self.categories_ else values

    def fit(self, X: Any, y: Any, sample_weight: Any = None, classes: np.ndarray | None = None) -> Self:
        """Learn the labels `y` of the rows `X`, and return self.

        `classes` lists every label in order, as in `partial_fit`, for rows that may lack some.
        """
        if classes is None:
            y = validate_data(self, y=y)
            check_classification_targets(y)
            check_consistent_length(X, y, sample_weight)
        self.classes_ = np.unique(y) if classes is None else classes
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        self._fit(Rows(self._numbers(X, reset=True), np.searchsorted(self.classes_, y), len(self.classes_), weights))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows x classes, for the rows `X`, in the order of `classes_`."""
        return self._predict_proba(self._numbers(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each of the rows `X`."""
        decided = np.nan_to_num(self.predict_proba(X)).argmax(axis=1)
        return self.classes_[decided]

    def compact(self) -> Predictor:
        """The same answers for a matrix, in the form that is best to store and serve."""
        return self


def fitted(classifier: Classifier, rows: Rows) -> Classifier:
    """`classifier` itself, once fitted on the encoded `rows`."""
    return classifier.fit(rows.values, rows.codes, sample_weight=rows.weights, classes=np.arange(rows.classes))


@dataclass(frozen=True)
class Linear:
    """A fitted linear classifier as plain arrays."""

    weights: np.ndarray
    """Columns x margins."""
    intercept: np.ndarray
    seen: np.ndarray
    """The codes of the classes that its training rows had."""
    classes: int

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Rows x classes, from the margins `X @ weights + intercept`."""
        return margin_shares(X.astype(float) @ self.weights + self.intercept, self.seen, self.classes)


def _weights_argument(estimator: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    """Row weights as `fit` takes them. A pipeline hands them to its last step; equal ones may be left out."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return {f"{step}__{name}": value for name, value in _weights_argument(last, weights).items()}
    if weights is None or not (np.ptp(weights) or has_fit_parameter(estimator, "sample_weight")):
        return {}
    return {"sample_weight": weights}


class Adapted(Classifier):
    """The scikit-learn classifier `estimator`. Margins stand in for absent probabilities."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _fit(self, rows: Rows) -> None:
        self.seen_, codes = np.unique(rows.codes, return_inverse=True)
        weights = _weights_argument(self.estimator, rows.weights)
        self.estimator_ = clone(self.estimator).fit(rows.values, codes, **weights)

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(float)
        if not hasattr(self.estimator_, "predict_proba"):
            margins = self.estimator_.decision_function(values).reshape(len(values), -1)
            return margin_shares(margins, self.seen_, len(self.classes_))
        proba = np.zeros((len(values), len(self.classes_)))
        proba[:, self.seen_] = self.estimator_.predict_proba(values)
        return proba

    def compact(self) -> Predictor:
        """A `Linear`, if the estimator's `coef_` and `intercept_` give its answers. No other can be stored."""
        estimator = self.estimator_
        if not hasattr(estimator, "coef_") or not hasattr(estimator, "intercept_"):
            return self
        margin_per_unit = 0.5 if hasattr(estimator, "predict_proba") else 1.0  # a margin is half the log-odds
        weights = np.atleast_2d(estimator.coef_).T.astype(float) * margin_per_unit
        intercept = np.atleast_1d(estimator.intercept_).astype(float) * margin_per_unit
        linear = Linear(weights, intercept, self.seen_, len(self.classes_))
        # Rows whose margins are small, where two ways to turn margins into probabilities differ most.
        probe = np.random.default_rng(0).normal(size=(PROBE_ROWS, len(weights))) / (1 + np.linalg.norm(weights))
        return linear if np.allclose(linear.predict_proba(probe), self._predict_proba(probe)) else self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags
