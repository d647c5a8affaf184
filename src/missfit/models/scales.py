"""Putting columns on a common scale, with their gaps left in."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from sklearn.preprocessing import StandardScaler

from missfit.data.sampling import sample_rows

QUANTILES = 32
RANKED_ROWS = 50_000
CACHED_CELLS = 2**14
"""So many cells are scaled at once, within the processor's cache."""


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

    @functools.cached_property
    def _segments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The knots as a table of places x columns, padded with NaN; each knot's slope; and each column's last knot."""
        sizes = np.diff(self.starts)
        table = np.full((len(sizes), sizes.max()), np.nan)
        table[np.arange(sizes.max()) < sizes[:, None]] = self.knots
        last = self.starts[1:] - 1
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = np.diff(self.scores, append=0) / np.diff(self.knots, append=0)
        slopes[last] = 0
        return np.ascontiguousarray(table.T), slopes, self.knots[last]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The normal scores of `values` (rows x columns), interpolated between the knots. Gaps stay gaps.

        A value's segment is found by counting the knots that it reaches. Over so few, that is quicker than a search.
        """
        table, slopes, highest = self._segments
        knots = table.astype(values.dtype)
        result = np.empty(values.shape, values.dtype)
        step = max(1, CACHED_CELLS // values.shape[1])
        for start in range(0, len(values), step):
            part = np.clip(values[start : start + step], knots[0], highest.astype(values.dtype), order="C")
            reached = np.add.reduce(part >= knots[1:, None], axis=0, dtype=np.uint8)
            places = self.starts[:-1] + reached
            result[start : start + step] = slopes.take(places) * (part - self.knots.take(places)) + self.scores.take(
                places
            )
        return result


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
