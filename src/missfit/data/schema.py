"""The columns that a model reads, and the one way in which a DataFrame becomes its matrix."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd

from missfit.data import cells
from missfit.data.cells import Notation
from missfit.data.flags import BLANK, follows_the_label, is_flag
from missfit.data.markers import find_markers, is_customary
from missfit.data.precision import find_scales
from missfit.data.sampling import sample_rows
from missfit.errors import FEW_NAMES, InputError, listed

SURVEYED_ROWS = 10_000
"""Markers and scales are found in a sample of this size."""
FEWEST_SURVEYED = 100
"""A column with fewer readings in that sample is surveyed whole."""
ROWS_AT_ONCE = 512
"""A frame lies column by column and the matrix row by row. This many rows are turned within the processor's cache."""
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,3})?")
_PLAIN_NUMBERS = ("floating", "integer", "mixed-integer-float", "empty")
_TRUTHS = {"true": Decimal(1), "false": Decimal(0)}


def _as_number(category: str) -> Decimal | None:
    """What a spreadsheet makes of a category: `07` is saved again as `7`, `2.50` as `2.5` and `True` as `1`."""
    return Decimal(category.replace(",", ".")) if _NUMBER.fullmatch(category) else _TRUTHS.get(category)


def _categories(column: pd.Series) -> tuple[str, ...]:
    counts = column.value_counts()
    counts = counts.groupby(counts.index.map(lambda value: cells.key(str(value)))).sum()
    return tuple(counts.sort_values(ascending=False, kind="stable").index)


