"""Samples of rows, for work that need not see them all."""

import numpy as np

SAMPLE_SEED = 0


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
