"""Calibration and blending in one: a weighted sum of log-odds, whose weights follow how unfamiliar a row's gaps are.

Rows with gaps like those in training lean on members that read gaps as evidence. Rows hit by an outage lean on
members that were trained for one. A blend of one member is Platt scaling that stays true under outage.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

KNOTS = np.array([0.0, 0.1, 0.5])
"""The novelties at which weights are fitted. Between them, weights are interpolated."""
BIAS_SHRINKAGE = 0.1
"""How hard the bias is drawn toward the prior's: just enough to keep it finite where a class has no rows."""
TOLERANCE = 1e-7
TINY = 1e-300


def knot_shares(novelty: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Knots x rows: how much each of `knots` counts for in a row with each `novelty`."""
    return np.array([np.interp(novelty, knots, row) for row in np.eye(len(knots))])


def _probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Classes x rows, from (classes - 1) x rows."""
    odds = np.vstack([np.zeros(log_odds.shape[1]), log_odds])
    odds = np.exp(odds - odds.max(axis=0))
    return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Blend:
    """log-odds = sum(weight x member's score) + bias, with both interpolated between `knots` at a row's novelty."""

    weights: np.ndarray
    """Knots x members, never negative."""
    bias: np.ndarray
    """Knots x (classes - 1)."""
    knots: np.ndarray = field(default_factory=KNOTS.copy)

    @classmethod
    def unchanged(cls, classes: int) -> Blend:
        """The blend of one member, for so many `classes`, that leaves its scores as they are."""
        return cls(np.ones((len(KNOTS), 1)), np.zeros((len(KNOTS), classes - 1)))

    def row_weights(self, novelty: np.ndarray) -> np.ndarray:
        """Members x rows: each member's weight in rows with this `novelty`."""
        return self.weights.T @ knot_shares(novelty, self.knots)

    def proba(self, scores: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """Rows x classes, from `scores` (members x rows x (classes - 1)) and each row's `novelty`."""
        weighted = np.einsum("mr,mrc->cr", self.row_weights(novelty), scores)
        return _probabilities(weighted + self.bias.T @ knot_shares(novelty, self.knots)).T


class BlendLoss:
    """The objective of `fit_blend` and its gradient, as a function of one flat vector: the weights, then the bias.

    loss = -sum(row weight x log p(true class)) + shrinkage / 2 x |weights - prior|^2
           + BIAS_SHRINKAGE / 2 x |bias - prior|^2

    The vector's bias is that of centred scores. Centring decorrelates weights and bias, which saves steps.
    """

    def __init__(
        self,
        scores: np.ndarray,
        novelty: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        prior: Blend,
        shrinkage: float,
    ) -> None:
        scores = scores.transpose(0, 2, 1).astype(float)  # members x (classes - 1) x rows
        self._centre = scores @ (weights / np.bincount(codes, weights)[codes]) / len(np.unique(codes))
        self._scores = np.ascontiguousarray(scores - self._centre[:, :, None])
        self._shares = knot_shares(novelty, prior.knots)
        self._truth = codes == np.arange(scores.shape[1] + 1)[:, None]
        self._weights = weights
        self._prior = prior
        self._shrinkage = shrinkage
        self.start = np.r_[prior.weights.ravel(), (prior.bias + prior.weights @ self._centre).ravel()]

    def blend(self, flat: np.ndarray) -> Blend:
        """The blend that a vector stands for."""
        weights = flat[: self._prior.weights.size].reshape(self._prior.weights.shape)
        bias = flat[weights.size :].reshape(self._prior.bias.shape)
        return Blend(weights, bias - weights @ self._centre, self._prior.knots)

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss at the vector `flat`, and its gradient, which has the same shape."""
        blend = self.blend(flat)
        weighted = np.einsum("mr,mcr->cr", blend.weights.T @ self._shares, self._scores)
        proba = _probabilities(weighted + (blend.bias + blend.weights @ self._centre).T @ self._shares)
        error = (proba[1:] - self._truth[1:]) * self._weights
        strayed = blend.weights - self._prior.weights
        shifted = blend.bias - self._prior.bias
        value = -self._weights @ np.log((proba * self._truth).sum(axis=0) + TINY)
        value += (self._shrinkage * (strayed**2).sum() + BIAS_SHRINKAGE * (shifted**2).sum()) / 2
        by_weight = self._shares @ np.einsum("cr,mcr->mr", error, self._scores).T
        by_weight += self._shrinkage * strayed - BIAS_SHRINKAGE * shifted @ self._centre.T
        by_bias = self._shares @ error.T + BIAS_SHRINKAGE * shifted
        return value, np.r_[by_weight.ravel(), by_bias.ravel()]


def fit_blend(
    scores: np.ndarray, novelty: np.ndarray, codes: np.ndarray, weights: np.ndarray, prior: Blend, shrinkage: float
) -> Blend:
    """The blend with the least `BlendLoss` on rows with these codes and weights. `scores` is as in `Blend.proba`."""
    from scipy.optimize import minimize

    scored = ~np.isnan(scores).any(axis=(0, 2))
    loss = BlendLoss(scores[:, scored], novelty[scored], codes[scored], weights[scored], prior, shrinkage)
    bounds = [(0, None)] * prior.weights.size + [(None, None)] * prior.bias.size
    found = minimize(loss, loss.start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": TOLERANCE})
    return loss.blend(found.x)
