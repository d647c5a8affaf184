"""A small boosted model, fitted before the search to tell which sensors, gaps and rows matter."""

from typing import Any

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows, thin
from missfit.models.boosting import BoostedTrees
from missfit.models.cross_checks import SAMPLE, Contrasts
from missfit.models.preprocessor import ROWS_AT_ONCE
from missfit.models.shares import shift_to, table_counts
from missfit.treatments.base import fitted
from missfit.treatments.matrix import Rows

ROWS = 5_000
BOOSTER: dict[str, Any] = {"trees": 30, "learning_rate": 0.2, "max_depth": 4}
PULL_ROWS = 1_000


class Pilot:
    """Learns from a sample of `data`: the sensors, their contrasts, and a column of noise.

    Category codes pass as numbers, which is enough to rank.
    """

    def __init__(self, data: Dataset, seed: int) -> None:
        self._data = data
        self._seed = seed
        self._numbers = np.flatnonzero(~data.schema.categorical)
        places = thin(data.codes, ROWS, np.random.default_rng(seed))[0]
        rows = Rows(data.values[places], data.codes[places], len(data.labels.names))
        self._contrasts = Contrasts.of(rows.values[sample_rows(len(places), SAMPLE)][:, self._numbers])
        self._booster = BoostedTrees(**BOOSTER, seed=seed)
        fitted(self._booster, rows.holding(self._inputs(rows.values)))
        self._shift = np.r_[0, shift_to(table_counts(data, np.arange(len(data.codes))), rows)]

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        noise = np.random.default_rng(self._seed).random((len(values), 1), np.float32)
        return np.hstack([values, self._contrasts(values[:, self._numbers]), noise])

    def _proba(self, values: np.ndarray) -> np.ndarray:
        odds = self._booster.predict_proba(self._inputs(values)) * np.exp(self._shift)
        return odds / odds.sum(axis=1, keepdims=True)

    def risks(self) -> np.ndarray:
        """For each row of the table, the probability of any class but the commonest."""
        values = self._data.values
        commonest = np.bincount(self._data.codes).argmax()
        parts = np.array_split(values, 1 + len(values) // ROWS_AT_ONCE)
        return np.concatenate([1 - self._proba(part)[:, commonest] for part in parts])

    def importance(self) -> np.ndarray:
        """Each sensor's total gain beyond that of the noise. The gain of a contrast goes to both of its sensors."""
        booster = self._booster.trees_.booster
        scores = booster.get_score(importance_type="total_gain")
        gains = np.array([scores.get(f"f{at}", 0.0) for at in range(booster.num_features())])
        gains = (gains - gains[-1]).clip(0)
        width = self._data.values.shape[1]
        sides = (self._contrasts.first, self._contrasts.second)
        return gains[:width] + sum(np.bincount(self._numbers[side], gains[width:-1], width) for side in sides)

    def pulls(self, deaths: list[np.ndarray]) -> np.ndarray:
        """For each set of sensors in `deaths`, the largest factor by which its death moves a class's mean chance."""
        rows, stands_for = thin(self._data.codes, PULL_ROWS, np.random.default_rng(self._seed))
        weights = stands_for * self._data.table_weights[rows]

        def expected(dead: np.ndarray) -> np.ndarray:
            values = self._data.values[rows]
            values[:, dead] = np.nan
            return weights @ self._proba(values)

        usual = expected(np.arange(0))
        return np.array([np.exp(np.nanmax(np.abs(np.log(expected(dead) / usual)))) for dead in deaths])
