import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from tables import dataset, risks

from missfit import MissfitClassifier
from missfit.models.scales import RankScale
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

FRESH = risks(200_000, seed=99)
FAILED = (FRESH["state"] == "fail").to_numpy()


def training(rows):
    """They fail exactly as often as the fresh rows, so that their labels' luck is no part of the test."""
    pool = risks(2 * rows)
    failures = round(rows * FAILED.mean())
    frame = pd.concat([pool[pool["state"] == "fail"][:failures], pool[pool["state"] == "ok"][: rows - failures]])
    return frame.sample(frac=1, random_state=0)


def fitted(rows, **options):
    frame = training(rows)
    return MissfitClassifier(**options).fit(frame.drop(columns="state"), frame["state"])


def true_risk(frame):
    return expit(-5.2 + 1.6 * frame["s0"] + frame["s1"]).mean()


@pytest.mark.parametrize("rows, trials, within", [(2_000, None, 0.05), (30_000, 3, 0.05), (100_000, 3, 0.1)])
def test_the_mean_probability_is_the_failure_rate_at_every_size(rows, trials, within):
    """The fewest rows have, by luck, readings 9% safer than the fresh ones. Any calibrated model inherits that."""
    proba = fitted(rows, cost_fp=1, cost_fn=20, trials=trials).predict_proba(FRESH)[:, 0]
    assert proba.mean() == pytest.approx(FAILED.mean() * true_risk(FRESH) / true_risk(training(rows)), rel=within)


def test_a_limit_on_recall_holds_after_a_search_on_a_sample():
    model = fitted(39_000, min_recall=0.9, classifiers="logistic", trials=1)
    assert (model.predict(FRESH)[FAILED] == "fail").mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("imbalance", ["none", "weights", "undersample", "smote"])
def test_scores_from_a_sample_are_on_the_tables_scale_before_any_calibration(imbalance):
    options = {"classifiers": "logistic", "treatments": "mean", "calibrate": False, "outage": 0, "trials": 1}
    found = search(dataset(risks(12_000)), SearchSettings(search_rows=2_000, imbalance=imbalance, **options), Workers())
    healthy_log_odds = np.median(found.trials[0].scores)
    assert healthy_log_odds == pytest.approx(-5.0, abs=0.7)


def test_a_sample_of_rows_that_alternate_between_two_machines_holds_both():
    readings = np.random.default_rng(0).normal(size=(60_000, 1)) + 100 * (np.arange(60_000) % 2)[:, None]
    scaled = RankScale.of(readings)(readings)
    assert scaled[0::2].std() > 0.4 and scaled[1::2].std() > 0.4
