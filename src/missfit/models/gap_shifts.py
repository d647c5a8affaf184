"""What undoes the pull of a dead sensor on the odds.

A death tells nothing of the machines, so the mean probability of each class should not move with it. Where it does,
the model reads the gap as evidence, or as a healthy reading, and a shift of the log-odds takes that back.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

ROUNDS = 25
LEAST_SHIFT = 0.15
"""Shifts are drawn toward zero by this much, which is about their noise."""
MOST_SHIFT = 6.0
FADE = 0.15
"""The further novelty over which a shift fades to nothing."""
TINY = 1e-12


def _shifted(proba: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    odds = proba * np.exp(shifts)
    return odds / odds.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class GapShifts:
    """A gap in one of the `sensors` adds its row of `shifts` (sensors x classes) to the classes' log-odds.

    In a wider outage the blend's own calibration holds, so a shift fades as novelty grows past that of its sensor.
    """

    sensors: np.ndarray
    shifts: np.ndarray
    novelties: np.ndarray
    """The most novelty that each sensor's death gives alone."""
    fade: float = FADE

    @classmethod
    def of(
        cls, sensors: np.ndarray, novelties: np.ndarray, before: np.ndarray, after: np.ndarray, weights: np.ndarray
    ) -> GapShifts | None:
        """From probabilities `before` any death (rows x classes) and `after` each (sensors x rows x classes).

        `weights` is sensors x rows. The method is iterative proportional fitting. None if no sensor needs a shift.
        """
        wanted = weights @ before + TINY
        shifts = np.zeros(wanted.shape)
        for _ in range(ROUNDS):
            found = np.einsum("sr,src->sc", weights, _shifted(after, shifts[:, None]))
            shifts += np.log(wanted / (found + TINY))
        shifts -= shifts[:, :1]
        shifts = np.sign(shifts) * np.clip(np.abs(shifts) - LEAST_SHIFT, 0, MOST_SHIFT)
        kept = shifts.any(axis=1)
        return cls(sensors[kept], shifts[kept], novelties[kept]) if kept.any() else None

    def __call__(self, proba: np.ndarray, gaps: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """`proba` (rows x classes), shifted for rows with this `novelty` and the mask `gaps` (rows x all sensors)."""
        gaps = gaps.take(self.sensors, axis=1)
        if not len(rows := np.flatnonzero(gaps.any(axis=1))):
            return proba
        strength = gaps[rows] * np.clip(1 - (novelty[rows, None] - self.novelties) / self.fade, 0, 1)
        result = proba.copy()
        result[rows] = _shifted(proba[rows], strength @ self.shifts)
        return result
