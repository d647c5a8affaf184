import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score
from tables import log_dataset

from missfit import MissfitClassifier
from missfit.data.demo_log import demo_log
from missfit.data.timeline import Timeline
from missfit.errors import InputError
from missfit.models import tracing
from missfit.models.config import PipelineConfig
from missfit.models.scales import StandardScale
from missfit.models.trail import Trail
from missfit.models.trends import Trends
from missfit.search.history import SENSORS
from missfit.search.log_fitting import fit_log
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

QUICK = {"classifiers": "logistic", "trials": 1, "folds": 3}
SEEDS = st.integers(0, 10**6)


def pumps(count, days, seed):
    """With one sensor that moves slowly, and so can stand in for itself."""
    log = demo_log(count, days, seed)
    walk = pd.Series(np.random.default_rng(seed).normal(0, 0.1, len(log))).groupby(log["pump"]).cumsum()
    return log.assign(oil_level=(log.groupby("pump")["oil_level"].transform("first") + walk).round(3))


@pytest.fixture(scope="module")
def model():
    settings = SearchSettings(cost_fp=1, cost_fn=30, **QUICK)
    config = PipelineConfig("logistic", "regression", masked=True)
    return fit_log(log_dataset(pumps(60, 365, 0)), [config], settings, Workers(), SENSORS).model


def untidy(seed):
    """With uneven steps, two rows at some moments, gaps, markers, a frozen sensor and rows that have no place."""
    rng = np.random.default_rng(seed)
    log = pumps(5, 120, seed).sample(frac=0.7, random_state=seed).sort_index()
    log.loc[(log["pump"] == "P002") & (log["date"] > "2025-02-10"), "flow"] = 111.11
    log = pd.concat([log, log.sample(30, random_state=seed).assign(vibration=rng.normal(3, 1, 30))], ignore_index=True)
    for name, value in {"oil_level": np.nan, "current": -999, "pump": None, "date": None}.items():
        log.loc[rng.random(len(log)) < 0.04, name] = value
    return log


def assert_same_answers(found, expected):
    assert len(found)
    pd.testing.assert_frame_equal(found, expected.loc[found.index], rtol=1e-4, check_dtype=False)


@given(SEEDS, st.sampled_from(["2025-01-01", "2025-02-03", "2025-03-20"]))
def test_removing_or_changing_later_rows_changes_no_answer(model, seed, day):
    log = untidy(seed)
    earlier = ~(log["date"] > day)
    expected = model.predict(log)
    assert_same_answers(model.predict(log[earlier]), expected)
    changed = log.assign(vibration=log["vibration"].where(earlier, 9.0), failure=log["failure"].where(earlier, 1))
    assert_same_answers(model.predict(changed)[earlier], expected)


@given(SEEDS)
def test_shuffling_and_other_machines_change_no_answer(model, seed):
    log = untidy(seed)
    expected = model.predict(log)
    others = untidy(seed + 1).assign(pump=lambda own: "other " + own["pump"])
    mixed = pd.concat([log, others], ignore_index=True).sample(frac=1, random_state=seed)
    assert_same_answers(model.predict(mixed).loc[log.index], expected)


def test_a_log_in_parts_gets_the_answers_that_it_gets_whole(model, monkeypatch):
    log = untidy(0)
    expected = model.predict(log)
    monkeypatch.setattr(tracing, "ROWS_A_PART", 7)
    assert_same_answers(model.predict(log), expected)


def test_a_rows_own_mark_is_not_used_and_history_starts_again_after_it(model):
    log = pumps(1, 100, 3).assign(failure=0)
    marked = log.assign(failure=(log.index == 60).astype(int))
    found = model.predict(marked)
    assert_same_answers(found.loc[:60], model.predict(log))
    assert_same_answers(found.loc[61:], model.predict(log.loc[61:]))
    assert not np.allclose(found.loc[61:, "probability"], model.predict(log).loc[61:, "probability"], rtol=0.05)


def test_marks_may_be_spelt_another_way_but_not_an_unknown_one(model):
    log = pumps(10, 200, 3)
    for words in ({0: False, 1: True}, {0: "No", 1: "YES"}, {0: None, 1: 1.0}):
        assert_same_answers(model.predict(log.assign(failure=log["failure"].map(words))), model.predict(log))
    with pytest.raises(InputError, match="'broken' is neither a failure"):
        model.predict(log.assign(failure=log["failure"].map({0: 0, 1: "broken"})))


def test_a_running_total_is_not_false_once_it_outgrows_training():
    log = pumps(40, 500, 8)
    log["energy"] = log["current"].fillna(30).groupby(log["pump"]).cumsum()
    early = log[log["date"] < "2025-07"]
    estimator = MissfitClassifier(1, 30, group="pump", time="date", horizon="14d", **QUICK)
    estimator.fit(early, early["failure"].to_numpy())
    assert "failure" not in estimator.model_.schema.names and "energy" in estimator.model_.schema.names
    assert (estimator.answers(log)["suspect_sensors"] != "").mean() < 0.01


def test_history_pays_and_rows_with_little_or_none_are_still_calibrated(model):
    data = log_dataset(pumps(300, 365, 1))
    losses = []
    for days in (1, 5, 20, 1000):
        pieces = data.lives.life * 10**5 + data.lives.times // (days * 86_400)
        chances = model.proba(data.values, Timeline(pieces, data.lives.times, np.zeros(len(pieces), bool)))[:, 1]
        losses.append(log_loss(data.codes, chances))
        risky = chances > 0.2
        assert chances.mean() == pytest.approx(data.codes.mean(), rel=0.25)
        assert chances[risky].mean() == pytest.approx(data.codes[risky].mean(), abs=0.1)
    assert losses[-1] < 0.85 * losses[0] and max(losses) == losses[0]


