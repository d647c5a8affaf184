"""From sensor columns to a classifier's input: choose, encode, scale, fill, and mark the gaps."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from missfit.data.sampling import sample_rows
from missfit.errors import InputError
from missfit.missingness.columns import kept_columns, missing_shares, varies
from missfit.missingness.patterns import distinct_patterns
from missfit.models.config import PreprocessorConfig
from missfit.models.cross_checks import Contrasts, Residuals
from missfit.models.scales import SCALES, RankScale, StandardScale
from missfit.treatments import TREATMENTS
from missfit.treatments.base import Imputer
from missfit.treatments.matrix import OneHot

MOST_ROWS = 200_000
ROWS_AT_ONCE = 10_000
"""Working copies of a whole large table would be many times the result."""


def _fitted_imputer(name: str, values: np.ndarray, scale: RankScale | StandardScale | None) -> Imputer:
    treatment = TREATMENTS[name]
    imputer = treatment.estimator(**treatment.parameters(*values.shape))
    values = values[sample_rows(len(values), treatment.most_rows)]
    assert isinstance(imputer, Imputer)
    return imputer.fit(scale(values) if scale else values)


def _one_of_each_block(gaps: np.ndarray) -> np.ndarray:
    """Of the columns that have any of `gaps` (rows x columns), the place of the first of each set with the same."""
    first = np.unique(distinct_patterns(gaps.T)[1], return_index=True)[1]
    return np.sort(first[gaps[:, first].any(axis=0)])


def choose_columns(values: np.ndarray, cutoff: float | None) -> np.ndarray:
    """The places of the columns of `values` (rows x sensors) that vary and have a missing share under `cutoff`."""
    return kept_columns(missing_shares(values), varies(values), cutoff)


@dataclass(frozen=True)
class Preprocessor:
    """The fitted steps before a classifier, in their order. Call it on encoded rows."""

    columns: np.ndarray
    one_hot: OneHot
    scale: RankScale | StandardScale | None
    imputer: Imputer | None
    indicated: np.ndarray
    """With an imputer, the columns whose gaps are marked. Their indicators come last, for those who want them."""

    @classmethod
    def of(cls, values: np.ndarray, categorical: np.ndarray, config: PreprocessorConfig) -> Self:
        """Fitted as `config` says on `values` (rows x sensors), of which the mask `categorical` marks the categories.

        Raises InputError if no column is left.
        """
        columns = choose_columns(values, config.cutoff)
        if not len(columns):
            raise InputError("No column both varies and is under the cutoff.")
        values = values[sample_rows(len(values), MOST_ROWS)].take(columns, axis=1)
        one_hot = OneHot.of(values, categorical[columns])
        encoded = one_hot(values)
        scale = SCALES[config.scaling](encoded) if config.scaling in SCALES else None
        if config.imputer is None:
            return cls(columns, one_hot, scale, None, np.arange(0))
        indicated = np.arange(len(columns)) if config.marks_all else _one_of_each_block(np.isnan(values))
        return cls(columns, one_hot, scale, _fitted_imputer(config.imputer, encoded, scale), indicated)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Rows x sensors to rows x inputs: numbers, then 0/1 columns for categories, then gap indicators."""
        if len(values) > 2 * ROWS_AT_ONCE:
            return np.concatenate([self(part) for part in np.array_split(values, len(values) // ROWS_AT_ONCE)])
        values = values if len(self.columns) == values.shape[1] else values.take(self.columns, axis=1)
        result = self.one_hot(values)
        result = self.scale(result) if self.scale else result
        result = self.imputer.transform(result) if self.imputer else result
        return np.hstack([result, np.isnan(values[:, self.indicated])]) if len(self.indicated) else result

    def cross_checks(self, kind: str, prepared: np.ndarray) -> Contrasts | Residuals:
        """Cross-checks of this kind, learnt from prepared rows. Residuals need an imputer with a precision matrix."""
        if kind == "contrasts":
            return Contrasts.of(prepared[:, : len(self.one_hot.numeric)])
        imputer: Any = self.imputer
        return Residuals.of(prepared[:, : len(imputer.scale_)], imputer.precision_, imputer.scale_)
