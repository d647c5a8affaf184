"""Settles the separator, the decimal mark and the header of a text table from its first lines."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from missfit.data.cells import USUAL_GAPS, key, number_pattern
from missfit.errors import InputError, listed, nearest_names

SEPARATORS = ",;\t|"
_DOT, _COMMA = (re.compile(number_pattern(mark, grouped=True)) for mark in ".,")
_PLAIN = re.compile("|".join([number_pattern(".", grouped=False), *(f"{re.escape(gap)}$" for gap in USUAL_GAPS)]))
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    lines_above: int
    """Lines before the first row of data."""
    separator: str = ","
    quote: str = '"'
    decimal: str = "."
    numeric: frozenset[int] = frozenset()
    """Columns whose first rows hold plain numbers and nothing else."""
    padded_quotes: bool = False
    """Whether a space stands before opening quotes, which the parser then takes for part of the cell."""


def is_number(cell: str) -> bool:
    return bool(_DOT.match(cell.strip()) or _COMMA.match(cell.strip()))


def decimal_mark(rows: Sequence[Sequence[str]], separator: str) -> str:
    """The mark that most cells prove: `7,5` proves a comma, `1,234` nothing. Unproven, semicolons leave it open."""
    cells = itertools.islice((cell.strip() for row in rows for cell in row if "," in cell or "." in cell), 2000)
    lead = sum(bool(_COMMA.match(cell)) - bool(_DOT.match(cell)) for cell in cells)
    return "," if lead > 0 else "" if not lead and separator == ";" else "."


def _filled(row: Sequence[str]) -> int:
    return len(row) - [*map(str.strip, row)].count("")


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths, key=lambda width: widths[width] * width, default=0)


def _reads_as_data(row: Sequence[str]) -> bool:
    """Numbers can be column names, but then they are distinct whole numbers."""
    found = [cell.strip() for cell in row if is_number(cell)]
    return len(found) > len(row) / 2 and (len(set(found)) < len(found) or not all(map(str.isdigit, found)))


def _only_here(names: set[str], below: Sequence[Sequence[str]]) -> bool:
    """A word that no later row holds is a name, even among numbers; a label would come again."""
    return not any(map(is_number, names)) and not any(
        key(cell) in names for row in below[:200] for cell in row if not is_number(cell)
    )


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> tuple[int, int]:
    """The row that holds most of the expected names and how many it holds; with none, the first full row."""
    wanted, width = {key(name) for name in expected}, _usual_width(rows)
    full = [at for at, row in enumerate(rows[:200]) if len(row) >= width - 1 and _filled(row) > (width - 1) / 2]
    best = (full[0] if full else 0, 0)
    for at in full:
        held = wanted.intersection(map(key, rows[at]))
        found = len(held)
        if found > best[1] and (found > 1 or not _reads_as_data(rows[at]) or _only_here(held, rows[at + 1 :])):
            best = (at, found)
        if found == len(wanted) or _reads_as_data(rows[at]):
            break
    return best


def check_names(file: str, names: Sequence[str], expected: Sequence[str]) -> None:
    if expected and not {key(name) for name in names} & {key(name) for name in expected}:
        if len(expected) == 1:
            raise InputError(f"{file} has no column '{expected[0]}'. {nearest_names(expected[0], names)}")
        raise InputError(f"{file} has none of the model's columns ({listed(expected, 4)}). It has: {listed(names, 4)}.")
    if twice := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise InputError(f"{file} has two columns named '{twice[0]}'. Rename one of them.")


def header_names(file: str, rows: Sequence[Sequence[str]], at: int, found: int) -> list[str]:
    if not any(map(_filled, rows)):
        raise InputError(f"{file} is empty.")
    header = rows[at]
    below = [row for row in rows[at + 1 : at + 20] if len(row) == len(header)]
    numeric = [column for column, cell in enumerate(header) if is_number(cell) and not cell.strip().isdigit()]
    like_below = any(is_number(row[column]) for row in below for column in numeric)
    if not found and (_reads_as_data(header) or like_below):
        raise InputError(f"{file} has no header: its first row holds values. Add a line of column names above them.")
    return [cell.strip() for cell in header]


def _arff_layout(header: str, rows: str) -> Layout:
    lines = header.splitlines()
    names = ["".join(found.groups("")) for line in lines if (found := _ATTRIBUTE.match(line))]
    quote = "'" if re.search(r"(?m)^[^%\n]*'", rows) else '"'
    return Layout(names, len(lines) + 1, quote=quote, padded_quotes=f", {quote}" in rows)


def settle(file: str, head: str, expected: Sequence[str]) -> Layout:
    """`expected` is the target's name in training, and the model's columns at prediction."""
    if "@" in head and (data := re.search(r"(?im)^[ \t]*@data\s*$", head)):
        return _arff_layout(head[: data.start()], head[data.end() :])
    lines = list(itertools.islice(io.StringIO(head, newline=None), 300))
    readings = []
    for separator in [each for each in SEPARATORS if each in ",;" or any(each in line for line in lines)]:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            numbered = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        rows = [row for row, _ in numbered] or [[]]
        at, found = find_header(rows, expected)
        readings.append(
            (
                (found, len(rows[at]), len(rows[at]) == _usual_width(rows)),
                separator,
                rows,
                at,
                numbered[at][1] if numbered else 0,
            )
        )
    if not readings:
        raise InputError(f"{file} is not a table: its lines do not split into cells.")
    (found, *_), separator, rows, at, lines_above = max(readings, key=lambda reading: reading[0])
    names = header_names(file, rows, at, found)
    # A trailing separator on the header alone, or on the rows alone, makes their widths differ.
    width = _usual_width(rows[at + 1 :])
    if width > len(names) and not any(_filled(row[len(names) :]) for row in rows[at + 1 :]):
        names += [""] * (width - len(names))
    elif width and not _filled(names[width:]):
        names = names[:width]
    mark, first = (
        decimal_mark(rows[at + 1 :], separator),
        [row for row in rows[at + 1 : at + 21] if len(row) == len(names)],
    )
    plain = [any(cells) and all(map(_PLAIN.match, cells)) for cells in zip(*first, strict=True)] if mark == "." else []
    return Layout(
        names,
        lines_above,
        separator,
        decimal=mark,
        numeric=frozenset(itertools.compress(range(len(names)), plain)),
        padded_quotes=any(f'{separator} "' in line for line in lines),
    )
