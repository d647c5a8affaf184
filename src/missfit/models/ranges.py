"""Each reading against its own sensor's training readings.

The evidence that a reading is false is log(p(reading | false) / p(reading | true)). A false one is, with equal chances,
zero, stuck, a marker, in another unit or off by an offset, so both sides follow from the training readings.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, ndtri

from missfit.missingness.faults import FAULTS, OFFSET_DEVIATIONS, UNIT_FACTOR
from missfit.models.bins import ASCENDING, COUNT, Bins, as_table

STEP = 0.25
"""Evidence is stored as int8, in steps of this size, which therefore never changes."""
MOST_EVIDENCE = 30.0
NO_EVIDENCE, EXTREME = -127, -128
"""What is stored for a gap or a reading that is always believed, and for one that is so though beyond all training."""
BAND = 0.3
"""Bins are pooled in bands this wide, in normal scores."""
OUTERMOST = 3
"""The last band on each side holds at least so many readings."""
TAIL = 10
"""A tail's length is measured on so many readings. An exponential one falls by e over 1 / log(TAIL) of their span."""
SHORTEST_TAIL, SHORTEST_LOG_TAIL = 0.02, 0.1
"""A tail that ends in ties still has this length, in standard deviations, and toward zero in the log of the reading."""
DECAY = 3.0
"""Beyond all training, evidence grows by DECAY x log(1 + distance / the tail's length)."""
TAIL_SIZES, TAIL_CHANCE = (5, 25, 125), 0.05
"""A side means failure if, among so many outermost readings, failures are commoner than this chance allows."""
FAILING_TAIL = 4.0
"""There, evidence is lowered by this times the share of failures that far out: losing a true reading would be dear."""
REACH, REACH_PAST_ZERO = 3.0, 1.0
"""There, a reading is near enough within so many times the distance from the median to the outermost reading."""
REACH_IN_SIZE = 2.0
"""A high one is also near enough within so many times the highest reading's own size."""
AS_GOOD_AS_ZERO = 0.01
"""A reading under this share of the median is a zero or in another unit, and no near miss."""
MARKERS = np.array([-32768, -9999, -999, 32767, 65535, 99999, 999999, 9999999], np.float32)
"""What loggers write for a gap. Stored masks are laid out by it, so it never changes."""
COLUMNS_AT_ONCE = 24
"""Each column is learnt alone, and the tables of so many stay in the processor's cache."""
IMPROBABLE = 30_000
"""A marker of this size is no chance reading even within the training range."""


class _Columns:
    """The order statistics of `values` (rows x columns), each as columns x 1."""

    def __init__(self, values: np.ndarray) -> None:
        self._sorted = np.sort(np.ascontiguousarray(values.T), axis=1)
        self.counts = np.count_nonzero(~np.isnan(self._sorted), axis=1)[:, None]
        self.lowest = self.from_bottom(0)
        self.highest = self.from_top(0)
        self.median = self.quantile(0.5)
        self.deviation = np.nanstd(self._sorted.astype(float), axis=1, keepdims=True)

    def from_bottom(self, places: np.ndarray | int) -> np.ndarray:
        return np.take_along_axis(self._sorted, np.clip(places, 0, self.counts - 1), axis=1).astype(float)

    def from_top(self, places: np.ndarray | int) -> np.ndarray:
        return self.from_bottom(self.counts - 1 - places)

    def quantile(self, level: float) -> np.ndarray:
        return self.from_bottom(np.rint(level * (self.counts - 1)).astype(int))

    def bins(self) -> Bins:
        low, high = self.from_bottom(TAIL), self.from_top(TAIL)
        tied = low >= high
        ends = np.where(tied, self.lowest, low), np.where(tied, self.highest, high)
        return Bins.of(*(each[:, 0] for each in (self.median, self.quantile(0.9) - self.quantile(0.1), *ends)))


