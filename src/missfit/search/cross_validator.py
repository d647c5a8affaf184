"""The folds on which pipelines are fitted and scored. The search, the final fit and the study all come through here."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from missfit.data.dataset import Dataset
from missfit.data.labels import outside_commonest
from missfit.data.sampling import sample_rows, thin_by_risk
from missfit.data.splits import Fold
from missfit.missingness.columns import missing_shares, varies
from missfit.missingness.faults import FALSE_SHARE, Falsifier
from missfit.models.config import PipelineConfig, PreprocessorConfig
from missfit.models.cross_checks import SAMPLE, Contrasts, Residuals
from missfit.models.families import FAMILIES
from missfit.models.member import Member
from missfit.models.preprocessor import Preprocessor
from missfit.models.resampling import Damage, masked_copies, masked_count
from missfit.models.shares import table_counts
from missfit.search.defences import Defences
from missfit.search.validation import Validation, validation_rows
from missfit.treatments import TREATMENTS
from missfit.treatments.matrix import Rows

CACHE_BYTES = 3 * 2**28
SMALL_ITEM_BYTES = 2**20
FINAL_PLENTY = 3
"""The final fit is made once, so it can afford this many times the masked copies and the thinned rows."""
THINNED_ROWS, THINNED_CELLS, ROWS_PER_RARE = 2_000, 300_000, 10
"""A fold is thinned to the most of: so many rows, so many cells, and so many rows for each of a rare class."""
MISREAD_COPIES, ONE_DEAD_COPIES = 0.3, 0.1
"""These shares of the masked copies hold what the check leaves of false readings, and lack just one sensor."""
KEPT_MEMBERS = 100
ERROR_LENGTH = 500


@dataclass(frozen=True)
class FoldResult:
    """A pipeline's log-odds on one fold's validation rows, or why it has none."""

    scores: np.ndarray | None
    seconds: float
    error: str = ""


def _size(item: Any) -> int:
    return int(getattr(getattr(item, "values", item), "nbytes", SMALL_ITEM_BYTES))


class CrossValidator:
    """Fits pipelines on `folds` of `data`, with these `defences`. Workers share one, and its cache."""

    def __init__(self, data: Dataset, folds: list[Fold], defences: Defences, seed: int) -> None:
        self.data = data
        self.folds = folds
        self.defences = defences
        self.seed = seed
        # The condition makes a second thread wait for a value that the first is still computing. The cache holds no
        # reference to self, so its memory goes as soon as self does.
        remember = cached(LRUCache(CACHE_BYTES, _size), lambda _, *key: key, condition=threading.Condition())
        self._cached = remember(lambda validator, method, *arguments: method(validator, *arguments))
        keep = cached(LRUCache(KEPT_MEMBERS), lambda _, config, fold: (repr(config), fold), lock=threading.Lock())
        self._kept = keep(CrossValidator.fit)

    def _once(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return self._cached(self, method.__func__, *arguments)  # type: ignore[attr-defined]

    @classmethod
    def of_all_rows(cls, data: Dataset, defences: Defences, seed: int) -> CrossValidator:
        """With one fold that holds nothing out, for the final fit."""
        return cls(data, [(np.arange(len(data.codes)), np.arange(0))], defences.for_all_rows(data), seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return CrossValidator, (self.data, self.folds, self.defences, self.seed)

    def _training(self, fold: int) -> Rows:
        rows = Rows(self.data.values, self.data.codes, len(self.data.labels.names), self.data.weights)
        return rows if len(self.folds[fold][0]) == len(rows.codes) else rows.take(self.folds[fold][0])

    def _with_deaths(self, rows: Rows, fold: int) -> Rows:
        deaths = self.defences.deaths
        return rows.holding(deaths(rows.values, np.random.default_rng([self.seed, fold, 3]))) if deaths else rows

    def _plenty(self, fold: int) -> int:
        return 1 if len(self.folds[fold][1]) else FINAL_PLENTY

    def _thinned_count(self, codes: np.ndarray, plenty: int) -> int:
        """To how many rows those with these `codes` are thinned."""
        if self.defences.risks is None:
            return len(codes)
        rare = int(outside_commonest(codes).sum())
        enough = max(THINNED_ROWS, THINNED_CELLS // self.data.values.shape[1], ROWS_PER_RARE * rare)
        return min(len(codes), plenty * enough)

    def _thinned(self, fold: int) -> Rows:
        """The fold's training rows; in a large table, with a weighted sample in place of the plainly healthy ones."""
        rows = self._training(fold)
        most = self._thinned_count(rows.codes, self._plenty(fold))
        if self.defences.risks is None or most == len(rows.codes):
            return rows
        risks = self.defences.risks[self.folds[fold][0]]
        rng = np.random.default_rng([self.seed, fold, 5])
        places, stands_for = thin_by_risk(outside_commonest(rows.codes), risks, most, rng)
        return rows.take(places).weighted(stands_for)

    def _masked_count(self, codes: np.ndarray, plenty: int) -> int:
        return masked_count(self._thinned_count(codes, plenty), self.data.values.shape[1], plenty)

    def _masked(self, fold: int, plenty: int = 1) -> Rows:
        rows = self._training(fold)
        defences = self.defences
        falsifier = Falsifier.of(rows.values, ~self.data.schema.categorical)

        def misread(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            return defences.misread(values, falsifier(values, FALSE_SHARE, rng), fold)

        others: dict[Damage, float] = {misread: MISREAD_COPIES, defences.one_dead: ONE_DEAD_COPIES}
        rng = np.random.default_rng([self.seed, fold, 1])
        total = self._masked_count(rows.codes, plenty * self._plenty(fold))
        copies = masked_copies(rows, total, defences.outage, others, rng)
        if plenty > 1:
            copies = copies.weighted(len(rows.codes) / len(copies.codes))
        return self._with_deaths(copies, fold)

    def _validation(self, fold: int) -> Validation:
        return validation_rows(self.data, self.folds, fold, self.defences, self.seed)

    def validation(self, fold: int) -> Validation:
        """A fold's held-out rows, and then their damaged copies."""
        return self._once(self._validation, fold)

    def _preprocessor(self, fold: int, config: PreprocessorConfig) -> Preprocessor:
        return Preprocessor.of(self._training(fold).values, self.data.schema.categorical, config)

    def _prepared_training(self, fold: int, config: PreprocessorConfig, masked_plenty: int, thinned: bool) -> Rows:
        if masked_plenty:
            rows = self._once(self._masked, fold, masked_plenty)
        else:
            rows = self._with_deaths(self._thinned(fold) if thinned else self._training(fold), fold)
        return rows.holding(self._once(self._preprocessor, fold, config)(rows.values))

    def _cross_checks(self, fold: int, config: PreprocessorConfig, kind: str) -> Contrasts | Residuals:
        preprocessor = self._once(self._preprocessor, fold, config)
        rows = self.folds[fold][0]
        return preprocessor.cross_checks(kind, preprocessor(self.data.values[rows[sample_rows(len(rows), SAMPLE)]]))

    def _prepared_validation(self, fold: int, config: PreprocessorConfig) -> np.ndarray:
        return self._once(self._preprocessor, fold, config)(self.validation(fold).values)

    def _missing_shares(self, fold: int) -> np.ndarray:
        values = self._training(fold).values
        return missing_shares(values)[varies(values)]

    def equivalent(self, config: PipelineConfig, fold: int) -> PipelineConfig:
        """The pipeline with the highest cutoff that keeps the same columns on this fold. Equal ones share one fit."""
        if config.cutoff is None:
            return config
        shares = self._once(self._missing_shares, fold)
        return replace(config, cutoff=min(shares[shares >= config.cutoff].tolist(), default=None))

    def fit(self, config: PipelineConfig, fold: int, weight: float = 1.0) -> Member:
        """The pipeline, fitted on the fold's training rows, each of which counts for `weight`."""
        preprocessor = self._once(self._preprocessor, fold, config.preprocessing)
        family, treatment = FAMILIES[config.classifier], TREATMENTS[config.treatment]
        masked_plenty = family.masked_plenty if config.masked else 0
        thinned = family.takes_weights and not treatment.drops_rows
        rows = self._once(self._prepared_training, fold, config.preprocessing, masked_plenty, thinned)
        kind = treatment.cross_checks
        checks = self._once(self._cross_checks, fold, config.preprocessing, kind) if config.cross_checks else None
        counts = table_counts(self.data, self.folds[fold][0])
        return Member.of(config, preprocessor, checks, rows, counts, self.seed, weight)

    def member(self, config: PipelineConfig, fold: int) -> Member:
        """As `fit`. The latest fits are kept, since those of the winner are asked for again."""
        return self._kept(self, self.equivalent(config, fold), fold)

    def fit_to_keep(self, config: PipelineConfig, fold_share: float = 1.0) -> Member:
        """The final fit, in compact form, of a pipeline calibrated on folds that learnt from `fold_share` of the rows.

        Against the same penalty, more rows give sharper scores than the calibration expects. So together they weigh
        what a fold's rows did. Trees are spared that where they learn from masked copies, of which they need many.
        """
        weight = fold_share
        if config.masked:
            codes = self.data.codes
            of_a_fold = codes[sample_rows(len(codes), round(fold_share * len(codes)))]
            share = self._masked_count(of_a_fold, 1) / self._masked_count(codes, FINAL_PLENTY)
            weight = share if FAMILIES[config.classifier].is_linear else 1.0
        member: Any = self.fit(config, 0, weight)
        return replace(member, classifier=member.classifier.compact())

    def log_odds(self, config: PipelineConfig, fold: int) -> np.ndarray:
        """Fit the pipeline on the fold, and return its scores on `validation(fold)`: rows x (classes - 1)."""
        member = self.member(config, fold)
        return member.log_odds(self._once(self._prepared_validation, fold, member.config.preprocessing))

    def score(self, config: PipelineConfig, fold: int) -> FoldResult:
        """As `log_odds`, but timed, and a failure is a result: one bad pipeline must not end a search."""
        start = time.perf_counter()
        try:
            return FoldResult(self.log_odds(config, fold).astype(np.float32), time.perf_counter() - start)
        except Exception as error:
            return FoldResult(None, time.perf_counter() - start, f"{type(error).__name__}: {error}"[:ERROR_LENGTH])
