from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import PUMPS, saved

from missfit.data.dataset import Split
from missfit.data.demo_log import demo_log
from missfit.data.exports import export_files
from missfit.data.horizon import LATE, LIFE, MOMENT
from missfit.data.logs import read_log_split
from missfit.errors import InputError
from missfit.settings import DataSettings, Settings

LOG = demo_log(24, 300)
HORIZON = 14 * 86_400
CYCLES = {"group": "unit", "time": "cycle", "target": "failed", "horizon": "3"}


def read(path, events=None, test=None, **options):
    settings = DataSettings(**PUMPS | options, events=events and str(events))
    return read_log_split(export_files(path, but=events), [test] if test else [], events and Path(events), settings)


def engines(failures, length=12):
    rows = pd.DataFrame(
        [(unit, cycle) for unit in "abcdefgh" for cycle in range(1, length + 1)], columns=["unit", "cycle"]
    )
    marks = [int(each in failures) for each in zip(rows["unit"], rows["cycle"], strict=True)]
    return rows.assign(heat=np.random.default_rng(0).normal(size=len(rows)).round(3), failed=marks)


def labels_of(split, unit):
    rows = split.whole().query("unit == @unit")
    return dict(zip(rows["cycle"].astype(int), split.spec.classes(rows), strict=True))


def assert_same_rows(found, expected):
    for side in ("train", "test", "between"):
        ours, theirs = (getattr(split, side).drop(columns="date") for split in (found, expected))
        pd.testing.assert_frame_equal(ours, theirs, check_like=True)


FAILURES = {("a", 6), ("b", 12), ("c", 5), ("d", 7), ("e", 6), ("f", 8)}


def test_rows_within_the_horizon_are_positive_and_a_running_machines_last_horizon_is_left_out(tmp_path):
    split = read(saved(engines(FAILURES), tmp_path / "log.csv"), **CYCLES)
    assert labels_of(split, "a") == {1: 0, 2: 0, 3: 1, 4: 1, 5: 1, 6: 1, 7: 0, 8: 0, 9: 0}
    assert labels_of(split, "b") == dict.fromkeys(range(1, 9), 0) | dict.fromkeys(range(9, 13), 1)
    assert labels_of(split, "h") == dict.fromkeys(range(1, 10), 0)
    assert split.whole().query("unit == 'a'").groupby(LIFE)["cycle"].min().tolist() == [1, 7]


def test_an_event_need_not_match_a_row_and_unknown_machines_are_named(tmp_path):
    events = pd.DataFrame({"Unit": [*"abcde", "zz9"], "when": [5.5, 14, 5, 7, 6, 3], "remark": "worn"})
    log = saved(engines(()).drop(columns="failed"), tmp_path / "log.csv")
    split = read(log, saved(events, tmp_path / "events.csv"), **CYCLES | {"target": None})
    assert labels_of(split, "a") == {1: 0, 2: 0, 3: 1, 4: 1, 5: 1, 6: 0, 7: 0, 8: 0, 9: 0}
    assert labels_of(split, "b") == dict.fromkeys(range(1, 11), 0) | {11: 1, 12: 1}
    assert any("not in the log: zz9" in note for note in split.spec.notes)


def test_rows_on_which_a_machine_is_still_down_are_no_further_failures(tmp_path):
    split = read(saved(engines(FAILURES | {("a", 7), ("a", 8)}), tmp_path / "log.csv"), **CYCLES)
    assert labels_of(split, "a") == {1: 0, 2: 0, 3: 1, 4: 1, 5: 1, 6: 1, 9: 0}


def test_where_only_failing_machines_have_labels_nothing_is_learnt(tmp_path):
    split = read(saved(engines(FAILURES), tmp_path / "log.csv"), **CYCLES)
    assert split.whole().query(f"`{LATE}`")["cycle"].tolist() == [10, 11, 12]
    assert not split.train[LATE].any()


def test_with_cycles_whole_machines_are_held_out_in_the_folds_too(tmp_path):
    split = read(saved(engines(FAILURES), tmp_path / "log.csv"), **CYCLES)
    assert not set(split.train["unit"]) & set(split.test["unit"])
    data = split.spec.training(split.train)
    assert all(not set(data.groups[fit]) & set(data.groups[held]) for fit, held in data.folds(3, 0))


def test_with_dates_one_horizon_lies_between_the_sides_in_the_folds_too(tmp_path):
    split = read(saved(LOG, tmp_path / "log.csv"))
    assert split.test[MOMENT].min() - split.train[MOMENT].max() == HORIZON + 86_400
    data = split.spec.training(split.train)
    gaps = [data.times[held].min() - data.times[fit].max() for fit, held in data.folds(5, 0)]
    assert len(gaps) >= 4 and min(gaps) > HORIZON
    rows, tested = split.with_history()
    pd.testing.assert_frame_equal(rows[tested].reset_index(drop=True), split.test)
    assert set(rows[LIFE]) == set(split.test[LIFE]) and rows[MOMENT].min() == split.train[MOMENT].min()
    split.save(tmp_path / "kept")
    assert Split.load(tmp_path / "kept").spec == split.spec


def test_order_spelling_copies_exports_and_events_change_nothing(tmp_path):
    expected = read(saved(LOG, tmp_path / "log.csv"))
    german = pd.to_datetime(LOG["date"]).dt.strftime("%d.%m.%Y")
    untidy = pd.concat([LOG.assign(date=german), LOG.head(50)]).sample(frac=1, random_state=0)
    assert_same_rows(read(saved(untidy.replace({"failure": {0: None}}), tmp_path / "untidy.csv")), expected)
    (exports := tmp_path / "exports").mkdir()
    for month, rows in LOG.drop(columns="failure").groupby(LOG["date"].str[:7]):
        saved(rows.iloc[:, :: -1 if month.endswith("3") else 1], exports / f"{month}.csv")
    (exports / "README.txt").write_text("The pumps' monthly exports.")
    events = saved(LOG.loc[LOG["failure"] == 1, ["date", "pump"]], exports / "events.csv")
    assert_same_rows(read(exports, events, target=None), expected)


