"""From a log and its failures to labelled rows, and their split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from missfit.data import splits
from missfit.data.cells import Notation, from_series, key, match_names
from missfit.data.clock import Clock
from missfit.data.dataset import Split, TableSpec, absent_sensors, held_out_rows, role_notes
from missfit.data.exports import read_exports
from missfit.data.failures import UNMARKED, find_marks, read_events
from missfit.data.horizon import LATE, LIFE, MOMENT, REMAINING, label_log
from missfit.data.reading import Table, find_column, read_labelled
from missfit.data.roles import assign_roles, is_ignored, text_columns
from missfit.data.timeline import ROUNDING, LogColumns, Timeline, machine_keys
from missfit.data.times import holds_dates
from missfit.errors import InputError, listed
from missfit.settings import DataSettings

TAKEN_NAMES = ("prediction", "probability", "missing_sensors", "suspect_sensors", "quality", "status", "label")
"""Predictions carry the machine and the time beside columns with these names."""


def describe_log(table: Table, settings: DataSettings, where: str) -> TableSpec:
    """The spec of the log `table` under `settings`. `where` is its name in an InputError."""
    frame, names = table.frame, list(table.frame.columns)
    notes = [*table.notes]
    if settings.target and (not settings.events or match_names([settings.target], names)):
        labels, marked, others = find_marks(frame[find_column(settings.target, names, where)], settings.positive)
        marks, healthy = (tuple(map(key, each.index)) for each in (marked, others))
        counted = listed(f"{name} ({count:,} rows)" for name, count in marked.items())
        notes.append(f"A failure is a row on which '{labels.target}' is {counted}; --positive changes that.")
        frame = frame.drop(columns=labels.target)
    else:
        target = settings.target or UNMARKED.target
        labels = replace(UNMARKED, target=f"{target} within the horizon" if match_names([target], names) else target)
        healthy, marks = labels.names[:1], labels.names[1:]
    roles = assign_roles(frame, settings)
    assert roles.group and roles.time and settings.horizon
    if taken := [name for name in (roles.group, roles.time) if name in TAKEN_NAMES]:
        raise InputError(f"Rename the column '{taken[0]}': predictions have one of that name.")
    clock = Clock.of(settings.horizon, frame[roles.time], table.notation)
    # An age orders one machine's rows, but not a fleet's: the latest rows would be the survivors'.
    by_time = clock.unit or holds_dates(frame[roles.time]) or frame[roles.group].nunique() == 1
    roles = replace(roles, split="time" if by_time else "machines")
    columns = LogColumns(str(roles.group), str(roles.time), labels.target, marks, clock, healthy)
    notes += role_notes(roles, table)
    return TableSpec(labels, roles, table.notation, notes, table.too_large, settings.find_markers, columns)


def _timeline(frame: pd.DataFrame, spec: TableSpec, where: str) -> Timeline:
    assert spec.log
    machines = frame[spec.log.machine]

    def place(row: int) -> str:
        return f"{where}, a row of '{machines.iloc[row]}'"

    timeline = spec.log.timeline_of(frame, spec.notation, place)
    if (unplaced := timeline.unplaced).any():
        needs = f"each needs a '{spec.log.machine}' and a '{spec.log.time}'"
        raise InputError(
            f"{place(int(unplaced.argmax()))}: {unplaced.sum():,} row(s) have no place in the log; {needs}."
        )
    return timeline


def labelled_rows(
    frame: pd.DataFrame, spec: TableSpec, events: Timeline | None, where: str, other: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The rows of the log `frame` that have a label. What labelling them shows joins the notes of `spec`.

    `events` may concern the machines of the `other` side too. Raises InputError if no row has a label.
    """
    assert spec.log
    elsewhere = None if other is None else machine_keys(from_series(other[spec.log.machine]), spec.notation)
    found = label_log(frame, _timeline(frame, spec, where), events, spec.log, spec.labels, elsewhere)
    spec.notes.extend(note if other is None else f"{where}: {note}" for note in found.notes)
    if not len(found.frame):
        raise InputError(f"No row of {where} has a known label: no machine fails, or is seen for a whole horizon.")
    return found.frame


