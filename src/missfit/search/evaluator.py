"""Cross-validating candidates on the workers."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.sampling import thin
from missfit.data.splits import Fold
from missfit.metrics.objective import Objective
from missfit.missingness.patterns import KnownPatterns
from missfit.models.preprocessor import choose_columns
from missfit.search.calibration import Calibrator
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.cross_validator import CrossValidator, FoldResult
from missfit.search.defences import Defences
from missfit.search.out_of_fold import OutOfFold
from missfit.search.workers import Pool, Workers
from missfit.settings import GridSettings

Hopeless = Callable[[Candidate, float], bool]
"""Whether to prune a candidate, given its loss on the early folds."""


def _widest(candidates: Sequence[Candidate]) -> float | None:
    cutoffs: list[Any] = [each.config.cutoff for each in candidates]
    return None if None in cutoffs else max(cutoffs)


class Evaluator:
    """Has `pool`, which shares `validator`, score candidates, and judges them by the settings' objective."""

    def __init__(self, validator: CrossValidator, pool: Pool, settings: GridSettings) -> None:
        self.validator = validator
        self.calibrator = Calibrator(Objective.of(settings), settings.calibrate)
        self.early_folds = len(validator.folds) // 2
        self._pool = pool
        self._unscored: dict[float | None, OutOfFold] = {}

    def columns(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """The places of the sensors that these candidates read."""
        return choose_columns(self.validator.data.values, _widest(candidates))

    def known_patterns(self, fold: int, columns: np.ndarray) -> KnownPatterns:
        """Those of the fold's training rows, in these columns."""
        training = self.validator.data.values[self.validator.folds[fold][0]]
        return KnownPatterns.of(np.isnan(training).take(columns, axis=1), self.validator.defences.importance[columns])

    def _fold_rows(self, fold: int, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        data = self.validator.data
        rows = self.validator.validation(fold)
        source = rows.source
        novelty = np.zeros(len(source))
        if self.validator.defences.outage and len(columns):
            novelty = self.known_patterns(fold, columns).novelty(np.isnan(rows.values).take(columns, axis=1))
            novelty = np.maximum(novelty, rows.doubt)
        weights = data.table_weights[source] * rows.weights
        folds = np.full(len(source), fold)
        return source, data.codes[source], weights, folds, rows.damage, novelty, np.zeros(len(source))

    def out_of_fold(self, candidates: Sequence[Candidate], with_gaps: bool = False) -> OutOfFold:
        """The rows that these candidates have scored, with their scores, and the novelty on the columns they read."""
        folds = range(len(self.validator.folds))
        if (widest := _widest(candidates)) not in self._unscored:
            columns = self.columns(candidates)
            parts = [self._fold_rows(fold, columns) for fold in folds]
            self._unscored[widest] = OutOfFold(*map(np.concatenate, zip(*parts, strict=True)))
        scores = np.stack([np.asarray(each.scores) for each in candidates], axis=1)
        rows = self._unscored[widest]
        if with_gaps:
            gaps = np.concatenate([np.isnan(self.validator.validation(fold).values) for fold in folds])
            rows = replace(rows, gaps=gaps[:, self.columns(candidates)])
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
        waiting = [(each.config, fold) for each in candidates if each.state == "waiting" for fold in folds]
        tasks = [(self.validator.equivalent(config, fold), fold) for config, fold in waiting]
        results = self._pool.map(CrossValidator.score, {repr(task): task for task in tasks}.values())
        scored: dict[str, FoldResult] = {}
        keys = map(repr, tasks)

        def result(key: str) -> FoldResult:
            if key not in scored:
                scored[key] = next(results)
            return scored[key]

        for each in candidates:
            yield self._with_results(each, [result(next(keys)) for _ in folds]) if each.state == "waiting" else each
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


def cross_validator(
    data: Dataset, settings: GridSettings, workers: Workers, folds: list[Fold] | None = None
) -> CrossValidator:
    """On `folds` of `data`; by default, on folds of a sample of `search_rows` that spares rare classes."""
    if folds is None:
        rows, stands_for = thin(data.codes, settings.search_rows, np.random.default_rng(settings.seed))
        data = data if len(rows) == len(data.codes) else replace(data.take(rows), stands_for=stands_for)
        folds = data.folds(settings.folds, settings.seed)
    return CrossValidator(data, folds, Defences.of(data, folds, settings, workers), settings.seed)


@contextlib.contextmanager
def evaluating(validator: CrossValidator, settings: GridSettings, workers: Workers) -> Iterator[Evaluator]:
    """An evaluator on a copy of `validator`, whose cache goes when the evaluator does."""
    validator = copy.copy(validator)
    with workers.sharing(validator) as pool:
        yield Evaluator(validator, pool, settings)
