"""The readings behind one row's answer, in words."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from missfit.data.sampling import thin
from missfit.data.schema import Schema
from missfit.metrics.scores import decide, log_odds
from missfit.models.baseline import BANDS, Baseline, bands
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.reading_check import Checked
from missfit.models.tracing import Trace
from missfit.search.workers import Workers

EXPLAINED_SENSORS = 40
FEWEST_TRIES, SPARE_TRIES = 3, 7
"""A row tries its likeliest sensors: one a reason, or at least the first number. An alarm tries the second more."""
DECIDED_ROWS, SUPPORT_ROWS = 2_000, 400
"""So many training rows are decided, and on so many of them, spread over the decisions, every sensor is tried."""
PRIOR_ROWS = 0.5
"""A band's mean support is drawn toward zero, as if by so many more rows."""
NONE = -1
LEAST_SUPPORT = 0.01
"""A reading is a reason if it adds more than this to the log-odds of the decision."""
LEAST_RISK = 0.25
"""In a log, a sensor is a reason from so many log-odds of risk."""
CLEAR_DRIFT = 0.5
"""In standard deviations of the fleet: from this drift since a machine's start, a reason names it."""


def _reading(schema: Schema, checked: Checked, typical: np.ndarray, row: int, column: int) -> str:
    name = schema.names[column]
    value = checked.values.item(row, column)
    if math.isnan(value):
        return f"{name} is {'set aside' if checked.suspect[row, column] else 'absent'}"
    if name in schema.categories:
        return f"{name} is {schema.shown(name, value)}"
    return f"{name} is {'high' if value > typical.item(column) else 'low'} ({schema.shown(name, value)})"


def _strongest(effects: np.ndarray, columns: np.ndarray, words: Callable[[int, int], str], count: int) -> pd.DataFrame:
    """For each row, the `words` for the `count` of its `columns` with the greatest `effects`: both rows x tried."""
    order = np.argsort(-np.nan_to_num(effects), axis=1, kind="stable")[:, :count]
    supporting = np.take_along_axis(effects > LEAST_SUPPORT, order, axis=1)
    named = np.where(supporting, np.take_along_axis(np.broadcast_to(columns, effects.shape), order, axis=1), NONE)
    reasons = {
        f"reason_{place + 1}": ["" if column == NONE else words(row, column) for row, column in enumerate(own)]
        for place, own in enumerate(named.T.tolist())
    }
    return pd.DataFrame(reasons, dtype="str")


def _with_typical(values: np.ndarray, typical: np.ndarray, column: int) -> np.ndarray:
    changed = values.copy()
    changed[:, column] = typical[column]
    return changed


def _explained(reliance: np.ndarray) -> np.ndarray:
    """The places of the sensors that may be reasons."""
    return np.argsort(-reliance, kind="stable")[:EXPLAINED_SENSORS]


def _supports(
    model: DecisionModel, checked: Checked, proba: np.ndarray, typical: np.ndarray, tried: np.ndarray
) -> np.ndarray:
    """Rows x tries: the log-odds that each row's decision loses when a `tried` sensor gets its `typical` reading."""
    decided = decide(proba, model.threshold)
    before = log_odds(proba[np.arange(len(proba)), decided])
    supports = np.zeros(tried.shape)
    for place, columns in enumerate(tried.T):
        rows = np.flatnonzero(columns != NONE)
        changed = checked.take(rows)
        changed.values[np.arange(len(rows)), columns[rows]] = typical[columns[rows]]
        after = model.of_checked(changed)
        supports[rows, place] = before[rows] - log_odds(after[np.arange(len(rows)), decided[rows]])
    return supports


