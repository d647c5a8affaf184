"""The label of a log's rows: whether the machine fails within the horizon."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.clock import Clock
from missfit.data.copies import row_hashes
from missfit.data.labels import Labels
from missfit.data.timeline import ROUNDING, Lives, LogColumns, Timeline, in_order
from missfit.data.times import DAY
from missfit.errors import InputError, listed

LIFE, MOMENT, REMAINING, LATE = ADDED = ("<life>", "<time>", "<remaining>", "<late>")
"""The columns that a labelled log gains. The first three are those of `Lives`.

A late row lies in the last horizon of a log that ends on running machines. There, only failing machines' rows have a
label, so a model that learnt from them would take whatever drifts with time for a sign of failure.
"""
MOSTLY_TIED = 0.1
"""From this share of rows that repeat a machine's age, the age may be a counter that starts again."""
STRAYS, STRAY_SPANS, YEAR = 0.005, 2, 365 * DAY
"""A date is stray if it lies so many times the span of all but this share of rows, and as many years, beyond them."""


@dataclass(frozen=True)
class Labelled:
    """The rows of a log whose label is known, life by life and in order of time, and what labelling them showed."""

    frame: pd.DataFrame
    notes: list[str]


def lives_of(frame: pd.DataFrame, columns: LogColumns) -> Lives:
    """The lives in a labelled `frame` of a log with these `columns`."""
    life, times, remaining = (frame[name].to_numpy() for name in (LIFE, MOMENT, REMAINING))
    return Lives(life, times, remaining, columns.clock.horizon)


def _distinct_rows(frame: pd.DataFrame, keys: np.ndarray, but: list[str]) -> np.ndarray:
    """The places of the rows in the order of their `keys`, less those that repeat another in all columns `but` some.

    Rows with one key are ordered by their content, so that the order of the file tells nothing.
    """
    order = np.argsort(keys, kind="stable")
    same = np.r_[False, keys[order][1:] == keys[order][:-1]]
    tied = order[same | np.roll(same, -1)]
    if not len(tied):
        return order
    content = np.zeros(len(frame), np.uint64)
    content[tied] = row_hashes(frame.iloc[tied].drop(columns=but))
    order = np.lexsort([content, keys.imag, keys.real])
    return order[~(same & (content[order] == np.roll(content[order], 1)))]


