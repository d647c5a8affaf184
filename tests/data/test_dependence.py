import numpy as np
import pandas as pd
import pytest
from tables import boilers, dataset, episodes, labelled, machines, noise, risks, saved, sensors

from missfit.data.dataset import read_split
from missfit.data.splits import make_folds
from missfit.settings import DataSettings

NAMINGS = {
    "text": lambda number: "P-" + number.astype(str),
    "counted": lambda number: number + 1,
    "serial numbers": lambda number: (number * 7919) % 10_007 + 500_000,
}


@pytest.fixture
def split_of(tmp_path):
    def split(frame, **settings):
        saved(frame, tmp_path / "t.csv")
        return read_split(tmp_path / "t.csv", None, DataSettings(target="state", **settings))

    return split


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def sides(split):
    """The two sides of the test split, and of every fold."""
    data = split.spec.training(split.train)
    folds = make_folds(data.codes, data.groups, data.times, 5, 0)
    return [(split.train, split.test), *((split.train.iloc[fit], split.train.iloc[held]) for fit, held in folds)]


def assert_apart(split, column):
    assert all(not set(fit[column]) & set(held[column]) for fit, held in sides(split))


def assert_later(split, column):
    assert all(fit[column].max() < held[column].min() for fit, held in sides(split))


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("count, rows_each", [(14, 50), (40, 20), (90, 8)])
@pytest.mark.parametrize("order", [pd.DataFrame.copy, shuffled])
def test_a_machines_rows_stay_together_and_its_name_is_no_sensor(split_of, naming, count, rows_each, order):
    split = split_of(order(machines(count, rows_each)).assign(machine=lambda rows: NAMINGS[naming](rows["machine"])))
    assert_apart(split, "machine")
    assert "machine" not in split.spec.roles.sensors
    assert any("Split by machine" in note and "--group none" in note for note in split.spec.notes)


def test_a_name_that_alone_carries_the_label_is_a_machines(split_of):
    frame = shuffled(machines())
    frame[["s0", "s1", "s2", "s3"]] = noise(len(frame)).iloc[:, :4].to_numpy()
    assert_apart(split_of(frame), "machine")


def test_an_ignored_serial_number_still_keeps_its_rows_together(split_of):
    assert_apart(split_of(shuffled(machines()), ignore="machine"), "machine")


def test_a_found_machine_column_splits_as_a_named_one_does(split_of):
    found, named = split_of(machines()), split_of(machines(), group="machine")
    assert found.test["s0"].tolist() == named.test["s0"].tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", [pd.DataFrame.copy, shuffled, lambda frame: frame[::-1]])
def test_a_series_is_split_by_its_dates(split_of, seed, order):
    split = split_of(order(episodes(seed=seed)))
    assert_later(split, "day")
    assert any("latest rows by 'day'" in note and "AUC falls" in note for note in split.spec.notes)


def test_a_series_without_dates_is_split_by_the_files_order(split_of):
    frame = episodes().drop(columns="day")
    split = split_of(frame)
    assert split.test["s0"].tolist() == frame["s0"][900:].tolist()
    assert all(fit.index.max() < held.index.min() for fit, held in sides(split)[1:])


def test_a_series_sorted_by_its_label_has_each_class_cut_in_order(split_of):
    frame = episodes().drop(columns="day").sort_values("state", kind="stable")
    latest = pd.concat([frame[:300][-75:], frame[-225:]])
    assert len(split_of(frame).test.merge(latest)) >= 298


@pytest.mark.parametrize("form", [lambda day: day + 45_000, lambda day: day * 86_400 + 1_700_000_000])
def test_dates_as_numbers_are_dates(split_of, form):
    frame = shuffled(episodes().assign(day=form(np.arange(1200))))
    assert_later(split_of(frame), "day")
    assert_later(split_of(frame.assign(unit=np.arange(1200) % 30), time="day", group="unit"), "day")


