"""When machines failed: from the marks in a log's own column, or from a list of events."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from missfit.data.cells import Notation, key, match_names
from missfit.data.labels import Labels, class_counts, find_labels
from missfit.data.reading import find_column, read_labelled
from missfit.data.timeline import LogColumns, Timeline
from missfit.data.times import holds_dates
from missfit.errors import InputError, listed

UNMARKED = Labels("failure", ("0", "1"))
"""The labels of a log whose failures are only listed."""
_OPPOSITES = {"1": "0", "true": "False", "yes": "no"}
_HEALTHY_WORDS = ("0", "false", "no", "none", "ok", "normal", "healthy")
_ANY_FAILURE = "failure"


def find_marks(column: pd.Series, positive: str | None) -> tuple[Labels, pd.Series, pd.Series]:
    """The two labels of a log with this target `column`, and the counts of its marks and of its other values.

    The marks are `positive`, or else all but the commonest value. A blank is no failure. Raises InputError if none is.
    """
    target = str(column.name)
    counts = class_counts(column.dropna())
    names = list(counts.index)
    if positive is not None:
        marks = [name for name in names if key(name) == key(positive)]
        if not marks:
            raise InputError(f"The positive label '{positive}' is not in '{target}', which has {listed(names)}.")
    elif names and column.isna().sum() > counts.iloc[0]:
        marks = [name for name in names if key(name) not in _HEALTHY_WORDS]
    else:
        if len(names) > 2:
            find_labels(column.dropna(), None)  # a slip of the hand must not pass for a kind of failure
        marks = names[1:]
    if not marks:
        raise InputError(f"'{target}' marks no failure. Mark each on its row, or list them with --events.")
    failure = marks[0] if len(marks) == 1 else _ANY_FAILURE
    healthy = next((name for name in names if name not in marks), _OPPOSITES.get(key(failure), "ok"))
    return Labels(target, (healthy, failure)), counts[marks], counts.drop(marks)


def _time_column(events: pd.DataFrame, columns: LogColumns, machine: str, where: str) -> str:
    """The one named as the log's is; or else the only one that can hold such times."""
    names = [name for name in events.columns if name != machine]
    if found := match_names([columns.time], names):
        return str(names[found[columns.time]])
    if len(names) > 1 and columns.clock.unit:
        names = [name for name in names if holds_dates(events[name])]
    elif len(names) > 1:
        names = [name for name in names if events[name].dtype.kind in "fiu"]
    if len(names) != 1:
        raise InputError(f"{where} needs a column '{columns.time}', with the time of each failure.")
    return str(names[0])


def listed_events(events: pd.DataFrame, columns: LogColumns, notation: Notation, where: str) -> Timeline:
    """The failures that the frame `events` lists, by machine and time. `where` is its name in an InputError."""
    events = events.rename(columns=str)
    machine = find_column(columns.machine, list(events.columns), where)
    time = _time_column(events, columns, machine, where)

    def place(row: int) -> str:
        return f"{where}, the event of '{events[machine].iloc[row]}'"

    named = pd.DataFrame({columns.machine: events[machine], columns.time: events[time]})
    timeline = columns.timeline_of(named, notation, place)
    if (unplaced := timeline.unplaced).any():
        raise InputError(f"{place(int(unplaced.argmax()))}: it needs a machine and a time.")
    return replace(timeline, times=columns.clock.in_own_zone(timeline.times, events[time]))


def read_events(path: Path, columns: LogColumns, notation: Notation, encoding: str | None) -> Timeline:
    """The failures in the file at `path`, for a log with these `columns`."""
    table = read_labelled(path, columns.machine, notation, unused=lambda name: True, encoding=encoding, what="machine")
    return listed_events(table.frame, columns, table.notation, path.name)
