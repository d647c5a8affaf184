"""Nearest-neighbour classifiers that measure on the columns that two rows share."""

from dataclasses import dataclass

import numpy as np

from missfit.treatments.base import Classifier
from missfit.treatments.distances import Neighbourhood
from missfit.treatments.matrix import Rows

PRIOR_VOTES = 0.1
HUGE, TINY = 1e300, 1e-300
"""Stand in for infinity and zero: a row that shares no column never votes, and no votes divide safely."""


@dataclass(repr=False, eq=False)
class NeighbourVote(Classifier):
    """The k nearest rows vote with weights exp(-sharpness x distance). The class shares add `prior_votes` more."""

    skips_gaps = marginalises = True
    _by_range = False
    k: int = 25
    sharpness: float = 1.0
    prior_votes: float = PRIOR_VOTES

    def _fit(self, rows: Rows) -> None:
        self.known_ = Neighbourhood.of(rows.values, np.zeros(rows.values.shape[1], bool), self._by_range)
        self.ballots_ = np.eye(rows.classes)[rows.codes] * (1 if rows.weights is None else rows.weights[:, None])
        self.prior_ = rows.prior

    def _votes(self, squared: np.ndarray) -> np.ndarray:
        # Rows that tie with the k-th all vote, so that the order of training rows does not matter.
        k = min(self.k, squared.shape[1])
        reach = np.partition(squared, k - 1, axis=1)[:, [k - 1]]
        asker, voter = np.nonzero(squared <= np.minimum(reach, HUGE))
        beyond_nearest = np.sqrt(squared[asker, voter]) - np.sqrt(squared.min(axis=1))[asker]
        ballots = self.ballots_[voter] * np.exp(-self.sharpness * beyond_nearest)[:, None]
        votes = np.column_stack([np.bincount(asker, each, len(squared)) for each in ballots.T])
        return votes / np.maximum(votes.sum(axis=1, keepdims=True), TINY) * k

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        votes = np.empty((len(values), len(self.prior_)))
        for part, squared in self.known_.squared_distances(values):
            votes[part] = self._votes(squared) + self.prior_votes * self.prior_
        return votes / votes.sum(axis=1, keepdims=True)


class OneNearest(NeighbourVote):
    """Weka's IBk with k = 1: columns scaled to their range, and equally near rows all vote."""

    _by_range = True
    k, sharpness = 1, 0.0

    def __init__(self, prior_votes: float = PRIOR_VOTES) -> None:
        self.prior_votes = prior_votes
