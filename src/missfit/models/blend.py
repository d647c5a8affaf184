"""Calibration and blending in one: a weighted sum of log-odds, whose weights follow how unfamiliar a row's gaps are.

Rows with gaps like those in training lean on members that read gaps as evidence. Rows hit by an outage lean on
members that were trained for one. A blend of one member is Platt scaling that stays true under outage.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

KNOTS = np.array([0.0, 0.1, 0.5])
"""The novelties at which weights are fitted. Between them, weights are interpolated."""
SHRINK = 10.0
"""How hard weights are drawn toward equal. With few failures, free weights would chase noise."""


def knot_shares(novelty: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Knots x rows: how much each knot counts for in each row."""
    return np.array([np.interp(novelty, knots, row) for row in np.eye(len(knots))])


def _probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Classes x rows, from (classes - 1) x rows."""
    odds = np.vstack([np.zeros(log_odds.shape[1]), log_odds])
    odds = np.exp(odds - odds.max(axis=0))
    return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray
    """Knots x members, never negative."""
    bias: np.ndarray
    """Knots x (classes - 1)."""
    knots: np.ndarray = field(default_factory=KNOTS.copy)

    @classmethod
    def unchanged(cls, classes: int) -> Blend:
        return cls(np.ones((len(KNOTS), 1)), np.zeros((len(KNOTS), classes - 1)))

    def row_weights(self, novelty: np.ndarray) -> np.ndarray:
        """Members x rows."""
        return self.weights.T @ knot_shares(novelty, self.knots)

    def proba(self, scores: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """`scores` is members x rows x (classes - 1)."""
        weighted = np.einsum("mr,mrc->cr", self.row_weights(novelty), scores)
        return _probabilities(weighted + self.bias.T @ knot_shares(novelty, self.knots)).T


def fit_blend(
    scores: np.ndarray, novelty: np.ndarray, codes: np.ndarray, weights: np.ndarray, prior: Blend, pull: float
) -> Blend:
    """Minimise the log loss, with the weights drawn toward the prior's by `pull`."""
    from scipy.optimize import minimize

    scored = ~np.isnan(scores).any(axis=(0, 2))
    scores, codes, weights = scores[:, scored].transpose(0, 2, 1).astype(float), codes[scored], weights[scored]
    shares, split = knot_shares(novelty[scored], prior.knots), prior.weights.size
    truth = codes == np.arange(scores.shape[1] + 1)[:, None]
    # Centring parts the weights from the bias, which cuts the steps that the optimiser takes.
    centre = (scores @ (weights / np.bincount(codes, weights)[codes])) / len(np.unique(codes))
    scores = np.ascontiguousarray(scores - centre[:, :, None])

    def unpack(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return flat[:split].reshape(prior.weights.shape), flat[split:].reshape(prior.bias.shape)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        own, bias = unpack(flat)
        proba = _probabilities(np.einsum("mr,mcr->cr", own.T @ shares, scores) + bias.T @ shares)
        error = (proba[1:] - truth[1:]) * weights
        strayed, shifted = own - prior.weights, bias - own @ centre - prior.bias
        value = -weights @ np.log((proba * truth).sum(axis=0) + 1e-300) + pull * (strayed**2).sum() / 2
        by_weight = shares @ np.einsum("cr,mcr->mr", error, scores).T + pull * strayed - 0.1 * shifted @ centre.T
        by_bias = shares @ error.T + 0.1 * shifted
        return value + 0.05 * (shifted**2).sum(), np.r_[by_weight.ravel(), by_bias.ravel()]

    start = np.r_[prior.weights.ravel(), (prior.bias + prior.weights @ centre).ravel()]
    bounds = [(0, None)] * split + [(None, None)] * prior.bias.size
    own, bias = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x)
    return Blend(own, bias - own @ centre, prior.knots)