@pytest.mark.parametrize(
    "marks, labels",
    [
        ({0: "running", 1: "broken"}, ("running", "broken")),
        ({0: None, 1: "x"}, ("ok", "x")),
        ({0: False, 1: True}, ("False", "True")),
    ],
)
def test_failures_may_be_marked_in_the_users_own_words(tmp_path, marks, labels):
    split = read(saved(LOG.assign(failure=LOG["failure"].map(marks)), tmp_path / "log.csv"))
    assert split.spec.labels.names == labels
    assert split.whole()[LIFE].nunique() == read(saved(LOG, tmp_path / "plain.csv")).whole()[LIFE].nunique()


@pytest.mark.parametrize(
    "change, options, words",
    [
        (
            lambda log: log.assign(date=log["date"].mask(log.index == 70, "soon")),
            {},
            "P0.*'date': 'soon' is not a date",
        ),
        (lambda log: log.assign(date=log["date"].mask(log.index == 70)), {}, "1 row.s. have no place"),
        (lambda log: log.assign(failure=0), {}, "marks no failure"),
        (lambda log: log, {"horizon": "900d"}, "too short for this horizon"),
        (lambda log: log, {"horizon": "12h"}, "shorter than the time between rows"),
        (lambda log: log.assign(date=log["date"].mask(log.index == 70, "2052-01-03")), {}, "such as '2052-01-03'"),
        (lambda log: log, {"target": "failed"}, "no column 'failed'"),
        (lambda log: log, {"target": None}, "--target, or .* --events"),
        (lambda log: log, {"time": "none"}, "needs the log's machine column"),
    ],
)
def test_a_log_that_cannot_be_labelled_is_told_why(tmp_path, change, options, words):
    with pytest.raises(InputError, match=words):
        read(saved(change(LOG), tmp_path / "log.csv"), **options)


def test_an_unreadable_event_and_a_foreign_export_are_named(tmp_path):
    events = saved(pd.DataFrame({"pump": ["P001", "P002"], "date": ["2025-03-01", "March"]}), tmp_path / "events.csv")
    (exports := tmp_path / "exports").mkdir()
    with pytest.raises(InputError, match=r"events\.csv, the event of 'P002'.*'March'"):
        read(saved(LOG, exports / "a.csv"), events)
    saved(LOG.drop(columns="flow"), exports / "b.csv")
    with pytest.raises(InputError, match=r"b\.csv lacks flow"):
        read(exports)


HOURLY = LOG.assign(
    date=pd.Timestamp("2025-01-01", tz="-05:00") + (pd.to_datetime(LOG["date"]) - pd.Timestamp("2025-01-01")) / 24
)


@pytest.mark.parametrize("local_log", [False, True])
def test_a_file_that_names_no_time_zone_is_in_that_of_the_other(tmp_path, local_log):
    local = HOURLY.assign(date=HOURLY["date"].dt.tz_localize(None))
    log, events = (local, HOURLY) if local_log else (HOURLY, local)
    expected = read(saved(log, tmp_path / "marked.csv"), horizon="14h")
    listing = saved(events.loc[LOG["failure"] == 1, ["pump", "date"]], tmp_path / "events.csv")
    assert_same_rows(read(saved(log.drop(columns="failure"), tmp_path / "log.csv"), listing, horizon="14h"), expected)
    assert_same_rows(read(tmp_path / "marked.csv", listing, horizon="14h"), expected)


def test_rows_on_the_day_of_an_event_that_has_no_time_of_day_are_left_out(tmp_path):
    days = HOURLY[LOG["failure"] == 1].assign(date=lambda own: own["date"].dt.strftime("%Y-%m-%d"))[["pump", "date"]]
    log = saved(HOURLY.drop(columns="failure"), tmp_path / "log.csv")
    rows = read(log, saved(days, tmp_path / "events.csv"), horizon="1d").whole()
    that_day = rows.assign(hour=rows["date"].str[11:13], date=rows["date"].str[:10]).merge(days)
    assert set(that_day["hour"]) == {"00"}


def test_an_hour_meter_that_is_reset_at_each_repair_is_refused(tmp_path):
    life = LOG.groupby("pump")["failure"].transform(lambda own: own.shift(fill_value=0).cumsum())
    hours = pd.Series(np.random.default_rng(0).uniform(5, 24, len(LOG))).groupby([LOG["pump"], life]).cumsum()
    with pytest.raises(InputError, match="'date' starts again on machine 'P0"):
        read(saved(LOG.assign(date=hours), tmp_path / "log.csv"), horizon="200")


def test_a_counter_that_starts_again_after_a_repair_is_refused(tmp_path):
    log = pd.concat(
        [engines({(unit, 6) for unit in "abcdefgh"}, 6), engines(()).assign(heat=lambda own: -own["heat"] + 9)]
    )
    with pytest.raises(InputError, match="'cycle' starts again on machine 'a'"):
        read(saved(log, tmp_path / "log.csv"), **CYCLES)


@pytest.mark.parametrize("options", [{"refit": True}, {"events": "e.csv"}])
def test_a_logs_options_need_a_horizon(options):
    with pytest.raises(InputError, match="needs --horizon"):
        Settings(**options)
