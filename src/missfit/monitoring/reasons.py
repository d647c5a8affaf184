"""How much a model leans on each sensor, overall and for one row."""

import numpy as np
import pandas as pd

from missfit.data.sampling import thin
from missfit.metrics.scores import decide, log_odds
from missfit.models.decision import DecisionModel
from missfit.search.workers import Workers

RELIANCE_CELLS = 6_000_000
EXPLAINED_SENSORS = 40
FEWEST_ROWS, MOST_ROWS = 40, 1_000
LEAST_SUPPORT = 0.01
"""A reading is a reason if it adds more than this to the log-odds of the decision."""


def _shuffled_change(shared: tuple[DecisionModel, np.ndarray, np.ndarray], column: int) -> float:
    model, values, before = shared
    values = values.copy()
    values[:, column] = np.random.default_rng(column).permutation(values[:, column])
    change = np.abs(model.unchecked_proba(values) - before)
    return float(np.nan_to_num(change).mean())


def reliance(model: DecisionModel, values: np.ndarray, codes: np.ndarray, workers: Workers) -> np.ndarray:
    """Each sensor's share in how far probabilities move when one sensor's readings are shuffled among rows.

    `values` is rows x sensors, and `codes` their classes. The shares add up to 1.
    """
    width = values.shape[1]
    rows = int(np.clip(RELIANCE_CELLS // width**2, FEWEST_ROWS, MOST_ROWS))
    values = values[thin(codes, rows, np.random.default_rng(0))[0]]
    with workers.sharing((model, values, model.unchecked_proba(values))) as pool:
        changes = np.array(list(pool.map(_shuffled_change, [(column,) for column in range(width)])))
    return changes / changes.sum() if changes.any() else np.full(width, 1 / width)


def top_reasons(
    model: DecisionModel, values: np.ndarray, typical: np.ndarray, leaned_on: np.ndarray, count: int
) -> pd.DataFrame:
    """The readings that most support each row's decision: those whose replacement by a typical one weakens it most.

    Returns up to `count` columns of words, `reason_1` first, for `values` (rows x sensors). `typical` and `leaned_on`
    hold each sensor's typical reading and reliance.
    """
    checked = model.checked(values)
    values = checked.values
    proba = model.unchecked_proba(values)
    decided = decide(proba, model.threshold)
    schema = model.schema

    def support(chances: np.ndarray) -> np.ndarray:
        return log_odds(chances[np.arange(len(values)), decided])

    def words(row: int, column: int) -> str:
        name = schema.names[column]
        value = values[row, column]
        if np.isnan(value):
            return f"{name} is {'set aside' if checked.suspect[row, column] else 'absent'}"
        if name in schema.categories:
            return f"{name} is {schema.shown(name, value)}"
        return f"{name} is {'high' if value > typical[column] else 'low'} ({schema.shown(name, value)})"

    columns = np.argsort(-leaned_on, kind="stable")[:EXPLAINED_SENSORS]
    effects = []
    for column in columns:
        changed = values.copy()
        changed[:, column] = typical[column]
        effects.append(support(proba) - support(model.unchecked_proba(changed)))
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
