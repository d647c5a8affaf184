"""Which columns are sensors, and which are dates, identifiers or left out on request."""

import fnmatch
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from missfit.data.cells import MOST_CATEGORIES, key
from missfit.data.reading import find_column
from missfit.data.times import holds_dates, holds_times_of_day
from missfit.errors import InputError
from missfit.settings import DataSettings

IDENTIFIER, DATE, IGNORED, GROUP, TIME = "an identifier", "a date", "ignored on request", "the group", "the time"
SplitKind = Literal["rows", "machines", "time", "time in each class", "machines in time"]
FEW_CATEGORIES = 15
"""Text with no more values than this is a category, however short the table."""
LARGEST_MACHINE = 0.25
"""No machine has more than this share of the rows."""


@dataclass(frozen=True)
class Roles:
    """What each column is for, and how the rows are split."""

    sensors: list[str]
    left_out: dict[str, str]
    """Column: reason."""
    group: str | None
    """The column that names a row's machine."""
    time: str | None
    """The column that orders the rows. A split by time without one goes by the order of the file."""
    identifier: str | None
    """A column that names each row."""
    split: SplitKind = "rows"

    @property
    def by_time(self) -> bool:
        """Whether every split tests on rows later than it learns from."""
        return self.split not in ("rows", "machines")

    @property
    def by_machine(self) -> bool:
        """Whether one machine's rows stay on one side of every split."""
        return self.split in ("machines", "machines in time")


def _text_role(column: pd.Series) -> str | None:
    if holds_dates(column) or holds_times_of_day(column):
        return DATE
    distinct = column.nunique()
    return IDENTIFIER if distinct > MOST_CATEGORIES or distinct > max(FEW_CATEGORIES, column.count() / 2) else None


def _names_machines(column: pd.Series) -> bool:
    """An identifier, as against a remarks column: mostly filled in, and with no value that takes over."""
    return column.notna().mean() >= 0.5 and column.value_counts().iloc[0] <= LARGEST_MACHINE * len(column)


def column_named(setting: str | None) -> str | None:
    """The column that a `group` or `time` setting names; None if `setting` is empty or `none`."""
    return None if not setting or setting.lower() == "none" else setting


def text_columns(settings: DataSettings) -> list[str]:
    """The columns that `settings` have read as text, whatever they hold."""
    return [*settings.categorical, *filter(None, [column_named(settings.group)])]


def is_ignored(name: str, settings: DataSettings) -> bool:
    """Whether `settings` leave the column `name` out, by name or by pattern."""
    by_name = key(name) in map(key, settings.ignore)
    return by_name or any(fnmatch.fnmatchcase(name, each) for each in settings.ignore_matching)


def assign_roles(frame: pd.DataFrame, settings: DataSettings) -> Roles:
    """The roles that `settings` and the look of `frame` give its columns. `dependence.choose_split` completes them.

    Where the settings name no group, the first identifier that repeats stands in its place.
    Raises InputError if a named column is absent, or no sensor is left.
    """
    names = list(frame.columns)

    def found(name: str | None) -> str | None:
        return find_column(name, names, "The table, less its target,") if name else None

    group = found(column_named(settings.group))
    time = found(column_named(settings.time))
    categorical = {found(name) for name in settings.categorical}
    for name in settings.ignore:
        found(name)
    by_look = {
        name: role
        for name, kind in frame.dtypes.items()
        if kind.kind != "f" and name not in categorical and (role := _text_role(frame[name]))
    }
    left_out = by_look | {name: IGNORED for name in names if is_ignored(name, settings)}
    left_out |= {name: role for name, role in ((group, GROUP), (time, TIME)) if name}
    sensors = [name for name in names if name not in left_out]
    if not sensors:
        raise InputError("No column is left to learn from: each is the target, a date, an identifier or ignored.")
    identifiers = [name for name, role in by_look.items() if role == IDENTIFIER and _names_machines(frame[name])]
    unique = [name for name in identifiers if frame[name].dropna().is_unique]
    group = group or next((name for name in identifiers if name not in unique and name != time), None)
    return Roles(sensors, left_out, group, time, next(iter(unique), None))
