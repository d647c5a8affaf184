"""False readings, through the estimator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import engines

from missfit import MissfitClassifier
from missfit.missingness.faults import FALSE_SHARE, Falsifier
from missfit.models.reading_check import Bars, ReadingCheck

TRAIN = engines()
TEST = engines(3000, seed=1)
FAILED = (TEST.pop("state") == "fail").to_numpy()
HEALTHY = TEST[(TEST["heat"] < 91) & (TEST["oil"] > 5)][:200]
DECIDING = ["prediction", "probability"]


@pytest.fixture(scope="module")
def model():
    return MissfitClassifier(1, 10, trials=4).fit(TRAIN.drop(columns="state"), TRAIN["state"])


def cost(model, rows):
    flagged = model.predict(rows) == "fail"
    return np.where(FAILED, 10 * ~flagged, flagged).sum()


def test_sound_rows_are_left_alone(model):
    answers = model.answers(TEST)
    assert (answers["suspect_sensors"] != "").mean() < 0.01
    assert (answers["quality"] == "ok").mean() > 0.98


@pytest.mark.parametrize("name", ["heat", "oil", "speed"])
@pytest.mark.parametrize(
    "fault", [lambda x: -999, lambda x: 65535, lambda x: 0, lambda x: x * 1000, lambda x: x / 1000, lambda x: 3e38]
)
def test_an_impossible_reading_gives_the_answers_of_a_gap_and_is_named(model, name, fault):
    false = model.answers(TEST.assign(**{name: fault(TEST[name])}))
    blank = model.answers(TEST.assign(**{name: np.nan}))
    pd.testing.assert_frame_equal(false[DECIDING], blank[DECIDING], atol=1e-12, rtol=0)
    assert false["suspect_sensors"].str.contains(name).all()
    assert (false["missing_sensors"] == 0).all()


def test_a_reading_within_range_is_set_aside_when_the_other_sensors_contradict_it(model):
    light = TEST[TEST["fuel"] < 38]
    answers = model.answers(light.assign(torque=330))
    assert TRAIN["torque"].max() > 330
    assert (answers["suspect_sensors"] == "torque").mean() > 0.95


def test_two_liars_in_one_row_are_both_named(model):
    light = TEST[TEST["fuel"] < 38]
    assert (model.answers(light.assign(torque=330, air=13.3))["suspect_sensors"] == "torque, air").mean() > 0.9


@pytest.mark.parametrize("name, reading", [("heat", 108), ("heat", 130), ("heat", 200), ("oil", 2.5), ("oil", 0.5)])
def test_a_true_extreme_on_the_side_of_failure_alarms(model, name, reading):
    assert not TRAIN[name].min() <= reading <= TRAIN[name].max()
    assert (model.predict(HEALTHY) == "ok").all()
    answers = model.answers(HEALTHY.assign(**{name: reading}))
    assert (answers["prediction"] == "fail").all()
    assert not answers["suspect_sensors"].str.contains(name).any()
    assert (answers["quality"] == "degraded").all()


@pytest.mark.parametrize("name, reading", [("heat", 40), ("heat", 900), ("oil", 15)])
def test_a_reading_too_far_or_on_the_other_side_is_set_aside(model, name, reading):
    assert model.answers(HEALTHY.assign(**{name: reading}))["suspect_sensors"].str.contains(name).all()


def test_a_machine_at_a_usual_load_never_stops_alarming_as_it_gets_hotter(model):
    usual = HEALTHY[HEALTHY["fuel"].between(39, 43)]
    for heat in np.arange(99, 112, 1.0):
        assert (model.predict(usual.assign(heat=heat)) == "fail").all(), heat


def test_a_small_table_believes_a_true_extreme_too():
    train = engines(200, seed=3)
    model = MissfitClassifier(1, 10, trials=2).fit(train.drop(columns="state"), train["state"])
    assert not model.answers(HEALTHY.assign(heat=112))["suspect_sensors"].str.contains("heat").any()


def test_one_contradicted_reading_gives_a_gaps_answers_in_nearly_every_row(model):
    light = TEST[TEST["fuel"] < 38]
    false, blank = (model.predict_proba(light.assign(torque=reading)) for reading in (330, np.nan))
    assert np.isclose(false, blank).all(axis=1).mean() > 0.97


def test_false_readings_cost_little_more_than_gaps(model):
    values = TEST.to_numpy()
    false = Falsifier.of(values, np.ones(values.shape[1], bool))(values, FALSE_SHARE, np.random.default_rng(0))
    rows = pd.DataFrame(false, columns=TEST.columns)
    assert cost(model, rows) < 1.25 * cost(model, TEST.mask(false != values))


def test_no_alarm_is_silenced_without_the_answer_saying_so(model):
    rows = TEST.assign(heat=TEST["heat"].mask(TEST.index % 2 == 0, 65535), speed=TEST["speed"].to_numpy()[::-1])
    answers = model.answers(rows)
    believed = model.model_.unchecked_proba(model.model_.schema.encode(rows))[:, 1] >= model.threshold_
    changed = believed != (answers["prediction"] == "fail")
    assert changed.sum() > 1000
    assert (answers["quality"][changed] != "ok").all() and (answers["suspect_sensors"][changed] != "").all()


@given(seed=st.integers(0, 10**6), size=st.integers(1, 300))
def test_a_rows_answer_does_not_depend_on_the_other_rows(model, seed, size):
    rng = np.random.default_rng(seed)
    values = TEST[:300].to_numpy()
    false = Falsifier.of(values, np.ones(values.shape[1], bool))(values, 0.2, rng)
    rows = pd.DataFrame(false, columns=TEST.columns).mask(rng.random(values.shape) < 0.1)
    some = rows.sample(size, random_state=rng)
    pd.testing.assert_frame_equal(model.answers(some), model.answers(rows).loc[some.index], atol=1e-9, rtol=0)


def test_a_number_that_training_often_showed_is_a_reading_though_loggers_use_it_as_a_marker():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.choice([100.0, 4000, 65535], 500), rng.uniform(0, 1e6, 500)]).astype(np.float32)
    check = ReadingCheck.of(values, rng.random(500) < 0.1, np.ones(2, bool), np.ones(2), Bars(7, 9))
    assert check(np.full((1, 2), 65535, np.float32)).suspect.tolist() == [[False, True]]


def test_a_zero_that_only_failures_showed_is_believed_however_rare():
    frame = engines(30_000)
    failing = (frame.pop("state") == "fail").to_numpy()
    frame.loc[np.flatnonzero(failing)[-3:], "speed"] = 0
    values = frame.to_numpy(np.float32)
    check = ReadingCheck.of(values, failing, np.ones(7, bool), np.ones(7), Bars(7, 4))
    assert not check(HEALTHY.assign(speed=0).to_numpy(np.float32)).suspect[:, 4].any()
    assert check(HEALTHY.assign(torque=0).to_numpy(np.float32)).suspect[:, 3].all()


COLUMNS = {
    "huge": lambda rng, n: rng.choice([-3e38, 0, 3e38], n),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-42,
    "binary": lambda rng, n: rng.integers(2, size=n),
    "sparse": lambda rng, n: np.arange(n) == 0,
    "long-tailed": lambda rng, n: np.exp(8 * rng.normal(size=n)),
    "negative": lambda rng, n: -1e6 - rng.integers(9, size=n),
    "nearly empty": lambda rng, n: np.r_[1, 2, np.full(n - 2, np.nan)],
    "constant": lambda rng, n: np.ones(n),
}


@pytest.mark.filterwarnings("error")
@given(kinds=st.lists(st.sampled_from(sorted(COLUMNS)), min_size=1, max_size=4), rows=st.integers(4, 60))
def test_any_columns_give_finite_evidence_and_keep_their_own_readings_in_range(kinds, rows):
    rng = np.random.default_rng(rows)
    values = np.column_stack([COLUMNS[kind](rng, rows) for kind in kinds]).astype(np.float32)
    check = ReadingCheck.of(values, np.arange(rows) < 2, np.ones(len(kinds), bool), np.zeros(len(kinds)), Bars(7))
    if check is None:
        assert (np.nanmin(values, axis=0) == np.nanmax(values, axis=0)).all()
    else:
        assert not check(values).suspect.any()
        assert np.isfinite(check.agreement(np.zeros((1, len(check.compared))))).all()


def test_on_the_pump_rig_a_flow_that_is_a_marker_or_zero_is_never_ok(real_data):
    rig = pd.read_csv(real_data / "fleet" / "pump_rig.csv.gz")
    held = rig["experiment"].isin(rig["experiment"].unique()[::4])
    sensors = rig.drop(columns=["datetime", "anomaly", "experiment"])
    model = MissfitClassifier(1, 2, trials=2).fit(
        sensors[~held], rig["anomaly"][~held], groups=rig["experiment"][~held]
    )
    blank, marker, zero = (model.answers(sensors[held].assign(**{"Volume Flow RateRMS": x})) for x in (np.nan, -999, 0))
    pd.testing.assert_frame_equal(marker[[*DECIDING, "quality"]], blank[[*DECIDING, "quality"]], atol=1e-12, rtol=0)
    assert (marker["quality"] != "ok").all() and (zero["quality"] != "ok").all()
