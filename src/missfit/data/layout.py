"""Finds the header, the units and the decimal mark among the first rows of a text file or a sheet."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from missfit.data.cells import NUMBER_GAPS, key, number_pattern
from missfit.errors import FEW_NAMES, InputError, listed, nearest_names

HEAD_ROWS = 300
"""The header is looked for in so many rows."""
FIRST_ROWS = 20
"""So many rows from the header on show which columns hold numbers."""
MARKED_CELLS = 2000
"""So many cells with a dot or a comma settle the decimal mark."""
Rows = Sequence[Sequence[str]]
_DOT, _COMMA = (re.compile(number_pattern(mark, grouped=True)) for mark in ".,")
_READING = re.compile(r"(^|[\s<>~])[-+]?[\d.,]*\d(?![\d/])|^(err|bad|fail|fault|off|over|invalid|timeout|#\w)", re.I)


def is_number(cell: str) -> bool:
    """Whether `cell` is a number under either decimal mark."""
    return bool(_DOT.match(cell.strip()) or _COMMA.match(cell.strip()))


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that most of `cells` prove, or ''. `7,5` proves a comma, and `1,234` nothing."""
    marked = itertools.islice((cell.strip() for cell in cells if "," in cell or "." in cell), MARKED_CELLS)
    lead = sum(bool(_COMMA.match(cell)) - bool(_DOT.match(cell)) for cell in marked)
    return "," if lead > 0 else "." if lead else ""


def filled(row: Sequence[str]) -> int:
    """How many cells of `row` are not blank."""
    return len(row) - [*map(str.strip, row)].count("")


def usual_width(rows: Rows) -> int:
    """The length of row that accounts for most cells in `rows`; 0 if all are blank."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths, key=lambda width: widths[width] * width, default=0)


def _reads_as_data(row: Sequence[str]) -> bool:
    """Numbers can be column names, but then they are distinct whole numbers."""
    found = [cell.strip() for cell in row if is_number(cell)]
    return len(found) > len(row) / 2 and (len(set(found)) < len(found) or not all(map(str.isdigit, found)))


def _only_here(names: set[str], below: Rows) -> bool:
    """A word that no later row holds is a name, even among numbers; a label would come again."""
    return not any(map(is_number, names)) and not any(
        key(cell) in names for row in below for cell in row if not is_number(cell)
    )


def find_header(rows: Rows, expected: Sequence[str]) -> tuple[int, int]:
    """The place in `rows` of the one with most `expected` names, and how many it has; with none, the first full row."""
    wanted, width = {key(name) for name in expected}, usual_width(rows)
    full = [at for at, row in enumerate(rows) if len(row) >= width - 1 and filled(row) > (width - 1) / 2]
    best = (full[0] if full else 0, 0)
    past_numbers = False  # a logger's preamble can hold rows of numbers; below those, a header holds none
    for at in full:
        if past_numbers and any(map(is_number, rows[at])):
            continue
        held = wanted.intersection(map(key, rows[at]))
        is_data = _reads_as_data(rows[at])
        if len(held) > best[1] and (len(held) > 1 or not is_data or _only_here(held, rows[at + 1 :])):
            best = (at, len(held))
        if len(held) == len(wanted) or (is_data and best[1]):
            break
        past_numbers |= is_data
    return best


def check_names(file: str, names: Sequence[str], expected: Sequence[str]) -> None:
    """Raise InputError if the column `names` of `file` hold none of those `expected`, or one name twice."""
    if expected and not {key(name) for name in names} & {key(name) for name in expected}:
        if len(expected) == 1:
            raise InputError(f"{file} has no column '{expected[0]}'. {nearest_names(expected[0], names)}")
        problem = f"{file} has none of the model's columns ({listed(expected, FEW_NAMES)})"
        raise InputError(f"{problem}. It has: {listed(names, FEW_NAMES)}.")
    if twice := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise InputError(f"{file} has two columns named '{twice[0]}'. Rename one of them.")


def header_names(file: str, rows: Rows, at: int, found: int) -> list[str]:
    """The trimmed names in `rows[at]`, where `find_header` has `found` so many expected ones.

    Raises InputError if `file` is empty or has no header.
    """
    if not any(map(filled, rows)):
        raise InputError(f"{file} is empty.")
    header = rows[at]
    below = [row for row in rows[at + 1 : at + FIRST_ROWS] if len(row) == len(header)]
    numeric = [column for column, cell in enumerate(header) if is_number(cell) and not cell.strip().isdigit()]
    like_below = any(is_number(row[column]) for row in below for column in numeric)
    if not found and (_reads_as_data(header) or like_below):
        raise InputError(f"{file} has no header: its first row holds values. Add a line of column names above them.")
    return [cell.strip() for cell in header]


def _holds_units(row: Sequence[str], below: Rows, text: Collection[int], after_units: bool) -> bool:
    if len(row) == 1 or any(map(is_number, row)):
        return False
    words: list[str] = []
    texts: list[str] = []
    for at, (cell, *column) in enumerate(itertools.zip_longest(row, *below, fillvalue="")):
        numeric = at not in text and any(map(is_number, column))
        # A row with faulty readings shows itself by those, by an identifier, or by a category that comes again.
        again = any(map(str.isalnum, cell)) and key(cell) not in NUMBER_GAPS and cell in column
        if again or re.search(_READING if numeric else r"\d", cell.strip()):
            return False
        (words if numeric else texts).append(cell.strip())
    units = [word for word in words if key(word) not in NUMBER_GAPS]
    if any(map(str.isalnum, "".join(texts))):
        return len(set(units)) > 1 or (after_units and bool(units))
    return len(units) > len(words) / 2 and bool(texts or "".join(units).strip("-"))


def count_units(rows: Rows, text: Collection[int]) -> int:
    """How many `rows` under a header go on describing the columns, as `bar` and `Avg` do.

    `text` holds the places of the columns that are known to be text.
    """
    count = 0
    for at, row in enumerate(rows):
        if _holds_units(row, rows[at + 1 :], text, after_units=count > 0):
            count = at + 1
        elif filled(row):
            break
    return count
