"""Gap patterns: which there are, which sensors go missing together, and how unfamiliar a row's pattern is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.data.sampling import sample_rows

BLOCK_ROWS = 20_000
COMMON = 0.005
"""A pattern in under this share of training rows is not familiar: seen again, it is more likely an outage."""
FAMILIAR = 0.02
"""The novelty up to which a row's gaps count as ones that training showed."""


def distinct_patterns(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows of a boolean matrix, each row's place among them, and their counts."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, place, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return gaps[first], place, counts


def rows_by_pattern(gaps: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    patterns, place, counts = distinct_patterns(gaps)
    return list(zip(patterns, np.split(np.argsort(place, kind="stable"), np.cumsum(counts)[:-1]), strict=True))


def commonest_patterns(gaps: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    patterns, _, counts = distinct_patterns(gaps)
    top = np.argsort(-counts, kind="stable")[:most]
    return patterns[top], counts[top]


def blocks(gaps: np.ndarray) -> list[np.ndarray]:
    """Sets of two or more columns linked by sharing at least 80% of their gaps."""
    from scipy.sparse.csgraph import connected_components

    sample = gaps[sample_rows(len(gaps), BLOCK_ROWS)].astype(np.float32)
    both = sample.T @ sample
    either = np.add.outer(both.diagonal(), both.diagonal()) - both
    count, block = connected_components((both >= 5) & (both >= 0.8 * either), directed=False)
    return [columns for at in range(count) if len(columns := np.flatnonzero(block == at)) > 1]


@dataclass(frozen=True)
class KnownPatterns:
    """The commonest patterns of the training rows."""

    patterns: np.ndarray
    weights: np.ndarray
    """What each column counts for. Whole numbers, so that distances are exact in any batch."""
    familiar: float = FAMILIAR

    @classmethod
    def of(cls, gaps: np.ndarray, importance: np.ndarray) -> KnownPatterns:
        share = 0.25 / len(importance) + 0.75 * importance / max(importance.sum(), 1e-12)
        patterns, counts = commonest_patterns(gaps, round(1 / COMMON))
        return cls(patterns[counts >= min(counts[0], COMMON * len(gaps))], np.ceil(share * 2**20).astype(np.float32))

    def novelty(self, gaps: np.ndarray) -> np.ndarray:
        """From 0 to 1: the weighted share of columns in which a row differs from the nearest known pattern."""
        known, (distinct, place, _) = self.patterns * self.weights, distinct_patterns(gaps)
        distances = distinct.astype(np.float32) @ (self.weights - 2 * known).T + known.sum(axis=1)
        return distances.min(axis=1).astype(float)[place] / float(self.weights.sum())
