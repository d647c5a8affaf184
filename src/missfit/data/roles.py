"""Which columns are sensors, and which are dates, identifiers or left out on request."""

from __future__ import annotations

import fnmatch
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.cells import MOST_CATEGORIES, key
from missfit.data.reading import find_column
from missfit.data.sampling import sample_rows
from missfit.errors import InputError
from missfit.settings import DataSettings

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[t ,].*)?|\d\d?:\d\d(?::\d\d.*)?",
    re.IGNORECASE,
)
IDENTIFIER = "an identifier"


@dataclass(frozen=True)
class Roles:
    sensors: list[str]
    left_out: dict[str, str]
    """Column: reason."""
    group: str | None
    time: str | None
    identifier: str | None


def _text_role(series: pd.Series) -> str | None:
    present = series.dropna()
    sample = present.iloc[sample_rows(len(present), 200)]
    if len(sample) and np.mean([bool(_DATE.fullmatch(value)) for value in sample]) >= 0.9:
        return "a date"
    distinct = present.nunique()
    return IDENTIFIER if distinct > MOST_CATEGORIES or distinct > max(15, len(present) / 2) else None


def _names_machines(series: pd.Series) -> bool:
    """An identifier, as against a remarks column: mostly filled in, and with no value that takes over."""
    return series.notna().mean() >= 0.5 and series.value_counts().iloc[0] <= len(series) / 4


def text_columns(settings: DataSettings) -> list[str]:
    """Columns that are read as text, whatever they hold."""
    return [*settings.categorical, *filter(None, [settings.group])]


def is_ignored(name: str, settings: DataSettings) -> bool:
    return key(name) in map(key, settings.ignore) or any(
        fnmatch.fnmatchcase(name, each) for each in settings.ignore_matching
    )


def assign_roles(frame: pd.DataFrame, settings: DataSettings) -> Roles:
    names = list(frame.columns)

    def named(name: str) -> str:
        return find_column(name, names, "The table, less its target,")

    group = named(settings.group) if settings.group and settings.group.lower() != "none" else None
    time = named(settings.time) if settings.time else None
    categorical = {named(name) for name in settings.categorical}
    ignored = [named(name) for name in settings.ignore]
    ignored += [name for name in names if any(fnmatch.fnmatchcase(name, each) for each in settings.ignore_matching)]
    left_out = dict.fromkeys(ignored, "ignored on request")
    left_out |= {name: role for name, role in ((group, "the group"), (time, "the time")) if name}
    found = {
        name: role
        for name, kind in frame.dtypes.items()
        if kind.kind != "f" and name not in categorical and (role := _text_role(frame[name]))
    }
    left_out = found | left_out
    identifiers = [name for name, role in found.items() if role == IDENTIFIER and _names_machines(frame[name])]
    if settings.group is None and not time:
        group = next((name for name in identifiers if frame[name].dropna().duplicated().any()), None)
    sensors = [name for name in names if name not in left_out]
    if not sensors:
        raise InputError("No column is left to learn from: each is the target, a date, an identifier or ignored.")
    unique = next((name for name in identifiers if frame[name].dropna().is_unique), None)
    return Roles(sensors, left_out, group, time, unique)


def time_order(series: pd.Series) -> np.ndarray:
    """A rank for each row's number or date. Equal times share a rank."""
    if series.isna().any():
        raise InputError(f"The time column '{series.name}' has {series.isna().sum()} gap(s). Every row needs a time.")
    readings = (
        [series] if series.dtype.kind == "f" else [pd.to_datetime(series, format="ISO8601", errors="coerce", utc=True)]
    )
    if readings[0].isna().any():
        with warnings.catch_warnings(action="ignore"):  # pandas warns when it has to guess a format
            readings = [pd.to_datetime(series, dayfirst=first, errors="coerce", utc=True) for first in (False, True)]
    ranks = [reading.rank(method="dense").to_numpy() for reading in readings if reading.notna().all()]
    if not ranks:
        value = series[readings[0].isna()].iloc[0]
        raise InputError(f"The time column '{series.name}' holds {value!r}. Write every date as YYYY-MM-DD.")
    if not np.array_equal(ranks[0], ranks[-1]):
        problem = f"The time column '{series.name}' could be read day first or month first, as in {series.iloc[0]!r}"
        raise InputError(f"{problem}. Write the dates as YYYY-MM-DD.")
    return ranks[0]
