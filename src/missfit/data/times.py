"""Dates and times: knowing a column of them, and reading it as numbers."""

import re
import warnings

import numpy as np
import pandas as pd

from missfit.data.sampling import sample_rows
from missfit.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_OF_MONTH = r"(?:[0-2]?[1-9]|[123]0|31)"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?(?:"
    r"(?:19|2\d)\d\d[-/.]\d\d?[-/.]\d\d?"
    rf"|{_DAY_OF_MONTH}[-/.]{_DAY_OF_MONTH}[-/.](?:19|2\d)\d\d"
    rf"|{_DAY_OF_MONTH}[-/]{_DAY_OF_MONTH}[-/]\d\d"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
    r"|(?:19|2\d)\d\d[01]\d[0-3]\d(?=t\d{4})"
    r")(?:[t ,].*)?|\d\d\.\d\d\.\d\d(?:[ ,].*)?",  # with dots and a short year, 2.4.11 is a version
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d.*)?")
LOOKED_AT = 200
MOSTLY = 0.9
FEWEST_TICKS, ROWS_A_TICK = 50, 100
DAY = 86_400
SERIAL_DAYS = (32_874, 54_789)
"""1990 to 2050, as a spreadsheet counts days."""
SERIAL_1970 = 25_569
COMPACT_DATES, EPOCH_SECONDS = (19_900_101, 20_500_101), (6e8, 2.6e9)
CALENDARS = (
    SERIAL_DAYS,
    (1990, 2050),
    COMPACT_DATES,
    *((EPOCH_SECONDS[0] * each, EPOCH_SECONDS[1] * each) for each in (1, 1e3, 1e6, 1e9)),
)
"""The same span as years, as YYYYMMDD, and in seconds, milli-, micro- and nanoseconds since 1970."""


def _mostly(column: pd.Series, pattern: re.Pattern[str]) -> bool:
    present = column.dropna()
    sample = present.iloc[sample_rows(len(present), LOOKED_AT)]
    return bool(len(sample) and np.mean([bool(pattern.fullmatch(value)) for value in sample]) >= MOSTLY)


def holds_dates(column: pd.Series) -> bool:
    """Whether a column gives calendar time, as text or as numbers, and not a machine's age or a time of day."""
    if column.dtype.kind != "f":
        return _mostly(column, _DATE)
    first, last = column.min(), column.max()
    return any(low <= first and last <= high for low, high in CALENDARS)


def holds_times_of_day(column: pd.Series) -> bool:
    """Whether a text column holds values such as 14:30."""
    return _mostly(column, _TIME_OF_DAY)


def ticks(column: pd.Series) -> bool:
    """Whether numbers run in even steps with about as many rows at each, as elapsed seconds and row numbers do."""
    if column.dtype.kind != "f":
        return False
    values, counts = np.unique(column.dropna(), return_counts=True)
    if len(values) < max(FEWEST_TICKS, len(column) / ROWS_A_TICK) or np.mean(counts == np.median(counts)) < MOSTLY:
        return False
    return bool(np.isclose(np.diff(values), np.median(np.diff(values))).mean() >= MOSTLY)


def moments(column: pd.Series) -> np.ndarray:
    """Each time in `column` as a number: seconds since 1970 for dates, other numbers as they are. A gap comes first.

    Raises InputError for a date that cannot be read, or whose order depends on whether the day comes first.
    """
    if column.hasnans and column.count():
        known = moments(column.dropna())
        times = np.full(len(column), known.min())
        times[column.notna()] = known
        return times
    if column.dtype.kind == "f":
        serial = column.between(*SERIAL_DAYS).all()
        return ((column - SERIAL_1970) * DAY if serial else column).to_numpy()
    readings = [pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)]
    if readings[0].isna().any():
        with warnings.catch_warnings(action="ignore"):  # pandas warns when it has to guess a format
            readings = [pd.to_datetime(column, dayfirst=first, errors="coerce", utc=True) for first in (False, True)]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        value = column[readings[0].isna()].iloc[0]
        raise InputError(f"The time column '{column.name}' holds {value!r}. Write every date as YYYY-MM-DD.")
    if not whole[0].rank(method="dense").equals(whole[-1].rank(method="dense")):
        problem = f"The time column '{column.name}' could be read day first or month first, as in {column.iloc[0]!r}"
        raise InputError(f"{problem}. Write the dates as YYYY-MM-DD.")
    return (whole[0] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
