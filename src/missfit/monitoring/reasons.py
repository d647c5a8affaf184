"""The readings behind one row's answer, in words."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from missfit.data.schema import Schema
from missfit.metrics.scores import decide, log_odds
from missfit.models.baseline import Baseline
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.reading_check import Checked
from missfit.models.tracing import Trace

EXPLAINED_SENSORS = 40
LEAST_SUPPORT = 0.01
"""A reading is a reason if it adds more than this to the log-odds of the decision."""
LEAST_RISK = 0.25
"""In a log, a sensor is a reason from so many log-odds of risk."""
CLEAR_DRIFT = 0.5
"""In standard deviations of the fleet: from this drift since a machine's start, a reason names it."""


def _reading(schema: Schema, checked: Checked, typical: np.ndarray, row: int, column: int) -> str:
    name = schema.names[column]
    value = checked.values[row, column]
    if np.isnan(value):
        return f"{name} is {'set aside' if checked.suspect[row, column] else 'absent'}"
    if name in schema.categories:
        return f"{name} is {schema.shown(name, value)}"
    return f"{name} is {'high' if value > typical[column] else 'low'} ({schema.shown(name, value)})"


def _strongest(
    effects: list[np.ndarray], columns: np.ndarray, words: Callable[[int, int], str], count: int
) -> pd.DataFrame:
    """For each row, the `words` for the `count` of `columns` with the greatest `effects` (columns x rows)."""
    strength = np.nan_to_num(np.array(effects).T)
    order = np.argsort(-strength, axis=1, kind="stable")
    reasons = {
        f"reason_{place + 1}": [
            words(row, columns[at]) if strength[row, at] > LEAST_SUPPORT else ""
            for row, at in enumerate(order[:, place])
        ]
        for place in range(min(count, len(columns)))
    }
    return pd.DataFrame(reasons, dtype="str")


def _with_typical(values: np.ndarray, typical: np.ndarray, column: int) -> np.ndarray:
    changed = values.copy()
    changed[:, column] = typical[column]
    return changed


def top_reasons(
    model: DecisionModel, values: np.ndarray, typical: np.ndarray, leaned_on: np.ndarray, count: int
) -> pd.DataFrame:
    """The readings that most support each row's decision: those whose replacement by a typical one weakens it most.

    Returns up to `count` columns of words, `reason_1` first, for `values` (rows x sensors). `typical` and `leaned_on`
    hold each sensor's typical reading and reliance.
    """
    checked = model.checked(values)
    proba = model.unchecked_proba(checked.values)
    decided = decide(proba, model.threshold)

    def support(chances: np.ndarray) -> np.ndarray:
        return log_odds(chances[np.arange(len(values)), decided])

    columns = np.argsort(-leaned_on, kind="stable")[:EXPLAINED_SENSORS]
    effects = [
        support(proba) - support(model.unchecked_proba(_with_typical(checked.values, typical, at))) for at in columns
    ]
    return _strongest(effects, columns, functools.partial(_reading, model.schema, checked, typical), count)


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

    columns = np.union1d(np.argsort(-baseline.reliance, kind="stable")[:EXPLAINED_SENSORS], list(followed)).astype(int)
    effects = [np.where(each >= LEAST_RISK, each, 0) for each in map(effect, columns)]
    return _strongest(effects, columns, words, count)
