"""The winner's last step: each sensor's death is rehearsed on held-out rows, and its pull on the odds is undone."""

from dataclasses import replace

import numpy as np

from missfit.data.sampling import thin
from missfit.missingness.patterns import column_shares
from missfit.models.config import PipelineConfig
from missfit.models.gap_shifts import GapShifts
from missfit.search.calibration import with_early_exit
from missfit.search.cross_validator import CrossValidator
from missfit.search.evaluator import Evaluator
from missfit.search.selection import Pick, quick_members
from missfit.search.workers import Workers
from missfit.treatments import TREATMENTS

MOST_SENSORS = 64
ROWS = 600
"""Over all folds, in a sample that spares the rare classes."""
OWN_GAPS = 4
"""Rows that lack a sensor anyway are shifted on every day, dead or not, and so count this many times."""


def _sample(validator: CrossValidator, fold: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the fold's held-out rows, as its check leaves them, and their weights."""
    held = validator.folds[fold][1]
    rng = np.random.default_rng([validator.seed, fold, 4])
    rows, stands_for = thin(validator.data.codes[held], ROWS // len(validator.folds), rng)
    return validator.validation(fold).values[rows], stands_for * validator.data.table_weights[held[rows]]


def _copies(values: np.ndarray, sensors: np.ndarray) -> np.ndarray:
    """The rows `values` as they are, and then once without each of the `sensors`."""
    copies = np.tile(values, (1 + len(sensors), 1, 1))
    copies[np.arange(1, len(copies)), :, sensors] = np.nan
    return copies.reshape(-1, values.shape[1])


def _scores(validator: CrossValidator, config: PipelineConfig, fold: int, sensors: np.ndarray) -> np.ndarray:
    member = validator.member(config, fold)
    return member.log_odds(member.preprocessor(_copies(_sample(validator, fold)[0], sensors)))


def _gap_shifts(evaluator: Evaluator, pick: Pick, workers: Workers) -> GapShifts | None:
    validator = evaluator.validator
    columns = evaluator.columns(pick.members)
    shares = column_shares(validator.defences.importance[columns])
    places = np.argsort(-shares, kind="stable")[:MOST_SENSORS]
    sensors = columns[places]
    folds = range(len(validator.folds))
    with workers.sharing(validator) as pool:
        scores = list(pool.map(_scores, [(each.config, fold, sensors) for fold in folds for each in pick.members]))
    probabilities, weights = [], []
    for fold in folds:
        values, stands_for = _sample(validator, fold)
        novelty = evaluator.known_patterns(fold, columns).novelty(np.isnan(_copies(values, sensors))[:, columns])
        by_member = np.array(scores[fold * len(pick.members) : (fold + 1) * len(pick.members)])
        proba = pick.calibration.blend.proba(by_member, novelty)
        probabilities.append(proba.reshape(1 + len(sensors), len(values), -1))
        weights.append(stands_for * np.where(np.isnan(values[:, sensors].T), OWN_GAPS, 1))
    proba = np.concatenate(probabilities, axis=1)
    return GapShifts.of(places, shares[places], proba[0], proba[1:], np.hstack(weights))


def rehearsed(evaluator: Evaluator, pick: Pick, workers: Workers) -> Pick:
    """The pick with its gap shifts, and with the threshold and the early exit chosen anew."""
    calibrator = evaluator.calibrator
    answers = all(TREATMENTS[each.config.treatment].answers_every_row for each in pick.members)
    if not (evaluator.validator.defences.outage and calibrator.enabled and answers):
        return pick
    rows = evaluator.out_of_fold(pick.members, with_gaps=True)
    calibration = replace(pick.calibration, gap_shifts=_gap_shifts(evaluator, pick, workers), early_exit=None)
    calibration = with_early_exit(calibrator.with_threshold(calibration, rows), rows, quick_members(pick.members))
    return Pick(pick.members, calibration, calibrator.loss(rows, calibration))
