import numpy as np
import pytest
from tables import boilers, dataset, labelled, sensors

from missfit.models.storage import ModelBundle
from missfit.monitoring.baselines import baseline_of
from missfit.monitoring.batch import Observer
from missfit.monitoring.findings import findings
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

TRAIN = dataset(boilers(800))


@pytest.fixture(scope="module")
def fitted():
    found = search(TRAIN, SearchSettings(cost_fp=1, cost_fn=10, trials=3), Workers())
    return found.model, baseline_of(found.model, TRAIN, found.rows.confusion, None, Workers(), found.rows.death_shares)


def drift(fitted, frame):
    model, baseline = fitted
    observer = Observer(ModelBundle(model, baseline))
    observer.add(model.schema.encode(frame), model.labels.encode(frame["state"], ""))
    return [(each.kind, each.column) for each in findings(model, baseline, observer.batch()).each if each.matters]


@pytest.mark.parametrize("rows, batches", [(1, 40), (20, 100), (300, 60), (20_000, 3)])
def test_batches_like_the_training_rows_alarm_at_most_one_time_in_twenty(fitted, rows, batches):
    assert sum(bool(drift(fitted, boilers(rows, seed))) for seed in range(1, batches + 1)) <= batches / 20


@pytest.mark.parametrize(
    "change, expected",
    [
        (lambda f: f.assign(pressure=np.nan), ("dead sensor", "pressure")),
        (lambda f: f.assign(pressure=np.nan), ("gap patterns", "")),
        (lambda f: f.assign(heat=f["heat"].mask(f.index % 2 == 0)), ("missing share", "heat")),
        (lambda f: f.assign(pressure=f["pressure"] * 1000), ("rescaled values", "pressure")),
        (lambda f: f.assign(pressure=f["pressure"] - 1.5), ("alarm rate", "")),
        (lambda f: f.assign(state=f["state"].to_numpy()[::-1]), ("performance", "")),
    ],
)
def test_each_kind_of_drift_is_found(fitted, change, expected):
    assert expected in drift(fitted, change(boilers(400, seed=1)))


def test_the_dearer_death_comes_first(fitted):
    found = drift(fitted, boilers(400, seed=1).assign(heat=np.nan, pressure=np.nan))
    assert found[:2] == [("dead sensor", "pressure"), ("dead sensor", "heat")]


@pytest.mark.parametrize("rows", [150, 300])
def test_scattered_gaps_in_a_short_wide_table_are_no_drift(rows):
    def table(seed):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=(rows, 300))
        failed = values[:, 0] > 0.7
        return labelled(sensors(np.where(rng.random(values.shape) < 0.05, np.nan, values)), failed)

    train = dataset(table(0), group="none", time="none")
    found = search(train, SearchSettings(classifiers="logistic", trials=1, folds=2), Workers())
    fitted = found.model, baseline_of(found.model, train, found.rows.confusion, None, Workers())
    assert ("gap patterns", "") not in drift(fitted, table(1))
