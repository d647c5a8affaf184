"""Sorted missing percentages: which columns a cutoff keeps."""

import numpy as np

FIRST_ROWS = 200


def varies(values: np.ndarray) -> np.ndarray:
    """For each column of `values` (rows x columns), whether it holds two different readings."""
    found = np.zeros(values.shape[1], bool)
    for rows in (values[:FIRST_ROWS], values):  # the first rows settle nearly every column
        open_ones = rows[:, ~found]
        found[~found] = np.fmin.reduce(open_ones, axis=0) < np.fmax.reduce(open_ones, axis=0)
    return found


def missing_shares(values: np.ndarray) -> np.ndarray:
    """For each column of `values` (rows x columns), the share of rows with a gap."""
    return np.count_nonzero(np.isnan(values), axis=0) / len(values)


def kept_columns(missing: np.ndarray, varying: np.ndarray, cutoff: float | None) -> np.ndarray:
    """The places of the `varying` columns whose `missing` share is below `cutoff`. None keeps all that vary."""
    return np.flatnonzero(varying if cutoff is None else varying & (missing < cutoff))
