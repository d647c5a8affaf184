"""All of a model's figures on a set of rows, and their bootstrap intervals."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from missfit.data.labels import outside_commonest
from missfit.metrics.confusion import Costs, confusion, table_scores
from missfit.metrics.ranking import Ranking

RESAMPLES = 1000
FEWEST_RESAMPLES = 200
RESAMPLED_ROWS = 2e7
"""Within those two bounds, a bootstrap draws about this many rows in all."""
PERCENTILES = (2.5, 97.5)
FEWEST_FAILURES = 5
ONE_SENSOR = "one-sensor rule"
"""The name of the one baseline that reads the rows."""
LEAST_PROBABILITY = 1e-12
"""Probabilities stay this far from 0 and 1, so that their log-odds are finite."""


def log_odds(proba: np.ndarray | float) -> np.ndarray:
    """log(p / (1 - p)) for each p in `proba`, kept finite."""
    return logit(np.clip(proba, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def decide(proba: np.ndarray, threshold: float) -> np.ndarray:
    """A class code for each row of `proba` (rows x classes): by `threshold` for two classes, else the likeliest.

    A row with no score is not flagged.
    """
    return (proba[:, 1] >= threshold).astype(int) if proba.shape[1] == 2 else np.nan_to_num(proba).argmax(axis=1)


class Outcome:
    """A model's `proba` (rows x classes) beside the true `codes`. Its methods take an optional weight for each row."""

    def __init__(self, codes: np.ndarray, proba: np.ndarray, threshold: float, costs: Costs) -> None:
        self.codes, self.proba, self.threshold, self.costs = codes, proba, threshold, costs
        self.classes = proba.shape[1]
        self.decided = decide(proba, threshold)
        self.scored = ~np.isnan(proba[:, 0])
        ranked = [1] if self.classes == 2 else range(self.classes)
        self.rankings = {code: Ranking(codes == code, proba[:, code]) for code in ranked}

    def table(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The confusion table (classes x classes) under `weights`."""
        return confusion(self.codes, self.decided, self.classes, weights)

    def areas(self, weights: np.ndarray | None = None) -> tuple[float, float]:
        """ROC AUC and average precision; with more than two classes, the means over those that have rows."""
        areas = [both for ranking in self.rankings.values() if np.isfinite(both := ranking.areas(weights)).all()]
        auc, precision = np.mean(areas, axis=0).tolist() if areas else (np.nan, np.nan)
        return auc, precision

    def scores(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """Every figure under `weights`, by name: those of `table_scores`, and the two areas."""
        auc, precision = self.areas(weights)
        return table_scores(self.table(weights), self.costs) | {"auc": auc, "average_precision": precision}

    def coverage(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """The shares of rows, and of failures, that have a score, by name and under `weights`."""
        weights = np.ones(len(self.codes)) if weights is None else weights
        kinds = {"rows": weights, "failures": weights * (self.codes == 1)} if self.classes == 2 else {"rows": weights}
        return {f"{kind}_covered": float(w @ self.scored / w.sum()) if w.any() else np.nan for kind, w in kinds.items()}

    def complete_cases(self, weights: np.ndarray | None = None) -> dict[str, float]:
        """`scores` on the scored rows alone; empty if there are none."""
        return self.scores(self.scored * (1.0 if weights is None else weights)) if self.scored.any() else {}


def resamples(codes: np.ndarray, groups: np.ndarray | None, seed: int) -> Iterator[np.ndarray]:
    """For each bootstrap draw from `seed`, a weight for each row of `codes`. Any `groups` are drawn whole.

    Large tables get fewer draws.
    """
    rng = np.random.default_rng(seed)
    units = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = units.max() + 1
    for _ in range(int(np.clip(RESAMPLED_ROWS // len(codes), FEWEST_RESAMPLES, RESAMPLES))):
        yield np.bincount(rng.integers(count, size=count), minlength=count)[units].astype(float)


def too_few_failures(codes: np.ndarray, units: np.ndarray | None = None) -> bool:
    """Whether the `codes` outside the commonest class are too few to judge a model by, or all in one of `units`."""
    rare = outside_commonest(codes)
    return bool(rare.sum() < FEWEST_FAILURES or (units is not None and len(np.unique(units[rare])) < 2))


def _with_unseen_cases(outcome: Outcome) -> Outcome:
    """The outcome and, after its rows, one for each way of being right or wrong that a class never showed."""
    table = outcome.table()
    unseen = []
    for code in np.flatnonzero(table.any(axis=1)):
        if table[code, code] in (0, table[code].sum()):
            unseen.append((code, (code + 1) % len(table) if table[code, code] else code))
    codes, decided = np.array(unseen, int).reshape(-1, 2).T
    proba = np.vstack([outcome.proba, np.eye(len(table))[decided]])
    return Outcome(np.r_[outcome.codes, codes], proba, outcome.threshold, outcome.costs)


def intervals(
    outcome: Outcome, units: np.ndarray | None, seed: int, answers: tuple[int, ...] | None = None
) -> dict[str, tuple[float, float]]:
    """The 95% percentile interval of each figure of `outcome`, by name, from the `resamples` of `units` and `seed`.

    `saving` is what the model gains on the best single answer for all rows, among `answers` if they are given.

    A bootstrap never draws a miss from rows that hold none, and would be sure of a recall of 1. So each such case
    joins the draws with an exponential weight, which gives the exact bound on a count of zero, 3.7. With too few
    failures, the intervals are NaN.
    """
    rows = len(outcome.codes)
    widened = _with_unseen_cases(outcome)
    rng = np.random.default_rng([seed, 1])
    observed = np.arange(len(widened.codes)) < rows

    def cost(answer: int, weights: np.ndarray) -> float:
        table = confusion(widened.codes, np.full(len(weights), answer), outcome.classes, weights)
        return float(outcome.costs.of(table))

    plain = min(answers or range(outcome.classes), key=lambda answer: cost(answer, observed))

    def figures(weights: np.ndarray) -> dict[str, float]:
        scores = widened.scores(weights)
        return scores | {"saving": cost(plain, weights) - scores["cost"]}

    point = figures(observed.astype(float))
    if too_few_failures(outcome.codes, units):
        return dict.fromkeys(point, (np.nan, np.nan))
    unseen = len(observed) - rows
    drawn = [figures(np.r_[weights, rng.exponential(size=unseen)]) for weights in resamples(outcome.codes, units, seed)]
    found = {}
    for name, value in point.items():
        values = [scores[name] for scores in drawn if np.isfinite(scores[name])]
        low, high = np.percentile(values, PERCENTILES) if values else (np.nan, np.nan)
        found[name] = (float(min(low, value)), float(max(high, value)))
    return found


def baselines(codes: np.ndarray, training_counts: np.ndarray, costs: Costs) -> dict[str, dict[str, float]]:
    """The figures, by answer and name, of giving every row of `codes` one answer: what no model at all would score.

    Of more than two classes, the answer is the commonest in `training_counts`.
    """
    classes = len(training_counts)
    answers = {"flag none": 0, "flag all": 1} if classes == 2 else {"commonest class": training_counts.argmax()}
    return {
        name: Outcome(codes, np.eye(classes)[np.full(len(codes), code)], 0.5, costs).scores()
        for name, code in answers.items()
    }
