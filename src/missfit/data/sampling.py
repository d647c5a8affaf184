"""Samples of rows, for work that need not see them all."""

import numpy as np

SAMPLE_SEED = 0
LEAST_RISK = 1e-4
"""No row counts as safer than this, so that none stands for very many."""


def sample_rows(count: int, most: int) -> np.ndarray | slice:
    """An index of at most `most` of `count` rows, drawn at random and kept in order. It is the same every time.

    Every n-th row would not do: a log that takes its machines in turn would show only some of them.
    """
    if count <= most:
        return slice(None)
    return np.sort(np.random.default_rng(SAMPLE_SEED).choice(count, most, replace=False))


def thin(codes: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The places of at most about `most` rows, drawn by `rng`, and the number of rows that each stands for.

    `codes` holds the rows' classes. Small classes are spared.
    """
    counts = np.bincount(codes)
    if len(codes) <= most:
        return np.arange(len(codes)), np.ones(len(codes))
    ordered = np.sort(counts)
    # The largest cap on a class's rows under which the total fits.
    cap = max((most - ordered[:at].sum()) // (len(ordered) - at) for at in range(len(ordered)))
    kept = np.minimum(counts, max(cap, 1))
    rows = np.sort(np.concatenate([rng.permutation(np.flatnonzero(codes == c))[:n] for c, n in enumerate(kept)]))
    return rows, (counts / np.maximum(kept, 1))[codes[rows]]


def thin_by_risk(
    spared: np.ndarray, risks: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `thin`: the rows under the mask `spared`, which are fewer than `most`, and others up to about `most` in all.

    Another row's chance goes as the root of its entry in `risks`, a probability of failure. Rows that look plainly
    healthy tell little, so a few of them can stand for the rest.
    """
    if len(spared) <= most:
        return np.arange(len(spared)), np.ones(len(spared))
    others = np.flatnonzero(~spared)
    sizes = np.sqrt(np.fmax(risks[others], LEAST_RISK))
    # With the k largest certain, the others' chances are a factor times their size. The right k gives the largest.
    descending = np.sort(sizes)[::-1]
    wanted = most - np.count_nonzero(spared)
    factor = ((wanted - np.arange(len(others))) / descending[::-1].cumsum()[::-1]).max()
    chances = np.ones(len(spared))
    chances[others] = np.minimum(factor * sizes, 1)
    # Even steps through the rows in order of chance give each level of risk its due, which free draws would not.
    order = np.lexsort([rng.random(len(chances)), chances])
    steps = np.floor(rng.random() + np.r_[0, chances[order].cumsum()])
    rows = np.union1d(order[np.diff(steps) > 0], np.flatnonzero(chances == 1))
    return rows, 1 / chances[rows]
