import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from tables import boilers, dataset, labelled, noise

from missfit import MissfitClassifier
from missfit.data.cells import Notation
from missfit.data.schema import Schema
from missfit.missingness.profile import profile


def auc_on_fresh_rows(frame, classifier="xgboost"):
    rows, labels, half = frame.drop(columns="state"), frame["state"], len(frame) // 2
    model = MissfitClassifier(classifiers=classifier, trials=1, folds=2, outage=0).fit(rows[:half], labels[:half])
    return roc_auc_score(labels[half:] == "fail", model.predict_proba(rows[half:])[:, 0])


@given(
    st.integers(-30, 22),
    st.just(0.0) | st.floats(-1e12, 1e12),
    st.sampled_from(["xgboost", "logistic", "random_forest", "c45"]),
)
@example(-1, 1e8, "xgboost")
@example(0, 3e8, "logistic")
@example(-12, 0.0, "random_forest")
def test_a_sensor_that_alone_decides_the_label_does_so_at_any_offset_and_scale(power, offset_in_spreads, classifier):
    frame = noise(400)
    frame = labelled(frame.assign(s0=(frame["s0"] + offset_in_spreads) * 10.0**power), frame["s0"] > 0.8)
    assert auc_on_fresh_rows(frame, classifier) > 0.95


def test_the_difference_of_two_clocks_counts_as_it_does_without_their_offset():
    rng = np.random.default_rng(0)
    sent, delay = rng.integers(10**6, size=800), rng.integers(500, 3000, 800)
    frame = labelled(pd.DataFrame({"sent": sent, "back": sent + delay}), delay > 2400)
    late = frame.assign(sent=frame["sent"] + 1_760_000_000_000, back=frame["back"] + 1_760_000_000_000)
    assert auc_on_fresh_rows(late) >= auc_on_fresh_rows(frame) - 0.02 > 0.85


def test_low_digits_survive_beside_readings_of_zero():
    frame = noise(400)
    counter = (300_000_000 + np.rint(5 * frame["s0"])).mask(frame.index % 10 == 0, 0)
    assert auc_on_fresh_rows(labelled(frame.assign(s0=counter), counter > 300_000_003)) > 0.95


@pytest.mark.parametrize("value", ["ALARM", 1.0, True])
@pytest.mark.parametrize("set_on_failure", [True, False])
@pytest.mark.parametrize("classifier", ["xgboost", "logistic"])
def test_a_column_that_is_set_or_blank_is_learnt_from(value, set_on_failure, classifier):
    frame = noise(600)
    is_set = (frame["state"] == "fail") == set_on_failure
    assert auc_on_fresh_rows(frame.assign(alarm=pd.Series(value, frame.index).where(is_set)), classifier) > 0.99


def test_a_flags_blanks_are_no_gaps_but_a_lost_constant_stays_invariant():
    frame = boilers(600)
    lost = np.random.default_rng(1).random(600) < 0.1
    columns = {
        "alarm": pd.Series("on", frame.index).where(frame["pressure"] < 7),
        "rated": np.where(lost, np.nan, 12.0),
    }
    found = profile(dataset(pd.concat([pd.DataFrame(columns), frame], axis=1)), {})
    assert (found.invariant, found.missing["alarm"]) == (["rated"], 0)


@pytest.mark.parametrize("markers", [[-200], [-999.9], [9999], [65535], [-999, -9999], [-999, 9999], [-1]])
def test_a_repeated_value_far_outside_the_rest_is_a_gap_through_every_door(markers):
    frame = boilers(600)
    lost = frame.index % 9 == 0
    frame.loc[lost, "pressure"] = np.resize(markers, lost.sum())
    data = dataset(frame)
    at = data.schema.names.index("pressure")
    assert np.isnan(data.values[:, at]).tolist() == lost.tolist()
    assert np.isnan(data.schema.encode(frame.astype({"pressure": "float32"}))[lost, at]).all()
    assert all(any(f"{marker:g} repeats" in note for note in data.schema.notes) for marker in markers)
    assert not np.isnan(dataset(frame, find_markers=False).values[:, at]).any()


@pytest.mark.parametrize(
    "readings",
    [
        lambda rng: np.where(rng.random(600) < 0.1, 0, rng.normal(1500, 5, 600)),
        lambda rng: np.r_[rng.normal(size=599), 999],
        lambda rng: np.floor(rng.pareto(0.5, 600)),
        lambda rng: rng.choice([10, 20, 500], 600),
        lambda rng: rng.choice([-1, 0, 1], 600),
    ],
    ids=["stopped", "one extreme", "long tail", "codes", "signs"],
)
def test_real_readings_are_no_markers(readings):
    assert not np.isnan(dataset(noise(600).assign(s0=readings(np.random.default_rng(0)))).values).any()


def test_categories_that_a_spreadsheet_saved_again_are_the_same():
    schema = dataset(pd.DataFrame({"mode": ["07", "2.50", "1.1", "1.10"], "state": ["a", "b"] * 2})).schema
    written = schema.encode(pd.DataFrame({"mode": ["07", "2.50", "2.50", "1.1", "1.10"]}))
    assert schema.encode(pd.DataFrame({"mode": ["7", "2.5", "2,5", "1.1", "1.10"]})).tolist() == written.tolist()
    assert schema.encode(pd.DataFrame({"mode": [7, 2.5]})).tolist() == written[:2].tolist()
    assert len(set(written.ravel())) == 4


def test_a_far_reading_that_comes_with_failure_is_no_marker():
    frame = noise(600)
    assert not np.isnan(dataset(frame.assign(s0=frame["s0"].mask(frame["state"] == "fail", 100))).values).any()


def test_numbers_and_nulls_as_python_objects_are_read_as_a_column_of_floats_is():
    floats = pd.DataFrame({"a": [1.5, np.nan, 3], "b": [np.nan, -999, 7]})
    schema = Schema.of(floats, np.array([0, 1, 0]), Notation(gaps=("-999",)))
    objects = pd.DataFrame({"a": [1.5, None, 3], "b": [pd.NA, -999, 7]}, dtype=object)
    np.testing.assert_array_equal(schema.encode(objects), [[1.5, np.nan], [np.nan, np.nan], [3, 7]])
