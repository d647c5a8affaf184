"""A log's time column as numbers on one scale, and the horizon on that scale."""

import re
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from missfit.data import cells
from missfit.data.cells import BadCell, Cells, Notation
from missfit.data.sampling import sample_rows
from missfit.data.times import COMPACT_DATES, DAY, EPOCH_SECONDS, SERIAL_1970, SERIAL_DAYS, holds_dates
from missfit.errors import InputError

SECONDS = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": DAY, "weeks": 7 * DAY}
_UNITS = {"s": "seconds", "sec": "seconds", "min": "minutes", "h": "hours", "hr": "hours", "d": "days", "w": "weeks"}
_UNITS |= {name.removesuffix("s"): name for name in SECONDS}
_HORIZON = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([a-z]+?)s?)?")
_NO_DATE = "is not a date. Write it as YYYY-MM-DD, with any time of day after it."
_TWO_WAYS = "could be read day first or month first. Write the dates as YYYY-MM-DD."
_OTHER_WAY = "has day and month in another order than the log's other dates. Write the dates as YYYY-MM-DD."
_FOUR_DIGIT_YEAR = r"^\d{4}[-/.]?\d\d?[-/.]?\d"
_ZONE = r":[\d.]+ ?([+-])(\d\d):?(\d\d)?$"
SURVEYED_ROWS = 2_000
GUESSED_FROM = 50
"""A column's format is that of the first of so many dates that shows one."""


def parse_horizon(text: str) -> tuple[float, str | None]:
    """The amount in a horizon such as `14d` or `30`, and its key in SECONDS if it has a unit. Raises InputError."""
    found = _HORIZON.fullmatch(text.strip().lower())
    if not found or not float(found[1]) or (found[2] and found[2] not in _UNITS):
        kinds = "a duration such as 14d, 12h, 30min or 2w, or a number in the time column's unit"
        raise InputError(f"The horizon must be above zero, and {kinds}; got {text!r}.")
    return float(found[1]), _UNITS.get(found[2])


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float, copy=True)


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Seconds since 1970 for the numbers that stand for a date, and NaN for the others."""
    numbers = np.asarray(numbers, float)
    seconds = np.where((numbers >= SERIAL_DAYS[0]) & (numbers <= SERIAL_DAYS[1]), (numbers - SERIAL_1970) * DAY, np.nan)
    seconds = np.round(seconds, 2)  # a spreadsheet's fraction of a day is not exact
    for unit in (1, 1e3, 1e6, 1e9):
        within = (numbers >= EPOCH_SECONDS[0] * unit) & (numbers <= EPOCH_SECONDS[1] * unit)
        seconds[within] = numbers[within] / unit
    compact = (numbers >= COMPACT_DATES[0]) & (numbers <= COMPACT_DATES[1])
    texts = pd.Series(numbers[compact].astype(np.int64)).astype("str")
    seconds[compact] = _seconds(pd.to_datetime(texts, format="%Y%m%d", errors="coerce", utc=True))
    return seconds


def _from_words(texts: pd.Series, day_first: bool) -> np.ndarray:
    """Seconds since 1970 for dates that do not begin with their year. NaN for those that need the other order."""
    seconds = np.full(len(texts), np.nan)
    while (left := np.isnan(seconds) & texts.notna().to_numpy()).any():
        with warnings.catch_warnings(action="ignore"):  # pandas warns when it overrules `dayfirst`
            guesses = (guess_datetime_format(text, day_first) for text in texts[left].iloc[:GUESSED_FROM])
            form = next((each for each in guesses if each and "%d" in each and "%y" in each.lower()), None)
        if form is None:
            break
        if "%m" in form:
            first, second = ("%d", "%m") if day_first else ("%m", "%d")
            form = re.sub("%[dm](.*)%[dm]", rf"{first}\1{second}", form)
        seconds[left] = _seconds(pd.to_datetime(texts[left], format=form, errors="coerce", utc=True))
        if np.isnan(seconds[left]).all():
            break
    return seconds


def _with_century(texts: pd.Series) -> pd.Series:
    """pandas guesses no format for a date with a year of two digits. As in POSIX, 69 to 99 are of the 1900s."""
    day_and_month = r"^(\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ])"
    texts = texts.str.replace(day_and_month + r"(69|[7-9]\d)\b", r"\g<1>19\2", regex=True)
    return texts.str.replace(day_and_month + r"(\d\d)\b", r"\g<1>20\2", regex=True)


def _both_ways(texts: pd.Series, notation: Notation) -> np.ndarray:
    """2 x texts: seconds since 1970, with the month first and with the day first."""
    seconds = _from_numbers(pd.to_numeric(texts.str.replace(notation.mark or ".", "."), errors="coerce"))
    iso = np.isnan(seconds) & texts.str.contains(_FOUR_DIGIT_YEAR).to_numpy()
    seconds[iso] = _seconds(pd.to_datetime(texts[iso], format="ISO8601", errors="coerce", utc=True))
    ways = np.array([seconds, seconds])
    if (rest := np.isnan(seconds)).any():
        for day_first in (False, True):
            found = _from_words(_with_century(texts[rest & ~iso]), day_first)
            ways[int(day_first), rest & ~iso] = found
        ways[:, rest & iso] = _from_words(texts[rest & iso], day_first=False)
    return ways


def _offsets(texts: pd.Series) -> pd.Series:
    """The seconds by which each date's zone is ahead of UTC; NaN if it names none."""
    found = texts.str.replace(r"(?<=\d) ?(Z|UTC)$", "+00", regex=True).str.extract(_ZONE)
    sign = found[0].map({"+": 1.0, "-": -1.0})
    return sign * (found[1].astype(float) * SECONDS["hours"] + found[2].astype(float).fillna(0) * SECONDS["minutes"])


