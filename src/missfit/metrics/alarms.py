"""Decisions on a log, counted by event.

A flagged row raises an alarm, unless its machine had one less than a horizon ago. A failure is warned if an alarm lies
in the horizon before it, and not on its own row. An alarm with no failure in the horizon after it is false.
"""

import numpy as np
from scipy.special import expit

from missfit.data.timeline import ROUNDING, Lives, in_order
from missfit.metrics.confusion import confusion
from missfit.metrics.objective import BANDS_A_UNIT, BLUR, Objective
from missfit.metrics.scores import log_odds

BEYOND = 3.0
"""Thresholds are tried up to so many log-odds beyond the scores, where every row or none is flagged."""
ALONE_SHARE = 0.1
"""Where history makes a model sure, a threshold near 1 is as cheap as any, but a row without it never gets there."""
FEW_FAILURES = 50
"""With more failures than this, the cost jumps less from threshold to threshold, and is blurred less."""


class Occasions:
    """The chances that `lives` give to be right or wrong: each failure, and each horizon of healthy running.

    They do not depend on any model, and each has at most one alarm. So they can be counted, resampled and compared as
    the rows of a table are. `codes` is 1 for a failure, and `rows` holds a row of each.
    """

    def __init__(self, lives: Lives) -> None:
        self.lives = lives
        self._failing = lives.failing
        self._in_time = self._failing & (lives.remaining > lives.horizon * ROUNDING)
        keys = in_order(lives.life, lives.times)
        self._heard_again = np.searchsorted(keys, keys + 1j * lives.horizon * (1 - ROUNDING))
        self._starts = np.flatnonzero(np.diff(lives.life, prepend=-1))
        every = self.alarms(np.ones(len(keys), bool))
        self._healthy = every[~self._failing[every]]
        failing = np.flatnonzero(self._failing)
        self._failures = failing[np.diff(lives.life[failing], append=-1) != 0]
        self.rows = np.r_[self._healthy, self._failures]
        self.codes = (np.arange(len(self.rows)) >= len(self._healthy)).astype(int)

    def alarms(self, flagged: np.ndarray) -> np.ndarray:
        """The places of the rows that raise an alarm, among those under the mask `flagged`."""
        life = self.lives.life
        candidates = np.flatnonzero(flagged)
        raised = [np.arange(0)]
        waiting = self._starts
        own = life[waiting]
        while len(waiting):
            found = np.searchsorted(candidates, waiting)
            own, rows = own[found < len(candidates)], candidates[found[found < len(candidates)]]
            own, rows = own[life[rows] == own], rows[life[rows] == own]
            raised.append(rows)
            waiting = self._heard_again[rows]
        return np.sort(np.concatenate(raised))

    def warnings(self, flagged: np.ndarray) -> np.ndarray:
        """The places of the alarms that warn of a failure."""
        alarms = self.alarms(flagged)
        return alarms[self._in_time[alarms]]

    def decided(self, flagged: np.ndarray) -> np.ndarray:
        """For each occasion, 1 if it has an alarm when the rows under the mask `flagged` are."""
        alarms = self.alarms(flagged)
        decided = np.zeros(len(self.rows), int)
        decided[np.searchsorted(self._healthy, alarms[~self._failing[alarms]], "right") - 1] = 1
        decided[len(self._healthy) + np.searchsorted(self._failures, alarms[self._in_time[alarms]])] = 1
        return decided

    def table(self, flagged: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The confusion table of the occasions, under the rows' `weights`."""
        return confusion(self.codes, self.decided(flagged), 2, None if weights is None else weights[self.rows])

    def threshold(
        self, chances: np.ndarray, weights: np.ndarray, objective: Objective, alone: np.ndarray | None = None
    ) -> tuple[float, float]:
        """The probability from which to flag rows with these `chances` of failure and `weights`, and its objective.

        Limits come first. The objective is that of the tables around a threshold, blurred as decisions on rows are.
        If the rows have other chances `alone`, without their history, those count for ALONE_SHARE in the choice.
        """
        odds = log_odds(chances)
        candidates = np.arange(odds.min() - BEYOND, odds.max() + BEYOND, 1 / BANDS_A_UNIT)
        blur = BLUR * np.sqrt(FEW_FAILURES / max(len(self._failures), FEW_FAILURES))
        shares = expit((candidates - candidates[:, None]) / blur)
        nearness = shares * (1 - shares)
        nearness /= nearness.sum(axis=1, keepdims=True)

        def tables(scores: np.ndarray) -> np.ndarray:
            return np.array([self.table(scores >= each, weights) for each in candidates])

        def blurred_losses(counted: np.ndarray) -> np.ndarray:
            return np.array([objective.loss(table) for table in np.tensordot(nearness, counted, 1)])

        own = tables(odds)
        losses = mixed = blurred_losses(own)
        if alone is not None:
            mixed = (1 - ALONE_SHARE) * losses + ALONE_SHARE * blurred_losses(tables(log_odds(alone)))
        best = np.lexsort([mixed, np.array([objective.breach(table) for table in own])])[0]
        return float(expit(candidates[best])), float(losses[best])
