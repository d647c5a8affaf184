"""The columns that a model reads, and the one way in which a DataFrame becomes its matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from missfit.data import cells
from missfit.data.cells import Notation
from missfit.errors import InputError, listed


@dataclass(frozen=True)
class Schema:
    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    """Each categorical column's values, most frequent first. A value's code is its place here."""
    notation: Notation
    markers: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Readings that stand for a gap, by column."""
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Origin and unit, for the columns whose digits float32 would lose: the matrix holds (x - origin) / unit."""

    @classmethod
    def of(cls, frame: pd.DataFrame, notation: Notation) -> Schema:
        categories = {}
        for name, kind in frame.dtypes.items():
            if kind.kind != "f":
                counts = frame[name].value_counts()
                counts = counts.groupby(counts.index.map(cells.key)).sum()
                categories[name] = tuple(counts.sort_values(ascending=False, kind="stable").index)
        return cls(tuple(frame.columns), categories, notation)

    @property
    def categorical(self) -> np.ndarray:
        return np.array([name in self.categories for name in self.names], dtype=bool)

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: name not in self.categories for name in self.names}

    def select(self, columns: Sequence[int] | np.ndarray) -> Schema:
        names = tuple(self.names[at] for at in columns)
        return Schema(names, {name: self.categories[name] for name in names if name in self.categories}, self.notation)

    def _codes(self, name: str, series: pd.Series) -> np.ndarray:
        known = {value: float(code) for code, value in enumerate(self.categories[name])}
        if known.keys() <= {"true", "false"}:
            known |= {digit: known[word] for digit, word in (("1", "true"), ("0", "false")) if word in known}
        rows, distinct = pd.factorize(series)
        return np.array([*(known.get(cells.key(str(value)), np.nan) for value in distinct), np.nan])[rows]

    def _numbers(self, frame: pd.DataFrame) -> np.ndarray:
        # Asking for the dtypes would take longer than scoring one row does.
        if (block := frame.to_numpy()).dtype.kind in "fiub":
            return cells.without_markers(block, self.notation)
        columns = []
        for name, series in frame.items():
            try:
                columns.append(cells.numbers(cells.from_series(series), self.notation))
            except cells.BadCell as error:
                raise InputError(f"Row {error.row + 1}, column '{name}': {error}") from None
        return np.column_stack(columns)

    def encode(self, frame: pd.DataFrame, dtype: type = np.float32) -> np.ndarray:
        """Absent columns, unseen categories and values too large to use all become NaN."""
        given = [str(name) for name in frame.columns.tolist()]
        found = cells.match_names(self.names, given)
        if not found:
            raise InputError(f"The rows have none of the model's columns ({listed(self.names, 4)}).")
        if len(set(given)) < len(given) and (twice := [name for name in found if given.count(name) > 1]):
            raise InputError(f"The rows have two columns named '{twice[0]}'.")
        values: np.ndarray = np.empty((len(frame), len(self.names)), dtype)
        values[:, [at for at, name in enumerate(self.names) if name not in found]] = np.nan
        places = [at for at, name in enumerate(self.names) if name in found and name not in self.categories]
        if places:
            sources = [found[self.names[at]] for at in places]
            block = self._numbers(frame if sources == list(range(len(given))) else frame.take(sources, axis=1))
            run = slice(places[0], places[-1] + 1) if places[-1] - places[0] < len(places) else places
            with np.errstate(over="ignore"):
                for start in range(0, len(block), 512):  # a frame lies column by column; turn it within the cache
                    part: np.ndarray = block[start : start + 512].astype(dtype)
                    part[np.isinf(part)] = np.nan
                    values[start : start + 512, run] = part
        for name in self.categories.keys() & found.keys():
            values[:, self.names.index(name)] = self._codes(name, frame.iloc[:, found[name]])
        return values
