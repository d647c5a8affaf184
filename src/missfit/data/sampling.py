"""Samples of rows, for work that need not see them all."""

from __future__ import annotations

import numpy as np

SAMPLE_SEED = 0


def sample_rows(count: int, most: int) -> np.ndarray | slice:
    """An index of at most `most` of `count` rows, drawn at random and kept in order. It is the same every time.

    Every n-th row would not do: a log that takes its machines in turn would show only some of them.
    """
    if count <= most:
        return slice(None)
    return np.sort(np.random.default_rng(SAMPLE_SEED).choice(count, most, replace=False))
