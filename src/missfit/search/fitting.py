"""From training rows to the finished model. `tune`, `MissfitClassifier` and the study's hybrid come through here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import optuna
from scipy.stats import entropy

from missfit.data.dataset import Dataset
from missfit.data.labels import outside_commonest
from missfit.data.sampling import sample_rows
from missfit.data.splits import make_folds
from missfit.errors import InputError
from missfit.metrics.objective import ROUNDING
from missfit.missingness.patterns import KnownPatterns
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.models.preprocessor import choose_columns
from missfit.models.quality import sensor_skills
from missfit.search.calibration import log_loss
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.cross_validator import CrossValidator
from missfit.search.evaluator import Evaluator, evaluating
from missfit.search.rehearsal import Rehearsal, with_gap_shifts
from missfit.search.selection import Finalist, Pick, Picker, beats_fixed_answers, blendable, finalists
from missfit.search.space import Space
from missfit.search.tuning import StudyPlace, Tuning
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

log = logging.getLogger(__name__)
SKILL_ROWS = 50_000
CALIBRATION_FAILURES = 400
"""After a search on a sample, the winner is calibrated on as many folds of all rows as hold this many failures."""


@dataclass(frozen=True)
class Search:
    """The finished model, and how it was found."""

    model: DecisionModel
    trials: list[Candidate]
    winner: Finalist
    single: Finalist
    blend: Finalist | None
    metrics: dict[str, float]
    confusion: np.ndarray
    """Both are the winner's, out of fold."""
    beats_fixed_answers: bool
    study: optuna.Study
    notes: list[str]
    death_shares: np.ndarray | None
    """For each of the model's sensors: see `Rehearsal.death_shares`."""


def may_ship(config: PipelineConfig, settings: SearchSettings) -> bool:
    """Whether a pipeline may win. One that holds training rows needs `share_rows`, or to be named in the settings."""
    named = {*(settings.classifiers or ()), *(settings.treatments or ())}
    return settings.share_rows or named.issuperset(config.parts_with_rows)


def _skill(evaluator: Evaluator, pick: Pick) -> float:
    """By how much the pick's log loss, out of fold, is under that of the base rate."""
    rows = evaluator.out_of_fold(pick.members, with_gaps=True)
    rows = rows.take(~rows.damaged)
    return float(entropy(np.bincount(rows.codes, rows.weights))) - log_loss(rows, pick.calibration.proba(rows))


def final_models(data: Dataset, picks: Sequence[Pick], evaluator: Evaluator, workers: Workers) -> list[DecisionModel]:
    """Each of the evaluator's picks as a model: fitted on all of `data`, and reading only the columns that it uses."""
    validator = evaluator.validator
    defences = validator.defences
    fold_share = float(np.mean([len(fit) for fit, _ in validator.folds])) / len(data.codes)
    with workers.sharing(CrossValidator.of_all_rows(data, defences, validator.seed)) as pool:
        tasks = [(each.config, fold_share) for pick in picks for each in pick.members]
        fits = iter(list(pool.map(CrossValidator.fit_to_keep, tasks)))
    sample = data.take(np.arange(len(data.codes))[sample_rows(len(data.codes), SKILL_ROWS)])
    models = []
    for pick in picks:
        members = [next(fits) for _ in pick.members]
        used = np.unique(np.concatenate([member.preprocessor.columns for member in members]))
        narrowed = [replace(m.preprocessor, columns=np.searchsorted(used, m.preprocessor.columns)) for m in members]
        model = DecisionModel(
            schema=data.schema.select(used),
            labels=data.labels,
            members=tuple(replace(member, preprocessor=own) for member, own in zip(members, narrowed, strict=True)),
            known=KnownPatterns.of(np.isnan(data.values).take(used, axis=1), defences.importance[used]),
            costs=evaluator.calibrator.objective.costs,
            check=defences.check_for(data, used),
            skills=sensor_skills(
                sample.values[:, used], sample.codes, defences.importance[used], _skill(evaluator, pick)
            ),
            **vars(pick.calibration),
        )
        models.append(model)
    return models


