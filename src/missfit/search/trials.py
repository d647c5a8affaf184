"""Cross-validating recipes on the workers, with a journal through which finished work is kept and reused."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.splits import make_folds, thin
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
        return None

    def record(self, trial: Trial) -> None:
        pass


def check_settings(data: Dataset, settings: GridSettings) -> None:
    check_names("classifier", settings.classifiers, list(FAMILIES))
    check_names("treatment", settings.treatments, [*IMPUTERS, *WRAPPERS])
    if not data.labels.binary and (settings.cost_fp or settings.min_recall or settings.max_alarm_rate):
        count = len(data.labels.names)
        raise InputError(f"Costs and limits on the threshold need two classes, and '{data.labels.target}' has {count}.")


@dataclass(frozen=True)
class Validation:
    judge: Judge
    pool: Pool

    def _finish(self, trial: Trial, results: list[FoldResult], bar: float | None) -> Trial:
        """The trial as far as `results` decide it."""
        metrics = trial.metrics | {"fit_seconds": sum(result.seconds for result in results)}
        if errors := [result.error for result in results if result.error]:
            return replace(trial, state="failed", metrics=metrics, error=errors[0])
        scores = np.concatenate([result.scores for result in results if result.scores is not None])
        verdict = self.judge.calibrated(scores, trial.recipe.cutoff)
        if len(results) == len(
            self.judge.bench.folds
        ):  # the objective comes first, since the UI plots the first metric
            return replace(trial, state="complete", metrics=self.judge.metrics(verdict) | metrics, scores=scores)
        hopeless = bar is not None and verdict.loss > bar
        return replace(
            trial, state="pruned" if hopeless else "waiting", metrics=metrics | {"early_objective": verdict.loss}
        )

    def run(self, trials: Sequence[Trial], journal: Journal, bar: float | None = None) -> Iterator[Trial]:
        """Finished trials, in order. With a bar, those that do worse than it on the first folds are pruned."""
        folds = len(self.judge.bench.folds)
        recalled = [journal.recall(trial) for trial in trials]
        states = [old or new for old, new in zip(recalled, trials, strict=True)]
        results: list[list[FoldResult]] = [[] for _ in trials]
        for stage in [range(folds)] if bar is None else [range(folds // 2), range(folds // 2, folds)]:
            waiting = [at for at, trial in enumerate(states) if trial.state == "waiting"]
            done = self.pool.map(Bench.score, [(trials[at].recipe, fold) for at in waiting for fold in stage])
            for at in range(len(trials)):
                if at in waiting:
                    results[at] += [next(done) for _ in stage]
                    states[at] = self._finish(states[at], results[at], bar)
                    if states[at].state != "waiting":
                        journal.record(states[at])
                if stage.stop == folds:
                    yield states[at]

    def early_loss(self, trial: Trial) -> float:
        early = self.judge.fold < len(self.judge.bench.folds) // 2
        return self.judge.calibrated(trial.out_of_fold[early], trial.recipe.cutoff).loss


@contextlib.contextmanager
def validating(data: Dataset, settings: GridSettings, workers: Workers) -> Iterator[Validation]:
    """A table over `search_rows` is compared on a weighted sample that spares its rare classes."""
    check_settings(data, settings)
    rows, weights = thin(data.codes, settings.search_rows, np.random.default_rng(settings.seed))
    sample = data if len(rows) == len(data.codes) else data.take(rows)
    folds = make_folds(sample.codes, sample.groups, sample.times, settings.folds, settings.seed)
    bench = Bench(sample, folds, settings.outage, settings.seed)
    with workers.sharing(bench) as pool:
        yield Validation(Judge(bench, weights, settings), pool)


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
