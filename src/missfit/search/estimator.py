"""The search as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from missfit.data import cells
from missfit.data.dataset import Dataset, TableSpec, describe
from missfit.data.failures import listed_events
from missfit.data.layout import check_names
from missfit.data.logs import describe_log, labelled_rows, rows_to_learn
from missfit.data.reading import Table, typed
from missfit.data.roles import is_ignored, text_columns
from missfit.errors import InputError, listed
from missfit.metrics.scores import decide
from missfit.models.log_model import LogModel
from missfit.search.candidate import as_table
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import Settings

TARGET, GROUPS, WEIGHTS = "<y>", "<groups>", "<weights>"


def _as_frame(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))


def _checked_labels(y: Any) -> np.ndarray:
    y = column_or_1d(y, warn=True)
    if pd.isna(y).any() or not len(y):
        raise InputError(f"y must hold a label for each row; {pd.isna(y).sum()} of {len(y)} are NaN or None.")
    check_classification_targets(pd.Series(y).infer_objects() if y.dtype == object and isinstance(y[0], bool) else y)
    return y


def _checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = np.asarray(np.ones(rows) if sample_weight is None else sample_weight, float)
    if weights.shape != (rows,) or not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError(f"sample_weight must hold {rows} finite weights, none negative and not all zero.")
    return weights


def _typed(frame: pd.DataFrame, settings: Settings) -> Table:
    names = list(frame.columns)
    columns = {name: cells.from_series(series) for name, series in frame.items()}
    text = {names[at]: False for at in cells.match_names(text_columns(settings), names).values()}
    unused = [name for name in names if is_ignored(name, settings)]
    return typed(columns, text, cells.Notation(), lambda row: f"Row {row + 1}", unused)


def _weighted(data: Dataset, weights: np.ndarray) -> Dataset:
    return replace(data, weights=weights / weights.mean()) if np.ptp(weights) else data


def _table(
    frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray, groups: Any, settings: Settings
) -> tuple[TableSpec, Dataset, np.ndarray]:
    """A table's spec, its training rows, and each class as `y` spells it."""
    if groups is not None:
        frame[GROUPS] = column_or_1d(groups)
    kept = weights > 0
    table, y = _typed(frame[kept], settings), y[kept]
    labels = pd.Series(y, name=TARGET).astype("str").str.strip()
    table = replace(table, frame=pd.concat([table.frame, labels], axis=1))
    spec = describe(table, settings)
    data = _weighted(spec.training(table.frame), weights[kept])
    spelt = [pd.Series(y[data.codes == code]).value_counts().index[0] for code in range(len(data.labels.names))]
    return spec, data, np.array(spelt, y.dtype)


def _log(
    frame: pd.DataFrame, y: Any, weights: np.ndarray, events: Any, settings: Settings
) -> tuple[TableSpec, Dataset, np.ndarray]:
    """As `_table`, for a log. If `y` has a name, a column of that name restarts history when rows are scored."""
    if settings.group == GROUPS:
        raise InputError("A log's machines are needed to score it too. Put them in X, and name the column as `group`.")
    if y is None and events is None:
        raise InputError("A log needs `y`, which marks the rows on which machines failed, or a list of `events`.")
    target = None if y is None else str(getattr(y, "name", None) or TARGET)
    if target == TARGET:  # a column of X that holds the marks is no sensor
        target = next((name for name, column in frame.items() if np.array_equal(column, np.ravel(y))), TARGET)
    table = _typed(frame.drop(columns=target or [], errors="ignore"), settings)
    if target:
        marks = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
        table.frame[target] = cells.text(cells.from_series(marks), table.notation).array
    spec = describe_log(table, replace(settings, target=target), "X")
    assert spec.log
    failures = None if events is None else listed_events(pd.DataFrame(events), spec.log, spec.notation, "`events`")
    rows = labelled_rows(table.frame.assign(**{WEIGHTS: weights}), spec, failures, "X")
    rows = rows_to_learn(rows[rows[WEIGHTS] > 0], spec)
    return spec, _weighted(spec.training(rows), rows[WEIGHTS].to_numpy()), spec.labels.values


