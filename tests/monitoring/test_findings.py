from dataclasses import replace

import numpy as np
import pytest
from tables import dataset, fleet

from missfit.metrics.scores import decide
from missfit.models.storage import ModelBundle
from missfit.monitoring.advice import Training, advice
from missfit.monitoring.baselines import baseline_of
from missfit.monitoring.batch import Observer
from missfit.monitoring.findings import findings
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

BATCH = fleet(22, 60, seed=1)
TWO = ("E1-03", "E1-17")
FAULTS = {
    "dead sensor": lambda x: np.nan,
    "stuck sensor": lambda x: 0,
    "marker": lambda x: -999,
    "rescaled values": lambda x: x / 1000,
    "shifted values": lambda x: x + 2 * x.std(),
}


@pytest.fixture(scope="module")
def bundle():
    train = dataset(fleet(60, 50), group="engine")
    found = search(train, SearchSettings(cost_fp=1, cost_fn=10, trials=4), Workers())
    return ModelBundle(
        found.model, baseline_of(found.model, train, found.rows.confusion, "engine", Workers(), found.rows.death_shares)
    )


def monitored(bundle, frame, parts=1):
    observer = Observer(bundle)
    for rows in np.array_split(np.arange(len(frame)), parts):
        part = frame.iloc[rows]
        observer.add(bundle.model.schema.encode(part), machines=part.get("engine"))
    return findings(bundle.model, bundle.baseline, observer.batch())


def on_sensors(bundle, frame):
    return [each for each in monitored(bundle, frame).each if each.column and each.matters]


def on_two(name, fault, frame=BATCH):
    return frame.assign(**{name: frame[name].mask(frame["engine"].isin(TWO), fault(frame[name]))})


def counted_cost(bundle, frame):
    model = bundle.model
    flagged = decide(model.proba(model.schema.encode(frame)), model.threshold) == 1
    return np.where(frame["state"] == "fail", 10 * ~flagged, flagged).sum()


def test_sound_fleets_alarm_at_most_one_time_in_twenty_though_a_column_is_constant_on_each_machine(bundle):
    batches = [fleet(count, rows, seed) for seed, (count, rows) in enumerate([(22, 60), (3, 200), (100, 12)] * 20, 1)]
    assert sum(any(each.matters for each in monitored(bundle, frame).each) for frame in batches) <= len(batches) / 20


@pytest.mark.parametrize("name", ["heat", "oil"])
@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_named_in_the_whole_fleet_and_on_two_machines(bundle, name, kind):
    everywhere = on_sensors(bundle, BATCH.assign(**{name: FAULTS[kind](BATCH[name])}))
    assert [(each.column, each.kind, each.machines) for each in everywhere] == [(name, kind, ())]
    two = on_sensors(bundle, on_two(name, FAULTS[kind]))
    assert [(each.column, each.kind, each.machines) for each in two] == [(name, kind, TWO)]


def test_a_sensor_frozen_on_every_machine_at_a_reading_of_its_own_is_stuck(bundle):
    (found,) = on_sensors(bundle, BATCH.assign(heat=BATCH.groupby("engine")["heat"].transform("first")))
    assert (found.column, found.kind, found.machines) == ("heat", "stuck sensor", ())


def test_a_sensor_that_froze_halfway_is_stuck(bundle):
    late = (BATCH["engine"] == TWO[0]) & (BATCH.index % 60 >= 30)
    (found,) = on_sensors(bundle, BATCH.assign(heat=BATCH["heat"].mask(late, 88.8)))
    assert (found.kind, found.machines, found.typical_now) == ("stuck sensor", TWO[:1], "88.8")


@pytest.mark.parametrize("kind", ["stuck sensor", "marker", "rescaled values"])
def test_a_fault_in_a_tenth_of_the_rows_is_named_without_any_machine_names(bundle, kind):
    (found,) = on_sensors(bundle, on_two("heat", FAULTS[kind]).drop(columns="engine"))
    assert (found.column, found.kind) == ("heat", kind)
    assert found.detail.startswith("9.1% of its readings")


