"""Numbers as the pages, the terminal and the model card write them."""

import math
from typing import Any

from missfit.data.clock import SECONDS

AMOUNT_DIGITS = 3


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _significant(value: float, digits: int) -> str:
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def number(value: Any, digits: int = 3) -> str:
    """`value` as text: with `digits` decimals, or none if it is whole or from 100. A dash if None or not finite.

    A value too small for those decimals gets two significant digits.
    """
    if _is_missing(value):
        return "-"
    if isinstance(value, str):
        return value
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return _significant(value, 2) if digits > 2 and 1e-9 < abs(value) < 10 ** (1 - digits) else f"{value:.{digits}f}"


def amount(cost: float | None) -> str:
    """A `cost` of any size, with all its whole digits and at least three significant ones."""
    return "-" if cost is None or _is_missing(cost) else _significant(round(cost, 12) + 0.0, AMOUNT_DIGITS)


def price(cost: float, unit: str) -> str:
    """An estimated `cost` with two significant digits, and its `unit` if that is "errors"."""
    return _significant(float(f"{cost:.2g}"), 2) + (" errors" if unit == "errors" else "")


def rate(value: float | None) -> str:
    """`value` with three decimals, or a dash if it is None or NaN."""
    return "-" if _is_missing(value) else f"{value:.3f}"


def percent(share: float | None, digits: int = 0) -> str:
    """`share` as a percentage with `digits` decimals, or a dash if it is None or NaN."""
    return "-" if _is_missing(share) else f"{share:.{digits}%}"


def length(time: float, unit: str) -> str:
    """A length of `time` in a log, whose `unit` is a word such as days, or the name of its time column."""
    shown = amount(time)
    return f"{shown} {unit.removesuffix('s') if shown == '1' else unit}" if unit in SECONDS else f"{shown} in '{unit}'"
