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
SCORES = 2
"""The signals before the sensors: the row model's score, and the health index."""
LINEAR_WITHIN = 4.0
"""In standard deviations. Beyond this a reading counts by its logarithm, so that one spike cannot own a level."""


@dataclass(frozen=True)
class Trends:
    """Turns a row's SCORES, and the sensors at `columns`, into the features of their history.

    level[h] = sum(w x) / sum(w), with w = 2 ** -(age of the reading / half-life h)
    slope[h] = (level[h] - level[h + 1]) / (the difference of their mean times)
    drift    = level[1] - start

    The features are the scores themselves, and then for each signal its levels, its slopes and its drift.
    """

    horizon: float
    columns: np.ndarray
    scale: StandardScale
    half_lives: tuple[float, ...] = HALF_LIVES
    start: float = START
    strain_half_life: float = 1.0
    faded: float = FADED
    slope_shrinkage: float = SLOPE_SHRINKAGE
    linear_within: float = LINEAR_WITHIN

    @classmethod
    def of(cls, values: np.ndarray, columns: np.ndarray, horizon: float) -> Trends:
        """Of these `columns` of the training rows `values` (rows x sensors)."""
        scale = StandardScale.of(values[:, columns]) if len(columns) else StandardScale(np.zeros(0), np.ones(0))
        return cls(horizon, columns, scale)

    def places(self, sensor: int) -> np.ndarray:
        """Where the features of the `sensor` at this place in `columns` stand. The scores' all come before."""
        each = 2 * len(self.half_lives)
        return SCORES + (SCORES + sensor) * each + np.arange(each)

    def score_levels(self, score: int) -> np.ndarray:
        """Where one of the SCORES and its levels stand."""
        return np.r_[score, self.places(score - SCORES)[: len(self.half_lives)]]

    def strain(self, novelty: np.ndarray, trail: Trail) -> np.ndarray:
        """How damaged each row's history is: the highest `novelty` of its own, or of a trailing mean."""
        kept = 0.5 ** (trail.step[:, None] / self.horizon / self.strain_half_life)
        added = trail.means(np.c_[novelty, np.ones(len(novelty))])
        total, weight = (kept * trail.before("strain", kept, added))[trail.place].T
        return np.maximum(novelty, (total + novelty) / (weight + 1))

    def __call__(self, scores: np.ndarray, values: np.ndarray, trust: np.ndarray, trail: Trail) -> np.ndarray:
        """Rows x features, from the `scores` (rows x SCORES) and `values` (rows x sensors) along a `trail`.

        A row's scores weigh its `trust`, from 0 to 1, so that a blind row leaves their history as it was.
        """
        sensors = self.linear_within * np.arcsinh(self.scale(values[:, self.columns]) / self.linear_within)
        signals = np.column_stack([scores, sensors]).astype(np.float32)
        spans = trail.span[:, None] / self.horizon

        weights = (~np.isnan(signals)).astype(float)
        weights[:, :SCORES] = trust[:, None]
        own = np.hstack([weights, weights * np.nan_to_num(signals), weights * spans[trail.place]])
        added = trail.means(own)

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
        return np.hstack([signals[:, :SCORES], features.reshape(len(scores), -1)])