def _restarting(machines: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The machines whose age starts again: by their repeated ages, or in the file's order, right after failures."""
    order = np.argsort(machines, kind="stable")
    goes_on = np.diff(machines[order]) == 0
    falls = goes_on & (np.diff(timeline.times[order]) < 0)
    repaired = goes_on & timeline.failed[order][:-1]
    if falls.sum() < MOSTLY_TIED * goes_on.sum() and 2 * (falls & repaired).sum() > repaired.sum():
        return machines[order][1:][falls & repaired]
    moments, counts = np.unique(in_order(machines, timeline.times), return_counts=True)
    if len(moments) > (1 - MOSTLY_TIED) * len(machines):
        return np.arange(0)
    by_machine = pd.Series(counts).groupby(moments.real)
    again = (by_machine.first() > 1) & (by_machine.last() == 1) & (by_machine.apply(lambda own: own.diff().max()) <= 0)
    return again.index[again].to_numpy(int)


def _check_times(frame: pd.DataFrame, machines: np.ndarray, timeline: Timeline, columns: LogColumns) -> None:
    """An age that starts again after a repair would mix a machine's lives, and a mistyped year would move the split."""

    def cell(name: str, row: np.integer) -> str:
        return f"'{frame[name].iloc[row]}'"

    if columns.clock.unit is None:
        if len(again := _restarting(machines, timeline)):
            where = f"'{columns.time}' starts again on machine {cell(columns.machine, np.argmax(machines == again[0]))}"
            raise InputError(f"{where}. Use a time that keeps rising, or give each life of a machine its own name.")
        return
    low, high = np.quantile(timeline.times, (STRAYS, 1 - STRAYS))
    reach = STRAY_SPANS * max(high - low, YEAR)
    if (stray := (timeline.times < low - reach) | (timeline.times > high + reach)).any():
        row = f"{cell(columns.time, stray.argmax())}, on machine {cell(columns.machine, stray.argmax())}"
        raise InputError(f"{stray.sum():,} row(s) lie years from all others, such as {row}. Mend their dates.")


def _marked(keys: np.ndarray, failed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the failures among ordered rows, and the mask of rows on which a machine is still down from one."""
    moments, place = np.unique(keys, return_inverse=True)
    marked = np.bincount(place, failed) > 0
    still = marked & np.r_[False, marked[:-1] & (moments.real[1:] == moments.real[:-1])]
    return moments[marked & ~still], still[place]


def _listed(events: Timeline, names: np.ndarray, notes: list[str], elsewhere: np.ndarray | None) -> np.ndarray:
    """The keys of the `events` of machines with these `names`. Those of machines that are not `elsewhere` are noted."""
    codes = pd.Index(names).get_indexer(events.machines)
    unknown = pd.Index(events.machines[codes < 0]).difference([] if elsewhere is None else elsewhere, sort=False)
    if len(unknown):
        notes.append(f"Left out the events of {len(unknown):,} machine(s) that are not in the log: {listed(unknown)}.")
    return np.unique(in_order(codes, events.times)[codes >= 0])


def _within(keys: np.ndarray, others: np.ndarray, before: float, after: float) -> np.ndarray:
    """Whether each of `keys` has one of the ordered `others`, on its machine, under so long `before` or `after` it."""
    return np.searchsorted(others, keys + 1j * after) > np.searchsorted(others, keys - 1j * before, "right")


def _on_the_day(keys: np.ndarray, events: np.ndarray, clock: Clock) -> np.ndarray:
    """If the `events` give only days, the rows later on those days: they may be from before the failure or after it."""
    if clock.unit is None or ((events.imag + (clock.offset or 0)) % DAY).any():
        return np.zeros(len(keys), bool)
    return _within(keys, events, DAY, 0)


def label_log(
    frame: pd.DataFrame,
    timeline: Timeline,
    events: Timeline | None,
    columns: LogColumns,
    labels: Labels,
    elsewhere: np.ndarray | None = None,
) -> Labelled:
    """The rows of `frame`, labelled by the marks in their `timeline` and by `events`.

    `elsewhere` names the machines of another file, whose events are no mistake.
    """
    notes: list[str] = []
    machines, names = pd.factorize(timeline.machines, sort=True)
    rows = _distinct_rows(frame, in_order(machines, timeline.times), [columns.machine, columns.time])
    if copies := len(frame) - len(rows):
        notes.append(f"Left out {copies:,} row(s) that repeat another of the same machine and time.")
    keys = in_order(machines[rows], timeline.times[rows])
    in_file = np.sort(rows)
    _check_times(frame[list(columns.names[:2])].iloc[in_file], machines[in_file], timeline.take(in_file), columns)
    failures, down = _marked(keys, timeline.failed[rows])
    if down.any():
        notes.append(
            f"Left out {down.sum():,} marked row(s) that directly follow a failure: the machine is still down."
        )
    rows, keys = rows[~down], keys[~down]
    if events is not None:
        others = _listed(events, names, notes, elsewhere)
        others = others[~_within(others, failures, columns.clock.horizon, columns.clock.horizon)]  # marked too
        if (unsure := _on_the_day(keys, others, columns.clock)).any():
            notes.append(f"The events give no time of day, so {unsure.sum():,} row(s) on their days are left out.")
        rows, keys, failures = rows[~unsure], keys[~unsure], np.union1d(failures, others)
    coming = np.searchsorted(failures, keys)
    failure = np.r_[failures, -1][coming]
    remaining = np.where(failure.real == keys.real, failure.imag - keys.imag, np.inf)
    life = np.cumsum(np.r_[True, (np.diff(keys.real) != 0) | (np.diff(coming) != 0)]) - 1
    lives = Lives(life, keys.imag, remaining, columns.clock.horizon)
    margin = lives.horizon * (1 - ROUNDING)
    unknown = np.isinf(remaining) & (lives.times + margin > pd.Series(lives.times).groupby(life).transform("max"))
    late = lives.times + margin > lives.times.max()
    late &= (late & unknown).any()
    shown = len(np.unique(life[lives.failing]))
    notes.append(f"The log has {len(names):,} machine(s) and {len(failures):,} failure(s).")
    if unseen := len(failures) - shown:
        notes.append(f"{unseen:,} failure(s) have no row in the horizon before them, and are not counted.")
    if unknown.any():
        notes.append(f"Left out {unknown.sum():,} row(s) in the last horizon of machines that did not fail.")
    added = dict(zip(ADDED, (life, lives.times, remaining, late), strict=True))
    added[labels.target] = pd.array(labels.names, "str").take(lives.failing.astype(int))
    known = ~np.asarray(unknown)
    labelled = frame.drop(columns=labels.target, errors="ignore").iloc[rows[known]].reset_index(drop=True)
    return Labelled(pd.concat([labelled, pd.DataFrame(added)[known].reset_index(drop=True)], axis=1), notes)
