"""All of a model's figures on a set of rows, and their bootstrap intervals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from missfit.metrics.confusion import Costs, confusion, table_scores
from missfit.metrics.ranking import Ranking

RESAMPLES = 1000


def decide(proba: np.ndarray, threshold: float) -> np.ndarray:
    """Class codes. Two classes go by the threshold, more by the likeliest. A row with no score is not flagged."""
    return (proba[:, 1] >= threshold).astype(int) if proba.shape[1] == 2 else np.nan_to_num(proba).argmax(axis=1)


class Outcome:
    """A model's answers beside the true classes."""

    def __init__(self, codes: np.ndarray, proba: np.ndarray, threshold: float, costs: Costs) -> None:
        self.codes, self.proba, self.threshold, self.costs = codes, proba, threshold, costs
        self.classes = proba.shape[1]
        self.decided, self.scored = decide(proba, threshold), ~np.isnan(proba[:, 0])
        ranked = [1] if self.classes == 2 else range(self.classes)
        self.rankings = {code: Ranking(codes == code, proba[:, code]) for code in ranked}

    def table(self, weights: np.ndarray | None = None) -> np.ndarray:
        return confusion(self.codes, self.decided, self.classes, weights)

    def scores(self, weights: np.ndarray | None = None) -> dict[str, float]:
        areas = [both for ranking in self.rankings.values() if np.isfinite(both := ranking.areas(weights)).all()]
        auc, precision = np.mean(areas, axis=0).tolist() if areas else (np.nan, np.nan)
        return table_scores(self.table(weights), self.costs) | {"auc": auc, "average_precision": precision}

    def coverage(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """The share of rows, and of failures, that have a score."""
        weights = np.ones(len(self.codes)) if weights is None else weights
        kinds = {"rows": weights, "failures": weights * (self.codes == 1)} if self.classes == 2 else {"rows": weights}
        return {f"{kind}_covered": float(w @ self.scored / w.sum()) if w.any() else np.nan for kind, w in kinds.items()}

    def complete_cases(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """The figures on the scored rows alone."""
        return self.scores(self.scored * (1.0 if weights is None else weights)) if self.scored.any() else {}


def resamples(codes: np.ndarray, groups: np.ndarray | None, seed: int) -> Iterator[np.ndarray]:
    """Bootstrap weights for rows: whole groups are drawn where there are groups. Large tables get fewer draws."""
    rng = np.random.default_rng(seed)
    units = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = units.max() + 1
    for _ in range(int(np.clip(2e7 // len(codes), 200, RESAMPLES))):
        yield np.bincount(rng.integers(count, size=count), minlength=count)[units].astype(float)


def intervals(outcome: Outcome, groups: np.ndarray | None, seed: int) -> dict[str, tuple[float, float]]:
    """95% percentile intervals. `saving` is what the model gains on the best single answer for all rows."""
    alike = [np.full(len(outcome.codes), code) for code in range(outcome.classes)]

    def cost(decided: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(outcome.costs.of(confusion(outcome.codes, decided, outcome.classes, weights)))

    plain, drawn = min(alike, key=cost), []
    for weights in resamples(outcome.codes, groups, seed):
        scores = outcome.scores(weights)
        drawn.append(scores | {"saving": cost(plain, weights) - scores["cost"]})
    found = {}
    for name in drawn[0]:
        values = [scores[name] for scores in drawn if np.isfinite(scores[name])]
        low, high = np.percentile(values, [2.5, 97.5]) if values else (np.nan, np.nan)
        found[name] = (float(low), float(high))
    return found


def baselines(codes: np.ndarray, training_counts: np.ndarray, costs: Costs) -> dict[str, dict[str, float]]:
    """What no model at all would score."""
    classes = len(training_counts)
    answers = {"flag none": 0, "flag all": 1} if classes == 2 else {"commonest class": training_counts.argmax()}
    return {
        name: Outcome(codes, np.eye(classes)[np.full(len(codes), code)], 0.5, costs).scores()
        for name, code in answers.items()
    }