@dataclass(frozen=True)
class Clock:
    """How a log's times are read. Dates become seconds since 1970, and other numbers stay as they are."""

    horizon: float
    unit: str | None
    """The key in SECONDS in which the user gave the horizon; None for a plain number."""
    day_first: bool | None = None
    """What the training log showed of dates such as 03/04/2024, if anything."""
    offset: float | None = None
    """The seconds by which the training log's time zone was usually ahead of UTC, if it named one."""

    @classmethod
    def of(cls, horizon: str, column: pd.Series, notation: Notation) -> Self:
        """The clock of the time `column`. Raises InputError if the `horizon` is of another kind than its times."""
        amount, unit = parse_horizon(horizon)
        numbers = column.dtype.kind == "f"
        if unit is None:
            if not numbers or column.between(*COMPACT_DATES).all():
                raise InputError(
                    f"'{column.name}' does not hold plain numbers, so the horizon needs a unit: {amount:g}d."
                )
            return cls(amount, None)
        if numbers and not (holds_dates(column) and np.isfinite(_from_numbers(column.dropna().unique())).any()):
            advice = "Give the horizon as a number in its unit"
            raise InputError(f"'{column.name}' holds numbers that are no dates, so {horizon} is unclear. {advice}.")
        if numbers:
            return cls(amount * SECONDS[unit], unit)
        unread = np.isnan(_both_ways(pd.Series(column.dropna().unique()), notation)).sum(axis=1)
        day_first = None if unread[0] == unread[1] else bool(unread[1] < unread[0])
        offsets = _offsets(column.iloc[sample_rows(len(column), SURVEYED_ROWS)]).dropna()
        return cls(amount * SECONDS[unit], unit, day_first, offsets.mode()[0] if len(offsets) else None)

    def read(self, column: Cells, notation: Notation) -> np.ndarray:
        """The times in `column`, with NaN for a gap. Raises BadCell for one that is no time, or could be two."""
        if self.unit is None:
            try:
                times = cells.numbers(column, notation)
            except BadCell as error:
                raise BadCell(error.row, str(column[error.row].as_py()), "is not a number.") from None
            return np.where(np.isinf(times), np.nan, times)
        rows, distinct = pd.factorize(cells.text(column, notation))
        ways = _both_ways(pd.Series(distinct, dtype="str"), notation)
        unread = np.isnan(ways).sum(axis=1)
        seconds = ways[int(unread.argmin() if self.day_first is None else self.day_first)]
        faults = {
            _NO_DATE: np.isnan(ways).all(axis=0),
            _OTHER_WAY: np.isnan(seconds),
            _TWO_WAYS: (ways[0] != ways[1]) & (self.day_first is None and unread[0] == unread[1]),
        }
        for problem, bad in faults.items():
            if bad.any():
                raise BadCell(int(np.argmax(rows == bad.argmax())), distinct[bad.argmax()], problem)
        return np.r_[seconds, np.nan][rows]

    def in_own_zone(self, times: np.ndarray, written: pd.Series) -> np.ndarray:
        """The `times` that were read from another file's column `written`. A side with no zone is local."""
        if self.unit is None or written.dtype.kind in "fiu":
            return times
        offsets = _offsets(cells.text(cells.from_series(written), Notation())).to_numpy()
        return times + (np.nan_to_num(offsets) if self.offset is None else -self.offset * np.isnan(offsets))

    @property
    def unit_size(self) -> float:
        """How long the unit of the horizon is, on the clock's scale."""
        return SECONDS[self.unit] if self.unit else 1.0
