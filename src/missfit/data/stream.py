"""A file to score, in batches of bounded size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from missfit.data.cells import Cells, Notation, match_names
from missfit.data.reading import naming_damage, open_source, typed
from missfit.data.sources import BATCH_CELLS
from missfit.errors import InputError


class Stream:
    """The file at `path`, as pairs of a frame of the model's columns and a dict of the `extra` ones that it has.

    `numeric` says, for each of the model's columns, whether it holds numbers. Extra columns come along as they are.
    `names` lists the file's columns, and `absent` the model's that it lacks.
    """

    def __init__(
        self,
        path: Path,
        numeric: Mapping[str, bool],
        notation: Notation,
        extra: Sequence[str] = (),
        encoding: str | None = None,
    ) -> None:
        text = [name for name, number in numeric.items() if not number]
        self._source = open_source(path, list(numeric), text, notation, encoding, streaming=True)
        self._numeric = numeric
        self.names = self._source.names
        self.notes = self._source.notes
        self.name = path.name
        self.notation = self._source.notation
        self.place: Callable[[int], str] = str
        """Says where a row of the last batch stands in the file."""
        self._found = match_names(list(numeric), self.names)
        self._extra = match_names(extra, self.names)
        self.absent = [name for name in numeric if name not in self._found]

    def __iter__(self) -> Iterator[tuple[pd.DataFrame, dict[str, Cells]]]:
        source = self._source
        # In a file of sensors alone, a row of empty cells is a machine whose sensors are all dead.
        only_sensors = len(self._found) == len([name for name in self.names if name])
        numeric = {at for name, at in self._found.items() if self._numeric[name]} - {*self._extra.values()}
        rows = None
        with naming_damage(source.path):
            for table in source.batches(numeric):
                kept = source.rows_of(table, keep_blank=only_sensors)
                for rows in filter(len, map(pa.table, kept.to_batches(BATCH_CELLS // len(self._numeric)))):
                    columns = {name: rows.column(at) for name, at in self._found.items()}
                    self.place = source.places(rows)
                    frame = typed(columns, self._numeric, source.notation, self.place).frame
                    yield frame, {name: rows.column(at) for name, at in self._extra.items()}
        if rows is None:
            raise InputError(f"{source.path.name} has a header but no rows.")