def _within_range(values: np.ndarray, columns: _Columns, bins: Bins, true: np.ndarray) -> np.ndarray:
    """Columns x bins: the evidence among the `true` counts' readings. Beyond them, it is that of the last band."""
    offset = (OFFSET_DEVIATIONS * columns.deviation.T).clip(max=np.finfo(np.float32).max).astype(np.float32)
    with np.errstate(over="ignore"):
        moved = [values + offset, values - offset, values * UNIT_FACTOR, values / UNIT_FACTOR]
    false = true + sum(map(bins.counts, moved)) / 2
    up_to = true.cumsum(axis=1)
    least = np.minimum(OUTERMOST / columns.counts, 0.5)
    bands = np.rint(ndtri(np.clip(up_to / columns.counts, least, 1 - least)) / BAND).astype(int)
    bands += np.arange(len(true))[:, None] * (np.ptp(bands) + 1) - bands.min()
    inside = (up_to > 0) & (up_to - true < columns.counts)
    pooled_true, pooled_false = (np.bincount(bands[inside], each[inside], bands.max() + 1) for each in (true, false))
    return np.log((pooled_false + 1) / (pooled_true + 1) / len(FAULTS))[bands]


def _beyond_range(values: np.ndarray, columns: _Columns, readings: np.ndarray) -> np.ndarray:
    """Columns x bins: by how many tail lengths a reading is over the highest, or under the lowest or smallest."""
    shortest = SHORTEST_TAIL * columns.deviation
    high_tail = np.maximum((columns.highest - columns.from_top(TAIL)) / np.log(TAIL), shortest)
    low_tail = np.maximum((columns.from_bottom(TAIL) - columns.lowest) / np.log(TAIL), shortest)
    beyond = np.maximum((readings - columns.highest) / high_tail, (columns.lowest - readings) / low_tail)
    sizes = _Columns(np.where(values == 0, np.nan, np.abs(values)))
    length = np.maximum(np.log(sizes.from_bottom(TAIL) / sizes.lowest) / np.log(TAIL), SHORTEST_LOG_TAIL)
    smaller = np.log(sizes.lowest / np.where(readings == 0, sizes.lowest, np.abs(readings).clip(max=sizes.lowest)))
    return np.maximum(beyond, smaller / length)


