"""The winner's last step: each sensor's death is rehearsed on held-out rows, and its pull on the odds is undone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from missfit.data.sampling import thin
from missfit.metrics.confusion import Costs, expected_cost
from missfit.metrics.scores import decide
from missfit.missingness.patterns import column_shares
from missfit.models.config import PipelineConfig
from missfit.models.gap_shifts import GapShifts
from missfit.search.calibration import Calibration
from missfit.search.cross_validator import CrossValidator
from missfit.search.evaluator import Evaluator
from missfit.search.selection import Pick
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


@dataclass(frozen=True)
class Rehearsal:
    """Held-out rows as they are, and then once without each of the `sensors`: (1 + sensors) x rows x ..."""

    sensors: np.ndarray
    """Their places among the sensors that the pick reads."""
    shares: np.ndarray
    """What each of those counts for in novelty."""
    weights: np.ndarray
    gaps: np.ndarray
    novelty: np.ndarray
    proba: np.ndarray
    """Before any shift."""

    @classmethod
    def of(cls, evaluator: Evaluator, pick: Pick, workers: Workers) -> Self | None:
        """Scored by the fold members of `pick`. None if a row with a gap would get no answer."""
        if not all(TREATMENTS[each.config.treatment].answers_every_row for each in pick.members):
            return None
        validator = evaluator.validator
        columns = evaluator.columns(pick.members)
        shares = column_shares(validator.defences.importance[columns])
        places = np.argsort(-shares, kind="stable")[:MOST_SENSORS]
        sensors = columns[places]
        folds = range(len(validator.folds))
        with workers.sharing(validator) as pool:
            scores = list(pool.map(_scores, [(each.config, fold, sensors) for fold in folds for each in pick.members]))
        weights, parts = [], []
        for fold in folds:
            values, stands_for = _sample(validator, fold)
            gaps = np.isnan(_copies(values, sensors))[:, columns]
            novelty = evaluator.known_patterns(fold, columns).novelty(gaps)
            by_member = np.array(scores[fold * len(pick.members) : (fold + 1) * len(pick.members)])
            proba = pick.calibration.unshifted(by_member, novelty)
            weights.append(stands_for)
            parts.append([each.reshape(-1, len(values), *each.shape[1:]) for each in (gaps, novelty, proba)])
        return cls(places, shares, np.concatenate(weights), *map(np.hstack, zip(*parts, strict=True)))

    def gap_shifts(self) -> GapShifts | None:
        """What keeps the mean probabilities as they were when a sensor dies."""
        weights = self.weights * np.where(self.gaps[0][:, self.sensors].T, OWN_GAPS, 1)
        return GapShifts.of(self.sensors, self.shares[self.sensors], self.proba[0], self.proba[1:], weights)

    def death_shares(self, calibration: Calibration, costs: Costs) -> np.ndarray:
        """For each sensor, what its death adds to the cost, over the cost that the model then expects.

        The probabilities before the death stand in for the labels, being far less noisy.
        """
        proba = list(self.proba)
        if calibration.gap_shifts:
            proba = list(map(calibration.gap_shifts, self.proba, self.gaps, self.novelty))

        def cost(deciding: np.ndarray, truth: np.ndarray) -> float:
            return expected_cost(decide(deciding, calibration.threshold), truth, costs, self.weights)

        usual = cost(proba[0], proba[0])
        shares = np.zeros(len(self.shares))
        for sensor, dead in zip(self.sensors, proba[1:], strict=True):
            shares[sensor] = max(cost(dead, proba[0]) - usual, 0) / (cost(dead, dead) or 1)
        return shares


def with_gap_shifts(evaluator: Evaluator, pick: Pick, rehearsal: Rehearsal) -> Pick:
    """The pick with the `rehearsal`'s shifts, and with the threshold chosen anew."""
    calibrator = evaluator.calibrator
    if not (evaluator.validator.defences.outage and calibrator.enabled):
        return pick
    rows = evaluator.out_of_fold(pick.members, with_gaps=True)
    calibration = replace(pick.calibration, gap_shifts=rehearsal.gap_shifts())
    calibration = calibrator.with_threshold(calibration, rows)
    return Pick(pick.members, calibration, calibrator.loss(rows, calibration))
