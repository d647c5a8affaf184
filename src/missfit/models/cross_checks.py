"""Columns that set each sensor against the sensors that usually move with it.

A fault often shows as two readings that disagree while each looks normal, and a tree, which cuts one column at a
time, needs very many rows to see that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.sampling import sample_rows

PARTNERS, MOST_PAIRS = 3, 192
"""Each sensor is paired with so many others, up to so many pairs in all."""
MOST_COMPARED = 1_000
"""A wider table gives a sample of its columns, as each is compared with all the others."""
SAMPLE = 4_000
SHRINKAGE = 0.1
"""Added to the divisor of a correlation, so that a pair with few rows in common ranks low."""


@dataclass(frozen=True)
class Contrasts:
    """(a - b) / (|a| + |b|) for pairs of raw readings with a high rank correlation. A gap in either is a gap."""

    first: np.ndarray
    second: np.ndarray
    epsilon: float = 1e-30
    """Added to the divisor, so that two zeros agree."""

    @classmethod
    def of(cls, values: np.ndarray) -> Contrasts:
        """The pairs of columns of `values` (rows x numbers) whose ranks agree best."""
        compared = np.arange(values.shape[1])[sample_rows(values.shape[1], MOST_COMPARED)]
        ranks = pd.DataFrame(values[:, compared]).rank(pct=True).to_numpy() - 0.5
        present = (~np.isnan(ranks)).astype(float)
        ranks = np.nan_to_num(ranks)
        # Each pair is measured on the rows that have both, and shrunk where those are few.
        spread = (ranks**2).T @ present
        likeness = ranks.T @ ranks / (np.sqrt(spread * spread.T) + SHRINKAGE)
        np.fill_diagonal(likeness, -1)
        columns = np.arange(len(likeness))
        pairs: dict[tuple[int, int], None] = {}
        for partners in np.argsort(-likeness, axis=1, kind="stable").T[: min(PARTNERS, len(columns) - 1)]:
            for column in np.argsort(-likeness[columns, partners], kind="stable"):
                pairs[min(column, partners[column]), max(column, partners[column])] = None
        first, second = np.array(list(pairs)[:MOST_PAIRS], int).reshape(-1, 2).T
        return cls(compared[first], compared[second])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows x pairs: the contrasts in `values`, whose first columns are the numbers."""
        first, second = values.take(self.first, axis=1) / 2, values.take(self.second, axis=1) / 2
        return (first - second) / (np.abs(first) + np.abs(second) + np.float32(self.epsilon))


@dataclass(frozen=True)
class Residuals:
    """How far each filled, scaled reading is from what all the others predict, in units of the usual distance."""

    projection: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, precision: np.ndarray, scale: np.ndarray) -> Residuals:
        """Learnt from filled `values` (rows x columns), with an imputer's `precision` matrix and columns' `scale`."""
        projection = precision / scale[:, None]
        spread = (values @ projection).std(axis=0)
        return cls(projection / np.where(spread > 0, spread, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows x columns: the residuals of the leading columns of `values`, those that `of` was given."""
        return (values[:, : len(self.projection)] @ self.projection).astype(values.dtype)
