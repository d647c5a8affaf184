"""Cross-validating candidates on the workers."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.sampling import thin
from missfit.data.splits import Fold, make_folds
from missfit.metrics.objective import Objective
from missfit.missingness.patterns import KnownPatterns
from missfit.models.boosting import column_importance
from missfit.models.preprocessor import choose_columns
from missfit.search.calibration import Calibrator
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.cross_validator import CrossValidator, FoldResult
from missfit.search.out_of_fold import OutOfFold
from missfit.search.workers import Pool, Workers
from missfit.settings import GridSettings
from missfit.treatments.matrix import Rows

PILOT_ROWS = 5_000
Hopeless = Callable[[Candidate, float], bool]
"""Whether to prune a candidate, given its loss on the early folds."""


class Evaluator:
    """Has `pool`, which shares `validator`, score candidates, and judges them by the settings' objective."""

    def __init__(self, validator: CrossValidator, pool: Pool, settings: GridSettings) -> None:
        self.validator = validator
        self.calibrator = Calibrator(Objective.of(settings), settings.calibrate)
        self.early_folds = len(validator.folds) // 2
        self._pool = pool
        self._unscored: dict[float | None, OutOfFold] = {}
        data = validator.data
        self.importance = np.zeros(len(data.schema.names))
        if validator.copies:
            pilot = thin(data.codes, PILOT_ROWS, np.random.default_rng(validator.seed))[0]
            rows = Rows(data.values[pilot], data.codes[pilot], len(data.labels.names))
            self.importance = column_importance(rows, validator.seed)

    def _fold_rows(self, fold: int, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        data, copies = self.validator.data, self.validator.copies
        fit, held = self.validator.folds[fold]
        source = np.tile(held, 1 + copies)
        damaged = np.arange(len(source)) >= len(held)
        novelty = np.zeros(len(source))
        if copies and len(columns):
            known = KnownPatterns.of(np.isnan(data.values[fit]).take(columns, axis=1), self.importance[columns])
            novelty = known.novelty(np.isnan(self.validator.validation(fold)).take(columns, axis=1))
        weights = data.table_weights[source] / np.where(damaged, copies, 1)
        return source, data.codes[source], weights, np.full(len(source), fold), damaged, novelty, np.zeros(len(source))

    def out_of_fold(self, candidates: Sequence[Candidate]) -> OutOfFold:
        """The rows that these candidates have scored, with their scores, and the novelty on the columns they read."""
        cutoffs: list[Any] = [each.config.cutoff for each in candidates]
        widest = None if None in cutoffs else max(cutoffs)
        if widest not in self._unscored:
            columns = choose_columns(self.validator.data.values, widest)
            folds = [self._fold_rows(fold, columns) for fold in range(len(self.validator.folds))]
            self._unscored[widest] = OutOfFold(*map(np.concatenate, zip(*folds, strict=True)))
        scores = np.stack([np.asarray(each.scores) for each in candidates], axis=1)
        rows = self._unscored[widest]
        return replace(rows.take(np.arange(len(rows.codes)) < len(scores)), scores=scores)

    def early_loss(self, candidate: Candidate) -> float:
        """The candidate's objective on the early folds."""
        rows = self.out_of_fold([candidate])
        rows = rows.take(rows.fold < self.early_folds)
        return self.calibrator.loss(rows, self.calibrator.fit(rows))

    def _with_results(self, candidate: Candidate, results: list[FoldResult]) -> Candidate:
        seconds = {"fit_seconds": candidate.metrics.get("fit_seconds", 0) + sum(each.seconds for each in results)}
        if errors := [each.error for each in results if each.error]:
            return replace(candidate, state="failed", metrics=seconds, scores=None, error=errors[0])
        parts = [part for part in (candidate.scores, *(each.scores for each in results)) if part is not None]
        candidate = replace(candidate, metrics=seconds, scores=np.concatenate(parts))
        rows = self.out_of_fold([candidate])
        if rows.fold[-1] < len(self.validator.folds) - 1:
            return candidate
        metrics = self.calibrator.metrics(rows, self.calibrator.fit(rows))
        return replace(candidate, state="complete", metrics=metrics | seconds)

    def _advance(self, candidates: list[Candidate], folds: range) -> Iterator[Candidate]:
        """Every candidate, in order, after the waiting ones have been scored on these folds too."""
        tasks = [(each.config, fold) for each in candidates if each.state == "waiting" for fold in folds]
        results = self._pool.map(CrossValidator.score, tasks)
        for each in candidates:
            yield self._with_results(each, [next(results) for _ in folds]) if each.state == "waiting" else each
        next(results, None)  # lets the pool finish

    def _pruned_if(self, hopeless: Hopeless, candidate: Candidate) -> Candidate:
        if candidate.scores is None or not hopeless(candidate, loss := self.early_loss(candidate)):
            return candidate
        metrics = {"fit_seconds": candidate.metrics["fit_seconds"], "early_objective": loss}
        return replace(candidate, state="pruned", metrics=metrics, scores=None)

    def run(
        self, candidates: Sequence[Candidate], store: CandidateStore, hopeless: Hopeless | None = None
    ) -> Iterator[Candidate]:
        """The candidates as they finish, in order. Those that `store` has are not fitted, and the others go to it."""
        states = [each if each.state != "waiting" else store.recall(each) or each for each in candidates]
        done = self.early_folds if hopeless else 0
        if hopeless and done:
            states = [self._pruned_if(hopeless, each) for each in self._advance(states, range(done))]
        return map(store.record, self._advance(states, range(done, len(self.validator.folds))))


@contextlib.contextmanager
def evaluating(
    data: Dataset, settings: GridSettings, workers: Workers, folds: list[Fold] | None = None
) -> Iterator[Evaluator]:
    """An evaluator on `folds` of `data`; by default, on folds of a sample of `search_rows` that spares rare classes."""
    if folds is None:
        rows, stands_for = thin(data.codes, settings.search_rows, np.random.default_rng(settings.seed))
        data = data if len(rows) == len(data.codes) else replace(data.take(rows), stands_for=stands_for)
        folds = make_folds(data.codes, data.groups, data.times, settings.folds, settings.seed)
    validator = CrossValidator(data, folds, settings.outage, settings.seed)
    with workers.sharing(validator) as pool:
        yield Evaluator(validator, pool, settings)
