"""A short cut for the rows that are plainly healthy, which in a fleet is most of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from missfit.metrics.scores import log_odds
from missfit.missingness.patterns import FAMILIAR

MARGIN, HIGHEST_THRESHOLD = 3.0, 0.1
"""Cleared rows have odds so many times under the threshold's. A higher threshold than this counts as this."""
STRAYS = 0.01
"""The share of the rows over that margin which may be cleared all the same, so that one cannot spoil the exit."""
FEWEST_CLEARED, ROWS_PER_CLEARED = 500, 3
"""An exit is worth having if it clears so many rows, and one familiar row in so many."""


@dataclass(frozen=True)
class EarlyExit:
    """One quick member answers alone where the gaps are familiar and its score is under `level`.

    The level lies below every out-of-fold row that the whole blend flagged, and below nearly all of those to which it
    gave even a third of the threshold's odds.
    """

    member: int
    level: float
    slope: float
    intercept: float
    familiar: float = FAMILIAR

    @classmethod
    def of(
        cls, member: int, scores: np.ndarray, novelty: np.ndarray, proba: np.ndarray, threshold: float
    ) -> EarlyExit | None:
        """The exit led by `member`, from its out-of-fold `scores` and the blend's `proba` (rows x 2) on those rows.

        None where it would spare too few rows to be worth having.
        """
        familiar = novelty <= FAMILIAR
        scores = scores[familiar]
        blended = log_odds(proba[familiar, 1])
        ceiling = logit(min(threshold, HIGHEST_THRESHOLD)) - np.log(MARGIN)
        if not len(near := scores[blended >= ceiling]):
            return None
        level = scores[blended >= ceiling + np.log(MARGIN)].min(initial=np.quantile(near, STRAYS, method="lower"))
        cleared = scores < level
        if (
            cleared.sum() < max(FEWEST_CLEARED, len(scores) / ROWS_PER_CLEARED)
            or cleared.all()
            or not scores[cleared].std()
        ):
            return None
        slope, intercept = np.polyfit(scores[cleared], blended[cleared], 1)
        stays_under = slope > 0 and slope * level + intercept < ceiling
        return cls(member, float(level), slope, intercept) if stays_under else None

    def clears(self, scores: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """Whether each row, with the member's `scores` and this `novelty`, is answered by the member alone."""
        return (scores < self.level) & (novelty <= self.familiar)

    def proba(self, scores: np.ndarray) -> np.ndarray:
        """Rows x 2 for the member's `scores`: p(failure) = expit(slope x score + intercept)."""
        failing = expit(self.slope * scores + self.intercept)
        return np.column_stack([1 - failing, failing])
