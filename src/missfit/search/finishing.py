"""From the pick to the finished model: calibrated on all rows, rehearsed, and fitted on them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import entropy

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.data.splits import Fold
from missfit.errors import InputError
from missfit.missingness.patterns import KnownPatterns
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.models.quality import sensor_skills
from missfit.search.calibration import log_loss
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.cross_validator import CrossValidator
from missfit.search.evaluator import Evaluator, cross_validator, evaluating
from missfit.search.operating import OperatingPoint, operating_points
from missfit.search.rehearsal import Rehearsal, with_gap_shifts
from missfit.search.selection import Pick, Picker
from missfit.search.workers import Workers
from missfit.settings import GridSettings

log = logging.getLogger(__name__)
SKILL_ROWS = 50_000


@dataclass(frozen=True)
class Finished:
    """A model of rows, and what cross-validation says of it."""

    model: DecisionModel
    pick: Pick
    metrics: dict[str, float]
    confusion: np.ndarray
    """Of its decisions out of fold, on undamaged rows."""
    death_shares: np.ndarray | None
    """For each of the model's sensors: see `Rehearsal.death_shares`."""
    operating_points: list[OperatingPoint]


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
    configs = [each.config for pick in picks for each in pick.members]
    # Of the training rows, only masked copies go through a check of readings.
    needed = defences if any(config.masked for config in configs) else replace(defences, bars=None)
    with workers.sharing(CrossValidator.of_all_rows(data, needed, validator.seed)) as pool:
        slowest_first = sorted(configs, key=lambda config: not config.masked)
        fitted = pool.map(CrossValidator.fit_to_keep, [(config, fold_share) for config in slowest_first])
        fits = {repr(member.config): member for member in fitted}
    sample = data.take(np.arange(len(data.codes))[sample_rows(len(data.codes), SKILL_ROWS)])
    models = []
    for pick in picks:
        members = [fits[repr(each.config)] for each in pick.members]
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


def calibrated_on(
    data: Dataset, folds: list[Fold], configs: Sequence[PipelineConfig], settings: GridSettings, workers: Workers
) -> tuple[Evaluator, Pick]:
    """The pipelines `configs`, cross-validated anew on these `folds` of `data`, and blended.

    Fitted on more rows than the search saw, a model scores differently, so the search's calibration does not hold.
    """
    log.info("  Calibrating on all %s rows.", f"{len(data.codes):,}")
    with evaluating(cross_validator(data, settings, workers, folds), settings, workers) as evaluator:
        waiting = [Candidate(f"member {at}", config) for at, config in enumerate(configs)]
        members = list(evaluator.run(waiting, CandidateStore()))
        if errors := [each.error for each in members if each.error]:
            raise InputError(f"The winner could not be fitted on all rows: {errors[0]}")
        return evaluator, Picker(evaluator).together(members)


def finished(data: Dataset, evaluator: Evaluator, pick: Pick, workers: Workers) -> Finished:
    """The evaluator's `pick`, with each sensor's death rehearsed, and fitted on all of `data`."""
    death_shares = None
    if rehearsal := Rehearsal.of(evaluator, pick, workers):
        pick = with_gap_shifts(evaluator, pick, rehearsal)
        death_shares = rehearsal.death_shares(pick.calibration, evaluator.calibrator.objective.costs)
    rows = evaluator.out_of_fold(pick.members, with_gaps=True)
    metrics = evaluator.calibrator.metrics(rows, pick.calibration)
    table = evaluator.calibrator.outcome(rows, pick.calibration).table(rows.weights * ~rows.damaged)
    (model,) = final_models(data, [pick], evaluator, workers)
    proba = pick.calibration.proba(rows)
    points = operating_points(
        evaluator.calibrator.objective,
        lambda limited: limited.threshold(rows.codes, proba, rows.weights, ~rows.damaged),
        table,
    )
    return Finished(model, pick, metrics, table, death_shares, points if evaluator.calibrator.enabled else [])
