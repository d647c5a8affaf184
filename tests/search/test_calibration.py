from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from tables import dataset, risks

from missfit.metrics.confusion import Costs
from missfit.metrics.objective import Objective
from missfit.missingness.patterns import KnownPatterns
from missfit.models.blend import Blend, BlendLoss
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.search.calibration import Calibrator
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.evaluator import cross_validator, evaluating
from missfit.search.out_of_fold import OutOfFold
from missfit.search.selection import Picker
from missfit.search.validation import LOST
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

ROWS = 40_000
RNG = np.random.default_rng(0)
TRUE = RNG.normal(-2, 1.5, ROWS)
CODES = (RNG.random(ROWS) < expit(TRUE)).astype(int)
DAMAGED = np.arange(ROWS) % 2 == 1
EQUAL = np.ones(ROWS)
CALIBRATOR = Calibrator(Objective(Costs(1, 9)))


def scored(*members, weights=EQUAL):
    """Damaged rows have the novelty of the last knot."""
    scores = np.stack(members, axis=1)[:, :, None]
    return OutOfFold(np.arange(ROWS), CODES, weights, np.zeros(ROWS, int), DAMAGED, 0.5 * DAMAGED, scores)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_blends_gradient_is_that_of_its_loss(classes):
    rng = np.random.default_rng(classes)
    prior = Blend(rng.random((3, 2)), rng.normal(size=(3, classes - 1)))
    rows = (
        rng.normal(1, 2, (2, 60, classes - 1)),
        rng.random(60),
        rng.integers(classes, size=60),
        rng.random(60) + 0.1,
    )
    loss = BlendLoss(*rows, prior, shrinkage=3.0)
    point = loss.start + rng.normal(0, 0.3, len(loss.start))
    np.testing.assert_allclose(loss(point)[1], approx_fprime(point, lambda flat: loss(flat)[0]), rtol=1e-4, atol=1e-4)
    at_prior = -rows[3] @ np.log(prior.proba(*rows[:2])[np.arange(60), rows[2]])
    assert loss(loss.start)[0] == pytest.approx(at_prior)


def test_calibration_undoes_a_slope_and_a_bias_at_each_novelty():
    calibration = CALIBRATOR.fit(scored(np.where(DAMAGED, 3 * TRUE - 1, TRUE / 2 + 2)))
    assert calibration.blend.weights[[0, -1], 0] == pytest.approx([2, 1 / 3], rel=0.05)
    assert calibration.blend.bias[[0, -1], 0] == pytest.approx([-4, 1 / 3], abs=0.15)
    assert calibration.threshold == pytest.approx(0.1)


def test_weights_set_the_class_shares_that_probabilities_follow():
    bias = CALIBRATOR.fit(scored(TRUE, weights=np.where(CODES, 1.0, 5.0))).blend.bias
    assert bias[0, 0] == pytest.approx(-np.log(5), abs=0.1)


def test_a_blend_leans_on_the_member_that_holds_up_at_each_novelty():
    noise = np.random.default_rng(1).normal(-2, 1.5, ROWS)
    members = np.where(DAMAGED, noise, TRUE), np.where(DAMAGED, TRUE, noise)
    alone = [CALIBRATOR.fit(scored(member)) for member in members]
    blend = CALIBRATOR.fit(scored(*members), alone)
    np.testing.assert_allclose(blend.blend.weights[[0, -1]], np.eye(2), atol=0.06)
    assert CALIBRATOR.loss(scored(*members), blend) < 0.9 * CALIBRATOR.loss(scored(members[0]), alone[0])


def test_without_calibration_scores_stay_raw():
    calibration = replace(CALIBRATOR, enabled=False).fit(scored(TRUE + 1))
    np.testing.assert_allclose(calibration.proba(scored(TRUE + 1))[:, 1], expit(TRUE + 1))
    assert calibration.threshold == 0.5


def test_what_is_validated_is_what_a_model_of_the_same_members_serves_early_exit_included():
    data = dataset(risks(4000))
    configs = [PipelineConfig("xgboost", "native", scaling="none"), PipelineConfig("logistic", "mean")]
    settings = SearchSettings(cost_fp=1, cost_fn=10, folds=3)
    with evaluating(cross_validator(data, settings, Workers()), settings, Workers()) as evaluator:
        trials = list(evaluator.run([Candidate(each.classifier, each) for each in configs], CandidateStore()))
    calibration, validator = Picker(evaluator).together(trials).calibration, evaluator.validator
    rows = evaluator.out_of_fold(trials)
    rows = rows.take(rows.fold == 0)
    members = tuple(validator.fit(config, 0) for config in configs)
    known = KnownPatterns.of(np.isnan(data.values[validator.folds[0][0]]), validator.defences.importance)
    model = DecisionModel(data.schema, data.labels, members, known, costs=Costs(1, 10), **vars(calibration))
    model = replace(model, check=validator.defences.checks[0])
    served = model.proba(data.values[validator.folds[0][1]])
    rows, damaged = rows.take(~rows.damaged), rows.take(rows.damage == LOST)
    lost = validator.validation(0).values[validator.validation(0).damage == LOST]
    assert np.isclose(model.proba(lost), calibration.proba(damaged), rtol=1e-4).mean() > 0.99  # but for a second check
    np.testing.assert_allclose(served, calibration.proba(rows), rtol=1e-4)
    assert not np.allclose(served, replace(calibration, early_exit=None).proba(rows), rtol=1e-2)
