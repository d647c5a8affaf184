"""Running sums along each machine's rows: all that a model knows of earlier rows.

Every sum follows after = kept x before + added, from one moment of a machine to its next. So nothing can depend on a
later row, and a long log can come part by part, with each machine's last sums kept in between.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dtbtrs

from missfit.data.timeline import Timeline

NOWHERE = 0
"""The slot of the rows that have no machine or no time. What it holds is never used."""


class OutOfOrder(Exception):
    """A part of a log holds a row that is no later than one of its machine's in an earlier part."""


class Memory:
    """Each machine's sums after the parts of a log so far."""

    def __init__(self) -> None:
        self._slots: dict[object, int] = {}
        self._sums: dict[str, np.ndarray] = {}

    def slots(self, machines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slot of each of these distinct `machines`, and whether it had one before."""
        known = len(self._slots)
        slots = np.array([self._slots.setdefault(name, len(self._slots) + 1) for name in machines.tolist()], int)
        return slots, slots <= known

    def sums(self, name: str, width: int) -> np.ndarray:
        """Slots x `width`: the sums of this `name`, to read and write."""
        sums = self._sums.get(name, np.zeros((0, width)))
        if len(sums) <= len(self._slots):
            sums = self._sums[name] = np.vstack([sums, np.zeros((len(self._slots) + 1, width))])
        return sums


def _solved(kept: np.ndarray, added: np.ndarray) -> np.ndarray:
    """x[i] = kept[i] x x[i - 1] + added[i] in each column. LAPACK solves such a bidiagonal system in order."""
    if kept.shape[1] > 1:  # the columns go end to end; each begins with nothing kept
        return _solved(kept.reshape(-1, 1, order="F"), added.reshape(-1, 1, order="F")).reshape(added.shape, order="F")
    bands = np.ones((2, len(kept)), order="F")
    bands[1, :-1] = -kept[1:, 0]
    return dtbtrs(bands, added, uplo="L", diag="U", overwrite_b=True)[0]


class Trail:
    """One part of a log, as moments: machine by machine and in order of time. Rows at one moment do not see each other.

    `place` holds each row's moment, and `times` each moment's time. `step` is the time since the machine's last moment,
    and `span` since its first, or its first after a failure. Raises OutOfOrder if `memory` has gone past a row.
    """

    def __init__(self, timeline: Timeline, memory: Memory | None = None) -> None:
        self._memory = memory or Memory()
        machines, names = pd.factorize(timeline.machines)
        lone = (machines < 0) | np.isnan(timeline.times)
        machines[lone] = len(names) + np.arange(lone.sum())
        times = np.where(lone, 0, timeline.times)
        self._order = np.lexsort([times, machines])
        machines, times = machines[self._order], times[self._order]
        begins = np.r_[True, (np.diff(machines) != 0) | (np.diff(times) != 0)]
        self._starts = np.flatnonzero(begins)
        self.place = np.empty(len(times), int)
        self.place[self._order] = np.cumsum(begins) - 1
        self.times = times[begins]
        self._first = np.diff(machines[begins], prepend=-1) != 0
        self._last = np.roll(self._first, -1)
        own = machines[begins][self._first]
        slots, seen = self._memory.slots(np.asarray(names)[own[own < len(names)]])
        self._slots = np.r_[slots, np.full(lone.sum(), NOWHERE)]
        self._goes_on = ~self._first
        self._goes_on[self._first] = np.r_[seen, np.zeros(lone.sum(), bool)]
        failed = self.means(timeline.failed[:, None].astype(float))
        last_time, last_failed = self.before("moment", np.zeros((1, 1)), np.c_[self.times, failed]).T
        if (self._goes_on & (self.times <= last_time)).any():
            raise OutOfOrder
        self._goes_on &= last_failed == 0
        self.step = np.where(self._goes_on, self.times - last_time, 0)
        start = self.before("start", np.ones((1, 1)), (self.times * ~self._goes_on)[:, None])[:, 0]
        self.span = np.where(self._goes_on, self.times - start, 0)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Moments x columns: the mean reading in the rows `values` (rows x columns) of each moment, or NaN."""
        values = values[self._order].astype(float)
        if len(self._starts) == len(values):
            return values
        counts = np.add.reduceat(~np.isnan(values), self._starts, dtype=float)
        return np.add.reduceat(np.nan_to_num(values), self._starts) / np.where(counts > 0, counts, np.nan)

    def before(self, name: str, kept: np.ndarray, added: np.ndarray) -> np.ndarray:
        """Moments x columns: the sums of this `name` as each moment finds them. They are 0 where history begins.

        `added` is moments x columns, and finite. `kept` is the same, or has one column or one entry for all.
        """
        remembered = self._memory.sums(name, added.shape[1])
        carried = remembered[self._slots] * self._goes_on[self._first, None]
        kept = kept * self._goes_on[:, None]
        added = np.array(added, float, order="F")
        added[self._first] += kept[self._first] * carried
        after = _solved(np.where(self._first[:, None], 0.0, kept), added)
        remembered[self._slots] = after[self._last]
        before = np.roll(after, 1, axis=0)
        before[self._first] = carried
        before[~self._goes_on] = 0
        return before

    def last_readings(self, name: str, means: np.ndarray) -> np.ndarray:
        """Moments x columns: the latest of the `means` before each moment, or NaN. They are remembered under `name`."""
        gaps = np.isnan(means)
        last, known = np.hsplit(self.before(name, np.tile(gaps, 2), np.c_[np.where(gaps, 0, means), ~gaps]), 2)
        return np.where(known > 0, last, np.nan)
