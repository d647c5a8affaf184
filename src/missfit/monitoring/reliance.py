"""How much a model leans on each sensor."""

import numpy as np

from missfit.data.sampling import thin
from missfit.missingness.patterns import sensors_to_try
from missfit.models.decision import DecisionModel
from missfit.search.workers import Workers

RELIANCE_CELLS = 6_000_000
FEWEST_ROWS, MOST_ROWS = 40, 1_000
CELLS_AT_ONCE = 200_000
"""Copies of the rows are scored together up to this size, since each call has a cost of its own."""


def _shuffled_changes(shared: tuple[DecisionModel, np.ndarray, np.ndarray], tried: list[np.ndarray]) -> np.ndarray:
    """For each set of sensors in `tried`, how far the probabilities move when its readings are shuffled."""
    model, values, before = shared
    copies = np.tile(values, (len(tried), 1, 1))
    for copy, columns in zip(copies, tried, strict=True):
        copy[:, columns] = np.random.default_rng(columns[0]).permutation(values[:, columns])
    after = model.unchecked_proba(copies.reshape(-1, values.shape[1])).reshape(len(tried), *before.shape)
    return np.nan_to_num(np.abs(after - before)).mean(axis=(1, 2))


def reliance(model: DecisionModel, values: np.ndarray, codes: np.ndarray, workers: Workers) -> np.ndarray:
    """Each sensor's share in how far probabilities move when one sensor's readings are shuffled among rows.

    `values` is rows x sensors, and `codes` their classes. The shares add up to 1. Of n sensors that are shuffled
    together, each gets 1 / sqrt(n) of the change, as independent effects add in squares.
    """
    width = values.shape[1]
    rows = int(np.clip(RELIANCE_CELLS // width**2, FEWEST_ROWS, MOST_ROWS))
    values = values[thin(codes, rows, np.random.default_rng(0))[0]]
    tried = sensors_to_try(model.known.weights if model.skills is None else model.skills)
    at_once = max(1, CELLS_AT_ONCE // values.size)
    tasks = [(tried[start : start + at_once],) for start in range(0, len(tried), at_once)]
    with workers.sharing((model, values, model.unchecked_proba(values))) as pool:
        moved = np.concatenate(list(pool.map(_shuffled_changes, tasks)))
    changes = np.zeros(width)
    for columns, change in zip(tried, moved, strict=True):
        changes[columns] = change / np.sqrt(len(columns))
    return changes / changes.sum() if changes.any() else np.full(width, 1 / width)
