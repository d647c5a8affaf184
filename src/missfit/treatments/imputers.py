"""Treatments that fill a gap with a typical value, or with a neighbour's."""

import numpy as np

from missfit.treatments.base import Imputer
from missfit.treatments.distances import Neighbourhood
from missfit.treatments.matrix import filled, typical


class MeanImputer(Imputer):
    """Fills a gap with the training mean, or the commonest category.

    Parameters
    ----------
    add_indicator : bool, default=False
        Whether a 0/1 column follows for each column that had a gap in training.

    Attributes
    ----------
    fills_ : ndarray of shape (columns,)
        Each column's fill; for a category, its code.
    indicated_ : ndarray
        The places of the columns that get an indicator.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    _median = False

    def _fit(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.fills_ = typical(values, categorical, self._median)

    def _transform(self, values: np.ndarray) -> np.ndarray:
        return filled(values, self.fills_)


class MedianImputer(MeanImputer):
    """Fills a gap with the training median, or the commonest category.

    Parameters
    ----------
    add_indicator : bool, default=False
        Whether a 0/1 column follows for each column that had a gap in training.

    Attributes
    ----------
    fills_ : ndarray of shape (columns,)
        Each column's fill; for a category, its code.
    indicated_ : ndarray
        The places of the columns that get an indicator.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    _median = True


class NearestImputer(Imputer):
    """Fills a gap from the nearest training row that has it, by Euclidean distance on shared, range-scaled columns.

    Parameters
    ----------
    add_indicator : bool, default=False
        Whether a 0/1 column follows for each column that had a gap in training.

    Attributes
    ----------
    donors_ : Neighbourhood
        The training rows.
    fills_ : ndarray of shape (columns,)
        The mean or commonest category, for a row that shares no column with any donor.
    indicated_ : ndarray
        The places of the columns that get an indicator.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    def _fit(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.donors_ = Neighbourhood.of(values.copy(), categorical, by_range=True)
        self.fills_ = typical(values, categorical)

    def _transform(self, values: np.ndarray) -> np.ndarray:
        result = filled(values, self.fills_)
        gaps = np.isnan(values)
        lacking = np.isnan(self.donors_.values)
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
                result[rows[asking[found]], column] = self.donors_.values[nearest[found], column]
        return result
