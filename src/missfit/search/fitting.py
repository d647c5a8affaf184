"""From training rows to the finished model. `tune`, `MissfitClassifier` and the study all come through here."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.splits import make_folds
from missfit.errors import InputError
from missfit.missingness.patterns import KnownPatterns
from missfit.models.decision import DecisionModel
from missfit.models.member import Member
from missfit.models.preparation import choose_columns
from missfit.models.screen import Screen
from missfit.search.bench import Bench
from missfit.search.judge import Judge, Verdict
from missfit.search.selection import Candidate, candidates, fit_together, widest_cutoff
from missfit.search.space import Point, Space
from missfit.search.trials import Journal, Trial, Validation, validating
from missfit.search.tuning import run_study
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    model: DecisionModel
    trials: list[Trial]
    winner: Candidate
    single: Candidate
    blend: Candidate | None
    metrics: dict[str, float]
    confusion: np.ndarray
    """Both are the winner's, out of fold."""


def assemble(
    data: Dataset, members: Sequence[Member], judge: Judge, verdict: Verdict, screen: Screen | None = None
) -> DecisionModel:
    """The model reads only the columns that its members use."""
    used = np.unique(np.concatenate([member.preparation.columns for member in members]))
    prepared = {
        m.recipe.intake: replace(m.preparation, columns=np.searchsorted(used, m.preparation.columns)) for m in members
    }
    return DecisionModel(
        schema=data.schema.select(used),
        labels=data.labels,
        members=tuple(replace(member, preparation=prepared[member.recipe.intake]) for member in members),
        known=KnownPatterns.of(np.isnan(data.values).take(used, axis=1), judge.importance[used]),
        blend=verdict.blend,
        threshold=verdict.threshold,
        costs=judge.objective.costs,
        screen=screen,
    )


def _screen(judge: Judge, trials: Sequence[Trial], verdict: Verdict) -> Screen | None:
    """Led by the weightiest of the members that read the sensors as they are, since those score quickest."""
    quick = [
        at for at, trial in enumerate(trials) if trial.recipe.treatment == "native" and trial.recipe.scaling == "none"
    ]
    if len(trials) == 1 or not quick or not judge.bench.data.labels.binary:
        return None
    lead, rows = max(quick, key=lambda at: verdict.blend.weights[0, at]), judge.undamaged
    novelty = judge.novelty(widest_cutoff([trial.recipe for trial in trials]))
    return Screen.of(lead, trials[lead].out_of_fold[rows, 0], novelty[rows], verdict.proba[rows], verdict.threshold)


def _on_all_rows(
    data: Dataset, chosen: Sequence[Trial], settings: SearchSettings, workers: Workers
) -> tuple[Judge, list[Trial], Verdict]:
    """Fitted on many more rows than the search saw, a model scores differently: calibrate anew, on one full fold."""
    log.info("  Calibrating on all %s rows.", f"{len(data.codes):,}")
    fold = make_folds(data.codes, data.groups, data.times, settings.folds, settings.seed)[-1]
    bench = Bench(data, [fold], settings.outage, settings.seed)
    with workers.sharing(bench) as pool:
        judge = Judge(bench, np.ones(len(data.codes)), settings)
        trials = list(Validation(judge, pool).run([Trial(t.name, t.recipe) for t in chosen], Journal()))
        alone = [candidates(judge, [trial], blend=False)[0].verdict for trial in trials]
        return judge, trials, fit_together(judge, trials, alone, judge.everything)


def _check_limits(settings: SearchSettings, metrics: dict[str, float]) -> None:
    if settings.min_recall and metrics["cv_recall"] < settings.min_recall - 1e-9:
        within = f" within an alarm rate of {settings.max_alarm_rate}" if settings.max_alarm_rate else ""
        raise InputError(
            f"No threshold gives a recall of {settings.min_recall}{within}: the best is {metrics['cv_recall']:.2f}."
        )


def search(
    data: Dataset,
    settings: SearchSettings,
    workers: Workers,
    first: Sequence[Point] = (),
    journal: Journal | None = None,
    told: Callable[[Any], None] = lambda trial: None,
) -> Search:
    if not len(choose_columns(data.values, None)):
        raise InputError("Every column is constant or empty, so there is nothing to learn from.")
    blends = settings.blend and settings.calibrate and len(settings.classifiers or ()) != 1
    with validating(data, settings, workers) as validation:
        trials = run_study(validation, Space(settings, data), settings, list(first), journal or Journal(), told)
        judge = validation.judge
        single, blend = candidates(judge, trials, blends)
    winner = blend if blend and blend.nested_loss < single.nested_loss else single
    chosen, verdict = list(winner.trials), winner.verdict
    if len(data.codes) > 2 * settings.search_rows:
        judge, chosen, verdict = _on_all_rows(data, chosen, settings, workers)
    metrics = judge.metrics(verdict)
    _check_limits(settings, metrics)
    with workers.sharing(Bench.of_all_rows(data, settings.outage, settings.seed)) as pool:
        members = list(pool.map(Bench.fit_to_keep, [(trial.recipe, 0) for trial in chosen]))
    table = judge.outcome(verdict, judge.undamaged).table(judge.weights[judge.undamaged])
    model = assemble(data, members, judge, verdict, _screen(judge, chosen, verdict))
    return Search(model, trials, winner, single, blend, metrics, table)
