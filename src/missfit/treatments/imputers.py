"""Treatments that fill a gap with a typical value, or with a neighbour's."""

from __future__ import annotations

import numpy as np

from missfit.treatments.base import Imputer
from missfit.treatments.distances import Neighbourhood
from missfit.treatments.matrix import filled, typical


class MeanImputer(Imputer):
    """The training mean, or the commonest category."""

    _median = False

    def _fit(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.fills_ = typical(values, categorical, self._median)

    def _transform(self, values: np.ndarray) -> np.ndarray:
        return filled(values, self.fills_)


class MedianImputer(MeanImputer):
    """The training median, or the commonest category."""

    _median = True


class NearestImputer(Imputer):
    """The value in the nearest training row that has it, by Euclidean distance on shared, range-scaled columns.

    A row that shares no column with any such row gets the mean.
    """

    def _fit(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.donors_ = Neighbourhood.of(values.copy(), categorical, by_range=True)
        self.fills_ = typical(values, categorical)

    def _transform(self, values: np.ndarray) -> np.ndarray:
        result, gaps = filled(values, self.fills_), np.isnan(values)
        donors = self.donors_.values
        lacking = np.isnan(donors)
        incomplete = np.flatnonzero(gaps.any(axis=1))
        for part, distances in self.donors_.squared_distances(values[incomplete]):
            rows = incomplete[part]
            nearest_of_all = distances.argmin(axis=1)
            for column in np.flatnonzero(gaps[rows].any(axis=0) & ~lacking.all(axis=0)):
                asking = np.flatnonzero(gaps[rows, column])
                nearest = nearest_of_all[asking]
                again = lacking[nearest, column]
                nearest[again] = np.where(lacking[:, column], np.inf, distances[asking[again]]).argmin(axis=1)
                found = np.isfinite(distances[asking, nearest]) & ~lacking[nearest, column]
                result[rows[asking[found]], column] = donors[nearest[found], column]
        return result
