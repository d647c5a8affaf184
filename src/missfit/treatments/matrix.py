"""Encoded rows, and the operations on them that treatments and classifiers share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.data.cells import MOST_CATEGORIES


@dataclass(frozen=True)
class Rows:
    """Training rows: a matrix in which gaps are NaN, and class codes from 0 to `classes` - 1."""

    values: np.ndarray
    codes: np.ndarray
    classes: int
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Rows:
        """The rows at these places, or under this mask."""
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.values[rows], self.codes[rows], self.classes, weights)

    def holding(self, values: np.ndarray) -> Rows:
        """The same rows with this matrix."""
        return Rows(values, self.codes, self.classes, self.weights)

    def weighted(self, factor: np.ndarray | float) -> Rows:
        """The same rows, with their weights multiplied by `factor`."""
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        return Rows(self.values, self.codes, self.classes, weights * factor)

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
    def of(cls, values: np.ndarray, categorical: np.ndarray, both_of_two: bool = False) -> OneHot:
        sources: list[int] = []
        levels: list[float] = []
        for column in np.flatnonzero(categorical):
            seen, counts = np.unique(values[~np.isnan(values[:, column]), column], return_counts=True)
            commonest = seen[
                np.argsort(-counts, kind="stable")[: 1 if len(seen) == 2 and not both_of_two else MOST_CATEGORIES]
            ]
            levels += commonest.tolist() or [0.0]
            sources += [int(column)] * (len(levels) - len(sources))
        return cls(np.flatnonzero(~categorical), np.array(sources, int), np.array(levels))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not len(self.sources):
            return values
        codes = values[:, self.sources]
        return np.hstack([values[:, self.numeric], np.where(np.isnan(codes), codes, codes == self.levels)])


def typical(values: np.ndarray, categorical: np.ndarray | bool = False, median: bool = False) -> np.ndarray:
    """Each column's mean or median, or where it is `categorical`, its commonest code; 0 for an empty column."""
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
    return np.where(np.isnan(values), fills.astype(values.dtype), values)
