import numpy as np
import pandas as pd
import pytest
from tables import boilers, dataset, saved

from missfit.data.dataset import Split, read_split
from missfit.data.demo import demo_fleet
from missfit.data.files import atomically, write_csv
from missfit.data.labels import find_labels
from missfit.data.sampling import thin
from missfit.data.splits import make_folds
from missfit.data.times import moments
from missfit.errors import InputError
from missfit.missingness.patterns import blocks
from missfit.missingness.profile import profile
from missfit.settings import DataSettings


def split_of(frame, tmp_path, **settings):
    saved(frame, tmp_path / "t.csv")
    return read_split(tmp_path / "t.csv", None, DataSettings(target="state", **settings))


def test_dates_and_identifiers_are_left_out_and_named_but_numbers_never_are(tmp_path):
    spec = split_of(boilers().assign(serial=np.arange(300)), tmp_path).spec
    assert spec.roles.left_out == {"tag": "an identifier", "seen": "a date"}
    assert "serial" in spec.roles.sensors
    assert any("tag" in note for note in spec.notes)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_date_is_known_however_it_is_written(form, tmp_path):
    frame = boilers().assign(seen=lambda rows: pd.to_datetime(rows["seen"]).dt.strftime(form))
    assert split_of(frame, tmp_path).spec.roles.left_out["seen"] == "a date"


def test_an_ignored_column_may_hold_anything_and_its_numbers_name_no_machine(tmp_path):
    frame = boilers().assign(heat=["approx 7.5", *range(299)])
    split = split_of(frame, tmp_path, ignore=("heat", "pressure"))
    assert (split.spec.roles.group, split.train["pressure"].dtype) == (None, float)


@pytest.mark.parametrize("dropped", [[], ["tag"]])
def test_a_row_stays_on_its_side_when_the_table_grows_and_is_shuffled(dropped, tmp_path):
    large = boilers(3000).drop(columns=dropped)
    before, after = split_of(large[:1500], tmp_path), split_of(large.sample(frac=1, random_state=0), tmp_path)
    assert set(before.test["seen"]) <= set(after.test["seen"])
    assert set(before.train["seen"]) <= set(after.train["seen"])
    shares = after.test["state"].value_counts() / large["state"].value_counts()
    assert shares.between(0.2, 0.3).all()


@pytest.mark.parametrize("seed", range(8))
def test_four_failures_give_one_to_test_and_fewer_folds(seed, tmp_path):
    frame = boilers(100, seed).assign(state=["fail"] * 4 + ["ok"] * 96)
    split = split_of(frame, tmp_path)
    assert (split.test["state"] == "fail").sum() == 1
    assert len(make_folds(split.spec.training(split.train).codes, None, None, 5, 0)) == 3


def test_coarse_readings_stand_on_both_sides_but_copies_on_one(tmp_path):
    coarse = split_of(boilers(2000)[["plant", "state"]], tmp_path)
    assert coarse.test["plant"].value_counts().between(110, 230).tolist() == [True] * 3
    twice = split_of(pd.concat([boilers().drop(columns="tag")] * 2), tmp_path)
    assert not set(twice.train["seen"]) & set(twice.test["seen"])


def test_new_rows_without_an_identifier_move_no_other_row(tmp_path):
    grown = pd.concat([boilers(), boilers(2, seed=1).assign(tag=None)])
    assert set(split_of(boilers(), tmp_path).test["tag"]) == set(split_of(grown, tmp_path).test["tag"].dropna())


@pytest.mark.parametrize("spelling", ["Malmo\u0308 Syd", "MALMÖ  SYD"])
def test_the_spelling_of_a_category_moves_no_row(spelling, tmp_path):
    frame = boilers().drop(columns="tag")
    plain, respelt = (
        split_of(frame.replace({"plant": {"East": name}}), tmp_path).test for name in ("Malmö Syd", spelling)
    )
    assert "Malmö Syd" in set(plain["plant"])
    pd.testing.assert_frame_equal(plain.drop(columns="plant"), respelt.drop(columns="plant"))


def test_booleans_may_come_back_as_digits():
    schema = dataset(pd.DataFrame({"open": ["True", "False", "False"], "state": ["a", "b", "a"]})).schema
    assert (
        schema.encode(pd.DataFrame({"open": [1, 0]})).tolist()
        == schema.encode(pd.DataFrame({"open": [True, False]})).tolist()
        == [[1], [0]]
    )


def test_a_repeating_identifier_keeps_its_rows_together_in_the_split_and_the_folds(tmp_path):
    frame = boilers(600).assign(tag=[f"M{at % 100}" for at in range(600)])
    split = split_of(frame, tmp_path)
    assert not set(split.train["tag"]) & set(split.test["tag"])
    data = split.spec.training(split.train)
    for fit, held in make_folds(data.codes, data.groups, None, 5, 0):
        assert not set(split.train["tag"][fit]) & set(split.train["tag"][held])
    ungrouped = split_of(frame, tmp_path, group="none")
    assert set(ungrouped.train["tag"]) & set(ungrouped.test["tag"])


