"""Tables as separated text. Each line is a row, part of a quoted cell, a noted remark or an error."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
from joblib import cpu_count

from missfit.data import layout
from missfit.data.cells import USUAL_GAPS, match_names, number_pattern
from missfit.data.sources import Source
from missfit.errors import InputError

_PLAIN = re.compile("|".join([number_pattern(".", grouped=False), *(f"{re.escape(gap)}$" for gap in USUAL_GAPS)]))
_PROSE = re.compile(r"\W*$|.*[^\W\d]: |\W*(\S+ +)?[^\W\d]+ +\S+ +\S")
_LONGEST_WAIT = 2**24  # characters; a quote that is still open then is a stray one, or an inch mark
_CACHED_BYTES = 2**20  # numbers are converted a tenth quicker from a piece that fits the cache
_OPEN_QUOTE = "opens a quote that takes in the rows below it"


class DelimitedSource(Source):
    """CSV and its relatives."""

    has_spacers = True

    def __post_init__(self) -> None:
        head = next(self.blocks(), (None, ""))[1].split("\n", layout.HEAD_ROWS)[:-1]
        self._separator = max(",;\t|", key=lambda separator: self._fit(head, separator))
        rows, ends = self._split(head, self._separator)
        at, found = layout.find_header(rows, self.expected)
        names = layout.header_names(self.path.name, rows, at, found)
        below = rows[at + 1 :]
        width = layout.usual_width(below) or len(names)
        # A trailing separator on the header alone, or on the rows alone, makes their widths differ.
        if not any(layout.filled(row[min(width, len(names)) :]) for row in [names, *below]):
            names = (names + [""] * width)[:width]
        self.names = names
        self._least = len(names) - (names[width:] == ["Comment"])  # LabVIEW writes that cell only where it has one
        self._check_quotes(head[ends[at] : ends[at + 1]], ends[at] + 1, width)
        units = layout.count_units(below, match_names(self.text, names).values())
        self.left_out("line(s) of units", [end + 1 for end in ends[at + 1 : at + 1 + units]])
        self._lines_above = ends[at + 1 + units]
        mark = layout.decimal_mark(itertools.chain(*below))
        self.notation = self.notation.for_file(mark or ("" if self._separator == ";" else "."))
        first = zip(*(row for row in below[units : units + layout.FIRST_ROWS] if len(row) == len(names)), strict=True)
        self._plain = {at for at, cells in enumerate(first) if any(cells) and all(map(_PLAIN.match, cells))}
        self.check_lines()

    def _split(self, lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
        """The rows, and the number of lines before each row and after the last."""
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
        rows, ends = [], [0]
        with contextlib.suppress(csv.Error):  # a later pass names the line
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        return rows or [[]], ends

    def _fit(self, head: list[str], separator: str) -> tuple[int, int, bool]:
        """How well a separator gives a header with the expected names."""
        if separator not in ",;" and not any(separator in line for line in head):
            return 0, 0, False
        rows, _ = self._split(head, separator)
        at, found = layout.find_header(rows, self.expected)
        return found, len(rows[at]), len(rows[at]) == layout.usual_width(rows)

    def _bad_line(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path.name}: line {line} {problem}. Mend that line.")

    def _check_quotes(self, lines: list[str], first: int, width: int) -> None:
        """A quoted cell may hold line breaks, but not lines that are rows themselves."""
        if len(lines) > 1 and sum(line.count(self._separator) >= width - 1 for line in lines) > 1:
            raise self._bad_line(first, _OPEN_QUOTE)

    def _is_remark(self, row: list[str]) -> bool:
        """For a line of the wrong width. In training, a lone cell is also a row with no label."""
        if row[0].startswith(("#", "%")):
            return len(row) < self._least - 1 or not any(map(layout.is_number, row))
        lone = len(row) == 1 and sum(map(row[0].count, ",;\t|")) < max(self._least - 1, 1)
        return lone and (not self.streaming or bool(_PROSE.match(row[0])))

    def _tidied(self, text: str, first: int) -> tuple[str, list[int]]:
        """A block's rows alone, and their lines' numbers."""
        lines = list(io.StringIO(text))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        tidy = io.StringIO()
        writer = csv.writer(tidy, delimiter=self._separator)
        width = len(self.names)
        numbers, remarks = [], []
        while (start := reader.line_num) < len(lines):
            try:
                row = next(reader) or [""]
            except csv.Error:
                raise self._bad_line(first + start, f"{_OPEN_QUOTE}, or has too long a cell") from None
            self._check_quotes(lines[start : reader.line_num], first + start, self._least)
            if self._least <= len(row) <= width:
                writer.writerow(row + [""] * (width - len(row)))
                numbers.append(first + start)
            elif reader.line_num > start + 1:
                raise self._bad_line(first + start, _OPEN_QUOTE)
            elif layout.filled(row):
                if not self._is_remark(row):
                    raise self._bad_line(first + start, f"has {len(row)} cells, and the header has {width}")
                remarks.append(first + start)
        self.left_out("line(s) of remarks", remarks)
        return tidy.getvalue(), numbers

    def _parsed(self, text: str, numeric: Collection[int]) -> pa.Table:
        types = {str(at): pa.float64() if at in numeric else pa.string() for at in range(len(self.names))}
        size = _CACHED_BYTES if numeric and not self.streaming else 4 * len(text) + 1  # all of it, in UTF-8
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(text.encode() or b"\n"),
                pyarrow.csv.ReadOptions(column_names=list(types), block_size=size, use_threads=self.streaming),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values='"' in text),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=USUAL_GAPS),
            )
        except pa.ArrowInvalid:
            if not numeric:
                raise
        # Numbers are read much quicker by the parser itself, but only text can show which cell is at fault.
        return self._parsed(text, ())

    def _batch(self, block: tuple[range, str], numeric: Collection[int]) -> pa.Table:
        lines, text = block
        above = len(range(lines.start, min(self._lines_above + 1, lines.stop)))
        text = text.split("\n", above)[-1]
        # Arrow is quick, but misses a quote after a space. The line numbers fit only if each line gave one row.
        if '"' not in text or f'{self._separator} "' not in text:
            with contextlib.suppress(pa.ArrowInvalid):
                return self._parsed(text, numeric).append_column("", [np.arange(lines.start + above, lines.stop)])
        text, numbers = self._tidied(text, lines.start + above)
        return self._parsed(text, numeric).append_column("", [np.array(numbers, int)])

    def _closed_blocks(self) -> Iterator[tuple[range, str]]:
        """Blocks that do not end inside a quoted cell."""
        blocks = self.blocks()
        for lines, text in blocks:
            while '"' in text and text.count('"') % 2 and len(text) < _LONGEST_WAIT and (more := next(blocks, None)):
                lines = range(lines.start, more[0].stop)
                text += more[1]
            yield lines, text

    def batches(self, numeric: Collection[int]) -> Iterator[pa.Table]:
        """A batch for each block of lines. Columns at the places `numeric` may come as numbers; the rest are text."""
        plain = self._plain.intersection(numeric if self.notation.mark == "." else ())
        with ThreadPoolExecutor(cpu_count()) as pool:
            yield from (map if self.streaming else pool.map)(lambda b: self._batch(b, plain), self._closed_blocks())
