"""From a file's cells to a typed DataFrame: numbers as float64, everything else as trimmed text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from missfit.data import cells
from missfit.data.cells import Cells, Notation
from missfit.data.sources import Source, open_source
from missfit.errors import InputError, nearest_names


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    too_large: dict[str, int] = field(default_factory=dict)
    """Cells such as `inf` and `1e39`, by column. They are gaps in the frame."""
    notes: list[str] = field(default_factory=list)
    notation: Notation = field(default_factory=Notation)
    """The user's gap markers and decimal mark, in the form in which later files are to be read."""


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


def blank_rows(table: pa.Table) -> np.ndarray:
    rows = np.arange(len(table))
    for column in table.columns:
        if len(rows):
            shown = pc.utf8_trim_whitespace(cells.as_text(column if len(rows) == len(table) else column.take(rows)))
            rows = rows[np.asarray(pc.equal(shown, "").fill_null(True))]
    blank = np.zeros(len(table), bool)
    blank[rows] = True
    return blank


def keep_rows(source: Source, table: pa.Table, keep: np.ndarray, first: int) -> tuple[pa.Table, Callable[[int], str]]:
    records = np.flatnonzero(keep) + first
    return table if keep.all() else table.filter(keep), lambda at: f"{source.path.name}, {source.place(records[at])}"


def _labelled_rows(source: Source, table: pa.Table, labels: pd.Series, target: str) -> np.ndarray:
    """Leaves out rows with no label, and repeats of the header where files were joined."""
    file, keep = source.path.name, labels.notna().to_numpy()
    if unlabelled := np.flatnonzero(~keep)[~blank_rows(table.filter(~keep))].tolist():
        first = source.place(unlabelled[0])
        source.notes.append(f"{file}: left out {len(unlabelled)} row(s) with no label, from {first}.")
    repeats = labels.eq(target).to_numpy()
    if (
        repeats.any()
        and [str(column[repeats.argmax()].as_py() or "").strip() for column in table.columns] == source.names
    ):
        source.notes.append(f"{file}: left out {repeats.sum()} repeat(s) of the header.")
        keep = keep & ~repeats
    if not keep.any():
        raise InputError(f"{file} has no rows with a label in '{target}'.")
    return keep


def read_labelled(
    path: Path,
    target: str | None,
    notation: Notation,
    text: Collection[str] = (),
    unused: Callable[[str], bool] = lambda name: False,
    numeric: Mapping[str, bool] | None = None,
    encoding: str | None = None,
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
    labels = cells.text(table.column(names.index(target)), notation.for_labels)
    keep = _labelled_rows(source, table, labels, target)
    table, place = keep_rows(source, table, keep, 0)
    for at, name in enumerate(names):
        if not name and not blank_rows(table.select([at])).all():
            source.notes.append(f"{path.name}: left out column {at + 1}, which has no name.")
    # A test file's columns take the training file's spelling.
    spelt = names.copy()
    for name, at in cells.match_names(list(numeric or ()), names).items():
        spelt[at] = name
    order = sorted((at for at, name in enumerate(names) if name), key=lambda at: names[at] == target)
    columns = {spelt[at]: table.column(at) for at in order}
    kinds = {spelt[at]: kinds[name] for name, at in found.items()}
    read = typed(columns, kinds, notation, place, set(filter(unused, columns)))
    read.frame[spelt[order[-1]]] = labels[keep].array
    return replace(read, notes=source.notes, notation=replace(notation, seen="."))
