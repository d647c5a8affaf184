import numpy as np
import pandas as pd
import pytest
from tables import boilers, dataset, labelled, machines, noise, saved

from missfit.data.dataset import read_split, read_training
from missfit.evaluation.leaks import shared_machines, shared_rows, suspects, telling_columns
from missfit.settings import DataSettings

FRAME = boilers(800)
FAILED = (FRAME["state"] == "fail").to_numpy()
DRAW = np.random.default_rng(1).random(800)


def suspected(frame):
    data = dataset(frame)
    return set(suspects(data, telling_columns(data)))


def with_columns(**columns):
    return pd.concat([pd.DataFrame(columns), FRAME], axis=1)


@pytest.mark.parametrize(
    "columns",
    [
        {f"mode{at}": 1.0 * (FAILED & (np.floor(4 * DRAW) == at)) for at in range(4)},
        {"bill": np.where(FAILED & (DRAW < 0.5), np.round(900 * DRAW), 0)},
        {"remark": np.where(FAILED & (DRAW < 0.3), "replaced", np.where(DRAW < 0.7, "seen", "fine"))},
        {"next_service": np.where(FAILED & (DRAW < 0.4), np.nan, DRAW)},
        {"ticket": pd.Series("open", FRAME.index).where(FAILED & (DRAW < 0.4))},
        {"downtime": np.where(FAILED & (np.arange(800) % 5 > 0), 4 + 40 * DRAW, DRAW)},
        {"ever_failed": 1.0 * (FAILED | (DRAW < 0.1))},
        {"now": np.round(5000 * DRAW), "last": np.round(5000 * DRAW) + np.where(FAILED, 0, np.arange(800) % 90 + 1)},
    ],
    ids=lambda columns: " ".join(columns),
)
def test_columns_that_give_the_label_in_part_or_together_are_suspects(columns):
    assert suspected(with_columns(**columns)) == set(columns)


@pytest.mark.parametrize("seed", range(5))
def test_honest_sensors_are_no_suspects(seed):
    alarm = np.where(np.random.default_rng(seed).random(800) < np.where(FAILED, 0.75, 0.03), "ALARM", "off")
    assert suspected(with_columns(alarm=alarm)) == suspected(boilers(500, seed)) == suspected(noise(seed=seed)) == set()


@pytest.mark.parametrize(
    "table, target, expected",
    [
        ("as-published/ai4i2020.csv", "Machine failure", {"TWF", "HDF", "PWF", "OSF"}),
        ("as-published/backblaze_sample.csv.gz", "fails", {"n_fails", "tstop", "max_hours"}),
        ("aps/train.csv", "class", set()),
        ("natural/sick.csv", "class", set()),
        ("natural/polish_bankruptcy_1year.csv", "class", set()),
    ],
)
def test_public_tables_have_their_known_leaks_named(real_data, table, target, expected):
    assert suspected(read_training(real_data / table, DataSettings(target=target)).frame) == expected


def given(tmp_path, train, test):
    saved(train, tmp_path / "a.csv")
    saved(test, tmp_path / "b.csv")
    return read_split(tmp_path / "a.csv", tmp_path / "b.csv", DataSettings(target="state"))


def test_rows_that_are_equal_by_chance_or_because_idle_are_no_leak(tmp_path):
    def coarse(seed):
        rng = np.random.default_rng(seed)
        return labelled(pd.DataFrame({"heat": np.round(rng.normal(70, 8, 700), 1)}), rng.random(700) < 0.1)

    def idling(seed):
        return pd.concat([noise(400, seed), *[noise(8, seed=9).assign(state="ok")] * 3], ignore_index=True)

    assert shared_rows(given(tmp_path, coarse(0), coarse(1))) == 0
    assert shared_rows(given(tmp_path, idling(0), idling(1))) == 0


def test_a_test_file_with_the_training_files_machines_is_noticed(tmp_path):
    assert shared_machines(given(tmp_path, machines()[::2], machines()[1::2])) == 400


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