def _on_all_rows(data: Dataset, pick: Pick, settings: SearchSettings, workers: Workers) -> tuple[Evaluator, Pick]:
    """Fitted on more rows than the search saw, a model scores differently: calibrate it anew, on folds of all rows."""
    log.info("  Calibrating on all %s rows.", f"{len(data.codes):,}")
    folds = make_folds(data.codes, data.groups, data.times, settings.folds, settings.seed)[::-1]
    failed = outside_commonest(data.codes)
    failures = np.cumsum([np.count_nonzero(failed[held]) for _, held in folds])
    with evaluating(data, settings, workers, folds[: 1 + np.searchsorted(failures, CALIBRATION_FAILURES)]) as evaluator:
        members = list(evaluator.run([Candidate(each.name, each.config) for each in pick.members], CandidateStore()))
        if errors := [each.error for each in members if each.error]:
            raise InputError(f"The winner could not be fitted on all rows: {errors[0]}")
        return evaluator, Picker(evaluator).together(members)


def _passed_over(evaluator: Evaluator, trials: list[Candidate], winner: Pick, settings: SearchSettings) -> list[str]:
    """A note, if trials that hold training rows would have made a better winner."""
    if all(may_ship(trial.config, settings) for trial in trials):
        return []
    picker = Picker(evaluator)
    best = picker.single(trials) if len(winner.members) == 1 else picker.blend(blendable(evaluator, trials))
    barred = [trial for trial in best.members if not may_ship(trial.config, settings)]
    if not barred or best.loss >= winner.loss:
        return []
    parts = " and ".join(dict.fromkeys(part for trial in barred for part in trial.config.parts_with_rows))
    losses = f"{evaluator.calibrator.objective.name} {best.loss:.4f} against {winner.loss:.4f}"
    return [f"A model with {parts} would have won ({losses}), but it holds training rows. --share-rows allows that."]


def search(
    data: Dataset,
    settings: SearchSettings,
    workers: Workers,
    first: Sequence[PipelineConfig] = (),
    store: CandidateStore | None = None,
    place: StudyPlace | None = None,
) -> Search:
    """Tune, pick, calibrate and fit a model on `data`, starting from the pipelines `first`.

    Trials are kept in `store` and the study in `place`; by default, both live in memory only.
    """
    if not len(choose_columns(data.values, None)):
        raise InputError("Every column is constant or empty, so there is nothing to learn from.")
    space = Space(settings, data, first)
    with evaluating(data, settings, workers) as evaluator:
        tuning = Tuning(space, evaluator, store or CandidateStore(), place or StudyPlace())
        trials = tuning.run(settings)
    if not (complete := [trial for trial in trials if trial.state == "complete"]):
        raise InputError(f"Every trial failed. The first said: {trials[0].error}")
    if not (shipped := [trial for trial in complete if may_ship(trial.config, settings)]):
        raise InputError("Every finished trial holds training rows. Raise --trials, or give --share-rows.")
    blends = settings.blend and settings.calibrate and len(settings.classifiers or ()) != 1
    with Workers(workers.count).sharing(evaluator) as threads:
        found = finalists(evaluator, shipped, blends, threads)
        winner = min(found, key=lambda finalist: finalist.nested_loss)
        notes = _passed_over(evaluator, complete, winner, settings)
    if not (useful := beats_fixed_answers(evaluator, winner)):
        notes.append("Out of fold, the winner is not clearly better than giving every row the same answer.")
    pick: Pick = winner
    if len(data.codes) > settings.search_rows:
        evaluator, pick = _on_all_rows(data, pick, settings, workers)
    death_shares = None
    if rehearsal := Rehearsal.of(evaluator, pick, workers):
        pick = with_gap_shifts(evaluator, pick, rehearsal)
        death_shares = rehearsal.death_shares(pick.calibration, evaluator.calibrator.objective.costs)
    rows = evaluator.out_of_fold(pick.members, with_gaps=True)
    metrics = evaluator.calibrator.metrics(rows, pick.calibration)
    if settings.min_recall and metrics["cv_recall"] < settings.min_recall - ROUNDING:
        within = f" within an alarm rate of {settings.max_alarm_rate}" if settings.max_alarm_rate else ""
        best = f"the best is {metrics['cv_recall']:.2f}"
        raise InputError(f"No threshold gives a recall of {settings.min_recall}{within}: {best}.")
    table = evaluator.calibrator.outcome(rows, pick.calibration).table(rows.weights * ~rows.damaged)
    (model,) = final_models(data, [pick], evaluator, workers)
    blend = found[1] if found[1:] else None
    return Search(model, trials, winner, found[0], blend, metrics, table, useful, tuning.study, notes, death_shares)