@dataclass(repr=False, eq=False)
class MissfitClassifier(ClassifierMixin, BaseEstimator):
    """Tunes, blends and calibrates a classifier that keeps deciding well when sensors die or lie.

    Parameters
    ----------
    cost_fp, cost_fn : float, optional
        The costs of a false alarm and of a missed failure. Without them, MCC is maximised.
    positive : label, optional
        The failure label; by default the rarer of two.
    min_recall, max_alarm_rate : float, optional
        Limits on the threshold.
    outage : float
        The share of readings that an outage is expected to take; with 0, nothing is trained for one, and gaps are
        trusted fully as evidence.
    classifiers, treatments : str or sequence of str, optional
        Names from docs/methods.md; by default, all that suit the table.
    blend : bool
        Whether a blend of trials may win.
    categorical, ignore : sequence of str
        Columns that hold categories whatever they look like, and columns to leave out.
    group, time : str, optional
        Columns by which to split. By default the split is measured; "none" turns that off.
    horizon : number, str or timedelta, optional
        Makes the table a log, with `group` and `time` as its machine and time: see docs/logs.md. `y` then marks the
        rows on which machines failed, and the model predicts a failure within this long, such as 30 or "14d".
    history : bool
        Whether, in a log, a row's answer may use its machine's earlier rows in the same `X`.
    folds, trials, timeout : int, int, float
        The size of the search; `timeout` is in seconds.
    n_jobs : int or None
        As in scikit-learn: -1 is every core, and None is one outside a `joblib.parallel_config`.
    random_state : int, RandomState or None
    share_rows : bool
        Whether the model may hold whole training rows.
    find_markers : bool
        Whether a repeated value far outside a column's others, such as -999, is a gap.

    Attributes
    ----------
    classes_, positive_ : the labels, and of two, the one that is flagged.
    model_, threshold_ : the `DecisionModel` or `LogModel`, and the probability from which it flags.
    study_, trials_ : the `optuna.Study`, and a DataFrame of its trials.
    notes_ : list of str, on the columns left out and the split.

    Examples
    --------
    >>> model = MissfitClassifier(cost_fp=10, cost_fn=500).fit(frame, labels)  # doctest: +SKIP
    >>> model.predict(new_frame)  # doctest: +SKIP
    """

    cost_fp: float | None = None
    cost_fn: float | None = None
    _: KW_ONLY
    positive: Any = None
    min_recall: float | None = None
    max_alarm_rate: float | None = None
    outage: float = Settings.outage
    classifiers: str | Sequence[str] | None = None
    treatments: str | Sequence[str] | None = None
    blend: bool = True
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    horizon: float | str | timedelta | None = None
    history: bool = True
    folds: int = Settings.folds
    trials: int | None = None
    timeout: float | None = None
    n_jobs: int | None = -1
    random_state: Any = 0
    share_rows: bool = False
    find_markers: bool = True

    def _settings(self, grouped: bool) -> Settings:
        values = self.get_params()
        del values["n_jobs"]
        if grouped and self.group:
            raise InputError("Give either `groups` to fit, or the parameter `group`.")
        if isinstance(self.horizon, timedelta):
            values["horizon"] = f"{self.horizon.total_seconds():f}s"
        seed = values.pop("random_state")
        seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(np.iinfo("i4").max)
        return Settings.checked(values | {"seed": int(seed), "group": GROUPS if grouped else self.group})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, events: Any = None) -> Self:
        """Search for a model of the labels `y`, fit it, and return self. `X` may hold gaps, text and categories.

        `sample_weight` counts in the fits, the calibration and the objective. Only the ratios matter, and a row of
        weight 0 is left out. `groups` names each row's machine, whose rows then stay in one fold. For a log, the
        DataFrame `events` may list the failures by machine and time, in place of `y`.
        """
        settings, frame = self._settings(grouped=groups is not None), _as_frame(X)
        self._names = [str(name) for name in frame.columns]
        check_names("X", self._names, ())
        named = frame.set_axis(self._names, axis=1)
        unlabelled = y is None and settings.horizon is not None
        checked = named if isinstance(X, pd.DataFrame) else frame
        validate_data(self, checked, "no_validation" if unlabelled else y, skip_check_array=True)
        check_consistent_length(frame, y, groups)
        weights = _checked_weights(sample_weight, len(frame))
        if settings.horizon is None and events is not None:
            raise InputError("`events` are for a log, and need `horizon`.")
        if settings.horizon is None:
            spec, data, spelt = _table(named, _checked_labels(y), weights, groups, settings)
        else:
            spec, data, spelt = _log(named, y, weights, events, settings)
        found = search(data, settings, Workers(self.n_jobs))
        self.classes_, self._places = np.unique(spelt, return_inverse=True)
        self.positive_ = spelt[1] if data.labels.binary else None
        self.model_ = found.model
        self.threshold_ = found.model.threshold
        self.study_ = found.study
        self.trials_ = as_table(found.trials)
        self.notes_ = spec.notes + data.schema.notes + found.notes
        return self

    def _inputs(self, X: Any) -> tuple[Any, ...]:
        """The model's arguments for the rows `X`: their encoded values, for a log their timeline, and `n_jobs`."""
        check_is_fitted(self, "model_")
        if not isinstance(X, pd.DataFrame):
            X = _as_frame(X)
            if X.shape[1] != self.n_features_in_:
                expected = f"MissfitClassifier is expecting {self.n_features_in_} features as input"
                raise InputError(f"X has {X.shape[1]} features, but {expected}.")
            X = X.set_axis(self._names, axis=1)
        schema = self.model_.schema
        values = schema.encode(X)
        found = cells.match_names(self.model_.inputs, list(map(str, X.columns.tolist())))
        if absent := [name for name in schema.names if name not in found]:
            warnings.warn(f"Absent columns are scored as dead sensors: {listed(absent)}.", stacklevel=3)
        if not isinstance(self.model_, LogModel):
            return values, self.n_jobs
        if absent := [name for name in self.model_.columns.names[:2] if name not in found]:
            warnings.warn(f"Without {listed(absent)}, the rows have no history.", stacklevel=3)
        return values, self.model_.columns.timeline_of(X, schema.notation), self.n_jobs

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities for the rows `X`: rows x classes, in the order of `classes_`."""
        inputs = self._inputs(X)
        return self.model_.proba(*inputs)[:, np.argsort(self._places)]

    def predict(self, X: Any) -> np.ndarray:
        """A label for each of the rows `X`, by `threshold_`, which is far below one half when misses are dear."""
        inputs = self._inputs(X)
        decided = decide(self.model_.proba(*inputs), self.threshold_)
        return self.classes_[self._places[decided]]

    def answers(self, X: Any) -> pd.DataFrame:
        """For the rows `X`, what `missfit predict` writes: the decision, and how far to trust it.

        The columns are `prediction`, `probability`, `missing_sensors`, `suspect_sensors` and `quality`. For a log, the
        machine and the time come first.
        """
        inputs = self._inputs(X)
        answers = replace(self.model_, threshold=self.threshold_).answers(*inputs)
        decided = pd.Index(self.model_.labels.values).get_indexer(answers["prediction"])
        answers["prediction"] = self.classes_[self._places[decided]]
        if not isinstance(X, pd.DataFrame):
            return answers
        return self.model_.placed(answers, X) if isinstance(self.model_, LogModel) else answers.set_axis(X.index)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
