"""One class a file format, each giving a table's cells whole or in batches."""

from __future__ import annotations

import contextlib
import csv
import gzip
import io
import itertools
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from bs4.dammit import UnicodeDammit

from missfit.data import layout
from missfit.data.cells import USUAL_GAPS
from missfit.data.files import readable
from missfit.data.limits import check_limit
from missfit.errors import InputError, listed

BLOCK = 2**22
_UNREADABLE = (pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError, OSError, UnicodeError)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InputError(f"{path.name} cannot be read: {str(error).splitlines()[0][:200]}") from None


def _unpacked(path: Path, streaming: bool) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path)  # type: ignore[return-value]
    if path.suffix.lower() != ".zip":
        check_limit(path.name, "bytes unpacked", 0 if streaming else path.stat().st_size)
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and not Path(f.filename).name.startswith(".")]
        tables = [f for f in files if not Path(f.filename).name.lower().startswith(("readme", "licen"))]
        if len(tables) != 1:
            raise InputError(f"{path.name} must hold one table, and holds: {listed(f.filename for f in files)}.")
        if tables[0].flag_bits & 1:
            raise InputError(f"{path.name} is protected by a password. Unpack it first.")
        check_limit(path.name, "bytes unpacked", 0 if streaming else tables[0].file_size)
        return archive.open(tables[0])


class Source(ABC):
    """A table in a file. Columns without a name have the name ''."""

    names: list[str]
    decimal = "."

    def __init__(self, path: Path, streaming: bool) -> None:
        self.path, self.streaming = path, streaming
        self.notes: list[str] = []
        self.verbatim: set[int] = set()
        """Columns whose cells must come as they were written, even if they look like numbers."""

    def _open(self) -> IO[bytes]:
        return _unpacked(self.path, self.streaming)

    @abstractmethod
    def _whole(self) -> pa.Table: ...

    def _batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._whole().to_batches(20_000)

    def _named(self, table: pa.Table) -> pa.Table:
        return table.rename_columns(self.names)

    def whole(self) -> pa.Table:
        with _reading(self.path):
            return self._named(self._whole())

    def batches(self) -> Iterator[pa.Table]:
        with _reading(self.path):
            for batch in self._batches():
                yield self._named(pa.table(batch))

    def place(self, record: int) -> str:
        return f"row {record + 1}"


