"""What a cell means: a number, a category or a gap. Files, DataFrames and requests all come through here."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array | pa.ChunkedArray

GAPS = ("", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n")
USUAL_GAPS = ("", "na", "NA", "?")
"""As they are most often spelt. The quick paths know these, and leave the rest to the thorough one."""
# These can only be gaps among numbers; among text, "none" is a fair category.
NUMBER_GAPS = (*GAPS, "none", "#div/0!", "#value!", "#num!", "#ref!", "#null!")
MOST_CATEGORIES = 50
SURVEYED_CELLS = 200
"""A column is numeric at once if most of its first so many cells are plain numbers."""
FEWEST_NUMBERS = 5
NUMBERS_SHARE = 0.8
"""A column of mostly words is numeric if this share of its distinct values, and at least so many, are numbers."""
MOST_WITH_UNIT = 10
WITH_UNIT_SHARE = 0.9
"""It is also numeric if more than this share of them, and more than so many, are numbers with a unit."""
_NOT_A_NUMBER = (
    "is not a number. Mend it, or list it under --gaps. To train, you can also name the column under --categorical or"
    " --ignore."
)
LARGEST = float(np.finfo(np.float32).max)
_INFINITE = r"^[+-]?inf(inity)?$"
_WITH_UNIT = r"^(?P<before>[$€£¥]?) ?[+-]?\d[\d.,]* ?(?P<after>(?:[%°\pL€$£](?:\d?[%°\pL/^·]){0,7}\d?)?)$"


@dataclass(frozen=True)
class Notation:
    """How a table writes its gaps and its decimals."""

    gaps: tuple[str, ...] | None = None
    """The user's own gap markers. They add to the usual ones; among text, a list with words replaces those."""
    decimal: str | None = None
    """The decimal mark, if the user stated it."""
    seen: str = "."
    """The decimal mark that the file's first rows show; empty if they leave it open."""

    @property
    def mark(self) -> str:
        """The decimal mark to read with: the stated one, or else the one seen. Empty if neither is known."""
        return self.decimal or self.seen

    @property
    def own_gaps(self) -> tuple[str, ...]:
        """The user's gap markers, each as its `key`."""
        return tuple(key(gap) for gap in self.gaps or ())

    @property
    def text_gaps(self) -> tuple[str, ...]:
        """Every `key` that means a gap in a column of text."""
        adds = self.gaps is None or (self.gaps and not self.for_labels.gaps)
        return (*(GAPS if adds else [""]), *self.own_gaps, *(gap.replace(".", self.mark) for gap in self.own_gaps))

    @property
    def for_labels(self) -> Self:
        """The notation less its numeric markers: a label such as -1 is never a gap, whatever it means in a sensor."""
        words = tuple(gap for gap in self.gaps or () if not re.match(number_pattern(".", grouped=False), gap))
        return replace(self, gaps=words if words or not self.gaps else None) if self.gaps is not None else self

    def for_file(self, seen: str) -> Self:
        """The notation for a file that shows the decimal mark `seen`, with its markers in dot form.

        Options come split at their commas, so the halves of a marker such as `-9,9` are joined again.
        """
        gaps: list[str] = []
        for gap in self.gaps or ():
            if gaps and re.fullmatch(r"-?\d+,\d\d?", f"{gaps[-1]},{gap}"):
                # Written as 9.0, a marker of its own is not taken for a fraction when a later file has commas.
                gap = f"{gaps.pop()}.{gap}" if (self.decimal or seen) == "," else f"{gap}.0"
            gaps.append(re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", gap))
        return replace(self, gaps=self.gaps and tuple(gaps), seen=seen)


class BadCell(Exception):
    """A cell that cannot be read as a number. `row` is its place in the column, from 0."""

    def __init__(self, row: int, value: str, problem: str) -> None:
        super().__init__(f"{value!r} {problem}")
        self.row = row


def key(text: str) -> str:
    """`text` as names, labels and categories are compared: blind to case, spacing and `1.0` for `1`."""
    text = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    whole, _, fraction = text.replace(",", ".").partition(".")
    return whole.removeprefix("+") if fraction in ("", "0", "00") and whole.lstrip("+-").isdigit() else text


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The place in `names` of each `wanted` column that is there: by exact name, or else but for case or spacing."""
    exact = {name: at for at, name in enumerate(names)}
    found = {name: exact[name] for name in wanted if name in exact}
    if len(found) < len(wanted):
        loose = {key(name): at for name, at in exact.items() if name not in found}
        found |= {name: loose[key(name)] for name in wanted if name not in found and key(name) in loose}
    return found


def number_pattern(mark: str, grouped: bool) -> str:
    """A regular expression for one number with the decimal `mark`. If `grouped`, it allows thousands marks."""
    other = "," if mark == "." else "."
    digits = rf"(\d+|[1-9]\d{{0,2}}(\{other}\d{{3}})+)" if grouped else r"\d+"
    return rf"^[+-]?({digits}(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?$"


def from_series(series: pd.Series) -> Cells:
    """The cells of a pandas `series`. Python objects become text."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype == object:
        series = series.astype("string")
    return pa.array(series, from_pandas=True)


def holds_numbers(cells: Cells) -> bool:
    """Whether the type of `cells` is a number or a duration."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(is_kind(cells.type) for is_kind in kinds)


def as_text(cells: Cells) -> Cells:
    """`cells` of any type as strings. Nulls stay null, and whole numbers get no fraction."""
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_floating(cells.type):  # a cast would write a long identifier with an exponent
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        return pc.coalesce(pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string()), cells.cast(pa.string()))
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+(\D|$)", r"\1")
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not isinstance(cells.type, pa.BaseExtensionType):
            return cells.cast(pa.string())
    return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())


def _without(cells: Cells, markers: tuple[str, ...]) -> Cells:
    return pc.if_else(pc.is_in(cells, pa.array(markers)), pa.scalar(None, pa.string()), cells)


def text(cells: Cells, notation: Notation) -> pd.Series:
    """`cells` as trimmed text, in which the gaps of `notation` are missing values."""
    series = pc.utf8_trim_whitespace(as_text(cells)).to_pandas().astype("str")
    gaps = notation.text_gaps
    return series.mask(series.isin([value for value in series.dropna().unique() if key(value) in gaps]))


def _matches(cells: Cells, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True))


def _tidied(cells: Cells, notation: Notation) -> Cells:
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")))
    cells = pc.replace_substring(_without(cells, NUMBER_GAPS + notation.own_gaps), "\u2212", "-")
    spaced = pc.match_substring_regex(cells, r"^[+-]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$")
    return pc.if_else(spaced, pc.replace_substring_regex(cells, r"[ '\x{2019}]", ""), cells)


def _parse(cells: Cells, notation: Notation) -> Cells:
    """Read text that a plain cast cannot: decimal commas, thousands marks, padding, rarer gap markers."""
    tidy = _tidied(cells, notation)
    mark = notation.mark or "."
    other = "," if mark == "." else "."
    infinite = _matches(tidy, _INFINITE)
    plain = _matches(tidy, number_pattern(mark, grouped=False) if notation.mark else r"^[+-]?\d+$") | infinite
    if not plain.all():
        ours, theirs = (_matches(tidy, number_pattern(each, grouped=True)) | infinite for each in (mark, other))
        if theirs.all() and not notation.decimal:
            if ours.all():
                row = int(plain.argmin())
                problem = "could be read two ways. Say which sign is the decimal mark, with --decimal . or --decimal ,"
                raise BadCell(row, cells[row].as_py(), problem)
            mark, other = other, mark
        elif not ours.all():
            row = int((ours if (ours | theirs).all() else ours | theirs).argmin())
            raise BadCell(row, cells[row].as_py(), _NOT_A_NUMBER)
    return pc.replace_substring(pc.replace_substring(tidy, other, ""), mark, ".").cast(pa.float64())


def numbers(cells: Cells, notation: Notation) -> np.ndarray:
    """`cells` as float64, with the gaps of `notation` as NaN. Values too large to use are still in it.

    Raises BadCell for a cell that is no number, or that could be read two ways.
    """
    if pa.types.is_duration(cells.type):
        cells = pa.array(cells.to_pandas().dt.total_seconds())
    if not (holds_numbers(cells) or pa.types.is_boolean(cells.type)):
        cells = as_text(cells)
        cast = None
        if notation.mark == ".":
            with contextlib.suppress(pa.ArrowInvalid):
                cast = _without(cells, USUAL_GAPS).cast(pa.float64())
        cells = _parse(cells, notation) if cast is None else cast
    return without_markers(np.asarray(cells.cast(pa.float64(), safe=False)), notation)


def without_markers(values: np.ndarray, notation: Notation) -> np.ndarray:
    """`values`, with NaN for the numbers that `notation` names as gap markers, such as -999."""
    if not notation.gaps:
        return values
    markers = pd.to_numeric(list(notation.gaps), errors="coerce").astype(float)
    rounded = markers.clip(-LARGEST, LARGEST).astype(np.float32)  # as a float32 column holds them
    return np.where(np.isin(values, [*markers, *rounded]), np.nan, values)


def looks_numeric(cells: Cells, notation: Notation) -> bool:
    """Whether `cells`, read under `notation`, are meant to be numbers, even if some of them are not."""
    if pa.types.is_dictionary(cells.type) and len(pc.unique(cells)) > MOST_CATEGORIES:
        cells = cells.cast(cells.type.value_type)
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return holds_numbers(cells) or pa.types.is_null(cells.type)
    with contextlib.suppress(pa.ArrowInvalid):
        if _without(cells[:SURVEYED_CELLS], GAPS).cast(pa.float64()).null_count < min(len(cells), SURVEYED_CELLS) / 2:
            return True
    counted = pc.value_counts(cells)
    distinct = _tidied(as_text(counted.field("values")), notation)
    counts = np.asarray(counted.field("counts"))[np.asarray(distinct.is_valid())]
    distinct = distinct.drop_null()
    if not len(distinct):
        return bool(text(counted.field("values"), notation).isna().all())
    numeric = _matches(distinct, "|".join([number_pattern(".", True), number_pattern(",", True), _INFINITE]))
    if counts[numeric].sum() >= counts.sum() / 2 or (
        numeric.sum() >= FEWEST_NUMBERS and numeric.mean() >= NUMBERS_SHARE
    ):
        return True
    # "7.5 bar" in every row is a measurement, which must not pass as categories.
    units = pc.extract_regex(distinct, _WITH_UNIT).drop_null()
    kinds = pc.unique(pc.binary_join_element_wise(units.field("before"), units.field("after"), ""))
    return (
        len(units) > max(MOST_WITH_UNIT, WITH_UNIT_SHARE * len(distinct)) and len(kinds) <= 2 and any(kinds.to_pylist())
    )
