"""Cross-validating recipes on the workers, with a journal through which finished work is kept and reused."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.sampling import thin
from missfit.data.splits import make_folds
from missfit.errors import InputError
from missfit.models.families import FAMILIES, check_names
from missfit.models.recipe import Recipe
from missfit.search.bench import Bench, FoldResult
from missfit.search.judge import Judge
from missfit.search.workers import Pool, Workers
from missfit.settings import GridSettings
from missfit.treatments import IMPUTERS, WRAPPERS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """A grid cell or a trial of the search."""

    name: str
    recipe: Recipe
    state: Literal["waiting", "complete", "pruned", "failed"] = "waiting"
    metrics: dict[str, float] = field(default_factory=dict)
    scores: np.ndarray | None = None
    """Out-of-fold log-odds, for the judge's rows."""
    error: str = ""
    group: str = ""
    run_id: str = ""
    """Where the journal keeps it."""

    @property
    def out_of_fold(self) -> np.ndarray:
        assert self.scores is not None, "only a complete trial has scores"
        return self.scores

    @property
    def loss(self) -> float:
        return self.metrics["cv_objective"]


class Journal:
    """Keeps nothing. The one that `missfit run` uses keeps trials in MLflow."""

    def recall(self, trial: Trial) -> Trial | None:
        """The trial as complete or failed, if its recipe has been cross-validated on these rows before."""
        return None

    def record(self, trial: Trial) -> Trial:
        """Keep a finished trial, unless it is kept already, and return it with its `run_id`."""
        return trial


def check_settings(data: Dataset, settings: GridSettings) -> None:
    check_names("classifier", settings.classifiers, list(FAMILIES))
    check_names("treatment", settings.treatments, [*IMPUTERS, *WRAPPERS])
    if not data.labels.binary and (settings.cost_fp or settings.min_recall or settings.max_alarm_rate):
        count = len(data.labels.names)
        raise InputError(f"Costs and limits on the threshold need two classes, and '{data.labels.target}' has {count}.")


@dataclass(frozen=True)
class Validation:
    """Cross-validates trials on the workers."""

    judge: Judge
    pool: Pool

    @property
    def early_folds(self) -> int:
        """The number of folds after which a trial may be pruned."""
        return len(self.judge.bench.folds) // 2

    def _finish(self, trial: Trial, results: list[FoldResult]) -> Trial:
        """The trial as far as `results` decide it."""
        seconds = {"fit_seconds": sum(result.seconds for result in results)}
        if errors := [result.error for result in results if result.error]:
            return replace(trial, state="failed", metrics=seconds, error=errors[0])
        scores = np.concatenate([result.scores for result in results if result.scores is not None])
        if len(results) < len(self.judge.bench.folds):
            return replace(trial, metrics=seconds, scores=scores)
        metrics = self.judge.metrics(self.judge.calibrated(scores, trial.recipe.cutoff))
        # The objective comes first, since the UI plots the first metric.
        return replace(trial, state="complete", metrics=metrics | seconds, scores=scores)

    def _advance(self, trials: list[Trial], results: list[list[FoldResult]], folds: range) -> Iterator[Trial]:
        """Every trial, in order, after the waiting ones have been scored on these folds too."""
        tasks = [(trial.recipe, fold) for trial in trials if trial.state == "waiting" for fold in folds]
        done = self.pool.map(Bench.score, tasks)
        for trial, own in zip(trials, results, strict=True):
            if trial.state == "waiting":
                own += [next(done) for _ in folds]
                trial = self._finish(trial, own)
            yield trial

    def _pruned_if(self, hopeless: Callable[[Trial, float], bool], trial: Trial) -> Trial:
        if trial.state == "failed" or not hopeless(trial, loss := self.early_loss(trial)):
            return trial
        metrics = {"fit_seconds": trial.metrics["fit_seconds"], "early_objective": loss}
        return replace(trial, state="pruned", metrics=metrics, scores=None)

    def run(
        self, trials: Sequence[Trial], journal: Journal, hopeless: Callable[[Trial, float], bool] | None = None
    ) -> Iterator[Trial]:
        """Finished trials, in order. `hopeless` is asked after the early folds, with a trial and its loss on them."""
        states = [trial if trial.state != "waiting" else journal.recall(trial) or trial for trial in trials]
        results: list[list[FoldResult]] = [[] for _ in trials]
        done = self.early_folds if hopeless else 0
        if hopeless and done:
            early = self._advance(states, results, range(done))
            states = [trial if trial.state == "pruned" else self._pruned_if(hopeless, trial) for trial in early]
        for trial in self._advance(states, results, range(done, len(self.judge.bench.folds))):
            yield journal.record(trial)

    def early_loss(self, trial: Trial) -> float:
        """The objective on the early folds."""
        rows = np.count_nonzero(self.judge.fold < self.early_folds)
        return self.judge.calibrated(trial.out_of_fold[:rows], trial.recipe.cutoff).loss


@contextlib.contextmanager
def validating(data: Dataset, settings: GridSettings, workers: Workers) -> Iterator[Validation]:
    """A table over `search_rows` is compared on a weighted sample that spares its rare classes."""
    check_settings(data, settings)
    rows, weights = thin(data.codes, settings.search_rows, np.random.default_rng(settings.seed))
    sample = data if len(rows) == len(data.codes) else replace(data.take(rows), weights=weights)
    folds = make_folds(sample.codes, sample.groups, sample.times, settings.folds, settings.seed)
    bench = Bench(sample, folds, settings.outage, settings.seed)
    with workers.sharing(bench) as pool:
        yield Validation(Judge(bench, settings), pool)


def trial_table(trials: Sequence[Trial]) -> pd.DataFrame:
    return pd.DataFrame(
        [{"name": t.name, "state": t.state, **t.recipe.params(), **dict(sorted(t.metrics.items()))} for t in trials]
    )


def announce(trial: Trial, position: str, objective: str) -> None:
    if trial.state == "complete":
        result = f"{objective} {trial.loss:.4f}, AUC {trial.metrics['cv_auc']:.3f}"
    else:
        result = f"{trial.state} {trial.error}".strip()
    log.info("  %s  %s: %s", position, trial.name if trial.group else f"{trial.name} ({trial.recipe})", result)