class TextSource(Source):
    def __init__(self, path: Path, streaming: bool, expected: Sequence[str]) -> None:
        super().__init__(path, streaming)
        self._quoted = streaming  # only a quoted cell can hold a line break, and looking for those slows the parser
        head, sample, lines = self._scan()
        # A byte-order mark decides, and then this order. Statistical detectors misread a lone ° or minus sign.
        self.encoding = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"
        text = head.decode(self.encoding, errors="replace").lstrip("\ufeff")
        if "\0" in text:
            raise InputError(f"{path.name} holds binary data, not a table. Save it as UTF-8 CSV, Parquet or .xlsx.")
        self.layout = layout.settle(path.name, text, expected)
        self.names, self.decimal = self.layout.names, self.layout.decimal
        check_limit(path.name, "cells", 0 if streaming else lines * len(self.names))

    def _scan(self) -> tuple[bytes, bytes, int]:
        """The first block, the first block that shows the encoding, and the number of lines."""
        head = sample = b""
        size = lines = 0
        with self._open() as stream:
            while block := stream.read(BLOCK):
                head, self._quoted = head or block, self._quoted or b'"' in block or b"'" in block
                if not sample and not block.isascii():
                    sample = block if b"\0" in block[:100] else block + stream.readline(BLOCK)
                if not self.streaming:
                    size += len(block)
                    lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                    check_limit(self.path.name, "bytes unpacked", size)
                    check_limit(self.path.name, "rows", lines)
                elif sample:
                    break
        return head, sample or head[:4096], lines

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        with io.TextIOWrapper(self._open(), self.encoding, errors="replace") as stream:
            above = self.layout.lines_above
            lines = itertools.islice(stream, above, None)
            reader = csv.reader(lines, delimiter=self.layout.separator, quotechar=self.layout.quote)
            for row in reader:
                yield above + reader.line_num, row

    def _is_remark(self, cells: int, text: str) -> bool:
        return cells <= 1 or text.lstrip().startswith(("#", "%")) or not text.strip(self.layout.separator + " \t")

    def _skip_remarks(self, row: Any) -> str:
        if not self._is_remark(row.actual_columns, row.text):
            return "error"
        if row.text.strip(self.layout.separator + " \t%") and len(self.notes) < 3:
            self.notes.append(f"{self.path.name}: left out a line that is not a row: {row.text[:60]!r}.")
        return "skip"

    @contextlib.contextmanager
    def _arguments(self, numeric: Collection[int] = ()) -> Iterator[dict[str, Any]]:
        found = self.layout
        types = {str(at): pa.float64() if at in numeric else pa.string() for at in range(len(self.names))}
        with self._open() as stream:
            yield {
                "input_file": stream,
                "read_options": pyarrow.csv.ReadOptions(
                    skip_rows=found.lines_above, column_names=list(types), encoding=self.encoding, block_size=BLOCK
                ),
                "parse_options": pyarrow.csv.ParseOptions(
                    delimiter=found.separator,
                    quote_char=found.quote,
                    newlines_in_values=self._quoted,
                    ignore_empty_lines=len(types) > 1,  # in a single column, an empty line is a gap
                    invalid_row_handler=self._skip_remarks,
                ),
                "convert_options": pyarrow.csv.ConvertOptions(column_types=types, null_values=USUAL_GAPS),
            }

    @contextlib.contextmanager
    def _naming_the_line(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowInvalid:
            line, width = 0, len(self.names)
            with contextlib.suppress(csv.Error):
                for line, row in self._records():
                    if len(row) != width and not self._is_remark(len(row), self.layout.separator.join(row)):
                        problem = f"line {line} has {len(row)} cells, and the header has {width}"
                        raise InputError(f"{self.path.name}: {problem}. Mend that line.") from None
            if not line:
                raise InputError(f"{self.path.name} has a header but no rows.") from None
            raise

    def _named(self, table: pa.Table) -> pa.Table:
        quoted = rf"^ +{self.layout.quote}(.*){self.layout.quote} *$"
        columns = [
            pc.replace_substring_regex(column, quoted, r"\1")
            if self.layout.padded_quotes and column.type == pa.string()
            else column
            for column in table.columns
        ]
        return pa.table(columns, names=self.names)

    def _whole(self) -> pa.Table:
        # Numbers are read much quicker by the parser itself, but only text can show which cell is at fault.
        with contextlib.suppress(pa.ArrowInvalid), self._arguments(self.layout.numeric - self.verbatim) as arguments:
            return pyarrow.csv.read_csv(**arguments)
        self.notes.clear()
        with self._naming_the_line(), self._arguments() as arguments:
            return pyarrow.csv.read_csv(**arguments)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with self._naming_the_line(), self._arguments() as arguments, pyarrow.csv.open_csv(**arguments) as reader:
            yield from reader

    def place(self, record: int) -> str:
        lines = (line for line, row in self._records() if len(row) == len(self.names))
        return f"line {next(itertools.islice(lines, record, None), '?')}"


class ParquetSource(Source):
    def __init__(self, path: Path, streaming: bool) -> None:
        super().__init__(path, streaming)
        with self._open() as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            self.names = ["" if name.startswith("__index_level") else name.strip() for name in file.schema_arrow.names]
            if nested := [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]:
                raise InputError(f"{path.name}: column '{nested[0]}' holds lists or records. Give each part a column.")
            if not streaming:
                check_limit(path.name, "rows", file.metadata.num_rows)
                check_limit(path.name, "cells", file.metadata.num_rows * len(self.names))

    def _whole(self) -> pa.Table:
        with self._open() as stream:
            return pyarrow.parquet.ParquetFile(stream).read()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with self._open() as stream:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            yield from file.iter_batches(max(1000, 2**20 // len(self.names)))


class WorkbookSource(Source):
    """The first sheet that holds most of the expected names."""

    def __init__(self, path: Path, streaming: bool, expected: Sequence[str]) -> None:
        from python_calamine import CalamineError

        super().__init__(path, streaming)
        with self._open() as stream:
            with zipfile.ZipFile(stream) as archive:
                check_limit(path.name, "bytes of unpacked workbook", sum(f.file_size for f in archive.infolist()))
            try:
                book = pd.read_excel(stream, None, header=None, dtype=str, na_filter=False, engine="calamine")
            except CalamineError as error:
                raise InputError(f"{path.name} is not a workbook: {error}. An archive must end in .zip.") from None
        sheets = [sheet.fillna("").to_numpy().tolist() or [[]] for sheet in book.values()]
        rows, (at, found) = max(((rows, layout.find_header(rows, expected)) for rows in sheets), key=lambda s: s[1][1])
        self.names = layout.header_names(path.name, rows, at, found)
        self._first, self._rows = at + 1, rows[at + 1 :]

    def _whole(self) -> pa.Table:
        columns = [[row[at] or None for row in self._rows] for at in range(len(self.names))]
        return pa.table({str(at): pa.array(cells, pa.string()) for at, cells in enumerate(columns)})

    def place(self, record: int) -> str:
        return super().place(self._first + record)


def open_source(path: Path, expected: Sequence[str], streaming: bool = False) -> Source:
    with _reading(readable(path)):
        with _unpacked(path, streaming) as stream:
            signature = stream.read(4)
        source: Source
        if signature == b"PAR1":
            source = ParquetSource(path, streaming)
        elif signature == b"PK\x03\x04":
            source = WorkbookSource(path, streaming, expected)
        else:
            source = TextSource(path, streaming, expected)
    check_limit(path.name, "columns", len(source.names))
    layout.check_names(path.name, source.names, expected)
    return source
