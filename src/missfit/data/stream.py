"""A file to score, in batches of bounded size."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from missfit.data import cells
from missfit.data.cells import Cells, Notation
from missfit.data.layout import is_number
from missfit.data.reading import blank_rows, keep_rows, typed
from missfit.data.sources import open_source
from missfit.errors import InputError

_TOTALS = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|average|mean", re.IGNORECASE)


class Stream:
    """It needs no labels, so units and totals rows are known by their look."""

    def __init__(
        self,
        path: Path,
        numeric: Mapping[str, bool],
        notation: Notation,
        extra: Sequence[str] = (),
        encoding: str | None = None,
    ) -> None:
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
        keep = np.ones(len(table), bool) if only_sensors else ~blank_rows(table)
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
            kept, place = keep_rows(self._source, table, self._rows_to_score(table, first, following is None), first)
            first, rows = first + len(table), rows + len(kept)
            if len(kept):
                columns = {name: kept.column(at) for name, at in self._found.items()}
                frame = typed(columns, self._numeric, self._notation, place).frame
                yield frame, {name: kept.column(at) for name, at in self._extra.items()}
        if not rows:
            raise InputError(f"{self._source.path.name} has a header but no rows.")
