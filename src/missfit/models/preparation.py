"""From sensor columns to a classifier's input: choose, encode, scale, fill, and mark the gaps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.data.sampling import sample_rows
from missfit.errors import InputError
from missfit.missingness.columns import kept_columns, varies
from missfit.missingness.patterns import distinct_patterns
from missfit.models.cross_checks import Contrasts, Residuals
from missfit.models.recipe import Intake
from missfit.models.scales import SCALES, RankScale, StandardScale
from missfit.treatments import IMPUTERS, NearestImputer, RegressionImputer
from missfit.treatments.base import Imputer
from missfit.treatments.matrix import OneHot

DONORS = 2_000
MOST_ROWS = 200_000


def _fitted_imputer(name: str, values: np.ndarray, scale: RankScale | StandardScale | None) -> Imputer:
    imputer = IMPUTERS[name]()
    if isinstance(imputer, RegressionImputer):  # wide tables need shrinking, and a search needs speed
        imputer.set_params(ridge=0.03 + 0.3 * values.shape[1] / len(values), max_iter=2)
    if isinstance(imputer, NearestImputer):
        values = values[sample_rows(len(values), DONORS)]
    return imputer.learn(scale(values) if scale else values, np.zeros(values.shape[1], bool))


def choose_columns(values: np.ndarray, cutoff: float | None) -> np.ndarray:
    return kept_columns(np.count_nonzero(np.isnan(values), axis=0) / len(values), varies(values), cutoff)


@dataclass(frozen=True)
class Preparation:
    columns: np.ndarray
    one_hot: OneHot
    scale: RankScale | StandardScale | None
    imputer: Imputer | None
    indicated: np.ndarray
    """With an imputer, one column of each block with gaps. Their indicators come last, for those who want them."""

    @classmethod
    def of(cls, values: np.ndarray, categorical: np.ndarray, intake: Intake) -> Preparation:
        columns = choose_columns(values, intake.cutoff)
        if not len(columns):
            raise InputError("No column both varies and is under the cutoff.")
        values = values[sample_rows(len(values), MOST_ROWS)].take(columns, axis=1)
        one_hot = OneHot.of(values, categorical[columns])
        encoded = one_hot(values)
        scale = SCALES[intake.scaling](encoded) if intake.scaling in SCALES else None
        if intake.imputer is None:
            return cls(columns, one_hot, scale, None, np.arange(0))
        gaps = np.isnan(values).T
        one_a_block = np.unique(distinct_patterns(gaps)[1], return_index=True)[1]
        indicated = np.sort(one_a_block[gaps[one_a_block].any(axis=1)])
        return cls(columns, one_hot, scale, _fitted_imputer(intake.imputer, encoded, scale), indicated)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if len(values) > 20_000:  # the steps' working copies would be many times the result
            return np.concatenate([self(values[start : start + 10_000]) for start in range(0, len(values), 10_000)])
        values = values if len(self.columns) == values.shape[1] else values.take(self.columns, axis=1)
        result = self.one_hot(values)
        result = self.scale(result) if self.scale else result
        result = self.imputer.fill(result) if self.imputer else result
        return np.hstack([result, np.isnan(values[:, self.indicated])]) if len(self.indicated) else result

    def cross_checks(self, prepared: np.ndarray) -> Contrasts | Residuals:
        if isinstance(self.imputer, RegressionImputer):
            return Residuals.of(prepared[:, : len(self.imputer.scale_)], self.imputer.precision_, self.imputer.scale_)
        return Contrasts.of(prepared[:, : len(self.one_hot.numeric)])
