import numpy as np
import pandas as pd
import pytest
from tables import boilers, dataset, saved

from missfit.data.dataset import read_split
from missfit.data.roles import Roles
from missfit.evaluation.leaks import shared_rows, telling_columns
from missfit.evaluation.outages import outage_curves, sensor_losses
from missfit.metrics.confusion import confusion
from missfit.metrics.scores import decide
from missfit.models.baseline import Tally
from missfit.monitoring.drift import Batch, baseline_of, findings
from missfit.papers.advice import dominance, recommendations
from missfit.promotion.fingerprints import Fingerprints
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import DataSettings, SearchSettings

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


def test_the_outage_test_finds_the_sensor_that_matters(fitted):
    model, frame = fitted[0], boilers(1500, seed=1)
    test = type(TRAIN)(model.schema.encode(frame), model.labels.encode(frame["state"], ""), model.schema, model.labels)
    losses = sensor_losses(model, test, [np.array([2, 3])], Workers(), 0).set_index("lost")["extra_cost"]
    assert list(losses.index[:2]) == ["pressure", "heat, flow"]
    assert abs(losses["hours"]) < losses["pressure"] / 10
    costs = outage_curves(model, test, Workers(), 0).set_index(["kind", "percent"])["cost"]
    assert costs["cells", 0] == costs["columns", 0] < costs["cells", 20] < costs["cells", 50]


def test_a_value_a_category_or_a_gap_that_tells_the_label_is_flagged():
    frame = boilers()
    failed = frame["state"] == "fail"
    leaks = {
        "bill": failed * 100.0 + frame["pressure"],
        "repair": np.where(failed, "yes", "no"),
        "after": frame["hours"].mask(failed),
    }
    assert set(telling_columns(dataset(pd.concat([pd.DataFrame(leaks), frame], axis=1)))) == set(leaks)


def test_rows_shared_by_training_and_test_are_counted(tmp_path):
    saved(boilers(), tmp_path / "a.csv")
    saved(pd.concat([boilers()[:7], boilers(seed=1)]), tmp_path / "b.csv")
    assert shared_rows(read_split(tmp_path / "a.csv", tmp_path / "b.csv", DataSettings(target="state"))) == 7


@pytest.mark.parametrize("scale", [1, 60])
def test_training_rows_are_known_again_even_with_a_column_rescaled(scale):
    training, sensors = boilers(600).astype({"hours": float}), ["plant", "pressure", "heat", "flow", "hours"]
    rows = pd.concat([training[:200], boilers(200, seed=1)]).eval(f"hours = hours * {scale}.0")
    seen = Fingerprints.of(training, Roles(sensors, {}, None, None, "tag")).same_rows(rows)
    assert seen[:200].mean() > (0.99 if scale == 1 else 0.85) and seen[200:].mean() < 0.02
    assert not Fingerprints.of(training, Roles(["plant"], {}, None, None, None)).same_rows(rows).any()


def test_wins_are_counted_with_ties_shared_and_close_rivals_named():
    rows = [("c45", "mean", 70), ("c45", "reduced", 80), ("1nn", "mean", 79.5), ("1nn", "reduced", 79.5)]
    results = pd.DataFrame(rows, columns=["classifier", "treatment", "accuracy"]).assign(
        dataset="t", scenario="s", missing_percent=10, accuracy_sd=1
    )
    assert dominance(results)[["mean", "reduced"]].to_numpy().tolist() == [[0.5, 1.5]]
    advice = recommendations(results).iloc[0]
    assert (advice["classifier"], advice["treatment"], advice["about_as_good"]) == (
        "c45",
        "reduced",
        "1nn + mean, 1nn + reduced",
    )
