"""Distances between rows with gaps, on the columns that both have."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

CELLS_AT_ONCE = 2**18
"""So many distances stay in the processor's cache."""


@dataclass(frozen=True)
class Neighbourhood:
    """Training rows to measure from. Two categories are 0 apart if equal, else 1."""

    values: np.ndarray
    categorical: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    decimals: int = 9
    """Squared distances are rounded, so that rows which tie in exact arithmetic tie here too, in any batch."""

    @classmethod
    def of(cls, values: np.ndarray, categorical: np.ndarray, by_range: bool) -> Self:
        """From the training `values` (rows x columns) and the mask `categorical`; `by_range` scales each to 1."""
        low, high = (np.nan_to_num(end.reduce(values, axis=0)).astype(float) for end in (np.fmin, np.fmax))
        scale = np.divide(1, high - low, out=np.zeros(len(low)), where=high > low) if by_range else np.ones(len(low))
        return cls(values, categorical, (low + high) / 2, np.where(categorical, 0, scale))

    def _scaled(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        present = ~np.isnan(values)
        return np.where(present, (values - self.centre) * self.scale, 0), present.astype(float)

    def squared_distances(self, queries: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Slices of `queries` (rows x columns), each with its squared distances: slice x training rows.

        They are scaled up from the shared columns to all, and infinite with none shared.
        """
        known, known_present = self._scaled(self.values)
        complete, width = bool(known_present.all()), known.shape[1]
        squares = known**2
        sizes = squares.sum(axis=1)
        step = max(1, CELLS_AT_ONCE // len(known))
        for start in range(0, len(queries), step):
            rows = queries[start : start + step]
            asked, present = self._scaled(rows)
            total = (-2 * asked) @ known.T
            total += sizes if present.all() else present @ squares.T
            total += (asked**2).sum(axis=1, keepdims=True) if complete else asked**2 @ known_present.T
            for column in np.flatnonzero(self.categorical):
                total += np.abs(rows[:, [column]] - self.values[:, column]) > 0
            shared = present.sum(axis=1, keepdims=True) if complete else present @ known_present.T
            np.maximum(total, 0, out=total)
            total *= width / np.maximum(shared, 1)
            if not shared.all():
                total[np.broadcast_to(shared == 0, total.shape)] = np.inf
            yield slice(start, start + step), total.round(self.decimals, out=total)
