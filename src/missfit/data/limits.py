"""How large a table may be. Scoring streams, so `check_size` does not bind it."""

from missfit.errors import InputError

LIMITS = {
    "rows": 20_000_000,
    "columns": 20_000,
    "cells": 500_000_000,
    "characters in a line": 2**24,
    "bytes unpacked": 4 * 2**30,
    "bytes of unpacked workbook": 2**30,
}


def check_limit(file: str, what: str, amount: int) -> None:
    """Raise InputError if `amount` is over the limit on `what`, a key of LIMITS. The message names `file`."""
    if amount > LIMITS[what]:
        raise InputError(f"{file} is over the limit of {LIMITS[what]:,} {what}. Use a part of it.")


def check_size(file: str, rows: int, columns: int, size: int) -> None:
    """Raise InputError if `file`, of `rows` x `columns` and `size` bytes unpacked, is too large to train on."""
    for what, amount in (("rows", rows), ("cells", rows * columns), ("bytes unpacked", size)):
        check_limit(file, what, amount)
