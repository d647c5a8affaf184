from dataclasses import replace

import numpy as np
import pytest
from tables import dataset, labelled, sensors

from missfit.evaluation.outages import sensor_losses
from missfit.monitoring.baselines import baseline_of
from missfit.monitoring.reasons import top_reasons
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings


def table(rows, width, seed=0):
    """The first six sensors add to the risk, each less than the one before."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, width))
    failed = values[:, :6] @ [3, 2.5, 2, 1.5, 1, 0.5] + rng.normal(size=rows) > 5
    return dataset(labelled(sensors(values), failed), group="none", time="none")


def fitted(data, classifier):
    found = search(data, SearchSettings(classifiers=classifier, trials=1, folds=3, outage=0), Workers())
    return found.model, baseline_of(found.model, data, found.rows.confusion, None, Workers())


@pytest.fixture(scope="module", params=["logistic", "xgboost"])
def explained(request):
    model, baseline = fitted(table(3_000, 30), request.param)

    def reasons(values, baseline=baseline):
        checked = model.checked(values)
        return top_reasons(model, checked, model.of_checked(checked), baseline, 3)

    return model, baseline, reasons


def test_the_likeliest_sensors_hold_the_strongest_reason(explained):
    model, baseline, reasons = explained
    values = table(1_000, 30, seed=1).values
    alike = reasons(values)["reason_1"] == reasons(values, replace(baseline, supports=None))["reason_1"]
    flagged = model.proba(values)[:, 1] >= model.threshold
    assert alike[flagged].mean() > 0.98 and alike[~flagged].mean() > 0.85


def test_a_rows_reasons_do_not_depend_on_its_batch(explained):
    values = table(40, 30, seed=1).values
    values[::3, 0] = np.nan
    reasons = explained[2]
    assert [reasons(row[None]).iloc[0].tolist() for row in values] == reasons(values).to_numpy().tolist()


def test_in_a_very_wide_table_the_sensors_that_matter_are_tried_alone_and_none_is_left_out():
    data = table(400, 1_500)
    model, baseline = fitted(data, "logistic")
    assert set(np.argsort(-baseline.reliance)[:2]) <= {0, 1, 2}
    losses = sensor_losses(model, table(200, 1_500, seed=1), [], baseline.reliance, Workers(), 0)
    assert sorted(", ".join(losses["lost"]).split(", ")) == sorted(data.schema.names)
    assert len(losses) == 240 + 40 and {"s0", "s1", "s2"} <= set(losses["lost"])


def test_the_first_reason_is_the_same_whether_one_is_asked_for_or_three(explained):
    model, baseline, reasons = explained
    checked = model.checked(table(300, 30, seed=1).values)
    one = top_reasons(model, checked, model.of_checked(checked), baseline, 1)
    assert one["reason_1"].tolist() == reasons(table(300, 30, seed=1).values)["reason_1"].tolist()
