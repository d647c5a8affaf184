"""Deaths of single sensors, dealt to training rows so that no gap can count for too much.

If failing machines often lack a reading, a classifier learns that the gap means failure, and the day that sensor dies
every row alarms. So rows of all classes lose it at a rate d, until the gap's likelihood ratio,

    (high x (1 - d) + d) / (low x (1 - d) + d),

is at most MOST_GAP_ODDS, where high and low are the sensor's missing shares in the two classes that differ most. A
death changes only the rows that had the reading, so that bound is divided by their share.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from missfit.missingness.patterns import blocks

MOST_GAP_ODDS = 2.5
CHANCE_GAPS = 2.0
"""The standard errors by which a class's missing share is taken toward the others'."""


@dataclass(frozen=True)
class Deaths:
    """Each sensor dies at its `rates`. Those with the same entry in `leaders` die together."""

    rates: np.ndarray
    leaders: np.ndarray

    @classmethod
    def of(cls, gaps: np.ndarray, codes: np.ndarray) -> Self:
        """The least rates that bound the evidence in the mask `gaps` (rows x sensors) of the classes `codes`."""
        classes = [codes == code for code in np.unique(codes)]
        shares = np.array([gaps[rows].mean(axis=0) for rows in classes])
        overall = gaps.mean(axis=0)
        error = CHANCE_GAPS * np.sqrt(overall * (1 - overall) / np.array([[rows.sum()] for rows in classes]))
        high, low = (shares - error).max(axis=0), (shares + error).min(axis=0)
        bound = MOST_GAP_ODDS / np.maximum(1 - overall, 1 / len(gaps))
        odds = ((high - bound * low) / (bound - 1)).clip(0)
        leaders = np.arange(gaps.shape[1])
        for block in blocks(gaps) if odds.any() else ():
            leaders[block] = block[0]
        return cls(odds / (1 + odds), leaders)

    @property
    def sets(self) -> list[np.ndarray]:
        """The places of each set of sensors that die together, highest rate first."""
        dying = np.argsort(-self.rates, kind="stable")[: np.count_nonzero(self.rates)]
        return [np.flatnonzero(self.leaders == leader) for leader in dict.fromkeys(self.leaders[dying])]

    def without(self, sets: list[np.ndarray]) -> Self:
        """The same deaths, but none in these `sets` of sensors."""
        rates = self.rates.copy()
        for sensors in sets:
            rates[sensors] = 0
        return replace(self, rates=rates)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`values` (rows x sensors) with these deaths drawn from `rng`; the same array if there are none."""
        if not len(dying := np.flatnonzero(self.rates)):
            return values
        leaders, place = np.unique(self.leaders[dying], return_inverse=True)
        draws = rng.random((len(values), len(leaders)), dtype=np.float32)
        result = values.copy()
        result[:, dying] = np.where(draws[:, place] < self.rates[dying], np.nan, values[:, dying])
        return result
