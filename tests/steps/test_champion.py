"""Which model holds the alias after a second run."""

import shutil
import sys

import numpy as np
import pytest
from tables import boilers, episodes, labelled, machines, noise, saved

QUICK = ["--target", "state", "--classifiers", "logistic", "--trials", "1", "--model-name", "m"]
COSTS = ["--cost-fp", "1", "--cost-fn", "10"]
FRAME = boilers(1600)
LEAKY = FRAME.assign(repaired=(FRAME["state"] == "fail").astype(int))


def run(folder, frame, *options, status=0):
    result = folder.missfit("run", "--train", saved(frame, folder / "t.csv"), *QUICK, *options, status=status)
    return result.out + result.err


def champion(folder):
    return int(folder.client.get_registered_model("m").aliases.get("champion", 0))


def test_a_table_that_lacks_the_champions_columns_leaves_the_alias(folder):
    run(folder, FRAME, *COSTS)
    out = run(folder, FRAME.rename(columns={"pressure": "p"}).drop(columns="heat"), *COSTS)
    assert champion(folder) == 1
    assert "lacks the champion's columns pressure, heat" in out and "missfit promote m 2" in out


def test_a_leaking_champion_is_judged_without_the_column_that_its_fix_ignores(folder):
    run(folder, LEAKY, *COSTS)
    assert "judged without the ignored repaired" in run(folder, LEAKY, *COSTS, "--ignore", "repaired")
    assert champion(folder) == 2


def test_a_newly_suspect_column_stops_promotion(folder):
    run(folder, FRAME, *COSTS)
    assert "newly suspected of leaking the label: repaired" in run(folder, LEAKY, *COSTS)
    assert champion(folder) == 1


def test_noise_is_registered_but_not_crowned(folder):
    assert "no better than one fixed answer" in run(folder, noise())
    assert folder.client.get_registered_model("m").aliases.keys() == {"challenger"}


def with_signal(frame):
    failed = frame["state"] == "fail"
    return labelled(frame.assign(wear=1.5 * failed + np.random.default_rng(0).normal(size=len(frame))), failed)


@pytest.mark.parametrize(
    "frame, loose, strict",
    [
        (with_signal(machines(60, 20)), ["--group", "none"], ["--group", "machine"]),
        (with_signal(episodes(2400)), ["--time", "none"], ["--time", "day"]),
        (with_signal(episodes(2400)).drop(columns="day"), ["--time", "none"], []),
    ],
    ids=["machines", "dates", "file order"],
)
def test_rows_between_a_champions_training_rows_are_not_new_to_it(folder, frame, loose, strict):
    run(folder, frame, *loose)
    out = run(folder, frame, *strict)
    assert int(out.split("cannot be compared: only ")[1].split()[0]) < 5


def test_limits_count_before_the_objective(folder):
    frame = boilers(3000, noise=2)
    run(folder, frame)
    assert "misses the limits" in run(folder, frame, "--min-recall", "0.95")
    assert champion(folder) == 2


def model_files(folder):
    return next((folder / "mlruns").rglob("MLmodel")).parent


def test_a_corrupt_champion_fails_the_step_until_it_is_mended(folder):
    run(folder, FRAME[["tag", "heat", "state"]], *COSTS)
    largest = max((model_files(folder) / "artifacts").rglob("*.*"), key=lambda path: path.stat().st_size)
    whole = largest.read_bytes()
    largest.write_bytes(whole[:100])
    assert "The champion, version 1, cannot be loaded" in run(folder, FRAME, *COSTS, status=1)
    largest.write_bytes(whole)
    run(folder, FRAME, *COSTS)
    assert champion(folder) == 2 and len(folder.client.search_model_versions()) == 2


def test_a_champion_whose_files_are_gone_is_replaced(folder):
    run(folder, FRAME, *COSTS)
    shutil.rmtree(model_files(folder))
    assert "are gone from the store" in run(folder, FRAME, *COSTS)
    assert champion(folder) == 2


def test_of_three_runs_at_once_one_finds_no_champion_and_the_best_stays(folder):
    rng, commands = np.random.default_rng(0), []
    saved(boilers(1500, seed=1), folder / "test.csv")
    for wrong in (0, 0.75, 0.85):  # the share of pressure readings that are not the row's own
        frame = FRAME.assign(pressure=FRAME["pressure"].mask(rng.random(1600) < wrong, FRAME["pressure"][::-1].array))
        saved(frame, folder / f"{wrong}.csv")
        out = folder.missfit("evaluate", "--train", f"{wrong}.csv", "--test", "test.csv", *QUICK, *COSTS).out
        commands.append(out.split("missfit ")[-1].split())
    processes = [folder.spawn(sys.executable, "-m", "missfit", *command) for command in commands]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert sum("There was no champion" in out for out in outputs) == 1
    assert f"Version {champion(folder)} was promoted" in outputs[0]