def usual_supports(
    model: DecisionModel, values: np.ndarray, codes: np.ndarray, baseline: Baseline, workers: Workers
) -> np.ndarray | None:
    """`Baseline.supports`, from the training `values` and their `codes`. None if the sensors are few enough to try.

    A band that the sample lacks gets its sensor's highest support, so that an unusual reading is tried.
    """
    columns = _explained(baseline.reliance)
    if len(columns) <= FEWEST_TRIES + SPARE_TRIES:
        return None
    rng = np.random.default_rng(0)
    checked = model.checked(values[thin(codes, DECIDED_ROWS, rng)[0]])
    proba = model.of_checked(checked)
    decided = decide(proba, model.threshold)
    rows = thin(decided, SUPPORT_ROWS, rng)[0]
    checked = checked.take(rows)
    tasks = [(checked, proba[rows], baseline.typical, np.full((len(rows), 1), column)) for column in columns]
    with workers.sharing(model) as pool:
        supports = np.hstack(list(pool.map(_supports, tasks)))
    cells = decided[rows, None], np.arange(len(columns)), bands(checked.values[:, columns], baseline.edges[columns])
    sums, counts = np.zeros((2, proba.shape[1], len(columns), BANDS))
    np.add.at(sums, cells, np.nan_to_num(supports))
    np.add.at(counts, cells, 1)
    means = sums / (counts + PRIOR_ROWS)
    return np.where(counts > 0, means, means.max(axis=2, keepdims=True))


def _worth_trying(values: np.ndarray, decided: np.ndarray, baseline: Baseline, count: int) -> np.ndarray:
    """Rows x tries: the places of the sensors to try in each row, and NONE where a row has fewer."""
    columns = _explained(baseline.reliance)
    if baseline.supports is None:
        return np.tile(columns, (len(values), 1))
    cells = decided[:, None], np.arange(len(columns)), bands(values[:, columns], baseline.edges[columns])
    tries = max(count, FEWEST_TRIES)
    tried = columns[np.argsort(-baseline.supports[cells], axis=1, kind="stable")[:, : tries + SPARE_TRIES]]
    if len(baseline.supports) == 2:
        tried[decided == 0, tries:] = NONE
    return tried


def top_reasons(
    model: DecisionModel, checked: Checked, proba: np.ndarray, baseline: Baseline, count: int
) -> pd.DataFrame:
    """The readings that most support each row's decision: those whose replacement by a typical one weakens it most.

    Returns up to `count` columns of words, `reason_1` first, for the `checked` rows, whose `proba` this is.
    """
    tried = _worth_trying(checked.values, decide(proba, model.threshold), baseline, count)
    effects = _supports(model, checked, proba, baseline.typical, tried)
    return _strongest(effects, tried, functools.partial(_reading, model.schema, checked, baseline.typical), count)


def risk_reasons(model: LogModel, trace: Trace, baseline: Baseline, count: int) -> pd.DataFrame:
    """As `top_reasons`, for a log: the sensors that most raise each row's risk, by their reading and their history.

    A sensor's history is taken away with its reading, and the row model's score is taken as moved all along.
    """
    trends = model.tracer.trends
    followed = {} if trends is None else {column: trends.places(at) for at, column in enumerate(trends.columns)}

    def scores(values: np.ndarray) -> np.ndarray:
        return log_odds(model.row_model.unchecked_proba(values)[:, 1])

    as_read, risk = scores(trace.filled), log_odds(model.chances(trace))

    def effect(column: int) -> np.ndarray:
        changed = _with_typical(trace.filled, baseline.typical, column)
        change = scores(changed) - as_read
        features = trace.features.copy()
        if trends:
            features[:, trends.score_levels(0)] += change[:, None]
            features[:, trends.score_levels(1)] += model.tracer.indexed(changed)[:, None] - trace.features[:, [1]]
            features[:, followed.get(column, [])] = 0
        return risk - log_odds(model.chances(replace(trace, scores=trace.scores + change, features=features)))

    def words(row: int, column: int) -> str:
        drift = trace.features[row, followed[column][-1]] if column in followed else 0
        if not abs(drift) >= CLEAR_DRIFT:
            return _reading(model.schema, trace.checked, baseline.typical, row, column)
        name, value = model.schema.names[column], trace.checked.values[row, column]
        moved = "risen" if drift > 0 else "fallen"
        if np.isnan(value):
            return f"{name} had {moved} before its gap"
        return f"{name} has {moved} ({model.schema.shown(name, value)})"

    columns = np.union1d(_explained(baseline.reliance), list(followed)).astype(int)
    effects = [np.where(each >= LEAST_RISK, each, 0) for each in map(effect, columns)]
    return _strongest(np.array(effects).T, columns, words, count)
