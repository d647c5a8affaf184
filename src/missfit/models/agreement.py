"""Each reading against the other sensors of its row.

Readings are taken as the normal scores of their ranks, and one precision matrix predicts each from the rest. A true
reading misses its prediction by a Student's t, fitted for each sensor; a false one has nothing to do with the rest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, stdtrit

from missfit.treatments.regression import RegressionImputer, conditional_means

RIDGE, WIDE_RIDGE, EM_ROUNDS = 0.015, 0.9, 2
"""The ridge grows with the columns for each row."""
BODY, TAIL = 0.7, 0.999
"""The t is matched to these two quantiles of the size of a miss."""
FREEDOMS = np.array([1.5, 2, 3, 4, 6, 10, 20])
LEAST_MISS = 1e-3
FAILURE_WEIGHT = 2 / 3
"""Failing machines read strangely, so each counts for this much over the root of their share."""


def _misses(precision: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """How far each of `centred` (rows x columns) is from what the row's other readings predict. A gap stays a gap."""
    gaps = np.isnan(centred)
    whole = centred
    if (partial := gaps.any(axis=1)).any():
        whole = centred.copy()
        whole[partial] = conditional_means(precision, centred[partial], exact_up_to=len(precision), steps=0)
    misses = whole @ (precision / precision.diagonal())
    misses[gaps] = np.nan
    return misses


@dataclass(frozen=True)
class Agreement:
    """evidence = log normal(score) - log t(miss), for scores that are standardised by `mean` and `scale`."""

    mean: np.ndarray
    scale: np.ndarray
    precision: np.ndarray
    width: np.ndarray
    freedom: np.ndarray
    """Each column's t: its scale, and its degrees of freedom."""

    @classmethod
    def of(cls, scores: np.ndarray, failing: np.ndarray) -> Agreement:
        """Learnt from normal `scores` (rows x columns), of which the rows under the mask `failing` are failures."""
        ridge = RIDGE + WIDE_RIDGE * scores.shape[1] / len(scores)
        copies = max(1, round(FAILURE_WEIGHT / np.sqrt(failing.mean()))) if failing.any() else 1
        scores = np.repeat(scores.astype(float), np.where(failing, copies, 1), axis=0)
        fit = RegressionImputer(ridge=ridge, max_iter=EM_ROUNDS).fit(scores)
        misses = np.abs(_misses(fit.precision_, (scores - fit.mean_) / fit.scale_))
        body, tail = np.nanquantile(misses, [BODY, TAIL], axis=0).clip(LEAST_MISS)
        bodies, tails = (stdtrit(FREEDOMS, (1 + level) / 2) for level in (BODY, TAIL))
        best = np.abs(np.log(tails / bodies)[:, None] - np.log(tail / body)).argmin(axis=0)
        return cls(fit.mean_, fit.scale_, fit.precision_, tail / tails[best], FREEDOMS[best])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Rows x columns: the evidence that each reading is false, from its normal `scores`; 0 for a gap."""
        centred = (scores - self.mean) / self.scale
        power = (self.freedom + 1) / 2
        log_peak = gammaln(power) - gammaln(self.freedom / 2) - np.log(self.width * np.sqrt(self.freedom / 2))
        misses = _misses(self.precision, centred)
        evidence = power * np.log1p(misses**2 / (self.freedom * self.width**2)) - centred**2 / 2 - log_peak
        evidence[np.isnan(centred)] = 0
        return evidence