def test_with_a_time_every_split_tests_on_later_rows(tmp_path):
    split = split_of(boilers().sample(frac=1, random_state=0), tmp_path, time="seen")
    assert split.train["seen"].max() < split.test["seen"].min()
    data = split.spec.training(split.train)
    folds = make_folds(data.codes, None, data.times, 5, 0)
    assert len(folds) == 5
    assert all(split.train["seen"][fit].max() < split.train["seen"][held].min() for fit, held in folds)


def test_dates_whose_order_depends_on_the_reading_are_refused():
    assert np.diff(moments(pd.Series(["01/02/2024", "13/01/2024"]))) == -19 * 86_400
    with pytest.raises(InputError, match="day first or month first"):
        moments(pd.Series(["01/02/2024", "02/01/2024"], name="seen"))


@pytest.mark.parametrize(
    "labels, expected",
    [
        (["neg", "neg", "pos"], ["neg", "pos"]),
        (["-1", "-1", "1"], [-1, 1]),
        (["True", "True", "False"], [True, False]),
        (["ok", "ok", "OK", "fail"], ["ok", "fail"]),
        (["0", "0", "0.0", "1"], [0, 1]),
    ],
)
def test_labels_keep_the_users_spelling_and_the_rarer_is_positive(labels, expected):
    assert find_labels(pd.Series(labels), None).values.tolist() == expected


@pytest.mark.parametrize(
    "labels, positive, message",
    [
        (["ok"] * 9, None, "only one class"),
        (["ok"] * 90 + ["fail"] * 60 + ["fial"] * 2, None, "misspelling of 'fail'"),
        (["ok"] * 190 + ["fail"] * 40 + ["failed"] * 3, None, "misspelling of 'fail'"),
        (["ok"] * 190 + ["fail"] * 40 + ["ko"] * 2, None, "misspelling of 'ok'"),
        (["ok"] * 9 + ["fail"] * 3 + ["oj"], None, "'oj' in 'state' has one row"),
        (["ok", "ok", "fail"], "broken", "'broken' is not in"),
        ([str(n) for n in range(200)], None, "must hold classes"),
    ],
)
def test_bad_labels_are_refused(labels, positive, message):
    with pytest.raises(InputError, match=message):
        find_labels(pd.Series(labels, name="state"), positive)


def test_encoding_is_blind_to_order_case_and_the_kind_of_gap():
    schema = dataset(boilers()).schema
    rows = pd.DataFrame({"HOURS": [None, pd.NA, np.nan, 5], "extra": "x", "plant": ["east ", "Mars", None, "East"]})
    values = schema.encode(rows)
    east = schema.categories["plant"].index("east")
    np.testing.assert_array_equal(values[:, [0, 4]], [[east, np.nan], [np.nan, np.nan], [np.nan, np.nan], [east, 5]])
    with pytest.raises(InputError, match="none of the model's columns"):
        schema.encode(rows[["extra"]])
    with pytest.raises(InputError, match="Row 2, column 'heat'"):
        schema.encode(pd.DataFrame({"heat": ["7", "warm"]}))


def test_a_split_is_stored_whole(tmp_path):
    split = split_of(boilers(), tmp_path, gaps=("-999",))
    split.save(tmp_path / "data")
    loaded = Split.load(tmp_path / "data")
    pd.testing.assert_frame_equal(loaded.test, split.test)
    assert loaded.spec == split.spec


def test_thinning_spares_the_rare_class_and_keeps_the_totals():
    codes = np.repeat([0, 1], [5000, 40])
    rows, weights = thin(codes, 500, np.random.default_rng(0))
    assert np.bincount(codes[rows]).tolist() == [460, 40]
    assert np.bincount(codes[rows], weights) == pytest.approx([5000, 40])


def test_the_demo_fleet_has_the_faults_of_real_tables():
    data = dataset(demo_fleet())
    found = profile(data, DataSettings().cutoffs)
    assert found.imbalance_ratio > 9
    assert found.invariant == ["firmware"]
    assert len({len(columns) for columns in found.groups.values()}) == 4
    assert found.informative_gaps and all(name.startswith("compressor") for name in found.informative_gaps)
    assert len(blocks(np.isnan(data.values))) >= 5


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=1+1": ["=cmd()", "-1", "@a", "+x", "-1+1", "plain"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=1+1", "'=cmd()", "-1", "'@a", "'+x", "'-1+1", "plain"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t").write_text("old")
    with pytest.raises(ZeroDivisionError), atomically(tmp_path / "t") as part:
        part.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
