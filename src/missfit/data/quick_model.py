"""A small boosted model, scored under two splits to see whether one of them flatters."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from joblib import cpu_count

from missfit.data.splits import Fold

TREES = 30
BINS = 64
PARAMETERS = {"objective": "binary:logistic", "learning_rate": 0.3, "max_depth": 5, "max_bin": BINS, "nthread": 1}
COLUMNS_A_TREE = 16
SMALLEST_DROP, TREBLE = 0.03, 3
"""A stricter split must lose this much AUC, or a third as much and treble the share of pairs ranked wrongly."""
STANDARD_ERRORS = 4.0
"""The drop must also be this far beyond what chance gives on independent rows. The error leaves out the
chance in training, hence the wide margin."""


def _placements(scores: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """For each row, the share of the other class's rows against which it is ranked rightly (DeLong).

    The mean over either class is the AUC.
    """
    series = pd.Series(scores)
    others_below = (series.rank() - series.groupby(failed).rank()).to_numpy()
    return np.where(failed, others_below / max((~failed).sum(), 1), 1 - others_below / max(failed.sum(), 1))


def out_of_fold(values: np.ndarray, failed: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """For each row of `values` (rows x columns), its score for `failed` from the one of `folds` that holds it out."""
    import xgboost

    parameters = PARAMETERS | {"colsample_bytree": min(1.0, COLUMNS_A_TREE / values.shape[1])}

    def scored(fit: np.ndarray, held: np.ndarray) -> np.ndarray:
        matrix = xgboost.QuantileDMatrix(values[fit], failed[fit], max_bin=BINS, nthread=1)
        return xgboost.train(parameters, matrix, TREES).inplace_predict(values[held])

    scores = np.zeros(len(failed))
    with ThreadPoolExecutor(cpu_count()) as pool:
        for (_, held), own in zip(folds, pool.map(lambda fold: scored(*fold), folds), strict=True):
            scores[held] = own
    return scores


@dataclass(frozen=True)
class Drop:
    """The quick model's AUC under a loose split and under a stricter one."""

    loose: float
    strict: float
    standard_error: float

    @classmethod
    def of(cls, loose: np.ndarray, strict: np.ndarray, failed: np.ndarray, parts: list[np.ndarray]) -> Self:
        """The drop from the rows' `loose` scores for `failed` to their `strict` ones, ranked within `parts`."""
        loose, strict = loose.copy(), strict.copy()
        for rows in parts:
            loose[rows] = _placements(loose[rows], failed[rows])
            strict[rows] = _placements(strict[rows], failed[rows])
        variance = sum((loose - strict)[side].var() / side.sum() for side in (failed, ~failed))
        return cls(float(loose[failed].mean()), float(strict[failed].mean()), float(np.sqrt(variance)))

    @property
    def clear(self) -> bool:
        """Whether the loose split flatters."""
        drop = self.loose - self.strict
        large = drop >= SMALLEST_DROP or (
            drop >= SMALLEST_DROP / TREBLE and 1 - self.strict >= TREBLE * (1 - self.loose)
        )
        return large and drop >= STANDARD_ERRORS * self.standard_error

    @property
    def likely(self) -> bool:
        """Whether it bears out a clear drop found in another way."""
        return self.loose - self.strict >= STANDARD_ERRORS / 2 * self.standard_error
