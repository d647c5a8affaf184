"""Injected false readings: the ways in which a sensor goes wrong without leaving a gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from missfit.data.sampling import sample_rows
from missfit.missingness.damage import random_cells

FAULTS = ("zero", "stuck", "marker", "unit", "offset")
FALSE_SHARE = 0.1
"""The share of false readings under which a model is chosen, tested and promoted."""
MARKERS = (-999.0, 65535.0, 9999999.0)
UNIT_FACTOR = 1000.0
OFFSET_DEVIATIONS = 2.0
DONOR_ROWS = 5_000


@dataclass(frozen=True)
class Falsifier:
    """Makes readings false, in the columns under the mask `numeric`."""

    numeric: np.ndarray
    donors: np.ndarray
    """Rows x columns: true readings, one of which a stuck sensor repeats."""
    deviation: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, numeric: np.ndarray) -> Self:
        """For sensors like those in `values` (rows x columns)."""
        donors = values[sample_rows(len(values), DONOR_ROWS)]
        present = ~np.isnan(donors)
        counts = np.maximum(present.sum(axis=0), 1)
        centred = donors - donors.sum(axis=0, where=present, dtype=float) / counts
        return cls(numeric, donors, np.sqrt((centred**2).sum(axis=0, where=present) / counts))

    def readings(self, true: np.ndarray, columns: np.ndarray, fault: str, rng: np.random.Generator) -> np.ndarray:
        """What the sensors at `columns` read under `fault`, in place of the `true` readings. Both have one shape."""
        sign = rng.choice([-1.0, 1.0], true.shape)
        match fault:
            case "zero":
                false = np.zeros(true.shape)
            case "stuck":
                false = self.donors[rng.integers(len(self.donors), size=true.shape), columns]
            case "marker":
                false = rng.choice(MARKERS, true.shape)
            case "unit":
                false = true * UNIT_FACTOR**sign
            case _:
                false = true + sign * OFFSET_DEVIATIONS * self.deviation[columns]
        largest = np.finfo(true.dtype).max
        return np.clip(false, -largest, largest)

    def cells(self, values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
        """A mask like `values` (rows x columns), of `share` of the numeric readings."""
        return random_cells(values, share, rng) & self.numeric & ~np.isnan(values)

    def __call__(self, values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
        """A copy of `values` (rows x columns), with `share` of the readings false. Each row has one kind of fault."""
        hit = self.cells(values, share, rng)
        faults = rng.integers(len(FAULTS), size=(len(values), 1))
        result = values.copy()
        for at, fault in enumerate(FAULTS):
            rows, columns = np.nonzero(hit & (faults == at))
            result[rows, columns] = self.readings(values[rows, columns], columns, fault, rng)
        return result
