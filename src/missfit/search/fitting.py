"""From training rows to the finished model. `tune`, `MissfitClassifier` and the study all come through here."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import optuna

from missfit.data.dataset import Dataset
from missfit.data.splits import make_folds
from missfit.errors import InputError
from missfit.missingness.patterns import KnownPatterns
from missfit.models.decision import DecisionModel
from missfit.models.member import Member
from missfit.models.preparation import choose_columns
from missfit.models.recipe import Recipe
from missfit.models.screen import Screen
from missfit.search.bench import Bench
from missfit.search.judge import Judge, Verdict
from missfit.search.selection import (
    Candidate,
    Pick,
    Picker,
    beats_fixed_answers,
    blendable,
    candidates,
    complete_trials,
    widest_cutoff,
)
from missfit.search.space import Space
from missfit.search.trials import Journal, Trial, Validation, check_settings, validating
from missfit.search.tuning import StudyPlace, Tuning
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

log = logging.getLogger(__name__)
CALIBRATION_FAILURES = 400
"""After a search on a sample, the winner is calibrated on as many folds of all rows as hold this many failures."""


@dataclass(frozen=True)
class Search:
    """The finished model, and how it was found."""

    model: DecisionModel
    trials: list[Trial]
    winner: Candidate
    single: Candidate
    blend: Candidate | None
    metrics: dict[str, float]
    confusion: np.ndarray
    """Both are the winner's, out of fold."""
    beats_fixed_answers: bool
    study: optuna.Study
    notes: list[str]


def may_ship(recipe: Recipe, settings: SearchSettings) -> bool:
    """A model holds whole training rows only on request: by `share_rows`, or by naming the part that keeps them."""
    named = {*(settings.classifiers or ()), *(settings.treatments or ())}
    return settings.share_rows or named.issuperset(recipe.parts_with_rows)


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


def _on_all_rows(data: Dataset, pick: Pick, settings: SearchSettings, workers: Workers) -> tuple[Judge, Pick]:
    """Fitted on more rows than the search saw, a model scores differently: calibrate it anew, on folds of all rows."""
    log.info("  Calibrating on all %s rows.", f"{len(data.codes):,}")
    folds = make_folds(data.codes, data.groups, data.times, settings.folds, settings.seed)[::-1]
    commonest = np.bincount(data.codes).argmax()
    failures = np.cumsum([np.count_nonzero(data.codes[held] != commonest) for _, held in folds])
    bench = Bench(data, folds[: 1 + np.searchsorted(failures, CALIBRATION_FAILURES)], settings.outage, settings.seed)
    with workers.sharing(bench) as pool:
        judge = Judge(bench, settings)
        trials = list(Validation(judge, pool).run([Trial(each.name, each.recipe) for each in pick.trials], Journal()))
    return judge, Picker(judge, judge.everything).together([complete_trials([each])[0] for each in trials])


def _passed_over(judge: Judge, trials: list[Trial], winner: Candidate, settings: SearchSettings) -> list[str]:
    """A note, if trials that hold training rows would have made a better winner."""
    if all(may_ship(trial.recipe, settings) for trial in trials):
        return []
    picker = Picker(judge, judge.everything)
    best = picker.single(trials) if len(winner.trials) == 1 else picker.blend(blendable(judge, trials))
    barred = [trial for trial in best.trials if not may_ship(trial.recipe, settings)]
    if not barred or best.verdict.loss >= winner.verdict.loss:
        return []
    parts = " and ".join(dict.fromkeys(part for trial in barred for part in trial.recipe.parts_with_rows))
    losses = f"{judge.objective.name} {best.verdict.loss:.4f} against {winner.verdict.loss:.4f}"
    return [f"A model with {parts} would have won ({losses}), but it holds training rows. --share-rows allows that."]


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
    first: Sequence[Recipe] = (),
    journal: Journal | None = None,
    place: StudyPlace | None = None,
) -> Search:
    """Tune, pick, calibrate and fit. The search starts from `first`; without a `place`, its study lives in memory."""
    if not len(choose_columns(data.values, None)):
        raise InputError("Every column is constant or empty, so there is nothing to learn from.")
    check_settings(data, settings)
    space = Space(settings, data, first)
    with validating(data, settings, workers) as validation:
        tuning = Tuning(space, validation, journal or Journal(), place or StudyPlace())
        trials = tuning.run(settings)
    judge, complete = validation.judge, complete_trials(trials)
    shipped = [trial for trial in complete if may_ship(trial.recipe, settings)]
    if not shipped:
        raise InputError("Every finished trial holds training rows. Raise --trials, or give --share-rows.")
    blends = settings.blend and settings.calibrate and len(settings.classifiers or ()) != 1
    single, blend = candidates(judge, shipped, blends)
    winner = blend if blend and blend.nested_loss < single.nested_loss else single
    useful, notes = beats_fixed_answers(judge, winner), _passed_over(judge, complete, winner, settings)
    if not useful:
        notes.append("Out of fold, the winner is not clearly better than giving every row the same answer.")
    pick: Pick = winner
    if len(data.codes) > settings.search_rows:
        judge, pick = _on_all_rows(data, pick, settings, workers)
    metrics = judge.metrics(pick.verdict)
    _check_limits(settings, metrics)
    fold_share = float(np.mean([len(fit) for fit, _ in judge.bench.folds])) / len(data.codes)
    with workers.sharing(Bench.of_all_rows(data, settings.outage, settings.seed)) as pool:
        members = list(pool.map(Bench.fit_to_keep, [(trial.recipe, 0, fold_share) for trial in pick.trials]))
    table = judge.outcome(pick.verdict, judge.undamaged).table(judge.weights[judge.undamaged])
    model = assemble(data, members, judge, pick.verdict, _screen(judge, pick.trials, pick.verdict))
    return Search(model, trials, winner, single, blend, metrics, table, useful, tuning.study, notes)
