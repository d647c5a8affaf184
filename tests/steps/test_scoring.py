import html
import json
import shlex
import sys

import numpy as np
import pandas as pd
import pytest
from tables import boilers, read_answers, saved

from missfit.tracking.packaging import load_model


@pytest.fixture
def rows(finished):
    return pd.read_csv(finished / "test.csv")


def predict(finished, path, *options, out="p.csv", status=0):
    result = finished.missfit("predict", finished.model, path, "--out", path.with_name(out), *options, status=status)
    return result, None if status else (pd.read_parquet if out.endswith("parquet") else read_answers)(
        path.with_name(out)
    )


def test_predict_answers_as_the_evaluation_did_in_any_batching_and_format(finished, rows, tmp_path, monkeypatch):
    expected = read_answers(finished / "out/test_predictions.csv").drop(columns="label")
    assert expected["missing_sensors"].tolist() == rows.isna().sum(axis=1).tolist()
    monkeypatch.setattr("missfit.data.sources.BLOCK", 2048)
    rows.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    rows.to_parquet(tmp_path / "t.parquet")
    for name, out in (("t.csv", "p.parquet"), ("t.parquet", "p.csv"), ("t.csv", "p.csv.gz")):
        found = predict(finished, tmp_path / name, "--keep", "tag", out=out)[1]
        assert found.pop("tag").tolist() == rows["tag"].tolist()
        pd.testing.assert_frame_equal(found, expected)


def test_identifiers_come_through_as_text(finished, rows, tmp_path):
    saved(rows[:3].assign(tag=["007", "NA", "=1+1"]), tmp_path / "t.csv")
    predict(finished, tmp_path / "t.csv", "--keep", "tag")
    assert [line.split(",")[0] for line in (tmp_path / "p.csv").read_text().split()] == ["tag", "007", "NA", "'=1+1"]


def test_absent_columns_are_named_and_can_be_a_reason(finished, rows, tmp_path):
    saved(rows.drop(columns="pressure"), tmp_path / "t.csv")
    result, found = predict(finished, tmp_path / "t.csv", "--reasons", "2")
    assert "dead sensors: pressure" in result.out
    assert (found["reason_1"] == "pressure is absent").any()
    saved(rows, tmp_path / "t.csv")
    found = predict(finished, tmp_path / "t.csv", "--reasons", "1")[1]
    assert found["reason_1"][found["probability"] > 0.8].str.startswith("pressure is low").mean() > 0.7


def test_a_bad_cell_or_a_bad_target_loses_nothing(finished, rows, tmp_path):
    (tmp_path / "p.csv").write_text("old")
    saved(rows.astype({"pressure": object}).assign(pressure=[*rows["pressure"][:-1], "approx 7.5"]), tmp_path / "t.csv")
    assert "line 401, column 'pressure': 'approx 7.5'" in predict(finished, tmp_path / "t.csv", status=2)[0].err
    assert "the input" in predict(finished, tmp_path / "t.csv", out="t.csv", status=2)[0].err
    assert (
        sorted(path.name for path in tmp_path.iterdir()) == ["p.csv", "t.csv"]
        and (tmp_path / "p.csv").read_text() == "old"
    )
    assert (
        "cannot be found"
        in finished.missfit("predict", "models:/x@champion", "test.csv", "--out", "p.csv", status=2).err
    )


def test_monitor_passes_a_like_batch_and_reports_its_performance(finished, tmp_path):
    finished.missfit("monitor", finished.model, "test.csv", "--out", tmp_path)
    facts, summary = (
        json.loads(path.read_text(encoding="utf-8"))
        for path in (tmp_path / "monitor.json", finished / "out/summary.json")
    )
    assert facts["performance"]["cost"] == summary["test"]["cost"]
    assert "No drift that matters" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_monitor_takes_an_unknown_label_and_a_batch_without_failures(finished, rows, tmp_path):
    healthy = rows[rows["state"] == "ok"][:40]
    out = finished.missfit(
        "monitor", finished.model, saved(healthy.assign(state=["pending"] + ["ok"] * 39), tmp_path / "t.csv")
    ).out
    assert "does not know (pending;" in out and "recall -" in out


@pytest.mark.parametrize("factor, kind", [(np.nan, "dead sensor"), (1000, "rescaled values")])
def test_monitor_exits_3_and_names_the_sensor(finished, rows, tmp_path, factor, kind):
    path = saved(rows.drop(columns="state").assign(pressure=rows["pressure"] * factor), tmp_path / "t.csv")
    assert f"{kind}: pressure" in finished.missfit("monitor", finished.model, path, status=3).out
    run = finished.runs("command")[0]
    assert (run.info.status, run.data.metrics["drift"]) == ("FINISHED", 1)


@pytest.fixture(scope="module")
def trucks(new_folder):
    """A model whose training rows came forty to a machine."""
    folder = new_folder()
    frame = boilers(4000).assign(tag=[f"T{at % 100}" for at in range(4000)])
    options = ["--target", "state", "--classifiers", "logistic", "--trials", "1", "--model-name", "m"]
    folder.missfit("run", "--train", saved(frame, folder / "t.csv"), *options)
    return lambda batch, status: (
        folder.missfit("monitor", "models:/m@champion", saved(batch, folder / "batch.csv"), status=status).out
    )


NUMBERS = dict.fromkeys(["pressure", "heat", "flow", "hours"], np.nan)


