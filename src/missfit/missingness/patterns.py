"""Gap patterns: which there are, which sensors go missing together, and how unfamiliar a row's pattern is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from missfit.data.sampling import sample_rows

BLOCK_ROWS = 20_000
FEWEST_SHARED = 5
SHARED_GAPS = 0.8
"""Two columns are linked if they share at least so many gaps, and this share of those that either has."""
EVEN_SHARE = 0.25
"""This much of the columns' weight is spread evenly, and the rest goes by importance."""
WHOLE_WEIGHT = 2**20
"""The weights sum to about this, so that float32 adds them exactly."""
COMMON = 0.005
"""A pattern in under this share of training rows is not familiar: seen again, it is more likely an outage."""
RARELY = 0.05
ALL_TRIED_ALONE, FEWEST_TRIED_ALONE, GROUPS = 600, 200, 40
"""Up to the first width, each sensor is tried alone. Wider, that falls to the second number; the rest form groups."""
FAMILIAR = 0.02
"""The novelty up to which a row's gaps count as ones that training showed."""


def distinct_patterns(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows of the mask `gaps` (rows x columns), each row's place among them, and their counts."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, place, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return gaps[first], place, counts


def rows_by_pattern(gaps: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each distinct row of the mask `gaps` (rows x columns), with the places of the rows that have it."""
    patterns, place, counts = distinct_patterns(gaps)
    return list(zip(patterns, np.split(np.argsort(place, kind="stable"), np.cumsum(counts)[:-1]), strict=True))


def commonest_patterns(gaps: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` distinct rows of the mask `gaps` (rows x columns), commonest first, and their counts."""
    patterns, _, counts = distinct_patterns(gaps)
    top = np.argsort(-counts, kind="stable")[:most]
    return patterns[top], counts[top]


def blocks(gaps: np.ndarray) -> list[np.ndarray]:
    """The places of each set of two or more columns that go missing together in the mask `gaps` (rows x columns)."""
    from scipy.sparse.csgraph import connected_components

    sample = gaps[sample_rows(len(gaps), BLOCK_ROWS)].astype(np.float32)
    both = sample.T @ sample
    either = np.add.outer(both.diagonal(), both.diagonal()) - both
    count, block = connected_components((both >= FEWEST_SHARED) & (both >= SHARED_GAPS * either), directed=False)
    return [columns for at in range(count) if len(columns := np.flatnonzero(block == at)) > 1]


def column_shares(importance: np.ndarray) -> np.ndarray:
    """What each column counts for, mostly by its `importance`. The shares add up to 1."""
    even = np.full(len(importance), 1 / len(importance))
    return EVEN_SHARE * even + (1 - EVEN_SHARE) * importance / importance.sum() if importance.any() else even


def sensors_to_try(weights: np.ndarray) -> list[np.ndarray]:
    """The sensors' places, in sets to be damaged in turn: alone, or in a wide table, those of low `weights` in groups.

    A try scores whole rows, so one for each sensor would take time as the square of the width.
    """
    alone = max(FEWEST_TRIED_ALONE, ALL_TRIED_ALONE**2 // len(weights))
    order = np.argsort(-weights, kind="stable")
    rest = np.sort(order[alone:])
    return [*np.sort(order[:alone])[:, None], *(np.array_split(rest, min(GROUPS, len(rest))) if len(rest) else ())]


@dataclass(frozen=True)
class KnownPatterns:
    """The commonest patterns of the training rows."""

    patterns: np.ndarray
    weights: np.ndarray
    """What each column counts for. Whole numbers, so that distances are exact in any batch."""
    familiar: float = FAMILIAR
    rarely_missing: np.ndarray | None = None
    """Whether each column had a gap in under the share RARELY of the rows."""

    @classmethod
    def of(cls, gaps: np.ndarray, importance: np.ndarray) -> Self:
        """The common patterns of the mask `gaps` (rows x columns), with columns weighted mostly by `importance`."""
        patterns, counts = commonest_patterns(gaps, round(1 / COMMON))
        weights = np.ceil(column_shares(importance) * WHOLE_WEIGHT).astype(np.float32)
        return cls(
            patterns[counts >= min(counts[0], COMMON * len(gaps))], weights, rarely_missing=gaps.mean(axis=0) < RARELY
        )

    def novelty(self, gaps: np.ndarray, learnt_from: bool = False) -> np.ndarray:
        """For each row of `gaps`, the weighted share of columns in which it differs from the nearest known pattern.

        If the patterns were `learnt_from` these rows, one that only the row itself has does not count.
        """
        known = self.patterns * self.weights
        distinct, place, counts = distinct_patterns(gaps)
        distances = distinct.astype(np.float32) @ (self.weights - 2 * known).T + known.sum(axis=1)
        if learnt_from:
            distances[(counts == 1)[:, None] & (distances == 0)] = self.weights.sum()
        return distances.min(axis=1).astype(float)[place] / float(self.weights.sum())
