"""Encoded rows, and the operations on them that treatments and classifiers share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from missfit.data.cells import MOST_CATEGORIES


@dataclass(frozen=True)
class Rows:
    """Training rows: a matrix in which gaps are NaN, and class codes from 0 to `classes` - 1."""

    values: np.ndarray
    codes: np.ndarray
    classes: int
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places, or under this mask."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], codes=self.codes[rows], weights=weights)

    def holding(self, values: np.ndarray) -> Self:
        """The same rows, with the matrix `values` in place of theirs."""
        return replace(self, values=values)

    def weighted(self, factor: np.ndarray | float) -> Self:
        """The same rows, with their weights multiplied by `factor`."""
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        return replace(self, weights=weights * factor)

    @property
    def counts(self) -> np.ndarray:
        """The weight of each class."""
        return np.bincount(self.codes, self.weights, self.classes)

    @property
    def prior(self) -> np.ndarray:
        """The share of each class."""
        return self.counts / self.counts.sum()


@dataclass(frozen=True)
class OneHot:
    """Numbers as they are, then a 0/1 column for each of a category's commonest values. A gap stays a gap."""

    numeric: np.ndarray
    sources: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, categorical: np.ndarray, both_of_two: bool = False) -> Self:
        """The coding of the `categorical` columns of `values`. Two categories get one column, unless `both_of_two`."""
        sources: list[int] = []
        levels: list[float] = []
        for column in np.flatnonzero(categorical):
            seen, counts = np.unique(values[~np.isnan(values[:, column]), column], return_counts=True)
            most = 1 if len(seen) == 2 and not both_of_two else MOST_CATEGORIES
            commonest = seen[np.argsort(-counts, kind="stable")[:most]]
            levels += commonest.tolist() or [0.0]
            sources += [int(column)] * (len(levels) - len(sources))
        return cls(np.flatnonzero(~categorical), np.array(sources, int), np.array(levels))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """`values` (rows x columns) as rows x (numeric columns, then levels)."""
        if not len(self.sources):
            return values
        codes = values[:, self.sources]
        return np.hstack([values[:, self.numeric], np.where(np.isnan(codes), codes, codes == self.levels)])


def typical(values: np.ndarray, categorical: np.ndarray | bool = False, median: bool = False) -> np.ndarray:
    """For each column of `values`, its mean or `median`, or if it is `categorical`, its commonest code; 0 if empty."""
    present = ~np.isnan(values)
    counts, columns = present.sum(axis=0), np.arange(values.shape[1])
    if median:
        ordered = np.sort(np.ascontiguousarray(values.T), axis=1)
        centre = (ordered[columns, (counts - 1) // 2].astype(float) + ordered[columns, counts // 2]) / 2
    else:
        centre = values.sum(axis=0, where=present, dtype=float) / np.maximum(counts, 1)
    for column in np.flatnonzero(categorical & (counts > 0)):
        centre[column] = np.bincount(values[present[:, column], column].astype(int)).argmax()
    return np.nan_to_num(centre)


def filled(values: np.ndarray, fills: np.ndarray) -> np.ndarray:
    """A copy of `values` (rows x columns) with `fills` in its gaps: one for each column, or one for each cell."""
    return np.where(np.isnan(values), fills.astype(values.dtype), values)
