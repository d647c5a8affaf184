"""Putting columns on a common scale, with their gaps left in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from sklearn.preprocessing import StandardScaler

from missfit.data.sampling import sample_rows

QUANTILES = 32
RANKED_ROWS = 50_000


@dataclass(frozen=True)
class RankScale:
    """Each value becomes the normal score of its rank, which tames the long tails of counters."""

    knots: np.ndarray
    scores: np.ndarray
    starts: np.ndarray
    """Where each column's part of the two arrays begins."""

    @classmethod
    def of(cls, values: np.ndarray) -> RankScale:
        """The scale of `values` (rows x columns): each column's quantiles, and their normal scores."""
        knots, scores = [], []
        levels = np.sin(np.linspace(0, np.pi / 2, QUANTILES)) ** 2  # closer together in the tails
        for column in np.sort(np.ascontiguousarray(values[sample_rows(len(values), RANKED_ROWS)].T), axis=1):
            column = column[~np.isnan(column)] if not np.isnan(column[0]) else np.zeros(1)
            own = np.unique(column[np.rint(levels * (len(column) - 1)).astype(int)])
            ranks = (np.searchsorted(column, own, "left") + np.searchsorted(column, own, "right")) / 2
            knots.append(own.astype(float))
            scores.append(ndtri(ranks / len(column)))
        return cls(np.concatenate(knots), np.concatenate(scores), np.cumsum([0, *map(len, knots)]))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The normal scores of `values` (rows x columns), interpolated between the knots. Gaps stay gaps."""
        columns = np.array(values.T, order="C")
        starts = self.starts.tolist()
        for column, start, end in zip(columns, starts, starts[1:], strict=False):
            column[:] = np.interp(column, self.knots[start:end], self.scores[start:end])
        return np.where(np.isnan(values), values, columns.T)


@dataclass(frozen=True)
class StandardScale:
    """Each value becomes (value - mean) / spread."""

    mean: np.ndarray
    spread: np.ndarray
    limit: float = 1e6
    """Scaled values are clipped here, so that a wild reading cannot overflow a classifier."""

    @classmethod
    def of(cls, values: np.ndarray) -> StandardScale:
        """The mean and standard deviation of each column of `values` (rows x columns), gaps aside."""
        scaler = StandardScaler().fit(np.where(np.isnan(values).all(axis=0), 0, values))
        return cls(scaler.mean_, scaler.scale_)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """`values` (rows x columns), standardised. Gaps stay gaps."""
        return np.clip((values - self.mean) / self.spread, -self.limit, self.limit).astype(values.dtype)


SCALES: dict[str, Callable[[np.ndarray], RankScale | StandardScale]] = {
    "rank": RankScale.of,
    "standard": StandardScale.of,
}
