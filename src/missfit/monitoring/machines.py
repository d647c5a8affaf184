"""Faults that show on single machines: a sensor that repeats itself, or that reads at a level of its own.

The bounds are the training machines' habits, so a column that is constant on each machine raises nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc, stdtrit

from missfit.models.habits import COMMONEST, GAP, OTHER, Habits
from missfit.monitoring.distribution import Distribution

FEWEST_ROWS = 10
"""Machines with fewer rows are judged together, with the rows that name none."""
DEAD = 0.95
"""The share of gaps from which a sensor is dead, and of one value from which it is frozen."""
PILE_UP, LEAST_EXCESS = 3, 0.02
"""Short of frozen, one value must hold so many times its usual share, and this much more."""
RUN_MARGIN = 2
"""A value must also hold so many times the rows of the longest run in training."""
SHARE_MARGIN = 3
"""The standard deviations by which a share in training may have fallen short."""
FEWEST_MACHINES = 4
LEVEL_CHANCE = 1e-5
"""The chance that a sound machine's level lies beyond a bound, if levels are normal."""
LEVEL_MARGIN = 0.5
"""In case they are not, a bound lies at least this far beyond the outermost training machine."""
LEVEL_ERRORS = 3
"""A new machine's level must pass the bound by so many standard errors."""


@dataclass(frozen=True)
class Units:
    """Rows by machine. The last unit has no name, and takes the rows that belong to no other."""

    codes: np.ndarray
    names: list[str]
    sizes: np.ndarray

    @classmethod
    def of(cls, machines: pd.Categorical) -> Self:
        """From each row's machine, which may be unknown."""
        sizes = machines.value_counts()
        large = machines.set_categories(sizes.index[sizes >= FEWEST_ROWS])
        names = [*map(str, large.categories), ""]
        codes = large.codes.astype(int) % len(names)
        return cls(codes, names, np.bincount(codes, minlength=len(names)))

    def whole(self, rows: np.ndarray) -> np.ndarray:
        """The mask of all rows of the units that have one under the mask `rows`."""
        return np.isin(self.codes, self.codes[rows])

    def means(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's mean of `column`, gaps aside, and its number of readings."""
        present = ~np.isnan(column)
        counts = np.bincount(self.codes, present, len(self.names))
        return np.bincount(self.codes, np.where(present, column, 0), len(self.names)) / counts.clip(1), counts


def _cases(column: np.ndarray, commonest: float) -> np.ndarray:
    return np.select([np.isnan(column), column == commonest], [GAP, COMMONEST], OTHER)


def _equal_rows(column: np.ndarray, units: Units) -> tuple[np.ndarray, np.ndarray]:
    """For each row, a number for its unit and value together, and how many rows have that number."""
    values, distinct = pd.factorize(column, use_na_sentinel=False)
    pairs = pd.factorize(units.codes * len(distinct) + values)[0]
    return pairs, np.bincount(pairs)[pairs]


def _highest(amounts: np.ndarray, cases: np.ndarray) -> list[float]:
    return [amounts[cases == case].max(initial=0) for case in (GAP, COMMONEST, OTHER)]


def _level_bounds(column: np.ndarray, units: Units, distribution: Distribution) -> tuple[float, float]:
    levels, counts = units.means(distribution.normal_scores(column))
    levels = levels[:-1][counts[:-1] >= FEWEST_ROWS]
    if len(levels) < FEWEST_MACHINES:
        return -np.inf, np.inf
    reach = -stdtrit(len(levels) - 1, LEVEL_CHANCE) * levels.std(ddof=1)
    low = min(levels.mean() - reach, levels.min() - LEVEL_MARGIN)
    return low, max(levels.mean() + reach, levels.max() + LEVEL_MARGIN)


def habits_of(values: np.ndarray, machines: pd.Categorical, edges: np.ndarray) -> Habits:
    """The habits in `values` (rows x sensors), whose rows stand machine by machine and in order of time."""
    units = Units.of(machines)
    commonest, shares, runs, levels = [], [], [], []
    for column, own_edges in zip(values.T, edges, strict=True):
        commonest.append(next(iter(pd.Series(column).value_counts().index), np.nan))
        cases = _cases(column, commonest[-1])
        pairs, counts = _equal_rows(column, units)
        most = np.array(_highest(counts, cases))
        by_chance = (most + SHARE_MARGIN * np.sqrt(most + 1)) / len(column)
        shares.append(np.maximum(_highest(counts / units.sizes[units.codes], cases), by_chance).clip(max=1))
        run = np.cumsum(np.diff(pairs, prepend=-1) != 0)
        runs.append(_highest(np.bincount(run)[run], cases))
        levels.append(_level_bounds(column, units, Distribution.of(own_edges)))
    return Habits(np.array(commonest, values.dtype), np.array(shares), np.array(runs), np.array(levels))


def repeated_rows(column: np.ndarray, units: Units, habits: Habits, sensor: int, chance: float) -> np.ndarray:
    """The rows in which a unit repeats a value or a gap far more than its habits allow.

    `chance` is the risk of a false finding, for all units together. Gaps count only on a named machine that has little
    else.
    """
    cases = _cases(column, habits.commonest[sensor])
    counts = _equal_rows(column, units)[1]
    present = np.bincount(units.codes, cases != GAP, len(units.names)).astype(int)
    sizes = np.where(cases == GAP, units.sizes[units.codes], present[units.codes])
    usual = habits.shares[sensor, cases]
    piled = counts / units.sizes[units.codes] >= np.maximum(PILE_UP * usual, usual + LEAST_EXCESS)
    whole = counts >= DEAD * sizes
    found = np.where(cases == GAP, whole & (units.codes < len(units.names) - 1), whole | piled)
    found &= counts > RUN_MARGIN * habits.runs[sensor, cases]
    # Any of about 1 / usual values could have been the one that piles up.
    tries = np.count_nonzero(units.sizes) / np.where(cases == OTHER, usual, 1)
    found[found] = bdtrc(counts[found] - 1, units.sizes[units.codes][found], usual[found]) * tries[found] < chance
    return found


def outlying_units(column: np.ndarray, units: Units, distribution: Distribution, bounds: np.ndarray) -> np.ndarray:
    """Whether each unit is a machine on which the sensor's level lies beyond the `bounds` of its habits."""
    levels, counts = units.means(distribution.normal_scores(column))
    error = LEVEL_ERRORS / np.sqrt(counts.clip(1))
    outlying = (counts >= FEWEST_ROWS) & ((levels + error < bounds[0]) | (levels - error > bounds[1]))
    outlying[-1] = False
    return outlying
