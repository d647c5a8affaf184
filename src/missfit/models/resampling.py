"""The rows that a classifier learns from: masked copies, and the handling of imbalance."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from missfit.missingness.damage import damage, uneven_cells
from missfit.treatments.matrix import Rows

MAJORITY_PER_RARE = 10
"""Under-sampling and SMOTE stop at this ratio. Full balance discards or invents far more, and ranks no better."""
FEWEST_KEPT = 200
SMOTE_NEIGHBOURS = 5
CATEGORY_LEVELS = 3
"""A prepared column with at most this many values is a 0/1 column, scaled or filled, and SMOTE must not blend it."""
MOST_MASKED = 200_000
SMALL_COPIES, SMALL_ROWS, SMALL_CELLS = 20, 8_000, 1_000_000
"""A small table gets so many masked copies of a row, up to so many rows and cells."""
HARDER = 1.25
"""Training copies lose this many times the expected share of their cells."""
Damage = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""Gives a damaged copy of rows x sensors."""


def masked_count(rows: int, columns: int, plenty: int = 1) -> int:
    """How many masked copies a table of this shape gets in all. A small one gets `plenty` times its usual number."""
    return max(plenty * min(SMALL_COPIES * rows, SMALL_ROWS, SMALL_CELLS // columns), min(rows, MOST_MASKED))


def masked_copies(
    rows: Rows, total: int, outage: float, others: Mapping[Damage, float], rng: np.random.Generator
) -> Rows:
    """Rows drawn again and again, each copy losing cells at its own rate. Rare classes get the most copies.

    The `total` copies of `rows` lose a little more than the share `outage`, but each of `others` damages its
    share of them instead.
    """
    counts = np.bincount(rows.codes)
    drawn = np.rint(total * np.sqrt(counts) / np.sqrt(counts).sum()).astype(int)
    places = [np.resize(rng.permutation(np.flatnonzero(rows.codes == code)), n) for code, n in enumerate(drawn)]
    copies = rows.take(np.concatenate(places))
    values = damage(copies.values, uneven_cells, min(0.5, HARDER * outage), rng)
    kinds = np.searchsorted(np.cumsum(list(others.values())), rng.random(len(values)))
    for kind, other in enumerate(others):
        values[kinds == kind] = other(copies.values[kinds == kind], rng)
    return copies.holding(values)


def _smote(rows: Rows, counts: dict[int, int], seed: int) -> Rows:
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    largest = max(counts.values())
    wanted = {c: min(largest, max(2 * n, largest // MAJORITY_PER_RARE)) for c, n in counts.items() if 1 < n < largest}
    if not wanted:
        return rows
    neighbours = min(SMOTE_NEIGHBOURS, min(counts[code] for code in wanted) - 1)
    categorical = pd.DataFrame(rows.values).nunique().to_numpy() <= CATEGORY_LEVELS
    mixed = functools.partial(SMOTENC, [*categorical]) if categorical.any() else SMOTE
    kind = SMOTEN if categorical.all() else mixed
    sampler = kind(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed)
    values, codes = sampler.fit_resample(rows.values, rows.codes)
    # An invented row gets the mean weight of its class.
    mean_weights = rows.counts / np.bincount(rows.codes, minlength=rows.classes).clip(1)
    weights = None if rows.weights is None else np.r_[rows.weights, mean_weights[codes[len(rows.codes) :]]]
    return Rows(values, codes, rows.classes, weights)


def rebalanced(rows: Rows, imbalance: str, seed: int) -> Rows:
    """The rows with their classes evened out in the way that `imbalance` names. `shares.shift_to` undoes that."""
    counts = {code: int(count) for code, count in enumerate(np.bincount(rows.codes)) if count}
    if imbalance == "weights":
        return rows.weighted(rows.counts.sum() / len(counts) / rows.counts[rows.codes])
    if imbalance == "undersample":
        from imblearn.under_sampling import RandomUnderSampler  # imported here: a served model does not need it

        most = max(MAJORITY_PER_RARE * sorted(counts.values())[-2], FEWEST_KEPT)
        sampler = RandomUnderSampler(sampling_strategy={c: min(n, most) for c, n in counts.items()}, random_state=seed)
        places, _ = sampler.fit_resample(np.arange(len(rows.codes))[:, None], rows.codes)
        return rows.take(np.sort(places[:, 0]))
    return _smote(rows, counts, seed) if imbalance == "smote" else rows
