"""What one machine's earlier rows say of a reading: that it has frozen, or what a missing one would have been."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.timeline import Lives, in_order
from missfit.models.trail import Trail

SHORTEST_RUN = 5
RUN_MARGIN, LONGEST_RUNS = 2, 0.95
"""A frozen reading has come so many times as often in a row as in this quantile of the lives' longest runs."""
RUN_CHANCE = 1e-7
"""And if each row repeated the last by chance, a run would begin with no higher probability than this."""
OFTEN_REPEATED = 0.6
"""A sensor that repeats itself in more than this share of rows, as a counter or a setting does, never freezes."""
REACHES = (1 / 64, 1 / 16, 1 / 4, 1 / 2, 1)
"""In horizons: the ages of a reading at which it is tried as a stand-in."""
LEAST_CORRELATION = 0.75
"""Of ranks. Under this, an old reading misleads more than a gap does."""
FEWEST_PAIRS = 30


def _runs(trail: Trail, values: np.ndarray) -> np.ndarray:
    """Rows x sensors: how many of the machine's readings in succession equal the row's, its own included."""
    means = trail.means(values)
    last = trail.last_readings("last reading", means)
    gaps = np.isnan(means)
    runs = trail.before("run", gaps | (means == last), ~gaps)
    return 1 + np.where(values == last[trail.place], runs[trail.place], 0)


def _run_bound(runs: np.ndarray, lives: Lives, among: np.ndarray) -> float:
    """The run from which one sensor is frozen, from its training `runs` in the rows under the mask `among`."""
    if not among.any():
        return SHORTEST_RUN
    repeated = np.mean(runs[among] > 1)
    if repeated > OFTEN_REPEATED:
        return np.inf
    # A sensor may rest at its stop only before failures, so those lives have a say of their own.
    longest = [pd.Series(runs[rows]).groupby(lives.life[rows]).max() for rows in (among, among & lives.failing)]
    usual = max(each.quantile(LONGEST_RUNS, "higher") for each in longest if len(each))
    by_chance = 1 + np.log(RUN_CHANCE) / np.log(repeated) if repeated else 0
    return float(max(SHORTEST_RUN, RUN_MARGIN * usual + 1, by_chance))


def _reach(values: np.ndarray, lives: Lives) -> np.ndarray:
    """For each column, the age up to which a reading still tells the present one."""
    ranks = pd.DataFrame(values).rank()
    keys = in_order(lives.life, lives.times)
    reach = np.zeros(values.shape[1])
    holds = np.ones(values.shape[1], bool)
    for share in REACHES:
        earlier = np.searchsorted(keys, keys - 1j * share * lives.horizon)
        rows = np.flatnonzero(lives.times - lives.times[earlier] >= share * lives.horizon / 2)
        if len(rows) >= FEWEST_PAIRS:
            now, then = (ranks.iloc[each].reset_index(drop=True) for each in (rows, earlier[rows]))
            with np.errstate(invalid="ignore", divide="ignore"):
                holds &= (now.corrwith(then) >= LEAST_CORRELATION).to_numpy()
            reach[holds] = share * lives.horizon
    return reach


@dataclass(frozen=True)
class Steadiness:
    """For each sensor, how long it may keep one reading on a machine, and how long a reading stays good."""

    commonest: np.ndarray
    bounds: np.ndarray
    """2 x sensors: the run from which it is frozen, at its `commonest` reading, where it may idle, and at any other."""
    reach: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, lives: Lives, numeric: np.ndarray, rarely_missing: np.ndarray) -> Steadiness:
        """Learnt from the rows `values` (rows x sensors) of these `lives`. Only `numeric` sensors freeze.

        Only those that are `rarely_missing` get a stand-in: the model has learnt what the others' gaps mean.
        """
        runs = _runs(Trail(lives.timeline), values)
        commonest = np.full(values.shape[1], np.nan, values.dtype)
        bounds = np.full((2, values.shape[1]), np.inf)
        for at in np.flatnonzero(numeric):
            column = values[:, at]
            commonest[at] = next(iter(pd.Series(column).value_counts().index), np.nan)
            idle = column == commonest[at]
            bounds[:, at] = [_run_bound(runs[:, at], lives, rows) for rows in (idle, ~idle & ~np.isnan(column))]
        return cls(commonest, bounds, _reach(values, lives) * (rarely_missing & numeric))

    def frozen(self, values: np.ndarray, trail: Trail) -> np.ndarray:
        """The mask of the readings in `values` (rows x sensors) that have not changed for too long."""
        frozen = np.zeros(values.shape, bool)
        if len(columns := np.flatnonzero(np.isfinite(self.bounds).any(axis=0))):
            own = values[:, columns]
            frozen[:, columns] = _runs(trail, own) >= np.where(own == self.commonest[columns], *self.bounds[:, columns])
        return frozen

    def with_stand_ins(self, values: np.ndarray, trail: Trail) -> np.ndarray:
        """`values` (rows x sensors), with each gap filled by the machine's last reading if that is within reach."""
        if not len(columns := np.flatnonzero(self.reach)):
            return values
        own = values[:, columns]
        means = trail.means(own)
        read_at = np.where(np.isnan(means), np.nan, trail.times[:, None])
        last, then = np.hsplit(trail.last_readings("stand-in", np.c_[means, read_at]), 2)
        recent = np.where(trail.times[:, None] - then <= self.reach[columns], last, np.nan)
        filled = values.copy()
        filled[:, columns] = np.where(np.isnan(own), recent[trail.place], own)
        return filled
