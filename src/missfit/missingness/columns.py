"""Sorted missing percentages: which columns a cutoff keeps."""

from __future__ import annotations

import numpy as np


def varies(values: np.ndarray) -> np.ndarray:
    """False for a column whose present values are all equal, or that has none."""
    found = np.zeros(values.shape[1], bool)
    for rows in (values[:200], values):  # the first rows settle nearly every column
        open_ones = rows[:, ~found]
        found[~found] = np.fmin.reduce(open_ones, axis=0) < np.fmax.reduce(open_ones, axis=0)
    return found


def kept_columns(missing: np.ndarray, varying: np.ndarray, cutoff: float | None) -> np.ndarray:
    """The varying columns whose missing share is below the cutoff. None keeps them all."""
    return np.flatnonzero(varying if cutoff is None else varying & (missing < cutoff))
