"""From training rows to the finished model. `tune`, `MissfitClassifier` and the study's hybrid come through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import optuna

from missfit.data.dataset import Dataset
from missfit.data.labels import outside_commonest
from missfit.data.splits import Fold
from missfit.errors import InputError
from missfit.metrics.objective import ROUNDING
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.preprocessor import choose_columns
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.cross_validator import CrossValidator
from missfit.search.evaluator import Evaluator, cross_validator, evaluating
from missfit.search.finishing import Finished, calibrated_on, finished
from missfit.search.history import Verdict
from missfit.search.log_fitting import check_log_settings, fit_log
from missfit.search.operating import OperatingPoint
from missfit.search.selection import Finalist, Pick, Picker, beats_fixed_answers, blendable, finalists, winner_of
from missfit.search.space import Space
from missfit.search.tuning import StudyPlace, Tuning
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

CALIBRATION_FAILURES = 400
"""After a search on a sample, the winner is calibrated on as many folds of all rows as hold this many failures."""


@dataclass(frozen=True)
class Search:
    """The finished model, and how it was found."""

    model: DecisionModel | LogModel
    rows: Finished
    """The model itself, or for a log, the part that judges a row alone."""
    trials: list[Candidate]
    winner: Finalist
    single: Finalist
    blend: Finalist | None
    metrics: dict[str, float]
    """The winner's, out of fold."""
    beats_fixed_answers: bool
    study: optuna.Study
    notes: list[str]
    operating_points: list[OperatingPoint]
    histories: list[Verdict]
    """For a log, how each kind of history did."""


def may_ship(config: PipelineConfig, settings: SearchSettings) -> bool:
    """Whether a pipeline may win. One that holds training rows needs `share_rows`, or to be named in the settings."""
    named = {*(settings.classifiers or ()), *(settings.treatments or ())}
    return settings.share_rows or named.issuperset(config.parts_with_rows)


def _calibration_folds(data: Dataset, settings: SearchSettings) -> list[Fold]:
    folds = data.folds(settings.folds, settings.seed)[::-1]
    failed = outside_commonest(data.codes)
    failures = np.cumsum([np.count_nonzero(failed[held]) for _, held in folds])
    return folds[: 1 + np.searchsorted(failures, CALIBRATION_FAILURES)]


def _check_recall(recall: float, settings: SearchSettings) -> None:
    if settings.min_recall and recall < settings.min_recall - ROUNDING:
        within = f" within an alarm rate of {settings.max_alarm_rate}" if settings.max_alarm_rate else ""
        raise InputError(f"No threshold gives a recall of {settings.min_recall}{within}: the best is {recall:.2f}.")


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
    validator: CrossValidator | None = None,
) -> Search:
    """Tune, pick, calibrate and fit a model on `data`, starting from the pipelines `first`.

    Trials are kept in `store` and the study in `place`; by default, both live in memory only. A `validator` is
    the table's `cross_validator`, if that has been made already.
    """
    if not len(choose_columns(data.values, None)):
        raise InputError("Every column is constant or empty, so there is nothing to learn from.")
    if data.log:
        check_log_settings(settings)
    space = Space(settings, data, first)
    with evaluating(validator or cross_validator(data, settings, workers), settings, workers) as evaluator:
        tuning = Tuning(space, evaluator, store or CandidateStore(), place or StudyPlace())
        trials = tuning.run(settings)
    if not (complete := [trial for trial in trials if trial.state == "complete"]):
        raise InputError(f"Every trial failed. The first said: {trials[0].error}")
    if not (shipped := [trial for trial in complete if may_ship(trial.config, settings)]):
        raise InputError("Every finished trial holds training rows. Raise --trials, or give --share-rows.")
    blends = settings.blend and settings.calibrate and len(settings.classifiers or ()) != 1
    with Workers(workers.count).sharing(evaluator) as threads:
        found = finalists(evaluator, shipped, blends, threads)
        winner = winner_of(*found)
        notes = _passed_over(evaluator, complete, winner, settings)
    configs = [each.config for each in winner.members]
    study = tuning.study
    del tuning, threads
    model: DecisionModel | LogModel
    if data.log:
        del evaluator  # and with it the search's cache, as a log is cross-validated anew
        fitted = fit_log(data, configs, settings, workers)
        model, rows, useful, histories = fitted.model, fitted.rows, fitted.beats_fixed_answers, fitted.histories
        metrics, points = rows.metrics | fitted.metrics, fitted.operating_points
    else:
        useful, histories = beats_fixed_answers(evaluator, winner), []
        pick: Pick = winner
        if len(data.codes) > settings.search_rows:
            evaluator, pick = calibrated_on(data, _calibration_folds(data, settings), configs, settings, workers)
        rows = finished(data, evaluator, pick, workers)
        model, metrics, points = rows.model, rows.metrics, rows.operating_points
    _check_recall(metrics["cv_event_recall" if data.log else "cv_recall"], settings)
    if not useful:
        notes.append("Out of fold, the winner is not clearly better than giving every row the same answer.")
    blend = found[1] if found[1:] else None
    return Search(model, rows, trials, winner, found[0], blend, metrics, useful, study, notes, points, histories)
