"""How large a table may be. Scoring streams, so only the limit on columns binds it."""

from __future__ import annotations

from missfit.errors import InputError

LIMITS = {
    "rows": 20_000_000,
    "columns": 20_000,
    "cells": 500_000_000,
    "bytes unpacked": 4 * 2**30,
    "bytes of unpacked workbook": 2**30,
}


def check_limit(file: str, what: str, amount: int) -> None:
    if amount > LIMITS[what]:
        raise InputError(f"{file} is over the limit of {LIMITS[what]:,} {what}. Use a part of it.")
