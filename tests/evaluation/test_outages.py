import numpy as np
from tables import boilers, dataset

from missfit.evaluation.outages import _dead_in_turn, fault_costs, outage_curves, sensor_losses
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

TRAIN = dataset(boilers(800))


def test_on_a_narrow_table_each_sensor_dies_as_often():
    deaths = np.sum([_dead_in_turn(4, 0.3, (0, 1, 30, draw)) for draw in range(8)], axis=0)
    assert sorted(deaths) == [2, 2, 3, 3]


def test_the_outage_test_finds_the_sensor_that_matters():
    model, frame = (
        search(TRAIN, SearchSettings(cost_fp=1, cost_fn=10, trials=3), Workers()).model,
        boilers(1500, seed=1),
    )
    test = type(TRAIN)(model.schema.encode(frame), model.labels.encode(frame["state"], ""), model.schema, model.labels)
    losses = sensor_losses(model, test, [np.array([2, 3])], np.ones(test.values.shape[1]), Workers(), 0).set_index(
        "lost"
    )["extra_cost"]
    assert list(losses.index[:2]) == ["pressure", "heat, flow"]
    assert abs(losses["hours"]) < losses["pressure"] / 10
    costs = outage_curves(model, test, Workers(), 0).set_index(["kind", "percent"])["cost"]
    assert costs["cells", 0] == costs["columns", 0] < costs["cells", 20] < costs["cells", 50]
    assert costs["cells", 0] == costs["false", 0] < costs["false", 10] < costs["false", 50]
    faults = fault_costs(model, test, Workers(), 0).set_index("fault")
    assert faults.loc["marker", "set_aside"] == 1 and faults.loc["stuck", "set_aside"] < 0.2
    assert faults.loc["marker", "cost"] == faults.loc["marker", "cost_as_gaps"] < faults.loc["stuck", "cost"]
