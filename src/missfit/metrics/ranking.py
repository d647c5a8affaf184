"""How well scores put one class first. Rows are sorted once, since a bootstrap asks a thousand times."""

import numpy as np


class Ranking:
    """Rows in the order of their `scores`, with the mask `positive` for one class. `thresholds` are highest first."""

    def __init__(self, positive: np.ndarray, scores: np.ndarray) -> None:
        """A row without a score ranks last."""
        negated, self._place = np.unique(-np.nan_to_num(scores), return_inverse=True)
        self.thresholds, self._positive = -negated, positive

    def flagged(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Hits and false alarms, under the rows' `weights`: with nothing flagged, and then at each of `thresholds`."""
        sides = (self._positive, ~self._positive)
        hits, alarms = (np.bincount(self._place, side * (1.0 if weights is None else weights)) for side in sides)
        return np.r_[0, hits.cumsum()], np.r_[0, alarms.cumsum()]

    def areas(self, weights: np.ndarray | None = None) -> tuple[float, float]:
        """ROC AUC and average precision under the rows' `weights`; NaN unless both sides have weight."""
        hits, alarms = self.flagged(weights)
        if not hits[-1] or not alarms[-1]:
            return np.nan, np.nan
        auc = np.diff(alarms) @ (hits[1:] + hits[:-1]) / (2 * hits[-1] * alarms[-1])
        return float(auc), float(np.diff(hits) @ (hits[1:] / np.maximum(hits + alarms, 1e-12)[1:]) / hits[-1])

    def decile_lift(self) -> np.ndarray:
        """The class's rate in the top 10%, 20%, ... of rows, over its rate in all rows."""
        hits, alarms = self.flagged()
        deciles = np.arange(1, 11) / 10
        return np.interp(deciles * (hits + alarms)[-1], hits + alarms, hits) / max(hits[-1], 1) / deciles
