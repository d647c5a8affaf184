import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator
from tables import boilers, machines

from missfit import MissfitClassifier
from missfit.errors import InputError
from missfit.search.workers import Workers

TRAIN, TEST = boilers(800), boilers(3000, seed=1)
SENSORS = ["plant", "pressure", "heat", "flow", "hours"]


def fit(frame=TRAIN, **options):
    return MissfitClassifier(**options).fit(frame.drop(columns="state"), frame["state"])


def failing(model, rows):
    return model.predict_proba(rows)[:, list(model.classes_).index("fail")]


@pytest.fixture(scope="module")
def model():
    return fit(cost_fp=1, cost_fn=10, trials=12)


def test_it_is_a_scikit_learn_estimator_with_its_blend_and_outage_training():
    apart = {
        "check_classifiers_train": "predict applies a cross-validated threshold, not one half",
        "check_sample_weight_equivalence_on_dense_data": "repeated rows give other folds than weights do",
    }
    results = check_estimator(MissfitClassifier(trials=2, folds=2), expected_failed_checks=apart, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_weights_count_as_copies_would_in_the_probabilities_and_zero_leaves_a_row_out():
    rows, labels = TRAIN[SENSORS], TRAIN["state"]
    quick = MissfitClassifier(classifiers="logistic,xgboost", trials=3)
    weights = np.where(labels == "fail", 40.0, 10.0)
    proba = failing(quick.fit(rows, labels, sample_weight=weights), TEST)
    test_weights = np.where(TEST["state"] == "fail", 4, 1)
    assert np.average(proba, weights=test_weights) == pytest.approx(
        np.average(TEST["state"] == "fail", weights=test_weights), abs=0.03
    )
    kept = np.arange(len(rows)) % 3 > 0
    expected = failing(quick.fit(rows[kept], labels[kept]), TEST)
    np.testing.assert_array_equal(
        failing(quick.fit(rows, labels.where(kept, "fail"), sample_weight=kept), TEST), expected
    )


def test_weights_decide_whose_rule_is_learnt():
    rows, first = TRAIN[SENSORS], np.arange(len(TRAIN)) % 2 == 0
    labels = np.where(np.where(first, rows["pressure"] < 7.3, rows["hours"] > 45_000), "fail", "ok")
    model = MissfitClassifier(classifiers="xgboost", trials=1).fit(rows, labels, sample_weight=np.where(first, 1, 0.01))
    assert roc_auc_score(TEST["pressure"] < 7.3, failing(model, TEST)) > 0.98


def test_groups_keep_a_machines_rows_in_one_fold():
    frame = machines().sample(frac=1, random_state=0)
    rows, quick = frame.drop(columns=["state", "machine"]), MissfitClassifier(classifiers="xgboost", trials=1)
    assert quick.fit(rows, frame["state"]).trials_["cv_auc"].item() > 0.9
    assert quick.fit(rows.to_numpy(), frame["state"], groups=frame["machine"]).trials_["cv_auc"].item() < 0.7
    assert quick.predict(rows.to_numpy()).shape == (len(rows),)


@pytest.mark.parametrize("n_jobs, threads", [(None, 1), (1, 1), (3, 3), (-1, joblib.cpu_count())])
def test_n_jobs_reads_as_in_scikit_learn(n_jobs, threads):
    with Workers(n_jobs).sharing(None) as pool:
        assert pool.size == threads
    with joblib.parallel_config(n_jobs=4), Workers(n_jobs).sharing(None) as pool:
        assert pool.size == (threads if n_jobs else 4)


def test_the_study_is_exposed(model):
    assert len(model.study_.trials) == 12
    assert model.study_.best_value == model.trials_["cv_objective"].min()


def test_it_ranks_well_and_flags_at_the_bayes_threshold(model):
    assert roc_auc_score(TEST["state"] == "fail", failing(model, TEST)) > 0.96
    assert model.threshold_ == pytest.approx(1 / 11)
    assert ((model.predict(TEST) == "fail") == (failing(model, TEST) >= 1 / 11)).all()
    assert any("tag" in note for note in model.notes_)


def test_a_dead_sensor_is_not_evidence(model):
    assert failing(model, TEST.assign(pressure=np.nan)).mean() == pytest.approx(
        (TRAIN["state"] == "fail").mean(), abs=0.04
    )


@pytest.mark.parametrize("share", [0, 0.3, 0.5])
def test_probabilities_stay_calibrated_under_outage(model, share):
    many = boilers(30_000, seed=2)  # so that the test's own sampling error is small beside the tolerance
    proba = failing(model, many[SENSORS].mask(np.random.default_rng(0).random((30_000, 5)) < share))
    for rows in (proba < 0.1, (proba >= 0.1) & (proba < 0.5), proba >= 0.5):
        assert proba[rows].mean() == pytest.approx((many["state"][rows] == "fail").mean(), abs=0.08)


@given(arrays(bool, (8, 5)))
def test_any_pattern_of_gaps_gets_a_finite_probability(model, lost):
    proba = model.predict_proba(TEST[SENSORS][:8].mask(lost))
    assert ((proba > 0) & (proba < 1)).all()


def test_a_rows_answer_does_not_depend_on_its_batch_or_the_frames_shape(model):
    expected = model.predict_proba(TEST)[:20]
    np.testing.assert_allclose(
        np.vstack([model.predict_proba(TEST[at : at + 1]) for at in range(20)]), expected, rtol=1e-9
    )
    np.testing.assert_allclose(
        model.predict_proba(TEST[:20].iloc[:, ::-1].rename(columns=str.upper)), expected, rtol=1e-9
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(TEST[:20]), expected, rtol=1e-9)


def test_absent_columns_are_an_outage_and_are_named(model):
    with pytest.warns(UserWarning, match="heat"):
        np.testing.assert_array_equal(
            model.predict_proba(TEST.drop(columns="heat")), model.predict_proba(TEST.assign(heat=None))
        )
    with pytest.raises(InputError, match="none of the model's columns"):
        model.predict(TEST[["tag"]])


def test_the_number_of_workers_changes_nothing(model):
    assert {"pruned", "complete"} >= set(model.trials_["state"])
    alone = fit(cost_fp=1, cost_fn=10, trials=12, n_jobs=1)
    np.testing.assert_array_equal(alone.predict_proba(TEST), model.predict_proba(TEST))


def test_one_named_classifier_gives_a_single_model():
    assert [member.config.classifier for member in fit(classifiers="logistic", trials=4).model_.members] == ["logistic"]


def test_three_classes_with_one_of_two_rows_work_and_refuse_costs():
    values, labels = load_iris(return_X_y=True)
    model = MissfitClassifier(trials=3).fit(values[:102], labels[:102])
    assert model.predict_proba(values).shape == (150, 3)
    assert model.score(values[:100], labels[:100]) > 0.95
    with pytest.raises(InputError, match="need two classes"):
        MissfitClassifier(1, 5).fit(values, labels)


def test_limits_on_the_threshold_hold_on_new_rows_and_a_clash_is_an_error():
    quick = {"classifiers": "logistic", "trials": 2}
    assert (fit(min_recall=0.97, **quick).predict(TEST)[TEST["state"] == "fail"] == "fail").mean() > 0.93
    assert (fit(boilers(6000), max_alarm_rate=0.05, **quick).predict(TEST) == "fail").mean() < 0.06
    with pytest.raises(InputError, match="No threshold gives a recall"):
        fit(min_recall=0.97, max_alarm_rate=0.02, **quick)


def test_a_column_present_in_one_row_or_none_works_in_every_fold():
    frame = TRAIN[:200].assign(empty=np.nan, once=[1.0] + [np.nan] * 199, twice=[1.0, 2.0] + [np.nan] * 198)
    assert set(fit(frame, trials=8, folds=2).trials_["state"]) == {"complete"}


def test_arrays_with_text_durations_and_stray_spellings_are_taken():
    quick = MissfitClassifier(classifiers="logistic", trials=1)
    labels = TRAIN["state"].mask(TRAIN.index == TRAIN["state"].eq("ok").idxmax(), " ok ")
    expected = quick.fit(TRAIN[SENSORS], TRAIN["state"]).predict(TEST)
    assert quick.fit(TRAIN[SENSORS].to_numpy(), labels).predict(TEST[SENSORS].to_numpy()).tolist() == expected.tolist()
    spans = TRAIN[SENSORS].assign(
        hours=pd.to_timedelta(TRAIN["hours"], "s"), pressure=TRAIN["pressure"].astype("category")
    )
    assert quick.fit(spans, (labels == "fail").astype(object)).predict(TEST).tolist() == (expected == "fail").tolist()


def test_a_nullable_frame_fits_as_a_plain_one():
    quick = {"classifiers": "logistic", "trials": 1}
    typed = TRAIN.convert_dtypes().assign(plant=TRAIN["plant"].astype("category"), seen=pd.to_datetime(TRAIN["seen"]))
    np.testing.assert_array_equal(
        fit(typed, **quick).predict_proba(TEST.convert_dtypes()), fit(**quick).predict_proba(TEST)
    )