def rows_to_learn(frame: pd.DataFrame, spec: TableSpec) -> pd.DataFrame:
    """The rows of a labelled `frame` that are not late. Raises InputError unless they show both labels."""
    frame = frame[~frame[LATE]].reset_index(drop=True)
    assert spec.log
    failing = spec.classes(frame) == 1
    if not len(frame):
        raise InputError("The log is too short for this horizon: no row is left to learn from. Give a shorter one.")
    if failing.any() and not (failing & (frame[REMAINING] > 0)).any():
        raise InputError("The horizon is shorter than the time between rows, so no row could warn of a failure.")
    if failing.all() or not failing.any():
        lack = "further than the horizon from" if failing.any() else "within the horizon before"
        found = " ".join(note for note in spec.notes if "failure(s)" in note or "events" in note)
        raise InputError(f"No training row lies {lack} a failure. Check the horizon and the failures' times. {found}")
    return frame


def _reader(settings: DataSettings, unused: Callable[[str], bool]) -> Callable[..., Table]:
    notation = Notation(settings.gaps, settings.decimal)
    text = [*text_columns(settings), *filter(None, [settings.target])]

    def read(path: Path, numeric: Mapping[str, bool] | None) -> Table:
        options = {"numeric": numeric, "encoding": settings.encoding, "asked": [str(settings.time)]}
        return read_labelled(path, settings.group, notation, text, unused, what="machine", **options)  # type: ignore[arg-type]

    return read


def _name(files: Sequence[Path]) -> str:
    return files[0].name if len(files) == 1 else "the exports"


def _held_out(frame: pd.DataFrame, spec: TableSpec, share: float) -> Split:
    assert spec.log
    if spec.roles.by_time:
        times = frame[MOMENT].to_numpy()
        held = splits.hold_out_latest(times, share)
        learnt = times + spec.log.clock.horizon * (1 + ROUNDING) < times[held].min()
        start = frame[spec.log.time].iloc[np.flatnonzero(held)[times[held].argmin()]]
        spec.notes.append(
            f"Split by time: the test is the rows from {start} on, and every split leaves one horizon between the rows"
            f" that it learns from and those that it scores."
        )
    else:
        held = held_out_rows(frame, spec, share)
        learnt = ~held & ~frame[LATE].to_numpy()
        spec.notes.append(f"Split by machine: rows with the same '{spec.log.machine}' stay on one side of every split.")
    spec.notes.append(f"Held out {held.sum():,} of {len(frame):,} rows for the test.")
    test, between = (frame[rows].reset_index(drop=True) for rows in (held, ~held & ~learnt))
    return Split(rows_to_learn(frame[learnt], spec), test, spec, between)


def _with_test(frame: pd.DataFrame, test: pd.DataFrame, spec: TableSpec) -> Split:
    learnt = rows_to_learn(frame, spec)
    kind = "time, with one horizon between" if spec.roles.by_time else "machine"
    spec.notes.append(f"The folds are split by {kind}. A test row's history is that in the test file.")
    test = test.assign(**{LIFE: test[LIFE] + frame[LIFE].max() + 1})
    return Split(learnt, test, spec, frame[frame[LATE]].reset_index(drop=True))


def read_log_split(train: Sequence[Path], test: Sequence[Path], events: Path | None, settings: DataSettings) -> Split:
    """The split of the log in the files `train`, against those in `test` or else against held-out rows.

    The failures are those that the target marks, and those in the file `events`.
    """
    if not settings.target and not events:
        raise InputError("Name the column that marks failures with --target, or a file that lists them with --events.")
    table = read_exports(train, _reader(settings, partial(is_ignored, settings=settings)))
    spec = describe_log(table, settings, _name(train))
    assert spec.log
    failures = read_events(events, spec.log, spec.notation, settings.encoding) if events else None
    if not test:
        return _held_out(labelled_rows(table.frame, spec, failures, _name(train)), spec, settings.test_share)
    kinds = {name: kind.kind == "f" for name, kind in table.frame.dtypes.items() if name != spec.log.time}
    kinds |= {spec.log.time: spec.log.clock.unit is None}
    other = read_exports(test, _reader(settings, lambda name: name not in spec.roles.sensors), kinds)
    for name in spec.log.names[: 2 if events else 3]:
        find_column(name, list(other.frame.columns), _name(test))
    spec.notes.extend([*other.notes, *absent_sensors(other.frame, spec, _name(test))])
    frame = labelled_rows(table.frame, spec, failures, _name(train), other.frame)
    return _with_test(frame, labelled_rows(other.frame, spec, failures, _name(test), table.frame), spec)
