"""The folds on which recipes are fitted and scored. Workers share one bench, which prepares each fold once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.data.splits import Fold
from missfit.missingness.damage import damage, uneven_cells
from missfit.models.cross_checks import SAMPLE, Contrasts, Residuals
from missfit.models.member import Member
from missfit.models.preparation import Preparation
from missfit.models.recipe import Intake, Recipe
from missfit.models.resampling import masked_copies
from missfit.models.shares import table_counts
from missfit.treatments.matrix import Rows

CACHE_BYTES = 3 * 2**28
DAMAGED_ROWS = 6_000
"""Small tables get several damaged copies of each validation row, up to about this many in all."""


@dataclass(frozen=True)
class FoldResult:
    scores: np.ndarray | None
    seconds: float
    error: str = ""


def _size(item: Any) -> int:
    return int(getattr(getattr(item, "values", item), "nbytes", 2**20))


class Bench:
    def __init__(self, data: Dataset, folds: list[Fold], outage: float, seed: int) -> None:
        self.data, self.folds, self.outage, self.seed = data, folds, outage, seed
        self.copies = int(np.clip(DAMAGED_ROWS // len(data.codes), 1, 5)) if outage else 0
        # The condition makes a second thread wait for a value that the first is still computing. The cache holds no
        # reference to the bench, so its memory goes as soon as the bench does.
        remember = cached(LRUCache(CACHE_BYTES, _size), lambda _, *key: key, condition=threading.Condition())
        self._cached = remember(lambda bench, function, *arguments: function(bench, *arguments))

    def _once(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._cached(self, function, *arguments)

    @classmethod
    def of_all_rows(cls, data: Dataset, outage: float, seed: int) -> Bench:
        """One fold that holds nothing out, for the final fit."""
        return cls(data, [(np.arange(len(data.codes)), np.arange(0))], outage, seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bench, (self.data, self.folds, self.outage, self.seed)

    def _training(self, fold: int) -> Rows:
        data = self.data
        rows = Rows(data.values, data.codes, len(data.labels.names), data.schema.categorical)
        return rows if len(self.folds[fold][0]) == len(data.codes) else rows.take(self.folds[fold][0])

    def _masked(self, fold: int) -> Rows:
        plenty = 1 if len(self.folds[fold][1]) else 3  # the final fit is made once, so it can afford more copies
        return masked_copies(self._training(fold), self.outage, np.random.default_rng([self.seed, fold, 1]), plenty)

    def _validation(self, fold: int) -> np.ndarray:
        values, rng = self.data.values[self.folds[fold][1]], np.random.default_rng([self.seed, fold, 2])
        return np.vstack([values, *(damage(values, uneven_cells, self.outage, rng) for _ in range(self.copies))])

    def validation(self, fold: int) -> np.ndarray:
        """A fold's held-out rows, and then their damaged copies."""
        return self._once(Bench._validation, fold)

    def _preparation(self, fold: int, intake: Intake) -> Preparation:
        rows = self._training(fold)
        return Preparation.of(rows.values, rows.categorical, intake)

    def _prepared_training(self, fold: int, intake: Intake, masked: bool) -> Rows:
        rows = self._once(Bench._masked, fold) if masked else self._training(fold)
        return rows.as_numbers(self._once(Bench._preparation, fold, intake)(rows.values))

    def _cross_checks(self, fold: int, intake: Intake) -> Contrasts | Residuals:
        preparation, rows = self._once(Bench._preparation, fold, intake), self.folds[fold][0]
        return preparation.cross_checks(preparation(self.data.values[rows[sample_rows(len(rows), SAMPLE)]]))

    def _prepared_validation(self, fold: int, intake: Intake) -> np.ndarray:
        return self._once(Bench._preparation, fold, intake)(self.validation(fold))

    def fit(self, recipe: Recipe, fold: int, weight: float = 1.0) -> Member:
        rows = self._once(Bench._prepared_training, fold, recipe.intake, recipe.masked)
        counts = table_counts(self.data, self.folds[fold][0])
        checks = self._once(Bench._cross_checks, fold, recipe.intake) if recipe.cross_checks else None
        return Member.of(
            recipe, self._once(Bench._preparation, fold, recipe.intake), checks, rows, counts, self.seed, weight
        )

    def fit_to_keep(self, recipe: Recipe, fold: int, fold_share: float = 1.0) -> Member:
        """The final fit, of a recipe that was calibrated on folds that learnt from `fold_share` of these rows.

        Against the same penalty, more rows give sharper scores than the calibration expects. So together they weigh
        what a fold's rows did. Masked copies are too many for the penalty to tell.
        """
        member = self.fit(recipe, fold, 1.0 if recipe.masked else fold_share)
        return replace(member, classifier=member.classifier.compact())

    def score(self, recipe: Recipe, fold: int) -> FoldResult:
        """A failure is a result: one bad recipe must not end a search."""
        start = time.perf_counter()
        try:
            scores = self.fit(recipe, fold).log_odds(self._once(Bench._prepared_validation, fold, recipe.intake))
        except Exception as error:
            return FoldResult(None, time.perf_counter() - start, f"{type(error).__name__}: {error}"[:500])
        return FoldResult(scores.astype(np.float32), time.perf_counter() - start)