@dataclass(frozen=True)
class Schema:
    """What the training rows showed of each column."""

    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    """Each categorical column's values, most frequent first. A value's code is its place here."""
    notation: Notation
    markers: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Readings that stand for a gap, by column."""
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Origin and unit, for the columns whose digits float32 would lose: the matrix holds (x - origin) / unit."""

    @classmethod
    def of(cls, frame: pd.DataFrame, codes: np.ndarray, notation: Notation, with_markers: bool = True) -> Self:
        """The schema of the training rows `frame`, as float64 and text, whose classes are `codes`.

        Only `with_markers` does it look for readings that stand for a gap.
        """
        categories, markers, readings = {}, {}, {}
        sample = sample_rows(len(frame), SURVEYED_ROWS)
        for name, column in frame.items():
            if column.dtype.kind != "f":
                categories[name] = _categories(column)
                continue
            rows = sample if column.iloc[sample].count() >= FEWEST_SURVEYED else slice(None)
            values = column.to_numpy()[rows]
            distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            # An odd number that goes with one class is a reading, such as a valve at its stop.
            far = find_markers(distinct, counts) if with_markers else ()
            found = [each for each in far if is_customary(each) or not follows_the_label(values == each, codes[rows])]
            if found:
                markers[name] = tuple(found)
                distinct = distinct[~np.isin(distinct, found)]
            readings[name] = distinct
        one_value = [name for name, values in (categories | readings).items() if len(values) == 1]
        if one_value := [name for name in one_value if frame[name].hasnans]:
            sensor_gaps = frame.drop(columns=one_value).isna().to_numpy()
            for name in one_value:
                values = _categories(frame[name])
                if len(values) == 1 and is_flag(frame[name].isna().to_numpy(), sensor_gaps, codes):
                    categories[name] = _categories(frame[name].astype("str").fillna(BLANK))
        return cls(tuple(frame.columns), categories, notation, markers, find_scales(readings))

    @property
    def categorical(self) -> np.ndarray:
        """Whether each column holds categories."""
        return np.array([name in self.categories for name in self.names], dtype=bool)

    @property
    def numeric(self) -> dict[str, bool]:
        """Whether each column holds numbers, by name."""
        return {name: name not in self.categories for name in self.names}

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the columns are read."""
        columns: dict[float, list[str]] = {}
        for name, markers in self.markers.items():
            for marker in markers:
                columns.setdefault(marker, []).append(name)
        notes = [
            f"{marker:.12g} repeats far outside the other readings, and counts as a gap in: {listed(names)}."
            for marker, names in columns.items()
        ]
        if flags := [name for name, values in self.categories.items() if BLANK in values]:
            notes.append(f"These columns are either set or blank, so a blank is no gap in them: {listed(flags)}.")
        return notes

    def select(self, columns: Sequence[int] | np.ndarray) -> Self:
        """The schema of the columns at the places `columns`."""
        names = tuple(self.names[at] for at in columns)
        categories = {name: self.categories[name] for name in names if name in self.categories}
        markers = {name: self.markers[name] for name in names if name in self.markers}
        scales = {name: self.scales[name] for name in names if name in self.scales}
        return replace(self, names=names, categories=categories, markers=markers, scales=scales)

    def shown(self, name: str, value: float) -> str:
        """A `value` of the matrix in the column `name`, as the user's table has it."""
        if name in self.categories:
            return self.categories[name][int(value)] or "blank"
        origin, unit = self.scales.get(name, (0.0, 1.0))
        return f"{origin + float(f'{value:.7g}') * unit:.{14 if origin else 7}g}"

    def _codes(self, name: str, column: pd.Series) -> np.ndarray:
        known = {value: float(code) for code, value in enumerate(self.categories[name])}
        rows, distinct = pd.factorize(column)
        keys = [cells.key(str(value)) for value in distinct]
        if unseen := [each for each in keys if each not in known]:
            numbers = {_as_number(value): code for value, code in known.items()}
            spellings = Counter(map(_as_number, known))
            for each in unseen:
                if each in self.notation.text_gaps:
                    known[each] = known.get(BLANK, np.nan)
                elif (number := _as_number(each)) is not None and spellings[number] == 1:
                    known[each] = numbers[number]
        return np.array([known.get(each, np.nan) for each in [*keys, BLANK]])[rows]

    def _numbers(self, frame: pd.DataFrame) -> np.ndarray:
        # Asking for the dtypes would take longer than scoring one row does.
        block = frame.to_numpy()
        if block.dtype == object and pd.api.types.infer_dtype(block.ravel()) in _PLAIN_NUMBERS:  # JSON with a null
            with contextlib.suppress(OverflowError):
                block = np.where(pd.isna(block), np.nan, block).astype(float)
        if block.dtype.kind in "fiub":
            return cells.without_markers(block, self.notation)
        columns = []
        for name, series in frame.items():
            try:
                columns.append(cells.numbers(cells.from_series(series), self.notation))
            except cells.BadCell as error:
                raise InputError(f"Row {error.row + 1}, column '{name}': {error}") from None
        return np.column_stack(columns)

    def _rescaled(self, name: str, readings: np.ndarray) -> np.ndarray:
        """One column without its markers, from its origin and in its unit."""
        readings = readings.astype(float)
        readings[np.abs(readings) > cells.LARGEST] = np.nan
        for marker in self.markers.get(name, ()):
            readings[(readings == marker) | (readings == np.float32(marker))] = np.nan
        origin, unit = self.scales.get(name, (0.0, 1.0))
        return np.clip((readings - origin) / unit, -cells.LARGEST, cells.LARGEST)

    def _write_numbers(self, values: np.ndarray, places: list[int], block: np.ndarray) -> None:
        run = slice(places[0], places[-1] + 1) if places[-1] - places[0] < len(places) else places
        with np.errstate(over="ignore"):
            for start in range(0, len(block), ROWS_AT_ONCE):
                part = block[start : start + ROWS_AT_ONCE].astype(values.dtype)
                part[np.isinf(part)] = np.nan
                values[start : start + ROWS_AT_ONCE, run] = part
            for source, at in enumerate(places):
                name = self.names[at]
                if name in self.markers or name in self.scales:
                    values[:, at] = self._rescaled(name, block[:, source])

    def encode(self, frame: pd.DataFrame, dtype: type = np.float32) -> np.ndarray:
        """`frame` as rows x columns of `dtype`. Absent columns, unseen categories, markers and huge values are NaN.

        Raises InputError if it has none of the columns, one of them twice, or text where a number belongs.
        """
        given = [str(name) for name in frame.columns.tolist()]
        found = cells.match_names(self.names, given)
        if not found:
            raise InputError(f"The rows have none of the model's columns ({listed(self.names, FEW_NAMES)}).")
        if len(set(given)) < len(given) and (twice := [name for name in found if given.count(name) > 1]):
            raise InputError(f"The rows have two columns named '{twice[0]}'.")
        values: np.ndarray = np.empty((len(frame), len(self.names)), dtype)
        values[:, [at for at, name in enumerate(self.names) if name not in found]] = np.nan
        places = [at for at, name in enumerate(self.names) if name in found and name not in self.categories]
        if places:
            sources = [found[self.names[at]] for at in places]
            numbers = frame if sources == list(range(len(given))) else frame.take(sources, axis=1)
            self._write_numbers(values, places, self._numbers(numbers))
        for name, categories in self.categories.items():
            if name in found:
                values[:, self.names.index(name)] = self._codes(name, frame.iloc[:, found[name]])
            elif BLANK in categories:  # a request may leave out what is not set
                values[:, self.names.index(name)] = categories.index(BLANK)
        return values
