"""Readings such as -999 that a logger writes in place of a gap."""

import re

import numpy as np

REPEATS = 3
"""A value seen fewer times than this may be a real extreme."""
OUTERMOST = 3
"""So many distinct values at each end of a column may be markers, or stray readings beyond a marker."""
MANY_VALUES = 10
"""With fewer distinct values, a column may hold codes, which lie as far apart as they like."""
FAR = 2.0
"""A marker lies this many times the range of the other readings away from them."""
APART = 20.0
"""A negative marker under readings that are never negative need only lie this many of their usual steps away."""
OFTEN = 0.01
_CUSTOMARY = re.compile(r"-\d+|-?9[9.]+|255|32767|65535|2147483647|4294967295")


def is_customary(value: float) -> bool:
    """Whether loggers are known to write this number for a gap."""
    return bool(_CUSTOMARY.fullmatch(f"{value:.15g}"))


def _far_end(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """The markers among the first of `distinct`, which run from one end of the column to the other."""
    for cut in range(min(OUTERMOST, len(distinct) - 2), 0, -1):
        rest = distinct[cut:]
        many = len(rest) >= MANY_VALUES
        if many:
            rest = rest[:-OUTERMOST]  # the other end may hold markers too
        distance = abs(rest[0] - distinct[cut - 1])
        far = distance > FAR * abs(rest[-1] - rest[0])
        below_zero = many and distinct[cut - 1] < 0 <= rest[0] and distance > APART * np.median(np.diff(rest))
        # Any other number must stand alone, and often, beside a true measurement: counters have long tails.
        alone = many and cut == 1 and counts[0] >= OFTEN * counts.sum() and counts.max() < counts.sum() / 2
        found = [
            float(value)
            for value, count in zip(distinct[:cut], counts, strict=False)
            if count >= REPEATS
            and value != 0  # which is what a stopped machine really reads
            and ((far or below_zero) if is_customary(value) else (far and alone))
        ]
        if found:
            return found
    return []


def find_markers(distinct: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """The repeated values far outside the rest, given a column's distinct readings in order and their counts."""
    if not ((counts[:OUTERMOST] >= REPEATS).any() or (counts[-OUTERMOST:] >= REPEATS).any()):
        return ()
    return tuple(sorted({*_far_end(distinct, counts), *_far_end(distinct[::-1], counts[::-1])}))
