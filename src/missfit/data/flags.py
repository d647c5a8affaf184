"""Columns that are either set or blank, such as an alarm. Their blanks are readings, not gaps."""

import numpy as np
from scipy.special import chdtrc

BLANK = ""
"""The category that a flag's empty cells form."""
FEWEST = 3
"""A flag is set in at least this many rows, and blank in as many."""
CHANCE = 0.001
SHARED_GAPS = 0.8


def follows_the_label(blank: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the rows under the mask `blank` differ in their classes beyond chance, by Pearson's chi-square."""
    sizes = np.bincount(codes)
    seen = sizes > 0
    expected = sizes[seen] * blank.mean()
    statistic = ((np.bincount(codes, blank)[seen] - expected) ** 2 / (expected * (1 - blank.mean()))).sum()
    return bool(chdtrc(max(seen.sum() - 1, 1), statistic) < CHANCE)


def is_flag(blank: np.ndarray, sensor_gaps: np.ndarray, codes: np.ndarray) -> bool:
    """Whether a column that holds one value is a flag, and not a constant that is sometimes lost.

    It is one if it is mostly blank, or if its blanks follow the label, unless they come with the gaps of a sensor
    that varies (`sensor_gaps` is rows x those sensors). Then the two go silent together, and that sensor shows it.
    """
    blanks = np.count_nonzero(blank)
    if min(blanks, len(blank) - blanks) < FEWEST:
        return False
    if blanks >= len(blank) / 2:
        return True
    lost_too = sensor_gaps[blank].mean(axis=0) >= SHARED_GAPS
    usually_present = sensor_gaps.mean(axis=0) < 0.5
    return not (lost_too & usually_present).any() and follows_the_label(blank, codes)