def with_counter(frame):
    """A whole-number sensor that decides the label, and another that follows it."""
    rng = np.random.default_rng(0)
    starts = rng.integers(12, size=len(frame))
    return labelled(frame.assign(starts=starts, wear=starts + rng.normal(size=len(frame))), starts > 8)


@pytest.mark.parametrize(
    "frame",
    [
        *(boilers(600, seed) for seed in range(5)),
        *(noise(seed=seed) for seed in range(5)),
        boilers(600).sort_values("state", kind="stable"),
        boilers(600).sort_values("pressure"),
        risks(3000, bias=-3).sort_values(["state", "s0"]),
        with_counter(noise()),
        boilers(1600).assign(repaired=lambda rows: (rows["state"] == "fail").astype(int), line=np.arange(1600) % 7),
        risks(2000, bias=-2).eval("s1 = 40_000 + 1000 * s1"),
        risks(2000, bias=-2).eval("s2 = s1 + s2 / 5").eval("s1 = 1.76e9 + 1000 * s1"),
        risks(2000, bias=-2).sort_values("s1"),
    ],
)
def test_independent_rows_keep_the_row_split(split_of, frame):
    spec = split_of(frame).spec
    assert (spec.roles.group, spec.roles.time) == (None, None)
    assert any(note.startswith("Split by row") for note in spec.notes)


def test_none_overrules_what_is_measured(split_of):
    split = split_of(machines(), group="none")
    assert len(set(split.train["machine"]) & set(split.test["machine"])) > 30
    split = split_of(episodes(), time="none")
    assert split.test["day"].min() < "2020-02"


@pytest.mark.parametrize("copies", [3, 5, 12])
@pytest.mark.parametrize("tagged", [False, True])
def test_copies_stay_on_one_side_of_the_split_and_of_every_fold(split_of, copies, tagged):
    frame = shuffled(pd.concat([noise(200)] * copies))
    frame = frame.assign(tag=[f"R{at}" for at in range(len(frame))]) if tagged else frame
    assert all(fit.merge(held, on=["s0", "s1", "s2"]).empty for fit, held in sides(split_of(frame)))


def test_failures_that_were_oversampled_stay_on_one_side(split_of):
    frame = noise(400)
    frame = shuffled(pd.concat([frame, *[frame[frame["state"] == "fail"]] * 30]))
    assert all(fit.merge(held, on=["s0", "s1", "s2"]).empty for fit, held in sides(split_of(frame)))


