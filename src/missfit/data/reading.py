"""From a file's cells to a typed DataFrame: numbers as float64, everything else as trimmed text."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import cpu_count

from missfit.data import cells
from missfit.data.cells import Cells, Notation
from missfit.data.delimited import DelimitedSource
from missfit.data.files import readable
from missfit.data.layout import check_names
from missfit.data.limits import check_limit
from missfit.data.sources import Source, unpacked
from missfit.data.typed_formats import ArffSource, ParquetSource, WorkbookSource
from missfit.errors import InputError, nearest_names

_SIGNATURES: dict[bytes, type[Source]] = {
    b"PAR1": ParquetSource,
    b"PK\x03\x04": WorkbookSource,
    rb"(?is).*[\r\n][ \t]*@attribute\s": ArffSource,
}
_SIGNATURE_BYTES = 2**17
_REASON_LENGTH = 200
"""A library's error message is cut to so many characters."""


@dataclass(frozen=True)
class Table:
    """A file's rows as numbers and text, and what reading them showed."""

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
    """The table of `columns`, read under `notation`. `numeric` says which hold numbers; the others' cells decide.

    A bad cell makes an `unused` column text. Elsewhere it raises an InputError, in which `place` names its row.
    """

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

    with ThreadPoolExecutor(cpu_count()) as pool:
        converted = dict(zip(columns, pool.map(convert, columns), strict=True))
    frame = pd.DataFrame({name: values for name, (values, _) in converted.items()}, copy=False)
    return Table(frame, {name: count for name, (_, count) in converted.items() if count})


def find_column(name: str, names: Sequence[str], where: str) -> str:
    """`name`, as `names` spell it. If it is not there, raises an InputError that names the table `where`."""
    found = cells.match_names([name], names)
    if not found:
        raise InputError(f"{where} has no column '{name}'. {nearest_names(name, filter(None, names))}")
    return names[found[name]]


@contextlib.contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """A block in which the libraries' errors on the damaged file `path` become InputError."""
    try:
        yield
    except (pa.ArrowException, zipfile.BadZipFile, zlib.error, EOFError, OSError, UnicodeError) as error:
        raise InputError(f"{path.name} cannot be read: {str(error).splitlines()[0][:_REASON_LENGTH]}") from None


def open_source(
    path: Path, wanted: Sequence[str], text: Sequence[str], notation: Notation, encoding: str | None, streaming: bool
) -> Source:
    """The table at `path`, of any format, under the header that holds most of the `wanted` names.

    The other arguments are those of `Source`. Raises InputError if the file or its header cannot be used.
    """
    pa.set_cpu_count(min(pa.cpu_count(), cpu_count()))  # Arrow counts the host's cores, and joblib a container's quota
    with naming_damage(readable(path)), unpacked(path) as stream:
        head = stream.read(_SIGNATURE_BYTES).replace(b"\0", b"")
        kind = next((kind for signature, kind in _SIGNATURES.items() if re.match(signature, head)), DelimitedSource)
        source = kind(path, wanted, text, notation, encoding, streaming)
    check_limit(path.name, "columns", len(source.names))
    check_names(path.name, source.names, wanted)
    return source


def read_labelled(
    path: Path,
    target: str | None,
    notation: Notation,
    text: Collection[str] = (),
    unused: Callable[[str], bool] = lambda name: False,
    numeric: Mapping[str, bool] | None = None,
    encoding: str | None = None,
    asked: Collection[str] = (),
    what: str = "label",
) -> Table:
    """The rows at `path` that have a label. Without a `target`, it is the column `class`, or the last; it comes last.

    `text` names columns to read as text; `numeric` gives a test file the training file's names and types.
    A frame's index of numbers is left out, unless one of these or `asked` names it. `unused` tells the columns
    whose bad cells do not matter. `what` is the messages' word for a label: a log's rows need a machine instead.
    """
    wanted = [target] if target else []
    source = open_source(path, wanted, [*text, *wanted], notation, encoding, streaming=False)
    names = source.names
    named = [name for name in names if name and name not in source.index]
    target = find_column(target or ("class" if "class" in named else named[-1]), names, path.name)
    kinds = {**(numeric or {}), **dict.fromkeys([*text, target], False)}
    found = cells.match_names(list(kinds), names)
    with naming_damage(path):
        batches = list(source.batches({*range(len(names))} - {at for name, at in found.items() if not kinds[name]}))
        if any(batch.schema != batches[0].schema for batch in batches):
            batches = list(source.batches(numeric=()))
    if not batches:
        raise InputError(f"{path.name} has a header but no rows.")
    table = source.rows_of(pa.concat_tables(batches))
    labels = cells.text(table.column(names.index(target)), source.notation.for_labels)
    table = source.without(table, labels.isna().to_numpy(), f"row(s) with no {what}")
    if not len(table):
        raise InputError(f"{path.name} has no rows with a {what} in '{target}'.")
    # A test file's columns take the training file's spelling.
    spelt = {at: name for name, at in cells.match_names(list(numeric or ()), names).items()}
    needed = cells.match_names([*kinds, *asked], names).values()
    columns = {}
    for at, name in sorted(enumerate(names), key=lambda column: column[1] == target):
        column = table.column(at)
        if pa.types.is_nested(column.type) and not unused(name):
            raise InputError(f"{path.name}: column '{name}' holds lists or records. Name it under --ignore.")
        if name in source.index and cells.holds_numbers(column) and at not in needed and not unused(name):
            source.note(f"left out '{name}', which is the frame's index")
        elif name:
            columns[spelt.get(at, name)] = column
        elif cells.text(column, source.notation).notna().any():
            source.note(f"left out column {at + 1}, which has no name")
    kinds = {spelt.get(at, names[at]): kinds[name] for name, at in found.items()}
    read = typed(columns, kinds, source.notation, source.places(table), set(filter(unused, columns)))
    read.frame[list(columns)[-1]] = labels.dropna().array
    return replace(read, notes=source.notes, notation=replace(source.notation, seen="."))
