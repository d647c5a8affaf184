"""Knowing a row again: its hash, and whether equal rows are copies of one record or equal by chance."""

import itertools
from collections.abc import Iterable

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
COUNTED_ROWS, SURVEYED_ROWS = 20_000, 2_000
COMPARED_COLUMNS, JOINED_COLUMNS, BOOKKEEPING_COLUMNS = 16, 5, 2
"""Near-copies are compared on the most varied columns, agree in two of the first few, and may differ in so many."""
SYSTEMATIC = 0.15
"""Near-copies count only where they make up this share of the rows."""


def cell_hashes(column: pd.Series) -> np.ndarray:
    """A hash of each cell of `column`, blind to how text is spelt and to whether numbers were kept as float32."""
    if column.dtype.kind in "fib":
        return pd.util.hash_array(np.nan_to_num(column.to_numpy(np.float32) + np.float32(0), nan=np.inf))
    codes, texts = pd.factorize(column.fillna(""))
    keys = np.array([key(text) for text in texts], object)
    return pd.util.hash_array(keys)[codes]


def joined_hashes(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """One hash for each of so many `rows`, from the `cell_hashes` of its `columns`, in their order."""
    total = np.zeros(rows, np.uint64)
    for hashes in columns:
        total = pd.util.hash_array(total ^ hashes)
    return total


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A hash of each row of `frame`, blind to the order of columns."""
    return joined_hashes((cell_hashes(frame[name]) for name in sorted(frame.columns, key=key)), len(frame))


def rarity(cells: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How surprising each of `cells` is, in bits: log2(rows / rows that hold its value), in a sample of `among`."""
    among = among[sample_rows(len(among), COUNTED_ROWS)]
    return np.log2(len(among) / pd.Series(among).value_counts().reindex(cells, fill_value=1).to_numpy())


def telling(bits: np.ndarray, rows: int) -> np.ndarray:
    """For each of `bits`, whether so many single a row out among `rows` others."""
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


def _near_copies(frame: pd.DataFrame) -> np.ndarray | None:
    """As `originals`, for records that came again with another row number, or with other gaps. None if few did."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    variety = frame.iloc[sample_rows(len(frame), SURVEYED_ROWS)].nunique().sort_values(ascending=False, kind="stable")
    columns = [frame[name] for name in variety.index[:COMPARED_COLUMNS]]
    codes = np.column_stack([pd.factorize(column)[0] for column in columns])
    bits = np.column_stack([np.log2(len(own) / np.bincount(own + 1)[own + 1]) for own in codes.T])
    links = [np.zeros((2, 0), int)]
    for one, other in itertools.combinations(range(min(len(columns), JOINED_COLUMNS)), 2):
        pair = pd.factorize(codes[:, one] * (len(frame) + 1) + codes[:, other])[0]
        first = np.unique(pair, return_index=True)[1][pair]
        rows = np.flatnonzero(first != np.arange(len(frame)))
        present = (codes[rows] >= 0) & (codes[first[rows]] >= 0)
        equal = present & (codes[rows] == codes[first[rows]])
        differing = (present & ~equal).sum(axis=1)
        evidence = (bits[rows] * equal).sum(axis=1) - differing * SPARE_BITS
        rows = rows[(differing <= BOOKKEEPING_COLUMNS) & telling(evidence, len(frame))]
        links.append(np.array([rows, first[rows]]))
    ends = np.hstack(links)
    count, record = connected_components(coo_array((np.ones(ends.shape[1]), ends), (len(frame),) * 2), directed=False)
    if count > (1 - SYSTEMATIC) * len(frame) or np.bincount(record).max() > COMMON * len(frame) / count:
        return None
    return np.unique(record, return_index=True)[1][record]


def originals(frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """For each row of `frame`, the place of the first copy of its record: its own, unless it repeats an earlier row.

    `classes` holds the rows' class codes.
    """
    exact = _exact_copies(frame, classes)
    near = _near_copies(frame)
    return exact if near is None else near[exact]


def _exact_copies(frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    first = _first_equal_rows(frame)
    distinct, counts = np.unique(first, return_counts=True)
    if len(distinct) == len(frame):
        return first
    usual = pd.Series(counts).groupby(classes[distinct]).transform("median").to_numpy()
    repeated = distinct[(counts > 1) & (counts <= COMMON * usual)]
    counted = sample_rows(len(frame), COUNTED_ROWS)
    bits = np.zeros(len(repeated))
    for _, column in frame.items():
        if telling(bits, len(distinct)).all():
            break
        bits += rarity(cell_hashes(column.iloc[repeated]), cell_hashes(column.iloc[counted]))
    return np.where(np.isin(first, repeated[telling(bits, len(distinct))]), first, np.arange(len(frame)))


def record_hashes(frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """A hash of each row of `frame`: a few equal rows of one of `classes` share theirs, but a common reading gets many.

    So copies stay on one side of a split, and an idle state is spread over both.
    """
    hashes = row_hashes(frame)
    batch = pd.Series(0, range(len(frame))).groupby([hashes, classes]).cumcount().to_numpy() // FEW
    return np.where(batch > 0, pd.util.hash_array(hashes ^ pd.util.hash_array(batch * 1000 + classes)), hashes)