def fleet_log():
    """Machines that leave the fleet at different times."""
    frame = machines(40, 30)
    day = frame.groupby("machine").cumcount() + frame["machine"] % 5
    return frame.assign(day=(pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")).dt.strftime("%Y-%m-%d"), age=day)


def test_dates_with_a_group_split_by_date_and_ages_by_machine(split_of):
    assert_later(split_of(fleet_log(), time="day", group="machine"), "day")
    by_age = split_of(fleet_log(), time="age", group="machine")
    assert_apart(by_age, "machine")
    assert len(set(by_age.test["machine"].astype(int) % 5)) > 2, "not only the machines that lived longest"


@pytest.mark.parametrize("group", [None, "machine"])
def test_a_split_by_date_resamples_machines(split_of, group):
    split = split_of(fleet_log(), time="day", group=group)
    test = split.spec.encode(split.test, split.spec.training(split.train).schema)
    assert pd.crosstab(test.units, split.test["machine"]).astype(bool).sum().eq(1).all()
    assert len(set(test.units)) == 40


def test_a_split_by_date_without_machines_resamples_stretches(split_of):
    split = split_of(episodes(), time="day")
    units = split.spec.encode(split.test, split.spec.training(split.train).schema).units
    assert 8 <= len(set(units)) <= 20 and (np.diff(units) >= 0).all()


def test_a_version_is_a_category_and_a_short_date_is_not():
    rng = np.random.default_rng(0)
    columns = {
        "firmware": rng.choice(["2.4.11", "2.4.12", "3.10.10"], 300),
        "day": rng.choice(["01.02.24", "13.02.24"], 300),
    }
    data = dataset(labelled(sensors(rng.normal(size=(300, 1))).assign(**columns), rng.random(300) < 0.2))
    assert list(data.schema.categories) == ["firmware"]


@pytest.mark.parametrize(
    "table, settings, by_time",
    [
        ("aps/train.csv", {}, False),
        ("natural/sick.csv", {}, False),
        ("natural/polish_bankruptcy_1year.csv", {}, False),
        ("natural/ozone_eighthr.csv", {}, True),
        ("fleet/pump_rig.csv.gz", {"target": "anomaly", "ignore": "experiment"}, True),
    ],
)
def test_public_tables_get_the_split_that_they_need(real_data, table, settings, by_time):
    roles = read_split(real_data / table, None, DataSettings(**{"target": "class"} | settings)).spec.roles
    assert roles.by_time if by_time else roles.split == "rows"


@pytest.mark.parametrize(
    "naming",
    [
        lambda m: {
            "operator": [f"op{at}" for at in np.random.default_rng(1).integers(70, size=len(m))],
            "pump": "P" + m.astype(str),
        },
        lambda m: {"site": "S" + (m // 4).astype(str), "unit": m % 4},
        lambda m: {"tag": m // 8 + (m % 8 + 1) / 10},
        lambda m: {"sample": "P" + m.astype(str) + "-" + m.groupby(m).cumcount().astype(str)},
    ],
    ids=["beside another identifier", "site and unit", "decimals", "start of an identifier"],
)
def test_machines_are_found_under_other_kinds_of_name(split_of, naming):
    frame = machines(60, 20)
    known = frame[["s0", "s1", "s2", "machine"]]
    split = split_of(shuffled(frame.assign(**naming(frame.pop("machine")))))
    assert all(not set(fit.merge(known)["machine"]) & set(held.merge(known)["machine"]) for fit, held in sides(split))


@pytest.mark.parametrize("kinds, text", [(16, False), (20, True), (8, True)])
def test_a_code_or_a_type_that_raises_the_risk_stays_a_sensor(split_of, kinds, text):
    rng, frame = np.random.default_rng(0), noise(2000)
    kind = rng.integers(kinds, size=2000)
    if kinds == 8:  # each type also has readings of its own
        frame[["s0", "s1"]] += 1.5 * rng.normal(size=(kinds, 2))[kind]
    frame = labelled(
        frame.assign(kind=[f"E{n}" for n in kind] if text else kind),
        rng.random(2000) < np.where(kind % 4 == 3, 0.8, 0.02),
    )
    assert "kind" in split_of(frame).spec.roles.sensors


@pytest.mark.parametrize(
    "clock",
    [
        lambda day: day.mask(day.index == 700),
        lambda day: pd.to_datetime(day).dt.strftime("%Y%m%dT%H%M%S"),
        lambda day: 10 * day.index,
    ],
    ids=["one is blank", "compact", "elapsed"],
)
def test_a_shuffled_series_is_found_by_other_kinds_of_clock(split_of, clock):
    frame = episodes()
    assert_later(split_of(shuffled(frame.assign(day=clock(frame["day"])))), "day")


@pytest.mark.parametrize(
    "extra", [{"row": np.arange(1200)}, {"row": np.arange(1200), "export": np.arange(1200) // 300}, {}]
)
def test_copies_with_their_own_bookkeeping_or_gaps_stay_on_one_side(split_of, extra):
    record = np.tile(np.arange(300), 4)
    frame = pd.concat([noise(300)] * 4, ignore_index=True).assign(**extra, record=record)
    if not extra:
        frame.iloc[:, :5] = frame.iloc[:, :5].mask(np.random.default_rng(0).random((1200, 5)) < 0.1)
    split = split_of(shuffled(frame.assign(record=record + np.arange(1200) / 1e4)), ignore="record", time="none")
    assert all((held["record"] // 1).isin(fit["record"] // 1).mean() < 0.03 for fit, held in sides(split))
