"""One sensor's readings in training, as its stored quantiles give them, and the change that explains new ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from missfit.models.baseline import LEVELS

FEWEST_BEYOND = 3
"""A quantile of new readings counts if so many lie beyond it."""
LEAST_FACTOR = 1.5
"""A smaller change of scale cannot be told from a shift."""
ROUND_FACTOR = 1.3
"""A factor within this ratio of a power of ten is taken for it."""
EXPLAINED = 0.4
"""A change explains new readings if undoing it leaves at most this share of their misfit."""
CLEARLY_BETTER = 0.4
"""A factor and an offset together must leave this share of the misfit that the better of them leaves alone."""
NOISE = 0.15
"""A misfit that machines differ by in any case."""
AS_WELL = 0.05
MIDDLE = (0.15, 0.85)
"""The quantiles between which spreads are compared."""


@dataclass(frozen=True)
class Change:
    """new reading = factor x true reading + offset."""

    factor: float = 1.0
    offset: float = 0.0
    name: str = ""

    def undo(self, readings: np.ndarray) -> np.ndarray:
        """What the `readings` would have been without it."""
        return (readings - self.offset) / self.factor


CONVERSIONS = (
    Change(1.8, 32, "Celsius to Fahrenheit"),
    Change(1 / 1.8, -32 / 1.8, "Fahrenheit to Celsius"),
    Change(1, 273.15, "Celsius to kelvin"),
    Change(1, -273.15, "kelvin to Celsius"),
)
"""Changes of unit that move the zero. One that fits about as well as any other change is taken for it."""


def _rounded(factor: float) -> float:
    power = 10 ** np.rint(np.log10(factor))
    return float(power if abs(np.log(factor / power)) < np.log(ROUND_FACTOR) else factor)


def _is_large(factor: float) -> bool:
    return bool(factor > 0 and abs(np.log(factor)) >= np.log(LEAST_FACTOR))


@dataclass(frozen=True)
class Distribution:
    """A sensor's `quantiles` at LEVELS."""

    quantiles: np.ndarray
    knots: np.ndarray
    scores: np.ndarray
    """The distinct quantiles, and their normal scores."""

    @classmethod
    def of(cls, edges: np.ndarray) -> Self:
        """From the sensor's row of `Baseline.edges`."""
        quantiles = edges.astype(float)
        knots, place = np.unique(quantiles, return_inverse=True)
        return cls(quantiles, knots, np.bincount(place, ndtri(LEVELS)) / np.bincount(place))

    def normal_scores(self, readings: np.ndarray) -> np.ndarray:
        """Where the `readings` lie in it. Beyond its ends, the scores grow with the log of the distance."""
        beyond = readings - np.clip(readings, self.knots[0], self.knots[-1])
        span = np.ptp(self.knots) or 1.0
        return np.interp(readings, self.knots, self.scores) + np.sign(beyond) * np.log1p(np.abs(beyond) / span)

    @property
    def is_mostly_one_value(self) -> bool:
        """Whether the middle of its readings are all the same."""
        return not self._spread

    @property
    def _spread(self) -> float:
        return float(np.ptp(self.quantiles[[LEVELS.index(level) for level in MIDDLE]]))

    def is_outside(self, readings: np.ndarray) -> np.ndarray:
        """Whether each of the `readings` lies beyond the outermost quantiles."""
        return (readings < self.knots[0]) | (readings > self.knots[-1])

    def _paired(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quantiles of the readings, as far out as their number allows, and the same ones in training."""
        levels = np.array(LEVELS)
        tails = np.minimum(levels, 1 - levels)
        usable = (tails * len(readings) >= FEWEST_BEYOND) | (tails == tails.max())
        return np.quantile(readings.astype(float), levels[usable], method="nearest"), self.quantiles[usable]

    def misfit(self, readings: np.ndarray) -> float:
        """The mean distance, in normal scores, between the quantiles of `readings` and its own."""
        now, then = self._paired(readings)
        return float(np.abs(self.normal_scores(now) - self.normal_scores(then)).mean())

    def best_change(self, readings: np.ndarray) -> Change:
        """The offset, the factor or the pair of them that best accounts for `readings`, which hold no gap."""
        now, then = self._paired(readings)
        changes = [Change(offset=float(np.median(now - then)))]
        ratios = now[then != 0] / then[then != 0]
        if ratios.any() and _is_large(factor := np.median(ratios[ratios != 0])):
            changes.append(Change(factor=_rounded(factor)))
        best = min(changes, key=lambda change: self.misfit(change.undo(readings)))
        left = self.misfit(best.undo(readings))
        for known in CONVERSIONS:
            fits = self.misfit(known.undo(readings)) < min(left + AS_WELL, NOISE)
            if fits and self.explains(known, readings):
                return known
        spread = self._spread
        if spread and _is_large(factor := np.ptp(np.quantile(readings.astype(float), MIDDLE)) / spread):
            both = Change(float(factor), float(np.median(now - factor * then)))
            if self.misfit(both.undo(readings)) < CLEARLY_BETTER * left - NOISE:
                return both
        return best

    def explains(self, change: Change, readings: np.ndarray) -> bool:
        """Whether the `readings` look like its own once the `change` is undone."""
        return self.misfit(change.undo(readings)) <= EXPLAINED * self.misfit(readings)
