"""From a file's cells to a typed DataFrame: numbers as float64, everything else as trimmed text."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from missfit.data import cells
from missfit.data.cells import Cells, Notation
from missfit.data.layout import is_number
from missfit.data.sources import Source, open_source
from missfit.errors import InputError, nearest_names

_TOTALS = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|average|mean", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    too_large: dict[str, int] = field(default_factory=dict)
    """Cells such as `inf` and `1e39`, by column. They are gaps in the frame."""
    notes: list[str] = field(default_factory=list)


def typed(
    columns: Mapping[str, Cells],
    numeric: Mapping[str, bool],
    notation: Notation,
    place: Callable[[int], str],
    unused: Collection[str] = (),
) -> Table:
    """Columns not in `numeric` get the type that their cells show. A bad cell makes an `unused` one text."""

    def convert(name: str) -> tuple[np.ndarray | pd.Series, int]:
        column = columns[name]
        if not (numeric[name] if name in numeric else cells.looks_numeric(column, notation)):
            return cells.text(column, notation), 0
        try:
            values = cells.numbers(column, notation)
        except cells.BadCell as error:
            if name in unused:
                return cells.text(column, notation), 0
            raise InputError(f"{place(error.row)}, column '{name}': {error}") from None
        except pa.ArrowException:
            raise InputError(f"{place(0)}, column '{name}': expected numbers, got {column.type}.") from None
        large = np.abs(values) > cells.LARGEST
        count = int(np.count_nonzero(large))
        return (np.where(large, np.nan, values) if count else values), count

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        converted = dict(zip(columns, pool.map(convert, columns), strict=True))
    frame = pd.DataFrame({name: values for name, (values, _) in converted.items()}, copy=False)
    return Table(frame, {name: count for name, (_, count) in converted.items() if count})


def find_column(name: str, names: Sequence[str], where: str) -> str:
    found = cells.match_names([name], names)
    if not found:
        raise InputError(f"{where} has no column '{name}'. {nearest_names(name, filter(None, names))}")
    return names[found[name]]


def _blank(table: pa.Table) -> np.ndarray:
    rows = np.arange(len(table))
    for column in table.columns:
        if len(rows):
            shown = pc.utf8_trim_whitespace(cells.as_text(column if len(rows) == len(table) else column.take(rows)))
            rows = rows[np.asarray(pc.equal(shown, "").fill_null(True))]
    blank = np.zeros(len(table), bool)
    blank[rows] = True
    return blank


def _keep(source: Source, table: pa.Table, keep: np.ndarray, first: int) -> tuple[pa.Table, Callable[[int], str]]:
    records = np.flatnonzero(keep) + first
    return table if keep.all() else table.filter(keep), lambda at: f"{source.path.name}, {source.place(records[at])}"


def read_labelled(
    path: Path,
    target: str | None,
    notation: Notation,
    text: Collection[str] = (),
    unused: Callable[[str], bool] = lambda name: False,
    numeric: Mapping[str, bool] | None = None,
) -> Table:
    """The rows that have a label. Without a target, it is the column `class`, or else the last; it comes last.

    `text` names columns to read as text; `numeric` gives a test file the training file's names and types.
    """
    source = open_source(path, [target] if target else [])
    names = source.names
    named = [name for name in names if name]
    target = find_column(target or ("class" if "class" in named else named[-1]), names, path.name)
    notation = replace(notation, seen=source.decimal)
    kinds = {**(numeric or {}), **dict.fromkeys([*text, target], False)}
    found = cells.match_names(list(kinds), names)
    source.verbatim = (
        {at for name, at in found.items() if not kinds[name]} if notation.mark == "." else set(range(len(names)))
    )
    table = source.whole()
    label = table.column(names.index(target))
    labels = cells.text(label, notation.for_labels)
    keep = labels.notna().to_numpy()
    notes = [*source.notes]
    if unlabelled := np.flatnonzero(~keep)[~_blank(table.filter(~keep))].tolist():
        notes.append(
            f"{path.name}: left out {len(unlabelled)} row(s) with no label, from {source.place(unlabelled[0])}."
        )
    repeated = np.asarray(pc.equal(cells.as_text(label), target).fill_null(False))
    for at in np.flatnonzero(repeated)[:1000]:
        if [str(column[at].as_py() or "").strip() for column in table.columns] != names:
            repeated[:] = False
            break
    if repeated.any():
        notes.append(f"{path.name}: left out {repeated.sum()} repeat(s) of the header.")
    table, place = _keep(source, table, keep & ~repeated, 0)
    if not len(table):
        raise InputError(f"{path.name} has no rows with a label in '{target}'.")
    for at, name in enumerate(names):
        if not name and not _blank(table.select([at])).all():
            notes.append(f"{path.name}: left out column {at + 1}, which has no name.")
    # A test file's columns take the training file's spelling.
    spelt = names.copy()
    for name, at in cells.match_names(list(numeric or ()), names).items():
        spelt[at] = name
    order = sorted((at for at, name in enumerate(names) if name), key=lambda at: names[at] == target)
    columns = {spelt[at]: table.column(at) for at in order}
    kinds = {spelt[at]: kinds[name] for name, at in found.items()}
    read = typed(columns, kinds, notation, place, set(filter(unused, columns)))
    read.frame[spelt[order[-1]]] = labels[keep & ~repeated].array
    return replace(read, notes=notes)


class Stream:
    """A file to score, in batches of bounded size. It needs no labels."""

    def __init__(self, path: Path, numeric: Mapping[str, bool], notation: Notation, extra: Sequence[str] = ()) -> None:
        """`numeric` lists the model's columns. Those in `extra` come along as they are, where the file has them."""
        self._source = source = open_source(path, list(numeric), streaming=True)
        self._numeric, self._notation = numeric, replace(notation, seen=source.decimal)
        self._found = cells.match_names(list(numeric), source.names)
        self._extra = cells.match_names(extra, source.names)
        self.names, self.notes = source.names, source.notes
        self.absent = [name for name in numeric if name not in self._found]

    def _is_units(self, row: list[str], table: pa.Table) -> bool:
        gaps = cells.NUMBER_GAPS + self._notation.own_gaps
        numeric = {at for name, at in self._found.items() if self._numeric[name]}
        words = [row[at] for at in numeric if cells.key(row[at]) not in gaps]
        others = {at: cell for at, cell in enumerate(row) if at not in numeric and any(map(str.isalnum, cell))}
        if not words or any(map(is_number, row)):
            return False
        # A real row with faulty readings shows itself by an identifier, or by a category or label that comes again.
        real = [
            any(map(str.isdigit, cell)) or pc.sum(pc.equal(cells.as_text(table.column(at)), cell)).as_py() > 1
            for at, cell in others.items()
        ]
        return len(set(words)) > 1 and not any(real) if others else len(words) > len(numeric) / 2 and len(row) > 1

    def _is_totals(self, row: list[str]) -> bool:
        words = [cell for cell in row if cell and not is_number(cell)]
        return len(words) == 1 and bool(_TOTALS.fullmatch(words[0].rstrip(":"))) and words[0] == next(filter(None, row))

    def _rows_to_score(self, table: pa.Table, first: int, last: bool) -> np.ndarray:
        # In a file of sensors alone, a row of empty cells is a machine whose sensors are all dead.
        only_sensors = len(self._found) == len([name for name in self.names if name])
        keep = np.ones(len(table), bool) if only_sensors else ~_blank(table)
        ends = np.flatnonzero(keep)
        for kind, applies, rows, test in (
            ("units", first == 0, ends[:1], lambda row: self._is_units(row, table)),
            ("totals", last, ends[-1:], self._is_totals),
        ):
            for at in rows if applies else ():
                values = (column[at].as_py() for column in table.columns)
                if test(["" if value is None else str(value).strip() for value in values]):
                    keep[at] = False
                    self.notes.append(
                        f"{self._source.path.name}: left out a {kind} row, {self._source.place(first + at)}."
                    )
        return keep

    def __iter__(self) -> Iterator[tuple[pd.DataFrame, dict[str, Cells]]]:
        first = rows = 0
        batches = self._source.batches()
        following = next(batches, None)
        while (table := following) is not None:
            following = next(batches, None)
            kept, place = _keep(self._source, table, self._rows_to_score(table, first, following is None), first)
            first, rows = first + len(table), rows + len(kept)
            if len(kept):
                columns = {name: kept.column(at) for name, at in self._found.items()}
                frame = typed(columns, self._numeric, self._notation, place).frame
                yield frame, {name: kept.column(at) for name, at in self._extra.items()}
        if not rows:
            raise InputError(f"{self._source.path.name} has a header but no rows.")
