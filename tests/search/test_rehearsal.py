"""One dead sensor, whose absence was evidence."""

import numpy as np
import pytest
from tables import labelled, sensors

from missfit import MissfitClassifier
from missfit.missingness.deaths import MOST_GAP_ODDS, Deaths
from missfit.models.gap_shifts import LEAST_SHIFT, GapShifts


def table(rows, seed):
    """Half of the failures lack s3, and one in a hundred of the others."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 4))
    failed = 1.5 * values[:, 0] + values[:, 1] + rng.normal(size=rows) > 3.2
    values[rng.random(rows) < np.where(failed, 0.5, 0.01), 3] = np.nan
    return labelled(sensors(values), failed)


TRAIN, TEST = table(4000, 0), table(6000, 1)
FAILED = TEST.pop("state") == "fail"
DEAD = TEST.assign(s3=np.nan)


def fitted(**options):
    return MissfitClassifier(1, 10, trials=4, **options).fit(TRAIN.drop(columns="state"), TRAIN["state"])


def cost(model, rows):
    flagged = model.predict(rows) == "fail"
    return np.where(FAILED, 10 * ~flagged, flagged).sum()


@pytest.mark.parametrize("classifiers", [None, "logistic", "xgboost"])
def test_its_death_costs_little_more_than_never_having_had_it(classifiers):
    model = fitted(classifiers=classifiers)
    assert cost(model, DEAD) < 1.2 * cost(fitted(classifiers=classifiers, ignore=["s3"]), TEST)


def test_without_an_outage_the_gap_is_trusted_fully():
    trusting, bounded = fitted(outage=0), fitted()
    assert (trusting.predict(DEAD) == "fail").mean() > 2 * (bounded.predict(DEAD) == "fail").mean()
    assert cost(trusting, TEST) < cost(bounded, TEST)


def test_deaths_bound_a_gaps_likelihood_ratio_and_touch_no_other_sensor():
    values = np.c_[TEST.to_numpy(), TEST["s3"]]
    gaps = np.isnan(Deaths.of(np.isnan(values), FAILED.to_numpy(int))(values, np.random.default_rng(0)))
    assert gaps[FAILED, 3].mean() / gaps[~FAILED, 3].mean() == pytest.approx(MOST_GAP_ODDS, rel=0.25)
    assert not gaps[:, :3].any()
    assert (gaps[:, 3] == gaps[:, 4]).all()


def test_a_shift_undoes_a_deaths_pull_on_each_class_and_fades_in_a_wide_outage():
    before = np.random.default_rng(0).dirichlet([5, 1, 1], 200)
    after = np.array([before * [1, np.e**2, np.e**-1], before])
    after /= after.sum(axis=2, keepdims=True)
    shifts = GapShifts.of(np.array([4, 2]), np.array([0.1, 0.1]), before, after, np.ones((2, 200)))
    assert shifts.sensors.tolist() == [4]
    np.testing.assert_allclose(shifts.shifts, [[0, -2 + LEAST_SHIFT, 1 - LEAST_SHIFT]], atol=1e-3)
    gaps = np.ones((200, 5), bool)
    np.testing.assert_allclose(shifts(after[0], gaps, np.full(200, 0.1)), before, atol=0.06)
    np.testing.assert_allclose(shifts(after[0], gaps, np.full(200, 0.5)), after[0])
