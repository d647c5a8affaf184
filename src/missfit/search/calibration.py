"""From out-of-fold scores to calibration, threshold, objective and metrics. Every cell, trial and blend meets this."""

from dataclasses import dataclass, replace

import numpy as np

from missfit.metrics.confusion import table_scores
from missfit.metrics.objective import Objective, blurred_table
from missfit.metrics.scores import Outcome
from missfit.models.blend import Blend, fit_blend
from missfit.models.early_exit import EarlyExit
from missfit.models.gap_shifts import GapShifts
from missfit.search.out_of_fold import OutOfFold
from missfit.search.validation import FALSE, LOST, ONE_DEAD, WEIGHTS

ALONE_SHRINKAGE = 1.0
"""How hard a lone member's slope is drawn toward 1."""
BLEND_SHRINKAGE = 4.0
"""How hard a blend's weights are drawn toward equal. With few failures, free weights would chase noise."""
SLIGHT_WEIGHT = 0.04
"""As a share of all members' weight."""
LEAST_PROBABILITY = 1e-9
DAMAGE_NAMES = {LOST: "outage", FALSE: "false", ONE_DEAD: "one_dead"}
"""How the metrics on each kind of copy begin."""


@dataclass(frozen=True)
class Calibration:
    """All that stands between the members' scores and a decision, in validation as in the served model."""

    blend: Blend
    threshold: float = 0.5
    early_exit: EarlyExit | None = None
    gap_shifts: GapShifts | None = None

    def unshifted(self, scores: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """Rows x classes before any gap shift, from `scores` (members x rows x (classes - 1)) and `novelty`."""
        proba = self.blend.proba(scores, novelty)
        if self.early_exit:
            lead = scores[self.early_exit.member, :, 0]
            cleared = self.early_exit.clears(lead, novelty)
            proba[cleared] = self.early_exit.proba(lead[cleared])
        return proba

    def proba(self, rows: OutOfFold) -> np.ndarray:
        """The probabilities of these rows: rows x classes."""
        proba = self.unshifted(rows.by_member, rows.novelty)
        if self.gap_shifts:
            assert rows.gaps is not None
            proba = self.gap_shifts(proba, rows.gaps, rows.novelty)
        return proba


def log_loss(rows: OutOfFold, proba: np.ndarray) -> float:
    """The weighted mean over `rows` of -log(the true class's entry in `proba`)."""
    chances = np.nan_to_num(proba[np.arange(len(proba)), rows.codes])
    return float(np.average(-np.log(np.maximum(chances, LEAST_PROBABILITY)), weights=rows.weights))


def _without_slight_weights(blend: Blend) -> Blend:
    """On familiar rows, a member that hardly counts is not worth the time to score it. The others take its weight."""
    weights = blend.weights.copy()
    familiar = weights[0]
    total = familiar.sum()
    familiar[familiar < SLIGHT_WEIGHT * total] = 0
    familiar *= total / familiar.sum() if familiar.any() else 1
    return replace(blend, weights=weights)


def with_early_exit(calibration: Calibration, rows: OutOfFold, quick: list[int]) -> Calibration:
    """The calibration, with the exit that clears most rows among those of the `quick` members, if any is worth it."""
    if not quick or rows.scores.shape[1] == 1 or rows.scores.shape[2] > 1:
        return calibration
    rows = rows.take(~rows.damaged)
    proba = calibration.proba(rows)
    exits = [EarlyExit.of(lead, rows.scores[:, lead, 0], rows.novelty, proba, calibration.threshold) for lead in quick]

    def cleared(found: EarlyExit) -> int:
        return int(found.clears(rows.scores[:, found.member, 0], rows.novelty).sum())

    return replace(calibration, early_exit=max(filter(None, exits), key=cleared, default=None))


@dataclass(frozen=True)
class Calibrator:
    """Fits and judges calibrations for an objective. Unless `enabled`, it keeps raw scores and a threshold of 1/2."""

    objective: Objective
    enabled: bool = True

    def fit(self, rows: OutOfFold, alone: list[Calibration] | None = None) -> Calibration:
        """On `rows`, the calibration of one member; or of a blend, drawn toward the mean of its members' `alone`."""
        if alone:
            weights = np.hstack([each.blend.weights for each in alone]) / len(alone)
            blend = Blend(weights, np.mean([each.blend.bias for each in alone], axis=0))
        else:
            blend = Blend.unchanged(classes=rows.scores.shape[2] + 1)
        if not self.enabled:
            return Calibration(blend)
        if not np.isnan(rows.scores).all():
            shrinkage = BLEND_SHRINKAGE if alone else ALONE_SHRINKAGE
            blend = fit_blend(rows.by_member, rows.novelty, rows.codes, rows.weights, blend, shrinkage)
        if alone:
            blend = _without_slight_weights(blend)
        if not rows.damaged.any():  # then nothing tells the knots apart
            first = np.zeros(len(blend.knots), int)
            blend = Blend(blend.weights[first], blend.bias[first])
        return self.with_threshold(Calibration(blend), rows)

    def with_threshold(self, calibration: Calibration, rows: OutOfFold) -> Calibration:
        """The calibration, with the threshold that serves the objective on `rows`."""
        threshold = self.objective.threshold(rows.codes, calibration.proba(rows), rows.weights, ~rows.damaged)
        return replace(calibration, threshold=threshold)

    def loss(self, rows: OutOfFold, calibration: Calibration) -> float:
        """The calibration's mean objective on undamaged `rows` and on damaged ones. Lower is better."""
        proba = calibration.proba(rows)
        sides = [side for side in (~rows.damaged, rows.damaged) if side.any()]
        tables = [blurred_table(rows.codes[at], proba[at], calibration.threshold, rows.weights[at]) for at in sides]
        return float(np.mean([self.objective.loss(table) for table in tables]))

    def outcome(self, rows: OutOfFold, calibration: Calibration) -> Outcome:
        """The calibration's answers on these rows, beside their classes."""
        return Outcome(rows.codes, calibration.proba(rows), calibration.threshold, self.objective.costs)

    def metrics(self, rows: OutOfFold, calibration: Calibration) -> dict[str, float]:
        """The figures that a run logs, by name. The objective comes first, since MLflow's UI plots the first."""
        whole = rows.take(~rows.damaged)
        outcome = self.outcome(whole, calibration)
        found = {"objective": self.loss(rows, calibration)} | outcome.scores(whole.weights)
        found |= outcome.coverage(whole.weights) | {"log_loss": log_loss(whole, outcome.proba)}
        if not outcome.scored.all():
            found |= {f"complete_{name}": value for name, value in outcome.complete_cases(whole.weights).items()}
        for kind, prefix in DAMAGE_NAMES.items() if rows.damaged.any() else ():
            copies = rows.take(rows.damage == kind)
            table = self.outcome(copies, calibration).table(copies.weights / WEIGHTS[kind])
            scores = table_scores(table, self.objective.costs)
            found |= {f"{prefix}_{name}": scores[name] for name in ("cost", "mcc", "recall")}
        threshold = {"threshold": calibration.threshold} if outcome.classes == 2 else {}
        return {f"cv_{name}": value for name, value in found.items()} | threshold
