"""Formats whose cells have types, which they keep: Parquet, workbooks and ARFF."""

import contextlib
import csv
import datetime
import itertools
import re
import zipfile
from collections.abc import Collection, Iterator
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from missfit.data import cells, layout
from missfit.data.limits import check_limit, check_size
from missfit.data.sources import BATCH_CELLS, Source, unpacked
from missfit.errors import InputError, listed

_BATCH_BYTES = 2**26
_PLAINER_TYPES = {pa.string_view(): pa.string(), pa.float16(): pa.float32()}
_SPARSE_CELLS = 10**6
_FAR_CELL = "Delete any cell far outside the table"
_BARE_FORMULA = re.compile(rb'c r="(\w+)"(?![^>]*"str")[^>]*>\s*<f\b[^>]*(/>|>[^<]*</f>)\s*(<v ?/>|<v></v>)?\s*</c>')
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ARFF_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_ARFF_VALUE = re.compile(rf"({_QUOTED})|([^,\s]++)(?! +[^,\s])|([^,\s][^,\t]*)")
_ARFF_TYPE = re.compile(rf"(?i)^(@attribute +(?:{_QUOTED}|\S+) +)(?:(integer)|date\b.*)$")


class ParquetSource(Source):
    """A Parquet file."""

    def __post_init__(self) -> None:
        with unpacked(self.path) as stream:
            self._metadata = pq.read_metadata(stream)
        schema = self._metadata.schema.to_arrow_schema()
        self.names = ["" if name.startswith("__index_level") else name.strip() for name in schema.names]
        self.index = [name for name in self.names if name in (schema.pandas_metadata or {}).get("index_columns", ())]
        self.notation = self.notation.for_file(".")
        self._schema = pa.schema(f.with_type(_PLAINER_TYPES.get(f.type, f.type)) for f in schema)
        groups = [self._metadata.row_group(at) for at in range(self._metadata.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        # One long text can stand in every row. Left in its dictionary, it is measured before it is unpacked.
        undone = {chunk.path_in_schema for chunk in chunks if "DELTA" in str(chunk.encodings)}
        texts = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
        kinds = {f.name: f.type.value_type if pa.types.is_dictionary(f.type) else f.type for f in self._schema}
        self._packed = [name for name, kind in kinds.items() if kind in texts and name not in undone]
        self._size = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
        if not self.streaming:
            check_size(self.path.name, self._metadata.num_rows, len(self.names), self._size)
            size = sum(int(sizes.sum()) for _, sizes in self._measured(self._packed))
            check_limit(self.path.name, "bytes unpacked", size)

    def _measured(self, columns: list[str] | None = None) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Batches with their text still packed, and the bytes of text in each of their rows."""
        rows = max(1, _BATCH_BYTES * self._metadata.num_rows // max(self._size, 1))
        with unpacked(self.path) as stream:
            file = pq.ParquetFile(stream, read_dictionary=self._packed, buffer_size=2**16, pre_buffer=False)
            for batch in file.iter_batches(rows, columns=columns):
                packed = (column for column in batch.select(self._packed) if pa.types.is_dictionary(column.type))
                sizes = (pc.binary_length(column.dictionary).take(column.indices).fill_null(0) for column in packed)
                yield pa.table(batch), sum(map(np.asarray, sizes), np.zeros(len(batch), int))

    def batches(self, numeric: Collection[int]) -> Iterator[pa.Table]:
        """Batches of bounded size, in the file's own types. `numeric` is not needed."""
        first = 1
        for table, sizes in self._measured():
            for part in table.to_batches(max(1, _BATCH_BYTES // sizes.max(initial=1))):
                yield pa.table(part).cast(self._schema).append_column("", [np.arange(len(part)) + first])
                first += len(part)

    def place(self, number: int) -> str:
        """The row of this `number`, in words. The first is 1."""
        return f"row {number}"


class WorkbookSource(Source):
    """The visible sheet whose header holds most of the expected names, and those with the same header."""

    has_spacers = True

    def __post_init__(self) -> None:
        with unpacked(self.path) as stream, zipfile.ZipFile(stream) as archive:
            size = sum(part.file_size for part in archive.infolist())
            check_limit(self.path.name, "bytes of unpacked workbook", size)
            try:
                stream.seek(0)
                book = CalamineWorkbook.from_filelike(stream)
                shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
                sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in shown}
            except CalamineError as error:
                advice = _FAR_CELL if "limit" in str(error) else "An archive ends in .zip"
                raise InputError(f"{self.path.name} cannot be read as a workbook: {error}. {advice}.") from None
            if far := [name for name, s in sheets.items() if s.height * s.width > max(size, _SPARSE_CELLS)]:
                raise InputError(f"{self.path.name}: sheet '{far[0]}' is vast and nearly empty. {_FAR_CELL}.")
            frames = self._tables({name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()})
            self._check_formulas(archive, frames)
        self._frame = pd.concat(frames).fillna("")
        if len(book.sheet_names) > 1:
            unread = listed(name for name in book.sheet_names if name not in frames) or "none"
            self.note(f"read the sheet(s) {listed(frames, 40)}. Not read, being hidden or of another header: {unread}")
        texts = (cell for cell in self._frame.to_numpy().flat if isinstance(cell, str))
        self.notation = self.notation.for_file(layout.decimal_mark(texts) or ".")

    def _tables(self, sheets: dict[str, list[list[Any]]]) -> dict[str, pd.DataFrame]:
        heads = {name: [[*map(str, row)] for row in rows[: layout.HEAD_ROWS]] for name, rows in sheets.items() if rows}
        headers = {name: layout.find_header(head, self.expected) for name, head in heads.items()}
        best = max(headers, key=lambda name: headers[name][1], default="")
        self.names = layout.header_names(self.path.name, heads.get(best, []), *headers.get(best, (0, 0)))
        layout.check_names(self.path.name, self.names, self.expected)
        frames = {}
        for name, (at, _) in headers.items():
            own = cells.match_names([*filter(None, self.names)], [cell.strip() for cell in heads[name][at]])
            if len(own) == layout.filled(self.names) == layout.filled(heads[name][at]):
                text = cells.match_names(self.text, heads[name][at]).values()
                if units := layout.count_units(heads[name][at + 1 :], text):
                    self.note(f"left out {units} row(s) of units, from sheet '{name}', row {at + 2}")
                frame = pd.DataFrame(sheets[name], dtype=object).iloc[at + 1 + units :]
                order = [own.get(column, position) for position, column in enumerate(self.names)]
                frames[name] = frame.reindex(columns=order).set_axis(range(len(order)), axis=1)
        return frames

    def _check_formulas(self, archive: zipfile.ZipFile, names: Collection[str]) -> None:
        """Calamine reads a formula with no stored value as an empty cell."""
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            link = next(value for tag, value in sheet.items() if tag.endswith("}id"))
            if sheet.get("name") in names and (bare := _BARE_FORMULA.search(archive.read(parts[link]))):
                place = f"{self.path.name}, sheet '{sheet.get('name')}', cell {bare[1].decode()}"
                raise InputError(f"{place} is a formula with no stored value. Save the workbook from a spreadsheet.")

    def _typed(self, column: pd.Series) -> pa.Array:
        """Numbers among text are written with the text's decimal mark, so that both read as they were meant."""
        values = [c.total_seconds() if isinstance(c, datetime.timedelta) else None if c == "" else c for c in column]
        numbers = pa.array([value if type(value) in (int, float) else None for value in values], pa.float64())
        texts = pa.array([None if type(v) in (int, float, type(None)) else str(v) for v in values], pa.string())
        if texts.null_count == len(texts):
            return numbers
        return pc.coalesce(texts, pc.replace_substring(cells.as_text(numbers), ".", self.notation.mark))

    def batches(self, numeric: Collection[int]) -> Iterator[pa.Table]:
        """One batch of all the sheets that are read. `numeric` is not needed."""
        columns = [self._typed(column) for _, column in self._frame.items()]
        yield pa.table([*columns, np.arange(len(self._frame))], names=[*self.names, ""])

    def place(self, number: int) -> str:
        """The sheet and row of the batch's row `number`, in words."""
        sheet, row = self._frame.index[number]
        return f"sheet '{sheet}', row {row + 1}"


class ArffSource(Source):
    """Weka's format. A nominal attribute is a category, even if its values are numbers."""

    def __post_init__(self) -> None:
        self._line = 0
        with self._naming_the_line():
            content = arff.load(self._lines(), return_type=arff.DENSE_GEN)
        self.names = [name for name, _ in content["attributes"]]
        category = pa.dictionary(pa.int32(), pa.string())
        types = {"REAL": pa.float64(), "NUMERIC": pa.float64(), "STRING": pa.string()}
        self._types = [*(types.get(str(kind), category) for _, kind in content["attributes"]), pa.int64()]
        self._rows = ([*row, self._line] for row in content["data"])
        self.notation = self.notation.for_file(".")
        self.check_lines()

    @contextlib.contextmanager
    def _naming_the_line(self) -> Iterator[None]:
        try:
            yield
        except (arff.ArffException, ValueError, csv.Error) as error:
            problem = f"{self.path.name}: line {self._line} is not valid ARFF ({type(error).__name__}). Mend that line."
            raise (error if isinstance(error, InputError) else InputError(problem)) from None

    def _lines(self) -> Iterator[str]:
        """The library knows no comments after a value, tabs or dates, and it cuts `integer` 1.5 to 1."""
        for numbers, text in self.blocks():
            for number, written in zip(numbers, text.split("\n"), strict=False):
                self._line = number
                line = (_ARFF_COMMENT.sub(r"\1", written) if "%" in written else written).strip()
                if line.startswith("@"):
                    line = _ARFF_TYPE.sub(lambda m: m[1] + ("real" if m[2] else "string"), line.replace("\t", " "))
                elif " " in line or "\t" in line:
                    line = ",".join(quoted or word or repr(words) for quoted, word, words in _ARFF_VALUE.findall(line))
                yield line

    def batches(self, numeric: Collection[int]) -> Iterator[pa.Table]:
        """Batches of bounded size, in the attributes' types. `numeric` is not needed. They can be read only once."""
        with self._naming_the_line():
            while rows := list(itertools.islice(self._rows, BATCH_CELLS // len(self._types))):
                yield pa.table([*map(pa.array, zip(*rows, strict=True), self._types)], names=[*self.names, ""])