@pytest.mark.parametrize(
    "fault, words",
    [
        (lambda x: x * 1000, "about 1,000 times"),
        (lambda x: x * 2.5, "about 2.5 times"),
        (lambda x: x + 273.15, "Celsius to kelvin (x 1 + 273.15)"),
        (lambda x: x * 1.8 + 32, "Celsius to Fahrenheit (x 1.8 + 32)"),
        (lambda x: x + 40, "about 40 higher"),
        (lambda x: x - 6, "about 6 lower"),
        (lambda x: x * 3 + 500, "about 3 times those in training, and then about 500 higher"),
    ],
)
def test_a_change_comes_with_its_size_and_the_typical_readings(bundle, fault, words):
    rows = fleet(200, 60, seed=1)
    (found,) = on_sensors(bundle, rows.assign(heat=fault(rows["heat"])))
    sizes = [
        [float(word.rstrip(")")) for word in text.replace(",", "").split() if word[0].isdigit() and "%" not in word]
        for text in (found.detail, words)
    ]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05) and words.split()[-1] in found.detail
    assert float(found.typical_then) == pytest.approx(90, abs=0.5)
    assert float(found.typical_now) == pytest.approx(fault(90), rel=0.01)


@pytest.mark.parametrize("fault", [*FAULTS.values(), lambda x: 88.0, lambda x: 99.0, lambda x: x - 2 * x.std()])
def test_the_estimated_cost_is_within_a_factor_of_two_of_the_counted_one(bundle, fault):
    sound = fleet(60, 60, seed=1)
    rows = sound.assign(heat=fault(sound["heat"]))
    counted = counted_cost(bundle, rows) - counted_cost(bundle, sound)
    found = monitored(bundle, rows.drop(columns="state"))
    assert counted > 500
    assert 0.5 < found.each[0].extra_cost / counted < 2 and 0.5 < found.prices.extra / counted < 2


def test_faults_are_ranked_by_cost_and_not_by_reliance(bundle):
    rows = on_two("heat", FAULTS["dead sensor"]).assign(oil=3.9)
    assert np.argmax(bundle.baseline.reliance) == bundle.model.schema.names.index("heat")
    assert [each.column for each in on_sensors(bundle, rows)] == ["oil", "heat"]


def test_a_file_too_long_to_keep_is_diagnosed_and_priced_from_a_sample(bundle, monkeypatch):
    rows = on_two("oil", lambda x: 3.9, fleet(22, 600, seed=1))
    whole = monitored(bundle, rows).each[0]
    monkeypatch.setattr("missfit.monitoring.batch.MOST_SAMPLED", 2000)
    sampled = monitored(bundle, rows, parts=30).each[0]
    assert (sampled.column, sampled.kind, sampled.machines) == ("oil", "stuck sensor", TWO)
    assert sampled.extra_cost == pytest.approx(whole.extra_cost, rel=0.2)


def test_the_advice_retrains_without_lost_sensors_but_not_without_rescaled_ones(bundle):
    found = monitored(bundle, BATCH.assign(heat=-999, oil=BATCH["oil"] * 1000)).each
    remedy = advice(bundle.model, found, Training("abc", ["old notes"]))
    assert remedy.command == "missfit run --run-id abc --ignore 'old notes,heat'"
    assert any("unit of oil" in step for step in remedy.steps)
    assert "--cost-fp 1 --cost-fn 10 --ignore heat" in advice(bundle.model, found, None).command
    assert advice(bundle.model, found, Training("abc", ["a, b"])).command == 'ignore: ["a, b", "heat"]'


def test_a_sensor_lost_on_two_machines_is_kept_if_another_is_lost_on_all(bundle):
    found = monitored(bundle, on_two("heat", FAULTS["marker"]).assign(oil=np.nan)).each
    assert advice(bundle.model, found, Training("abc", [])).command.endswith("--ignore oil")
    nothing = monitored(bundle, BATCH.assign(**dict.fromkeys(bundle.model.schema.names, np.nan))).each
    assert advice(bundle.model, [replace(each, matters=True) for each in nothing], None).command == ""


def test_the_typical_reading_now_is_one_that_a_row_holds(bundle):
    false = BATCH["heat"].mask(BATCH["engine"] == TWO[0], -999).mask(BATCH["engine"] == TWO[1], 0)
    (found,) = on_sensors(bundle, BATCH.assign(heat=false))
    assert found.typical_now in ("-999", "0") and found.machines == TWO
