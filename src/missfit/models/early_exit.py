"""A short cut for the rows that are plainly healthy, which in a fleet is most of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from missfit.missingness.patterns import FAMILIAR

MARGIN = 3.0


@dataclass(frozen=True)
class EarlyExit:
    """One quick member answers alone where the gaps are familiar and its score is under `level`.

    The level lies below every out-of-fold row to which the whole blend gave even a third of the threshold's odds.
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
        """None where it would spare too few rows to be worth having."""
        familiar = novelty <= FAMILIAR
        scores, blended = scores[familiar], logit(proba[familiar, 1].clip(1e-12, 1 - 1e-12))
        ceiling = logit(min(threshold, 0.1)) - np.log(MARGIN)
        level = scores[blended >= ceiling].min(initial=np.inf)
        cleared = scores < level
        if cleared.sum() < max(500, len(scores) / 3) or cleared.all() or not scores[cleared].std():
            return None
        slope, intercept = np.polyfit(scores[cleared], blended[cleared], 1)
        return (
            cls(member, float(level), slope, intercept) if slope > 0 and slope * level + intercept < ceiling else None
        )

    def clears(self, scores: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        return (scores < self.level) & (novelty <= self.familiar)

    def proba(self, scores: np.ndarray) -> np.ndarray:
        failing = expit(self.slope * scores + self.intercept)
        return np.column_stack([1 - failing, failing])
