"""From out-of-fold scores to calibration, threshold, objective and metrics. Every cell, trial and blend meets this."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.sampling import thin
from missfit.metrics.objective import Objective, blurred_table
from missfit.metrics.scores import Outcome
from missfit.missingness.patterns import KnownPatterns
from missfit.models.blend import KNOTS, Blend, fit_blend
from missfit.models.boosting import column_importance
from missfit.models.preparation import choose_columns
from missfit.search.bench import Bench
from missfit.settings import GridSettings
from missfit.treatments.matrix import Rows


def pilot_importance(data: Dataset, seed: int) -> np.ndarray:
    rows = Rows(data.values, data.codes, len(data.labels.names), data.schema.categorical)
    return column_importance(rows.take(thin(data.codes, 5_000, np.random.default_rng(seed))[0]), seed)


@dataclass(frozen=True)
class Verdict:
    blend: Blend
    proba: np.ndarray
    threshold: float
    loss: float


class Judge:
    """Its rows are the bench's validation rows, fold after fold, damaged copies included."""

    def __init__(self, bench: Bench, settings: GridSettings) -> None:
        self.bench, self.objective, self._calibrates = bench, Objective.of(settings), settings.calibrate
        held = [rows for _, rows in bench.folds]
        sources = np.concatenate([np.tile(rows, 1 + bench.copies) for rows in held])
        self.fold = np.repeat(np.arange(len(held)), [len(rows) * (1 + bench.copies) for rows in held])
        self.undamaged = np.concatenate([np.arange(len(rows) * (1 + bench.copies)) < len(rows) for rows in held])
        self.codes = bench.data.codes[sources]
        self.sources = sources
        row_weights = np.ones(len(bench.data.codes)) if bench.data.weights is None else bench.data.weights
        self.weights = row_weights[sources] / np.where(self.undamaged, 1, max(bench.copies, 1))
        self.everything = np.ones(len(sources), bool)
        self.importance = (
            pilot_importance(bench.data, bench.seed) if bench.copies else np.zeros(len(bench.data.schema.names))
        )
        self._novelties: dict[bytes, np.ndarray] = {}
        self._columns: dict[float | None, np.ndarray] = {}

    def novelty(self, cutoff: float | None) -> np.ndarray:
        bench = self.bench
        if not bench.copies:
            return np.zeros(len(self.codes))
        if cutoff not in self._columns:
            self._columns[cutoff] = choose_columns(bench.data.values, cutoff)
        columns = self._columns[cutoff]
        if not len(columns):
            return np.zeros(len(self.codes))
        if columns.tobytes() not in self._novelties:
            gaps, parts = np.isnan(bench.data.values).take(columns, axis=1), []
            for fold, (fitted, _) in enumerate(bench.folds):
                known = KnownPatterns.of(gaps[fitted], self.importance[columns])
                parts.append(known.novelty(np.isnan(bench.validation(fold)).take(columns, axis=1)))
            self._novelties[columns.tobytes()] = np.concatenate(parts)
        return self._novelties[columns.tobytes()]

    def fit(self, scores: np.ndarray, novelty: np.ndarray, rows: np.ndarray, prior: Blend, pull: float) -> Blend:
        if not self._calibrates or np.isnan(scores[:, rows]).all():
            return prior
        blend = fit_blend(scores[:, rows], novelty[rows], self.codes[rows], self.weights[rows], prior, pull)
        if self.bench.copies:
            return blend
        # Without damaged rows there is nothing to tell the knots apart by.
        return Blend(*(np.repeat(part[:1], len(KNOTS), axis=0) for part in (blend.weights, blend.bias)))

    def threshold(self, proba: np.ndarray, rows: np.ndarray) -> float:
        if not self._calibrates:
            return 0.5
        return self.objective.threshold(self.codes[rows], proba[rows], self.weights[rows], self.undamaged[rows])

    def loss(self, proba: np.ndarray, threshold: float, rows: np.ndarray) -> float:
        """The mean of the objective on undamaged rows and on damaged ones."""
        sides = [side for side in (rows & self.undamaged, rows & ~self.undamaged) if side.any()]
        tables = [blurred_table(self.codes[side], proba[side], threshold, self.weights[side]) for side in sides]
        return float(np.mean([self.objective.loss(table) for table in tables]))

    def log_loss(self, proba: np.ndarray, rows: np.ndarray) -> float:
        chances = np.nan_to_num(proba[rows, self.codes[rows]])
        return float(np.average(-np.log(np.maximum(chances, 1e-9)), weights=self.weights[rows]))

    def verdict(self, blend: Blend, proba: np.ndarray, rows: np.ndarray) -> Verdict:
        threshold = self.threshold(proba, rows)
        return Verdict(blend, proba, threshold, self.loss(proba, threshold, rows))

    def calibrated(self, scores: np.ndarray, cutoff: float | None, rows: np.ndarray | None = None) -> Verdict:
        """One recipe's verdict on `rows`; by default on all that `scores` covers, which may be only the first folds."""
        rows = np.arange(len(self.codes)) < len(scores) if rows is None else rows
        padded = np.zeros((1, len(self.codes), scores.shape[1]))
        padded[0, : len(scores)] = scores
        novelty = self.novelty(cutoff)
        blend = self.fit(padded, novelty, rows, Blend.unchanged(scores.shape[1] + 1), pull=1.0)
        return self.verdict(blend, blend.proba(padded, novelty), rows)

    def outcome(self, verdict: Verdict, rows: np.ndarray) -> Outcome:
        return Outcome(self.codes[rows], verdict.proba[rows], verdict.threshold, self.objective.costs)

    def metrics(self, verdict: Verdict) -> dict[str, float]:
        outcome, weights = self.outcome(verdict, self.undamaged), self.weights[self.undamaged]
        found = {"objective": verdict.loss, **outcome.scores(weights), **outcome.coverage(weights)}
        found["log_loss"] = self.log_loss(verdict.proba, self.undamaged)
        if not outcome.scored.all():
            found |= {f"complete_{name}": value for name, value in outcome.complete_cases(weights).items()}
        if self.bench.copies:
            damaged = self.outcome(verdict, ~self.undamaged).scores(self.weights[~self.undamaged])
            found |= {f"outage_{name}": damaged[name] for name in ("cost", "mcc", "recall")}
        threshold = {"threshold": verdict.threshold} if outcome.classes == 2 else {}
        return {f"cv_{name}": value for name, value in found.items()} | threshold
