"""Fine bins for every column at once, so that any function of one reading is one look into a table.

A reading's bin is the leading bits of its half-precision float, after a shift and a scale. Bins are thus 2 to 3% wide,
over nine decades on each side of the origin, and finding one needs no search.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

DROPPED_BITS = 5
COUNT = 2 ** (16 - DROPPED_BITS)
"""Bins for each column. Stored tables are laid out by it, so it never changes."""
_INNER_EDGES = (np.arange(COUNT, dtype=np.uint16) << DROPPED_BITS).view(np.float16)
_INFINITE = int(np.flatnonzero(np.isinf(_INNER_EDGES))[0])
ASCENDING = np.r_[COUNT // 2 + np.arange(_INFINITE, -1, -1), np.arange(_INFINITE + 1)]
"""The bins that hold numbers, in the numbers' order. The others hold gaps."""
_DROPPED_OF_SINGLE = DROPPED_BITS + 13
with np.errstate(all="ignore"):
    _SINGLES = (np.arange(2 ** (32 - _DROPPED_OF_SINGLE), dtype=np.uint32) << _DROPPED_OF_SINGLE).view(np.float32)
    _BIN_OF_SINGLE = (_SINGLES.astype(np.float16).view(np.uint16) >> DROPPED_BITS).astype(np.intp)
"""By the leading bits of a single-precision float, which has 13 more of mantissa. Converting would take longer."""
LARGEST = _INNER_EDGES[_INFINITE - 1]
LARGE_READING = 16
"""What a column's large readings are scaled to. Bins then reach 4,000 times as far."""
NARROW = 0.5
"""A column whose spread is under this share of its median is binned from the median, and any other from zero."""


@dataclass(frozen=True)
class Bins:
    """Readings are binned as (reading - origin) x factor."""

    origin: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, median: np.ndarray, spread: np.ndarray, low: np.ndarray, high: np.ndarray) -> Bins:
        """For columns with this `median` and `spread`, nearly all of whose readings lie between `low` and `high`."""
        origin = np.where(spread < NARROW * np.abs(median), median, 0)
        large = np.maximum(np.abs(high - origin), np.abs(low - origin))
        limits = np.finfo(np.float32)
        return cls(origin.astype(np.float32), (LARGE_READING / large).clip(limits.tiny, limits.max).astype(np.float32))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """For `values` (rows x columns), each reading's place in a flattened table of columns x COUNT."""
        with np.errstate(over="ignore"):
            scaled = values.astype(np.float32, copy=False) - self.origin
            scaled *= self.factor
        places = _BIN_OF_SINGLE.take(scaled.view(np.uint32) >> _DROPPED_OF_SINGLE)
        places += np.arange(0, COUNT * len(self.origin), COUNT)
        return places

    def counts(self, values: np.ndarray) -> np.ndarray:
        """Columns x ASCENDING: how many of `values` (rows x columns) each bin holds."""
        counts = np.bincount(self(values).ravel(), minlength=COUNT * len(self.origin))
        return counts.reshape(-1, COUNT)[:, ASCENDING]

    @property
    def readings(self) -> np.ndarray:
        """Columns x ASCENDING: in each bin, the reading nearest to the origin."""
        return _INNER_EDGES[ASCENDING].astype(float) / self.factor[:, None] + self.origin[:, None]

    @property
    def widths(self) -> np.ndarray:
        """Columns x ASCENDING: how far each bin reaches beyond its reading."""
        return (
            np.spacing(np.abs(_INNER_EDGES[ASCENDING]).clip(max=LARGEST)).astype(float)
            * 2**DROPPED_BITS
            / self.factor[:, None]
        )


def as_table(ascending: np.ndarray, for_gaps: float, dtype: type) -> np.ndarray:
    """Columns x COUNT, for `Bins` to look into, from columns x ASCENDING."""
    table: np.ndarray = np.full((len(ascending), COUNT), for_gaps, dtype)
    table[:, ASCENDING] = ascending
    return table
