"""Treatments that invent no values: they wrap a classifier, and leave gaps out or hand them over."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from missfit.errors import InputError
from missfit.missingness.patterns import rows_by_pattern
from missfit.treatments.base import Adapted, Classifier, Predictor, fitted
from missfit.treatments.matrix import Rows, filled, typical


@dataclass(repr=False, eq=False)
class Wrapper(Classifier):
    """The base of treatments that wrap a classifier.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier. None is logistic regression on scaled columns.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, in the order of `predict_proba`.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    estimator: Any = None

    def _default(self) -> Any:
        return make_pipeline(StandardScaler(), LogisticRegression())

    def _fresh(self) -> Classifier:
        estimator = self._default() if self.estimator is None else self.estimator
        return copy.copy(estimator) if isinstance(estimator, Classifier) else Adapted(estimator)

    def fit(self, X: Any, y: Any, *options: Any, **named: Any) -> Self:
        """As `Classifier.fit`. What `sample_weight` does is up to the wrapped classifier."""
        return super().fit(X, y, *options, **named)

    def compact(self) -> Predictor:
        """Self, with the wrapped classifier in its compact form."""
        self.estimator_: Any = self.estimator_.compact()
        return self


class NativeClassifier(Wrapper):
    """Hands the gaps to a classifier that takes them.

    A tree sends a gap that training never showed down an arbitrary side, as if it were a high or a low reading.
    So gaps in a column that was complete in training get its median, unless the classifier skips gaps.

    Parameters
    ----------
    estimator : classifier, default=None
        A scikit-learn classifier that takes NaN; `fit` raises InputError for another. None is a decision tree.

    Attributes
    ----------
    estimator_ : classifier
        The fitted classifier.
    fills_ : ndarray of shape (columns,)
        Those medians, and NaN for the columns whose gaps are handed over.
    classes_ : ndarray of shape (classes,)
        The labels, in the order of `predict_proba`.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    def _default(self) -> Any:
        return DecisionTreeClassifier(min_samples_leaf=2, random_state=0)

    def _fit(self, rows: Rows) -> None:
        estimator = self._fresh()
        if not get_tags(estimator).input_tags.allow_nan:
            raise InputError(f"estimator must take gaps for the native treatment; got {self.estimator!r}.")
        whole = ~np.isnan(rows.values).any(axis=0) & (not estimator.skips_gaps)
        self.fills_ = np.full(len(whole), np.nan)
        self.fills_[whole] = typical(rows.values[:, whole], median=True)
        self.estimator_ = fitted(estimator, rows)

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        unseen_gaps = np.isnan(values[:, ~np.isnan(self.fills_)]).any()
        return self.estimator_.predict_proba(filled(values, self.fills_) if unseen_gaps else values)


class CompleteCaseClassifier(Wrapper):
    """Learns from rows without gaps, and scores only those.

    Any other row's probabilities are NaN, and `predict` gives it the first class. `fit` raises InputError unless
    the complete rows hold two classes.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier. None is logistic regression on scaled columns.

    Attributes
    ----------
    estimator_ : classifier
        The fitted classifier.
    columns_ : ndarray
        The places of the columns that count: those that were not empty in training.
    classes_ : ndarray of shape (classes,)
        The labels, in the order of `predict_proba`.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    def _fit(self, rows: Rows) -> None:
        self.columns_ = np.flatnonzero(~np.isnan(rows.values).all(axis=0))
        rows = rows.holding(rows.values[:, self.columns_])
        rows = rows.take(~np.isnan(rows.values).any(axis=1))
        if np.count_nonzero(rows.counts) < 2:
            counted = f"{len(rows.codes)} complete rows" + ("" if rows.weights is None else " under sample_weight")
            raise InputError(f"Complete cases need two classes; the {counted} have one class or none.")
        self.estimator_ = fitted(self._fresh(), rows)

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        values = values[:, self.columns_]
        proba = np.full((len(values), len(self.classes_)), np.nan)
        if (complete := ~np.isnan(values).any(axis=1)).any():
            proba[complete] = self.estimator_.predict_proba(values[complete])
        return proba


@dataclass(repr=False, eq=False)
class ReducedClassifier(Wrapper):
    """One classifier a gap pattern, trained on first use from the training rows that have all of its columns.

    Parameters
    ----------
    estimator : classifier, default=None
        Any scikit-learn classifier. None is logistic regression on scaled columns.
    min_rows : int, default=5
        If those rows hold fewer than this outside their commonest class (or fewer than training does, if that is
        less), the pattern gives up its most often missing columns until they hold enough.
    max_models : int, default=256
        How many of the last used classifiers are kept.

    Attributes
    ----------
    rows_ : Rows
        The training rows.
    models_ : dict
        The classifiers that are kept. They are not pickled.
    prior_ : ndarray of shape (classes,)
        The class shares, which are the answer for a row with no column left.
    classes_ : ndarray of shape (classes,)
        The labels, in the order of `predict_proba`.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    min_rows: int = 5
    max_models: int = 256

    def _fit(self, rows: Rows) -> None:
        self.rows_, self.present_ = rows, ~np.isnan(rows.values)
        self.prior_ = rows.prior
        self.complete_ = bool(self.present_.all())
        self.reliable_first_ = np.argsort(-self.present_.sum(axis=0), kind="stable")
        self.needed_ = max(1, min(self.min_rows, len(rows.codes) - np.bincount(rows.codes).max()))
        self.models_: dict[str, Classifier] = {}

    def _usable(self, pattern: np.ndarray) -> np.ndarray:
        if self.complete_:
            return np.flatnonzero(~pattern)
        columns = self.reliable_first_[~pattern[self.reliable_first_]]
        reach = np.logical_and.accumulate(self.present_[:, columns], axis=1)
        counts = np.eye(self.rows_.classes, dtype=np.float32)[self.rows_.codes].T @ reach
        return np.sort(columns[counts.sum(axis=0) - counts.max(axis=0) >= self.needed_])

    def _model(self, columns: np.ndarray) -> Classifier:
        key = columns.tobytes().hex()
        model = self.models_.pop(key, None)
        if model is None:
            rows = self.rows_.holding(self.rows_.values[:, columns])
            model = fitted(self._fresh(), rows if self.complete_ else rows.take(self.present_[:, columns].all(axis=1)))
        self.models_[key] = model
        for oldest in list(self.models_)[: -self.max_models or None]:
            self.models_.pop(oldest, None)  # another thread may have dropped it
        return model

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        proba = np.tile(self.prior_, (len(values), 1))
        if np.count_nonzero(self.rows_.counts) < 2:
            return proba
        if self.complete_ and self._fresh().marginalises:
            return self._model(np.arange(values.shape[1])).predict_proba(values)
        for pattern, rows in rows_by_pattern(np.isnan(values)):
            if len(columns := self._usable(pattern)):
                proba[rows] = self._model(columns).predict_proba(values[rows][:, columns])
        return proba

    def compact(self) -> Predictor:
        """Self, since its classifiers are fitted at prediction."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"models_": {}} if "models_" in state else state
