"""Signs that a result is too good to be true."""

from __future__ import annotations

import numpy as np
import pandas as pd

from missfit.analysis.overlap import same_rows
from missfit.data.dataset import Dataset, Split
from missfit.data.splits import row_hashes, thin
from missfit.metrics.ranking import Ranking

ALMOST_ALONE = 0.985


def _cross_fitted_rate(bins: np.ndarray, positive: np.ndarray, half: np.ndarray) -> np.ndarray:
    rates = np.empty(len(bins))
    for side in (half, ~half):
        hits, rows = (np.bincount(bins[side], weights, bins.max() + 1) for weights in (positive[side], None))
        rates[~side] = ((hits + positive.mean()) / (rows + 1))[bins[~side]]
    return rates


def telling_columns(data: Dataset) -> dict[str, float]:
    """Columns whose value or absence alone ranks the classes almost perfectly, with the mean AUC over classes."""
    rows = thin(data.codes, 4000, np.random.default_rng(0))[0]
    rows = rows[np.argsort(data.codes[rows], kind="stable")]
    codes, half = data.codes[rows], np.arange(len(rows)) % 2 == 0
    classes = [1] if data.labels.binary else [code for code in np.unique(codes) if (codes == code).sum() >= 4]
    found = {}
    for name, column in zip(data.schema.names, data.values[rows].T, strict=True):
        present = ~np.isnan(column)
        ranks = np.zeros(len(rows), int)
        ranks[present] = 1 + np.unique(column[present], return_inverse=True)[1]
        bins = ranks if ranks.max() <= 60 else -(-ranks * 60 // ranks.max())
        areas = []
        for code in classes:
            by_order = Ranking(codes == code, ranks).areas()[0]
            by_bin = Ranking(codes == code, _cross_fitted_rate(bins, codes == code, half)).areas()[0]
            areas.append(max(by_order, 1 - by_order, by_bin))
        if areas and np.mean(areas) >= ALMOST_ALONE:
            found[name] = float(np.mean(areas))
    return found


def shared_rows(split: Split) -> int:
    """Test rows whose readings equal a training row's. Nearly empty rows match by chance, and do not count."""
    sensors = [name for name in split.description.roles.sensors if name in split.test]
    test: pd.DataFrame = split.test[sensors]
    train = split.train[sensors]
    if len(np.unique(row_hashes(train[:10_000]))) < 0.3 * len(train[:10_000]):  # a coarse table repeats itself anyway
        return 0
    same = same_rows(test, train)
    return int((test[same].notna().sum(axis=1) > len(sensors) / 2).sum())
