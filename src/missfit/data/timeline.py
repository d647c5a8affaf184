"""Where a log's rows stand: on which machine, when, and how long before a failure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from missfit.data import cells
from missfit.data.cells import BadCell, Cells, Notation
from missfit.data.clock import Clock
from missfit.errors import InputError, listed

ROUNDING = 1e-9
"""Times that differ by this share of the horizon are taken as equal."""
YES, NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
"""A column of marks may be written in any of these ways, whichever training had."""


def in_order(machines: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Keys that sort and search by the codes `machines` first, and then by `times`, as complex numbers do."""
    return machines + 1j * times


def machine_keys(column: Cells, notation: Notation) -> np.ndarray:
    """Each row's machine as its `cells.key`, or None."""
    rows, names = pd.factorize(cells.text(column, notation.for_labels))
    return np.array([*map(cells.key, names), None], object)[rows]


@dataclass(frozen=True)
class Timeline:
    """For each row, its machine and time, and whether the machine failed on it. Rows may come in any order."""

    machines: np.ndarray
    """Names or codes. A row with None here, or NaN as its time, has no history and is in no other's."""
    times: np.ndarray
    failed: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Timeline:
        """The rows at these places, or under this mask."""
        return Timeline(self.machines[rows], self.times[rows], self.failed[rows])

    @classmethod
    def joined(cls, parts: Sequence[Timeline]) -> Timeline:
        """The rows of all `parts`, in their order."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def unplaced(self) -> np.ndarray:
        """Whether each row lacks its machine or its time."""
        return pd.isna(self.machines) | np.isnan(self.times)

    def after(self, events: Timeline) -> Timeline:
        """With a name of its own for each stretch of a machine between its `events`, so that history starts again."""
        names = pd.Index(pd.unique(events.machines))
        codes = names.get_indexer(self.machines)
        ends = np.sort(in_order(names.get_indexer(events.machines), events.times))
        stretches = np.searchsorted(ends, in_order(codes, np.nan_to_num(self.times))).astype(str).astype(object)
        machines = self.machines.copy()
        machines[codes >= 0] += "\n" + stretches[codes >= 0]  # no key holds a line break
        return replace(self, machines=machines)


@dataclass(frozen=True)
class LogColumns:
    """The columns that make a table a log, and how they are read."""

    machine: str
    time: str
    target: str
    marks: tuple[str, ...]
    """The keys of the values by which `target` marks a failure."""
    clock: Clock
    healthy: tuple[str, ...] = ()
    """Those of its other values."""

    @property
    def names(self) -> tuple[str, str, str]:
        """The machine's, the time's and the target's."""
        return self.machine, self.time, self.target

    @property
    def unit(self) -> str:
        """What lengths of time are given in: a word such as days, or the time column's name."""
        return self.clock.unit or self.time

    def _failed(self, keys: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
        meanings = dict.fromkeys(NO, False) | dict.fromkeys(YES, True)
        if set(self.marks) & set(NO):  # a column such as `running`, in which 0 is the failure
            meanings = {word: not failed for word, failed in meanings.items()}
        meanings |= dict.fromkeys(self.healthy, False) | dict.fromkeys(self.marks, True)
        rows, words = pd.factorize(keys)
        if unknown := [at for at, word in enumerate(words) if word not in meanings]:
            problem = f"'{words[unknown[0]]}' is neither a failure ({listed(self.marks)}) nor known to mean none"
            raise InputError(f"{place(int(np.argmax(rows == unknown[0])))}, column '{self.target}': {problem}.")
        return np.array([*map(meanings.get, words), False])[rows]

    def timeline(
        self, columns: Mapping[str, Cells], rows: int, notation: Notation, place: Callable[[int], str]
    ) -> Timeline:
        """That of so many `rows`, from those of its `columns` that they have.

        A time or a mark that cannot be read raises an InputError, in which `place` names the row.
        """
        machines = np.full(rows, None)
        times = np.full(rows, np.nan)
        failed = np.zeros(rows, bool)
        if self.machine in columns:
            machines = machine_keys(columns[self.machine], notation)
        if self.time in columns:
            try:
                times = self.clock.read(columns[self.time], notation)
            except BadCell as error:
                raise InputError(f"{place(error.row)}, column '{self.time}': {error}") from None
        if self.target in columns:
            failed = self._failed(machine_keys(columns[self.target], notation), place)
        return Timeline(machines, times, failed)

    def found_in(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """Those of its columns that `frame` has, by their own names."""
        places = cells.match_names(self.names, [str(name) for name in frame.columns.tolist()])
        return {name: frame.iloc[:, at] for name, at in places.items()}

    def timeline_of(
        self, frame: pd.DataFrame, notation: Notation, place: Callable[[int], str] = lambda row: f"Row {row + 1}"
    ) -> Timeline:
        """The `timeline` of the rows of `frame`."""
        columns = {name: cells.from_series(series) for name, series in self.found_in(frame).items()}
        return self.timeline(columns, len(frame), notation, place)


@dataclass(frozen=True)
class Lives:
    """Labelled rows, which stand life by life and in order of time. A life ends with a failure, or with the log."""

    life: np.ndarray
    """A number for each row's life. It never falls."""
    times: np.ndarray
    remaining: np.ndarray
    """The time from each row to its life's failure; infinite if none is known."""
    horizon: float

    def take(self, rows: np.ndarray | slice) -> Self:
        """The rows under this mask, or at these rising places."""
        return replace(self, life=self.life[rows], times=self.times[rows], remaining=self.remaining[rows])

    @property
    def timeline(self) -> Timeline:
        """With each life as a machine of its own."""
        return Timeline(self.life, self.times, np.zeros(len(self.life), bool))

    @property
    def failing(self) -> np.ndarray:
        """Whether each row's machine fails within the horizon."""
        return self.remaining <= self.horizon * (1 + ROUNDING)

    def sample(self, most: int, fewest: int, rng: np.random.Generator) -> np.ndarray:
        """For each row, how many lives its own stands for in a sample of about `most` rows; 0 if it is not drawn.

        Lives that fail are spared, and of them and of the others, at least `fewest` are drawn.
        """
        _, life, sizes = np.unique(self.life, return_inverse=True, return_counts=True)
        fails = np.bincount(life, self.failing) > 0
        weights = np.zeros(len(sizes))
        for kind in (fails, ~fails):
            lives = rng.permutation(np.flatnonzero(kind))
            room = max(most / 2, most - sizes[~kind].sum())
            drawn = lives[: max(fewest, np.searchsorted(np.cumsum(sizes[lives]), room, "right"))]
            weights[drawn] = len(lives) / max(len(drawn), 1)
        return weights[life]
