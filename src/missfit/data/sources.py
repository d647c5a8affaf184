"""What every file format shares: unpacking, decoding, and a table's cells in batches."""

import codecs
import gzip
import io
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from missfit.data.cells import Notation, as_text
from missfit.data.limits import check_limit, check_size
from missfit.errors import InputError, listed

BLOCK = 2**22
BATCH_CELLS = 2**22
_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
# Windows-1252 would show these as `Ã¶` and the like, so they rule it out.
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xce\xd0\xd1][\x80-\xbf]|[\xe2-\xe8][\x80-\xbf]{2}")
codecs.register_error("missfit.nul", lambda error: ("\0", error.end))


def unpacked(path: Path) -> IO[bytes]:
    """An open stream of the bytes at `path`: of a plain file, of a .gz, or of the one table in a .zip."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path)  # type: ignore[return-value]
    if path.suffix.lower() != ".zip":
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        files = [f for f in archive.infolist() if not f.is_dir() and not Path(f.filename).name.startswith(".")]
        tables = [f for f in files if not Path(f.filename).name.lower().startswith(("readme", "licen"))]
        if len(tables) != 1:
            raise InputError(f"{path.name} must hold one table, and holds: {listed(f.filename for f in files)}.")
        if tables[0].flag_bits & 1:
            raise InputError(f"{path.name} is protected by a password. Unpack it first.")
        return archive.open(tables[0])


def _count(content: bytes, letter: str) -> int:
    """As `bytes.count`, in a fifth of the time."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(letter))) if ord(letter) in content else 0


def _rows_like(table: pa.Table, texts: Sequence[str]) -> np.ndarray:
    like = np.ones(len(table), bool)
    for column, text in zip(table.columns, texts, strict=False):
        if like.any():
            shown = pc.utf8_trim_whitespace(as_text(column.filter(like))).fill_null("")
            like[like] = np.asarray(pc.equal(shown, text))
    return like


@dataclass
class Source(ABC):
    """A table in a file. `expected` is the target's name in training, and the model's columns at prediction."""

    path: Path
    expected: Sequence[str]
    text: Sequence[str]
    """Columns that are known to hold categories."""
    notation: Notation
    encoding: str | None
    streaming: bool
    names: list[str] = field(init=False)
    """Columns without a name have the name ''."""
    index: Collection[str] = ()
    """Columns that pandas wrote as a frame's index."""
    notes: list[str] = field(default_factory=list)
    has_spacers = False  # whether a row of empty cells can be mere layout

    @abstractmethod
    def __post_init__(self) -> None:
        """Find the names, and settle the notation."""

    @abstractmethod
    def batches(self, numeric: Collection[int]) -> Iterator[pa.Table]:
        """The cells, and a last column with each row's number for `place`. Text in `numeric` may come as numbers."""

    def place(self, number: int) -> str:
        """Where the user finds the row that `batches` gave this `number`."""
        return f"line {number}"

    def places(self, table: pa.Table) -> Callable[[int], str]:
        """A function from a row's place in the batch `table` to its file and place in words."""
        return lambda at: f"{self.path.name}, {self.place(table.columns[-1][at].as_py())}"

    def note(self, text: str) -> None:
        """Add `text` to the notes for the user: once, though a file may be read twice."""
        if (note := f"{self.path.name}: {text}.") not in self.notes:
            self.notes.append(note)

    def left_out(self, what: str, numbers: Sequence[int] | np.ndarray) -> None:
        """Note that the rows with these `numbers`, if any, are not read, and `what` they are."""
        if len(numbers):
            self.note(f"left out {len(numbers)} {what}, from {self.place(numbers[0])}")

    def without(self, table: pa.Table, rows: np.ndarray, what: str) -> pa.Table:
        """The batch `table` less the mask `rows`, which are noted as `what`."""
        self.left_out(what, table.columns[-1].to_numpy()[rows])
        return table.filter(~rows) if rows.any() else table

    def rows_of(self, table: pa.Table, keep_blank: bool = False) -> pa.Table:
        """The batch `table` less the header's repeats, where files were joined, and blank rows, unless `keep_blank`."""
        if self.has_spacers and not keep_blank and (blank := _rows_like(table, [""] * len(self.names))).any():
            table = table.filter(~blank)
        return self.without(table, _rows_like(table, self.names), "repeat(s) of the header")

    def _decoded(self) -> Iterator[str]:
        """Text, with NUL for each byte that cannot be decoded."""
        encoding = self.encoding or "ascii"
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise InputError(f"'{encoding}' is no encoding. Give a name such as utf-8 or cp1251.") from None
        decoder = codecs.getincrementaldecoder(encoding)("missfit.nul")
        with unpacked(self.path) as stream:
            while block := stream.read(BLOCK) + stream.readline(BLOCK):
                if not (self.encoding or encoding.lower() in _UNICODE or block.isascii()):
                    allowed = _UNICODE if _UTF8_LETTER.search(block) else (*_UNICODE, "cp1252")
                    found = chardet.detect(
                        block, max_bytes=3 * BLOCK, include_encodings=allowed, no_match_encoding=None
                    )
                    encoding = found["encoding"] or "utf-8"
                    decoder = codecs.getincrementaldecoder(encoding)("missfit.nul")
                    if encoding.lower() not in _UNICODE:
                        self.note(f"read as {encoding}. If its letters look wrong, give --encoding")
                yield decoder.decode(block).replace("\ufeff", "")
        yield decoder.decode(b"", final=True)

    def blocks(self) -> Iterator[tuple[range, str]]:
        """A text file in runs of whole lines, each with its lines' numbers. Every line ends in a line feed."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        line = 1
        rest = ""
        for part in self._decoded():
            text = rest + newlines.decode(part, final=not part)
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                advice = "Mend it, give --encoding, or save the table as CSV, Parquet or .xlsx"
                raise InputError(f"{self.path.name}: line {line} holds bytes that are not text. {advice}.")
            if text and not part:
                text = text.removesuffix("\n") + "\n"
            end = text.rfind("\n") + 1
            rest = text[end:]
            check_limit(self.path.name, "characters in a line", len(rest))
            if numbers := range(line, line + _count(text.encode(), "\n")):
                yield numbers, text[:end]
            line = numbers.stop

    def check_lines(self) -> None:
        """Refuse a text file that is too large to train on, before any of it is parsed."""
        size = 0
        ends = np.zeros(2, int)
        with unpacked(self.path) as stream:
            while not self.streaming and (block := stream.read(BLOCK)):
                size += len(block)
                ends += [_count(block, end) for end in "\n\r"]
                check_size(self.path.name, int(ends.max()), len(self.names), size)