def test_a_sensor_that_stops_changing_on_one_machine_is_set_aside(model):
    log = pumps(6, 120, 4)
    assert (model.predict(log)["suspect_sensors"] != "").mean() < 0.01
    frozen = (log["pump"] == "P003") & (log["date"] >= "2025-03-01")
    named = model.predict(log.assign(flow=log["flow"].mask(frozen, 117.3)))["suspect_sensors"].str.contains("flow")
    assert named[frozen].iloc[8:].all() and not named[frozen].iloc[:3].any() and named[~frozen].mean() < 0.01


def test_a_recent_reading_stands_in_for_a_dead_one_but_not_for_ever(model):
    log = pumps(1, 100, 5).assign(failure=0)
    log.loc[50:, "oil_level"] = np.nan
    log.loc[49, "oil_level"] = log.loc[48, "oil_level"]
    ((_, trace),) = model.tracer(model.schema.encode(log), model.columns.timeline_of(log, model.schema.notation))
    filled = trace.filled[:, model.schema.names.index("oil_level")]
    assert (filled[50:55] == filled[49]).all() and np.isnan(filled[70:]).all()
    assert (model.predict(log).loc[50:, "missing_sensors"] >= 1).all()


def test_a_failing_machine_keeps_its_risk_on_a_row_that_lost_its_main_sensors(model):
    log = pumps(40, 365, 6)
    risk = model.predict(log)["probability"]
    rows = log.index[(log["failure"] == 1) & (risk > 0.9)]
    log.loc[rows, ["vibration", "bearing_temp", "flow", "pressure"]] = np.nan
    answers = model.predict(log).loc[rows]
    alone = model.predict(log.loc[rows].assign(pump=rows))["probability"]
    assert len(rows) > 10 and answers["probability"].median() > 0.5 > 3 * alone.median()
    assert "ok" not in set(answers["quality"])


def test_the_trends_of_a_line_are_its_slope_and_its_rise_whatever_the_spacing():
    times = np.cumsum(np.random.default_rng(0).uniform(0.1, 2, 400))
    values = (0.001 * times)[:, None]
    trends = Trends(10.0, np.arange(1), StandardScale(np.zeros(1), np.ones(1)))
    trail = Trail(Timeline(np.zeros(400, int), times, np.zeros(400, bool)))
    *levels, _, middle, slow, drift = trends(np.zeros((400, 2)), values, np.ones(400), trail)[-1, trends.places(0)]
    assert levels[0] == pytest.approx(values[-1, 0], abs=0.002) and levels == sorted(levels, reverse=True)
    assert (middle, slow) == pytest.approx((0.01, 0.01), rel=0.03)
    assert drift == pytest.approx(levels[1] - values[times - times[0] <= 10].mean(), abs=1e-4)


def unrelated(seed, machines=120, steps=150):
    """Sensors that wander and trend, and failures that come at random."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"unit": np.repeat(np.arange(machines), steps), "step": np.tile(np.arange(steps), machines)})
    for name in "abc":
        log[name] = (rng.normal(0.05, 0.3, (machines, steps)).cumsum(axis=1) + rng.normal(size=(machines, 1))).ravel()
    log["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(log["step"], unit="D")
    return log.assign(failed=rng.random(len(log)) < 1 / 150)


@pytest.mark.parametrize("time, horizon, other", [("step", 14, "date"), ("date", "14d", "step")])
def test_failures_that_have_nothing_to_do_with_drifting_sensors_score_about_chance(time, horizon, other):
    log = unrelated(0).drop(columns=other)
    estimator = MissfitClassifier(1, 20, group="unit", time=time, horizon=horizon, trials=3, folds=3)
    estimator.fit(log, log["failed"])
    fresh = unrelated(1, machines=400)
    soon = fresh["failed"][::-1].groupby(fresh["unit"]).transform(lambda own: own.rolling(15, 1).max()).sort_index()
    labelled = (fresh["step"] < 136) | (soon == 1)
    assert roc_auc_score(soon[labelled], estimator.predict_proba(fresh)[labelled, 1]) == pytest.approx(0.5, abs=0.05)
    assert estimator.model_.history is None
    assert any("not clearly better" in note for note in estimator.notes_)


def test_the_estimator_takes_marks_or_events_and_can_do_without_history():
    log = pumps(70, 365, 7)
    options = {"group": "pump", "time": "date", "horizon": pd.Timedelta(days=14), **QUICK}
    rows = log.drop(columns="failure")
    by_marks = MissfitClassifier(1, 30, **options).fit(rows, log["failure"].to_numpy())
    by_events = MissfitClassifier(1, 30, **options).fit(
        rows.iloc[::-1], events=log.loc[log["failure"] == 1, ["pump", "date"]]
    )
    answers = by_marks.answers(rows)
    pd.testing.assert_frame_equal(by_events.answers(rows), answers)
    assert list(answers.columns[:4]) == ["pump", "date", "prediction", "probability"]
    assert by_marks.model_.history and (by_marks.predict(rows) == answers["prediction"]).all()
    plain = MissfitClassifier(1, 30, history=False, **options).fit(rows, log["failure"])
    with pytest.warns(UserWarning, match="no history"):
        alone = plain.predict_proba(rows.drop(columns="pump"))
    np.testing.assert_allclose(plain.predict_proba(rows), alone, rtol=1e-4)
