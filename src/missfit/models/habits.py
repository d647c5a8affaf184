"""How steady each sensor was on the training machines, and how far those differed from each other."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

GAP, COMMONEST, OTHER = range(3)
"""The three cases in which a sensor repeats itself: with gaps, with its commonest reading, and with any other."""


@dataclass(frozen=True)
class Habits:
    """The bounds that a sound sensor keeps on one machine. A table that names no machines counts as one."""

    commonest: np.ndarray
    """Each sensor's commonest reading."""
    shares: np.ndarray
    """Sensors x cases: the highest share of one machine's rows that held one value."""
    runs: np.ndarray
    """Sensors x cases: the most rows in succession that did."""
    levels: np.ndarray
    """Sensors x 2: bounds on a machine's level, which is the mean normal score of its readings."""
