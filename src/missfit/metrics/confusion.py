"""Figures that follow from a confusion table, whose rows are true classes and whose columns are decisions."""

from dataclasses import dataclass

import numpy as np

from missfit.metrics.detection import signal_detection


@dataclass(frozen=True)
class Costs:
    """What one false alarm and one miss cost."""

    false_alarm: float = 1.0
    miss: float = 1.0

    def of(self, table: np.ndarray) -> np.ndarray:
        """The cost of a confusion `table`, or of each in a stack. With more than two classes, an error costs 1."""
        if table.shape[-1] == 2:
            return self.false_alarm * table[..., 0, 1] + self.miss * table[..., 1, 0]
        return table.sum(axis=(-1, -2)) - np.trace(table, axis1=-1, axis2=-2)


def confusion(codes: np.ndarray, decided: np.ndarray, classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Classes x classes: the rows' `weights`, or their number, by true class `codes` and by `decided` class."""
    return np.bincount(codes * classes + decided, weights, classes**2).reshape(classes, classes).astype(float)


def expected_cost(decided: np.ndarray, chances: np.ndarray, costs: Costs, weights: np.ndarray | float = 1) -> float:
    """The cost of the `decided` classes, on rows with these `weights` and `chances` (rows x classes) of each class."""
    return float(costs.of((np.nan_to_num(chances).T * weights) @ np.eye(chances.shape[1])[decided]))


def _share(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)


def mcc(table: np.ndarray) -> np.ndarray:
    """Matthews' correlation of a confusion `table` of any size, or of each in a stack; 0 where a side has one class."""
    true, decided = table.sum(axis=-1), table.sum(axis=-2)
    total = true.sum(axis=-1)
    covariance = np.trace(table, axis1=-1, axis2=-2) * total - (true * decided).sum(axis=-1)
    spreads = [(side * (side.sum(axis=-1, keepdims=True) - side)).sum(axis=-1) for side in (true, decided)]
    return _share(covariance, np.sqrt(spreads[0] * spreads[1]))


def table_scores(table: np.ndarray, costs: Costs) -> dict[str, float]:
    """The figures of a confusion `table` under `costs`, by name.

    For two classes they are of the positive one; for more, macro averages and no signal detection.
    """
    right, true, decided = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    judged = [1] if len(table) == 2 else np.flatnonzero(true + decided)
    scores = {
        "accuracy": float(_share(right.sum(), table.sum())),
        "precision": float(_share(right, decided)[judged].mean()),
        "recall": float(_share(right, true)[judged].mean()),
        "f1": float(_share(2 * right, true + decided)[judged].mean()),
        "mcc": float(mcc(table)),
        "cost": float(costs.of(table)),
    }
    if not true[judged].any():  # with no failure to find, these say nothing
        scores |= dict.fromkeys(("recall", "f1", "mcc"), np.nan)
    if len(table) > 2:
        return scores
    tn, fp, fn, tp = table.ravel().tolist()
    counts = {"tp": round(tp), "fp": round(fp), "fn": round(fn), "tn": round(tn)}
    return counts | scores | signal_detection(tp, fp, fn, tn, costs.false_alarm, costs.miss)
