"""The search as a scikit-learn estimator."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from missfit.data import cells
from missfit.data.dataset import describe
from missfit.data.layout import check_names
from missfit.data.reading import typed
from missfit.data.roles import is_ignored, text_columns
from missfit.errors import InputError, listed
from missfit.metrics.scores import decide
from missfit.search.fitting import search
from missfit.search.trials import trial_table
from missfit.search.workers import Workers
from missfit.settings import Settings

TARGET = "<y>"


class MissfitClassifier(ClassifierMixin, BaseEstimator):
    """Tunes, blends and calibrates a classifier that keeps deciding well when sensors die.

    Parameters mean what the pipeline settings of the same names do (docs/pipelines.md); `random_state` is `seed`
    and `n_jobs` is `workers`. `X` may hold gaps, text and categories. `predict` applies the chosen threshold, so
    it flags rows whose probability is far below one half when misses are dear.

    After `fit`: `model_` is the decision model, `threshold_` its threshold, `positive_` the label that it flags,
    `trials_` a table of the search and `study_` its Optuna study. `notes_` says which columns were left out, and
    how the rows were split.
    """

    def __init__(
        self,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        *,
        positive: Any = None,
        min_recall: float | None = None,
        max_alarm_rate: float | None = None,
        outage: float = 0.3,
        classifiers: str | Sequence[str] | None = None,
        treatments: str | Sequence[str] | None = None,
        blend: bool = True,
        categorical: Sequence[str] = (),
        ignore: Sequence[str] = (),
        group: str | None = None,
        time: str | None = None,
        folds: int = 5,
        trials: int | None = None,
        timeout: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        share_rows: bool = False,
        find_markers: bool = True,
    ) -> None:
        self.cost_fp, self.cost_fn, self.positive = cost_fp, cost_fn, positive
        self.min_recall, self.max_alarm_rate, self.outage = min_recall, max_alarm_rate, outage
        self.classifiers, self.treatments, self.blend = classifiers, treatments, blend
        self.categorical, self.ignore, self.group, self.time = categorical, ignore, group, time
        self.folds, self.trials, self.timeout = folds, trials, timeout
        self.n_jobs, self.random_state = n_jobs, random_state
        self.share_rows = share_rows
        self.find_markers = find_markers

    def _settings(self) -> Settings:
        values = self.get_params()
        seed, jobs = values.pop("random_state"), values.pop("n_jobs")
        seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
        return Settings.checked(values | {"seed": int(seed), "workers": jobs if jobs and jobs > 0 else None})

    def _as_frame(self, X: Any) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return X
        return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))

    def fit(self, X: Any, y: Any) -> Self:
        settings, frame = self._settings(), self._as_frame(X)
        names = [str(name) for name in frame.columns]
        check_names("X", names, ())
        validate_data(
            self, frame.set_axis(names, axis=1) if isinstance(X, pd.DataFrame) else frame, y, skip_check_array=True
        )
        y = column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        if pd.isna(y).any() or not len(y):
            raise InputError(f"y must hold a label for each row; {pd.isna(y).sum()} of {len(y)} are NaN or None.")
        check_classification_targets(
            pd.Series(y).infer_objects() if y.dtype == object and isinstance(y[0], bool) else y
        )
        columns = {name: cells.from_series(series) for name, (_, series) in zip(names, frame.items(), strict=True)}
        text = {names[at]: False for at in cells.match_names(text_columns(settings), names).values()}
        unused = [name for name in names if is_ignored(name, settings)]
        table = typed(columns, text, cells.Notation(), lambda row: f"Row {row + 1}", unused)
        labels = pd.Series(y).astype("str").str.strip()
        table = dataclasses.replace(table, frame=pd.concat([table.frame, labels.rename(TARGET)], axis=1))
        description = describe(table, settings)
        data = description.training(table.frame)
        found = search(data, settings, Workers(settings.workers))
        spelt = [pd.Series(y[data.codes == code]).value_counts().index[0] for code in range(len(data.labels.names))]
        self.classes_, self._places = np.unique(np.array(spelt, y.dtype), return_inverse=True)
        self.model_, self.threshold_ = found.model, found.model.threshold
        self.notes_ = description.notes + data.schema.notes + found.notes
        self.study_ = found.study
        self.positive_ = spelt[1] if data.labels.binary else None
        self.trials_ = trial_table(found.trials)
        self._names = names
        return self

    def _proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            X = self._as_frame(X)
            if X.shape[1] != self.n_features_in_:
                expected = f"MissfitClassifier is expecting {self.n_features_in_} features as input"
                raise InputError(f"X has {X.shape[1]} features, but {expected}.")
            X = X.set_axis(self._names, axis=1)
        schema = self.model_.schema
        values = schema.encode(X)
        found = cells.match_names(schema.names, list(map(str, X.columns.tolist())))
        if absent := [name for name in schema.names if name not in found]:
            warnings.warn(f"Absent columns are scored as dead sensors: {listed(absent)}.", stacklevel=3)
        return self.model_.proba_on_all_cores(values)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, in the order of `classes_`."""
        return self._proba(X)[:, np.argsort(self._places)]

    def predict(self, X: Any) -> np.ndarray:
        decided = decide(self._proba(X), self.threshold_)
        return self.classes_[self._places[decided]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
