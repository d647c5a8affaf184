import numpy as np
import pytest
from tables import boilers, dataset

from missfit.metrics.confusion import confusion
from missfit.metrics.scores import decide
from missfit.models.baseline import Tally
from missfit.monitoring.drift import Batch, baseline_of, findings
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

TRAIN = dataset(boilers(800))


@pytest.fixture(scope="module")
def fitted():
    found = search(TRAIN, SearchSettings(cost_fp=1, cost_fn=10, trials=3), Workers())
    return found.model, baseline_of(found.model, TRAIN, found.confusion, None, Workers())


def drift(fitted, frame):
    model, baseline = fitted
    values = model.schema.encode(frame)
    decided = decide(model.proba(values), model.threshold)
    table = confusion(model.labels.encode(frame["state"], ""), decided, 2)
    batch = Batch(Tally.of(model, values, baseline.edges), np.bincount(decided, minlength=2), table, 1.0)
    return [(finding.kind, finding.column) for finding in findings(model, baseline, batch) if finding.matters]


@pytest.mark.parametrize("rows, batches", [(1, 40), (20, 100), (300, 60), (20_000, 3)])
def test_batches_like_the_training_rows_alarm_at_most_one_time_in_twenty(fitted, rows, batches):
    assert sum(bool(drift(fitted, boilers(rows, seed))) for seed in range(1, batches + 1)) <= batches / 20


@pytest.mark.parametrize(
    "change, expected",
    [
        (lambda f: f.assign(pressure=np.nan), ("dead sensor", "pressure")),
        (lambda f: f.assign(pressure=np.nan), ("gap patterns", "")),
        (lambda f: f.assign(heat=f["heat"].mask(f.index % 2 == 0)), ("missing share", "heat")),
        (lambda f: f.assign(pressure=f["pressure"] * 1000), ("shifted values", "pressure")),
        (lambda f: f.assign(pressure=f["pressure"] - 1.5), ("alarm rate", "")),
        (lambda f: f.assign(state=f["state"].to_numpy()[::-1]), ("performance", "")),
    ],
)
def test_each_kind_of_drift_is_found(fitted, change, expected):
    assert expected in drift(fitted, change(boilers(400, seed=1)))


def test_findings_are_ranked_by_reliance(fitted):
    found = drift(fitted, boilers(400, seed=1).assign(heat=np.nan, pressure=np.nan))
    assert found[:2] == [("dead sensor", "pressure"), ("dead sensor", "heat")]
