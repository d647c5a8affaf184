"""Knowing a row again: its hash, and whether equal rows are copies of one record or equal by chance."""

from __future__ import annotations

import numpy as np
import pandas as pd

from missfit.data.cells import key
from missfit.data.sampling import sample_rows

FEW = 3
"""So few equal rows stay on one side of the test split, whether or not they are equal by chance."""
SPARE_BITS = 5
"""Rows are the same record if chance would match one of them in under one table of 2 ** SPARE_BITS."""
COMMON = 20
"""A reading that comes this many times more often than is usual in its class is an idle state, and no record."""
COUNTED_ROWS = 20_000


def cell_hashes(column: pd.Series) -> np.ndarray:
    """A hash of each cell, blind to letter case and to whether the file kept its numbers as float32."""
    if column.dtype.kind == "f":
        return pd.util.hash_array(np.nan_to_num(column.to_numpy(np.float32) + np.float32(0), nan=np.inf))
    return pd.util.hash_array(column.fillna("").str.casefold().to_numpy(object))


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A hash of each row's cells, blind to the order of columns."""
    total = np.zeros(len(frame), np.uint64)
    for name in sorted(frame.columns, key=key):
        total = pd.util.hash_array(total ^ cell_hashes(frame[name]))
    return total


def rarity(cells: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How surprising each cell is, in bits: log2(rows / rows that hold its value), in a sample of `among`."""
    among = among[sample_rows(len(among), COUNTED_ROWS)]
    return np.log2(len(among) / pd.Series(among).value_counts().reindex(cells, fill_value=1).to_numpy())


def telling(bits: np.ndarray, rows: int) -> np.ndarray:
    """Whether so many bits single a row out among `rows` others."""
    return bits >= np.log2(max(rows, 1)) + SPARE_BITS


def _first_equal_rows(frame: pd.DataFrame) -> np.ndarray:
    """For each row, the place of the first that equals it in every digit."""
    rows = np.arange(len(frame))
    kinds = np.zeros(len(frame), np.int64)
    for _, column in frame.items():  # a few columns tell most rows apart, and only the others go on
        codes, values = pd.factorize(column.iloc[rows], use_na_sentinel=False)
        kinds = pd.factorize(kinds * len(values) + codes)[0]
        repeated = np.bincount(kinds)[kinds] > 1
        rows, kinds = rows[repeated], kinds[repeated]
        if not len(rows):
            break
    first = np.arange(len(frame))
    first[rows] = pd.Series(rows).groupby(kinds).transform("min")
    return first


def originals(frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """For each row, the place of the first copy of its record: its own, unless it repeats an earlier row."""
    first, own = _first_equal_rows(frame), np.arange(len(frame))
    distinct, counts = np.unique(first, return_counts=True)
    if len(distinct) == len(frame):
        return own
    usual = pd.Series(counts).groupby(classes[distinct]).transform("median").to_numpy()
    repeated = distinct[(counts > 1) & (counts <= COMMON * usual)]
    counted = sample_rows(len(frame), COUNTED_ROWS)
    bits = np.zeros(len(repeated))
    for _, column in frame.items():
        if telling(bits, len(distinct)).all():
            break
        bits += rarity(cell_hashes(column.iloc[repeated]), cell_hashes(column.iloc[counted]))
    return np.where(np.isin(first, repeated[telling(bits, len(distinct))]), first, own)


def record_hashes(frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """Row hashes under which a few equal rows stay together, but a common reading is spread over both sides."""
    hashes = row_hashes(frame)
    batch = pd.Series(0, range(len(frame))).groupby([hashes, classes]).cumcount().to_numpy() // FEW
    return np.where(batch > 0, pd.util.hash_array(hashes ^ pd.util.hash_array(batch * 1000 + classes)), hashes)