@pytest.mark.parametrize(
    "batch",
    [
        boilers(500, seed=1).assign(tag="T1", **NUMBERS),
        boilers(1, seed=1).assign(**NUMBERS),
        boilers(20, seed=1).assign(tag="T1", pressure=np.nan),
        boilers(60, seed=1).drop(columns=["tag", "pressure"]),
    ],
    ids=["one machine", "one row", "one sensor", "absent, and no names"],
)
def test_a_dead_sensor_is_drift_however_few_the_machines(trucks, batch):
    assert "dead sensor: pressure" in trucks(batch.drop(columns="state"), 3)


def test_one_dead_machine_among_many_is_named(trucks):
    batch = boilers(1000, seed=1).assign(tag=[f"T{at % 100}" for at in range(1000)])
    batch.loc[batch["tag"] == "T7", list(NUMBERS)] = np.nan
    assert "dead machine: every number is missing on T7" in trucks(batch, 3)


def test_a_batch_too_small_to_judge_says_so(trucks):
    out = trucks(boilers(20, seed=1).assign(tag="T1"), 0)
    assert "too small to judge" in out and "no drift" not in out


def test_machines_that_do_not_differ_hide_no_shift(trucks):
    batch = boilers(600, seed=1).assign(tag=[f"T{at % 6}" for at in range(600)])
    assert "no drift that matters" in trucks(batch, 0)
    assert "shifted values: pressure" in trucks(batch.assign(pressure=batch["pressure"] - 0.7), 3)


def test_predict_names_what_it_set_aside_as_text(finished, rows, tmp_path):
    saved(rows.assign(**{"=1+1": -999}), tmp_path / "t.csv")
    result, found = predict(finished, tmp_path / "t.csv")
    assert found["suspect_sensors"].str.contains("=1+1", regex=False).all()
    assert not found["suspect_sensors"].str.startswith("=").any()
    assert "set aside as false in 400 row(s): =1+1 (400)" in result.out


def test_predict_writes_its_file_and_exits_3_when_most_rows_are_blind(finished, rows, tmp_path):
    saved(rows[["tag", "plant"]], tmp_path / "t.csv")
    assert "Most rows are blind" in predict(finished, tmp_path / "t.csv", status=3)[0].out
    found = pd.read_csv(tmp_path / "p.csv")
    assert len(found) == len(rows) and (found["quality"] == "blind").all() and found["prediction"].notna().all()
    some = rows.mask(np.outer(rows.index % 3 == 0, ~rows.columns.isin(["tag", "plant"])))
    result, found = predict(finished, tmp_path / saved(some, tmp_path / "t.csv"))
    assert (found["quality"][::3] == "blind").all() and "blind" in result.out


def test_monitor_ends_with_a_command_that_retrains_without_the_lost_sensor(folder):
    options = ["--target", "state", "--classifiers", "logistic", "--trials", "1", "--cost-fp", "1", "--cost-fn", "10"]
    frame = boilers(900).rename(columns={"heat": "boiler's heat"})
    folder.missfit("run", "--train", saved(frame, folder / "t.csv"), *options, "--ignore", "hours", "--model-name", "m")
    batch = saved(frame.assign(**{"boiler's heat": 0}).drop(columns="state"), folder / "batch.csv")
    out = folder.missfit("monitor", "models:/m@champion", batch, "--out", "check", status=3).out
    assert "stuck sensor: boiler's heat: 100% of its readings are frozen at 0; typically" in out
    command = out.splitlines()[-1].strip()
    assert json.loads((folder / "check/monitor.json").read_text())["retrain"] == command
    assert command in html.unescape((folder / "check/report.html").read_text(encoding="utf-8"))
    folder.missfit(*shlex.split(command)[1:])
    with folder.entered():
        model = load_model("models:/m/2").model
    assert not {"hours", "boiler's heat"} & set(model.schema.names) and model.costs.miss == 10


def spawned(folder, *arguments):
    with folder.spawn(sys.executable, *arguments) as process:
        return process.communicate()[0], process.returncode


def test_predict_in_a_process_of_its_own_gives_the_same_answers_and_errors(finished, tmp_path):
    command = ["-m", "missfit", "predict"]
    said, status = spawned(finished, *command, finished.model, "test.csv", "--out", tmp_path / "p.csv")
    assert status == 0, said
    expected = read_answers(finished / "out/test_predictions.csv").drop(columns="label")
    pd.testing.assert_frame_equal(read_answers(tmp_path / "p.csv"), expected)
    said, status = spawned(finished, *command, "models:/nothing/1", "test.csv", "--out", tmp_path / "q.csv")
    assert status == 2 and said.startswith("missfit: The model models:/nothing/1 cannot be found"), said
    said, status = spawned(finished, *command, finished.model, "test.csv", "--out", "mlflow.db")
    assert status == 2 and "would be written over" in said


def test_every_pool_of_threads_keeps_to_the_cpu_quota(finished, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes the least of this and a container's quota
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    program = (
        "import sys, missfit.cli; missfit.cli.main(sys.argv[1:]); import pyarrow, threadpoolctl;"
        "from missfit.search.workers import Workers; pools = threadpoolctl.threadpool_info();"
        "blas = max(each['num_threads'] for each in pools if each['user_api'] == 'blas');"
        "print(pyarrow.cpu_count(), blas, Workers().sharing(None).__enter__().size)"
    )
    said, _ = spawned(finished, "-c", program, "predict", finished.model, "test.csv", "--out", tmp_path / "p.csv")
    assert said.splitlines()[-1] == "1 1 1"