def _at_zero(bins: Bins, true: np.ndarray, failed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns x bins: the evidence against a zero, and whether zeros were rare and mostly failures.

    `true` counts all training readings, and `failed` those of failures. Other bins get minus infinity and False.
    """
    places = bins(np.repeat([[0.0], [-0.0]], len(true), axis=1)).T % COUNT
    is_zero = (places[:, :1] == ASCENDING) | (places[:, 1:] == ASCENDING)
    zeros, failed_zeros = ((counts * is_zero).sum(axis=1, keepdims=True) for counts in (true, failed))
    evidence = np.log((true.sum(axis=1, keepdims=True) + zeros) / len(FAULTS) / (zeros + 0.5))
    return np.where(is_zero, evidence, -np.inf), is_zero & (2 * failed_zeros > zeros) & (evidence > 0)


def _means_failure(values: np.ndarray, failing: np.ndarray, columns: _Columns) -> tuple[np.ndarray, np.ndarray]:
    """Columns x 1, for the low and the high side: whether failures gather there."""
    low = np.zeros(values.shape[1], bool)
    high = low.copy()
    for size in TAIL_SIZES:
        places = np.minimum(size, columns.counts // 4)
        tails = (values <= columns.from_bottom(places).T, values >= columns.from_top(places).T)
        for side, tail in zip((low, high), tails, strict=True):
            side |= bdtrc(tail[failing].sum(axis=0) - 1, tail.sum(axis=0), failing.mean()) < TAIL_CHANCE
    return low[:, None], high[:, None]


def _failing_tails(true: np.ndarray, failed: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Columns x bins: on the sides that mean failure, by how much failures are commoner from each bin outward.

    It never falls toward the outside, so a worse reading is never doubted more for this.
    """
    total = true.sum(axis=1, keepdims=True)
    base_rate = failed.sum(axis=1, keepdims=True) / total

    def upward(true: np.ndarray, failed: np.ndarray) -> np.ndarray:
        rows, failures = (counts[:, ::-1].cumsum(axis=1)[:, ::-1] for counts in (true, failed))
        excess = np.where((rows >= OUTERMOST) & (2 * rows <= total), failures / rows.clip(1) - base_rate, 0)
        return np.maximum.accumulate(excess, axis=1)

    return np.maximum(high * upward(true, failed), low * upward(true[:, ::-1], failed[:, ::-1])[:, ::-1])


def _near_on_failing_side(columns: _Columns, bins: Bins, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Columns x bins: whether a reading would be one of a failing machine, if it lay beyond all training."""
    readings = bins.readings
    median, lowest, highest = columns.median, columns.lowest, columns.highest
    ceiling = highest + np.maximum(REACH * (highest - median), REACH_IN_SIZE * np.abs(highest))
    floor = lowest - np.where((readings < 0) & (lowest >= 0), REACH_PAST_ZERO, REACH) * (median - lowest)
    zero = (lowest > 0) & (np.abs(readings) - bins.widths < np.minimum(AS_GOOD_AS_ZERO * median, lowest / 2))
    return np.where(readings > median, high & (readings < ceiling), low & (readings > floor) & ~zero)


@dataclass(frozen=True)
class Ranges:
    """For each numeric sensor and bin, the `evidence` that a reading is false."""

    bins: Bins
    evidence: np.ndarray
    """Columns x bins, as int8."""
    markers: np.ndarray
    """MARKERS x columns: whether that number can only be a marker there."""

    @classmethod
    def of(cls, values: np.ndarray, failing: np.ndarray) -> tuple[Ranges, np.ndarray]:
        """Learnt from `values` (rows x columns, each of which varies), of which the rows under `failing` are failures.

        It comes with a table of columns x bins: the normal score of each reading's rank, and NaN for one that is
        always believed.
        """
        starts = range(0, values.shape[1], COLUMNS_AT_ONCE)
        parts = [cls._of_few(np.ascontiguousarray(values[:, at : at + COLUMNS_AT_ONCE]), failing) for at in starts]
        ranges, scores = zip(*parts, strict=True)
        bins = Bins(np.hstack([each.bins.origin for each in ranges]), np.hstack([each.bins.factor for each in ranges]))
        evidence, markers = np.vstack([each.evidence for each in ranges]), np.hstack([each.markers for each in ranges])
        return cls(bins, evidence, markers), np.vstack(scores)

    @classmethod
    def _of_few(cls, values: np.ndarray, failing: np.ndarray) -> tuple[Ranges, np.ndarray]:
        columns = _Columns(values)
        bins = columns.bins()
        true = bins.counts(values)
        up_to = true.cumsum(axis=1)
        outside = (up_to == 0) | (up_to - true == columns.counts)
        distance = np.where(true == 0, _beyond_range(values, columns, bins.readings), 0)
        evidence = _within_range(values, columns, bins, true) + DECAY * np.log1p(distance.clip(0))
        failed = bins.counts(values[failing])
        sides = _means_failure(values, failing, columns)
        evidence -= FAILING_TAIL * _failing_tails(true, failed, *sides) * ~outside
        against_zero, failing_zero = _at_zero(bins, true, failed)
        stored = np.rint(np.clip(evidence, against_zero, MOST_EVIDENCE) / STEP)
        extreme = outside & _near_on_failing_side(columns, bins, *sides)
        stored = np.select([extreme, failing_zero], [EXTREME, NO_EVIDENCE], stored)
        half = 0.5 / columns.counts
        scores = ndtri(np.clip((up_to - true / 2) / columns.counts, half, 1 - half))
        scores[extreme | failing_zero] = np.nan
        strange = (columns.lowest > MARKERS) | (columns.highest < MARKERS) | (np.abs(MARKERS) > IMPROBABLE)
        unseen = np.array([~(values == marker).any(axis=0) for marker in MARKERS])
        ranges = cls(bins, as_table(stored, NO_EVIDENCE, np.int8), strange.T & unseen)
        return ranges, as_table(scores, np.nan, np.float32)

    def marked(self, values: np.ndarray) -> np.ndarray:
        """Whether each of `values` (rows x columns) is a marker."""
        found = np.isin(values, MARKERS)
        if found.any():
            rows, columns = np.nonzero(found)
            found[rows, columns] = self.markers[np.searchsorted(MARKERS, values[rows, columns]), columns]
        return found
