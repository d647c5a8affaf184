"""The features of history: each signal's trailing level, its slope, and its drift from the machine's own start."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.models.scales import StandardScale
from missfit.models.trail import Trail

HALF_LIVES = (1 / 16, 1 / 4, 1.0, 4.0)
"""In horizons. A level is a mean in which a reading's weight halves with each of these."""
START = 1.0
"""A machine's start is its mean over so many horizons."""
FADED = 0.02
"""A level is unknown once its readings together weigh less than this."""
SLOPE_SHRINKAGE = 0.01
"""In squared horizons. It draws toward zero the slopes of a history too short to show one."""
LINEAR_WITHIN = 4.0
"""In standard deviations. Beyond this a reading counts by its logarithm, so that one spike cannot own a level."""


@dataclass(frozen=True)
class Trends:
    """Turns the row model's score, and the sensors at `columns`, into the features of their history.

    level[h] = sum(w x) / sum(w), with w = 2 ** -(age of the reading / half-life h)
    slope[h] = (level[h] - level[h + 1]) / (the difference of their mean times)
    drift    = level[1] - start

    The features are the score itself, and then for each signal its levels, its slopes and its drift.
    """

    horizon: float
    columns: np.ndarray
    scale: StandardScale
    half_lives: tuple[float, ...] = HALF_LIVES
    start: float = START
    faded: float = FADED
    slope_shrinkage: float = SLOPE_SHRINKAGE
    linear_within: float = LINEAR_WITHIN

    @classmethod
    def of(cls, values: np.ndarray, columns: np.ndarray, horizon: float) -> Trends:
        """Of these `columns` of the training rows `values` (rows x sensors)."""
        scale = StandardScale.of(values[:, columns]) if len(columns) else StandardScale(np.zeros(0), np.ones(0))
        return cls(horizon, columns, scale)

    def places(self, signal: int) -> np.ndarray:
        """Where the features of a `signal` stand. The score is signal 0, and the sensors follow."""
        each = 2 * len(self.half_lives)
        return 1 + signal * each + np.arange(each)

    @property
    def score_levels(self) -> np.ndarray:
        """Where the score and its levels stand."""
        return np.arange(1 + len(self.half_lives))

    def __call__(self, scores: np.ndarray, values: np.ndarray, trail: Trail) -> np.ndarray:
        """Rows x features, for rows with these `scores` and `values` (rows x sensors) along their `trail`."""
        sensors = self.linear_within * np.arcsinh(self.scale(values[:, self.columns]) / self.linear_within)
        signals = np.column_stack([scores, sensors]).astype(np.float32)
        spans = trail.span[:, None] / self.horizon

        def terms(readings: np.ndarray, times: np.ndarray) -> np.ndarray:
            present = ~np.isnan(readings)
            return np.hstack([present, np.where(present, readings, 0), present * times])

        added = terms(trail.means(signals), spans)
        own = terms(signals, spans[trail.place])

        def means(name: str, kept: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Of the signals and of their times, over the row itself and the moments before it."""
            sums = (kept * trail.before(name, kept, added * counted))[trail.place] + own * counted[trail.place]
            weight, total, time = np.hsplit(sums, 3)
            weight = np.where(weight < self.faded, np.nan, weight)
            return total / weight, time / weight

        every = np.ones(spans.shape)
        steps = trail.step[:, None] / self.horizon
        levels, times = zip(
            *(means(f"level {half}", 0.5 ** (steps / half), every) for half in self.half_lives), strict=True
        )
        rises, runs = np.diff(levels, axis=0), np.diff(times, axis=0)
        slopes = rises * runs / (runs**2 + self.slope_shrinkage)
        drift = levels[1] - means("start level", every, spans <= self.start)[0]
        features = np.stack([*levels, *slopes, drift], axis=2, dtype=np.float32)
        return np.hstack([signals[:, :1], features.reshape(len(scores), -1)])
