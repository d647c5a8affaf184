"""What the user wants of a decision, and the threshold that serves it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from missfit.metrics.confusion import Costs, mcc
from missfit.metrics.ranking import Ranking
from missfit.metrics.scores import LEAST_PROBABILITY, log_odds
from missfit.settings import GridSettings

BLUR = 0.4
"""Choices are made on decisions blurred by this much in log-odds. With few failures, the hard cost jumps by a whole
miss when one row crosses the threshold, and a search would chase those jumps."""
ROUNDING = 1e-9
"""A difference this small is taken for rounding error."""
WIDEST_ODDS = 12
BANDS_A_UNIT = 10
"""The thresholds tried for MCC lie within so many log-odds of zero, with so many to each unit."""


def blurred_decisions(proba: np.ndarray, threshold: float) -> np.ndarray:
    """Rows x classes: each row's share in each decision, from `proba` (rows x classes).

    Of two classes, the share flagged is expit((logit(p) - logit(threshold)) / BLUR). Of more, the shares are
    softmax(log(p) / BLUR).
    """
    proba = np.clip(np.nan_to_num(proba), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if proba.shape[1] > 2:
        return softmax(np.log(proba) / BLUR, axis=1)
    flagged = expit((logit(proba[:, 1]) - log_odds(threshold)) / BLUR)
    return np.column_stack([1 - flagged, flagged])


def blurred_table(codes: np.ndarray, proba: np.ndarray, threshold: float, weights: np.ndarray) -> np.ndarray:
    """The confusion table (classes x classes) of `blurred_decisions`, for rows with these `codes` and `weights`."""
    shares = blurred_decisions(proba, threshold)
    return np.column_stack([np.bincount(codes, weights * share, proba.shape[1]) for share in shares.T])


@dataclass(frozen=True)
class Objective:
    """The cost where costs are given, else MCC."""

    given: Costs | None = None
    min_recall: float | None = None
    max_alarm_rate: float | None = None

    @classmethod
    def of(cls, settings: GridSettings) -> Self:
        """The objective that the costs and limits in `settings` state."""
        costs = Costs(settings.cost_fp, settings.cost_fn) if settings.cost_fp and settings.cost_fn else None
        return cls(costs, settings.min_recall, settings.max_alarm_rate)

    @property
    def costs(self) -> Costs:
        """The given costs, or else 1 for each error."""
        return self.given or Costs()

    @property
    def name(self) -> str:
        """What `loss` measures, in words."""
        return "cost per row" if self.given else "1 - MCC"

    @property
    def fixed_answers(self) -> tuple[int, ...] | None:
        """Which of flagging none (0) and flagging all (1) the limits allow; None if that is both, or neither."""
        capped = bool(self.max_alarm_rate and self.max_alarm_rate < 1)
        return None if capped == bool(self.min_recall) else (0,) if capped else (1,)

    def loss(self, table: np.ndarray) -> float:
        """The cost per row of a confusion `table`, or 1 - MCC without costs. Lower is better."""
        return float(self.given.of(table) / table.sum() if self.given else 1 - mcc(table))

    def breach(self, table: np.ndarray) -> float:
        """By how much a confusion table misses the limits on recall and alarm rate, together; 0 if it meets them."""
        short = self.min_recall - table[1, 1] / table[1].sum() if self.min_recall and table[1].any() else 0
        over = table[:, 1].sum() / table.sum() - self.max_alarm_rate if self.max_alarm_rate else 0
        return round(float(max(short, 0) + max(over, 0)), 9)

    def _best_mcc(self, codes: np.ndarray, proba: np.ndarray, weights: np.ndarray) -> float:
        # Rows are pooled in narrow bands of log-odds, so that one product tries every candidate.
        odds = log_odds(np.nan_to_num(proba[:, 1]))
        centres = np.linspace(-WIDEST_ODDS, WIDEST_ODDS, 2 * WIDEST_ODDS * BANDS_A_UNIT + 1)
        band = np.clip(np.rint(odds * BANDS_A_UNIT + len(centres) // 2), 0, len(centres) - 1).astype(int)
        pooled = np.bincount(codes * len(centres) + band, weights, 2 * len(centres)).reshape(2, -1)
        candidates = centres[band.min() : band.max() + 1]
        flagged = expit((centres - candidates[:, None]) / BLUR) @ pooled.T
        return float(expit(candidates[mcc(np.stack([pooled.sum(axis=1) - flagged, flagged], axis=-1)).argmax()]))

    def threshold(self, codes: np.ndarray, proba: np.ndarray, weights: np.ndarray, undamaged: np.ndarray) -> float:
        """The probability from which to flag a row, given calibrated out-of-fold `proba` (rows x classes).

        With costs it is false_alarm / (false_alarm + miss), and without, the best for MCC on `codes` and `weights`.
        Limits bind on the rows of the mask `undamaged`, the alarm rate last. More than two classes get 1/2.
        """
        if proba.shape[1] > 2:
            return 0.5
        if self.given:
            threshold = self.given.false_alarm / (self.given.false_alarm + self.given.miss)
        else:
            threshold = self._best_mcc(codes, proba, weights)
        if self.min_recall or self.max_alarm_rate:
            ranking = Ranking(codes[undamaged] == 1, proba[undamaged, 1])
            hits, alarms = (counts[1:] for counts in ranking.flagged(weights[undamaged]))
            if self.min_recall:
                threshold = min(threshold, ranking.thresholds[np.argmax(hits >= self.min_recall * hits[-1] - ROUNDING)])
            if self.max_alarm_rate and (over := hits + alarms > self.max_alarm_rate * (hits + alarms)[-1]).any():
                threshold = max(threshold, ranking.thresholds[over.argmax()] * (1 + ROUNDING))
        return float(threshold)
