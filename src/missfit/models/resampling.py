"""The rows that a classifier learns from: masked copies, and the handling of imbalance."""

from __future__ import annotations

import numpy as np

from missfit.missingness.damage import damage, uneven_cells
from missfit.treatments.matrix import Rows

MAJORITY_PER_RARE = 10
"""Under-sampling and SMOTE stop at this ratio. Full balance discards or invents far more, and ranks no better."""
SMOTE_NEIGHBOURS = 5
MOST_MASKED = 200_000


def masked_copies(rows: Rows, outage: float, rng: np.random.Generator, plenty: int = 1) -> Rows:
    """Rows drawn again and again, each copy losing cells at its own rate. Rare classes get the most copies."""
    counts = np.bincount(rows.codes)
    least = plenty * min(20 * len(rows.codes), 8_000, 2_000_000 // rows.values.shape[1])
    total = max(least, min(len(rows.codes), MOST_MASKED))
    drawn = np.rint(total * np.sqrt(counts) / np.sqrt(counts).sum()).astype(int)
    copies = rows.take(
        np.concatenate(
            [np.resize(rng.permutation(np.flatnonzero(rows.codes == code)), n) for code, n in enumerate(drawn)]
        )
    )
    return copies.holding(damage(copies.values, uneven_cells, min(0.5, 1.25 * outage), rng))


def rebalanced(rows: Rows, imbalance: str, seed: int) -> Rows:
    counts = {code: int(count) for code, count in enumerate(np.bincount(rows.codes)) if count}
    if imbalance == "weights":
        weights = len(rows.codes) / len(counts) / np.bincount(rows.codes)[rows.codes]
        return Rows(rows.values, rows.codes, rows.classes, rows.categorical, weights)
    if imbalance == "undersample":
        from imblearn.under_sampling import RandomUnderSampler  # imported here: a served model does not need it

        most = max(MAJORITY_PER_RARE * sorted(counts.values())[-2], 200)
        sampler = RandomUnderSampler(sampling_strategy={c: min(n, most) for c, n in counts.items()}, random_state=seed)
        places, _ = sampler.fit_resample(np.arange(len(rows.codes))[:, None], rows.codes)
        return rows.take(np.sort(places[:, 0]))
    if imbalance == "smote":
        from imblearn.over_sampling import SMOTE

        largest = max(counts.values())
        wanted = {
            c: min(largest, max(2 * n, largest // MAJORITY_PER_RARE)) for c, n in counts.items() if 1 < n < largest
        }
        if wanted:
            neighbours = min(SMOTE_NEIGHBOURS, min(counts[code] for code in wanted) - 1)
            sampler = SMOTE(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed)
            values, codes = sampler.fit_resample(rows.values, rows.codes)
            return Rows(values, codes, rows.classes, rows.categorical)
    return rows
