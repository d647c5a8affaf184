import importlib.util
import json
import signal
import sys

import pandas as pd
import pytest
from tables import boilers, saved

RUN = [
    "run",
    "--train",
    "t.csv",
    "--target",
    "state",
    "--cost-fp",
    "1",
    "--cost-fn",
    "10",
    "--classifiers",
    "logistic,xgboost",
    "--trials",
    "12",
    "--out",
    "out",
]
MISSFIT = [sys.executable, "-m", "missfit"]


def prepared(folder):
    saved(boilers(400), folder / "t.csv")
    return folder


def until(process, text):
    seen = ""
    while text not in (line := process.stdout.readline()):
        assert line, seen
        seen += line


def assert_like(folder, unbroken):
    pd.testing.assert_frame_equal(
        *(pd.read_csv(each / "out/test_predictions.csv") for each in (folder, unbroken)), check_exact=True
    )
    assert sorted(run.info.run_name.removesuffix(" (pruned)") for run in folder.runs("trial")) == sorted(
        f"trial {number}" for number in range(12)
    )
    assert len(folder.runs("grid")) == 8
    assert "RUNNING" not in {run.info.status for run in folder.runs()}
    assert [str(version.version) for version in folder.client.search_model_versions()] == ["1"]


@pytest.fixture(scope="module")
def unbroken(new_folder):
    folder = prepared(new_folder())
    folder.missfit(*RUN)
    return folder


def test_a_run_stopped_in_the_grid_the_search_and_the_registry_ends_as_an_unbroken_one(folder, unbroken):
    prepared(folder)
    for text, how in ((" 3/8", signal.SIGINT), (" 6/12", signal.SIGKILL), ("register:", signal.SIGKILL)):
        # A test run started in the background hands down an ignored SIGINT, which a terminal would not.
        with folder.spawn(*MISSFIT, *RUN, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
            until(process, text)
            process.send_signal(how)
            assert process.wait() != 0
            assert how == signal.SIGKILL or "Stopped" in process.stdout.read()
        if text == " 6/12":
            early = {
                run.info.run_name: run.info.end_time for run in folder.runs("trial") if run.info.status == "FINISHED"
            }
            assert 6 <= len(early) < 12
    folder.missfit(*RUN)
    assert_like(folder, unbroken)
    assert early.items() <= {run.info.run_name: run.info.end_time for run in folder.runs("trial")}.items()


def test_two_runs_started_together_on_a_new_store_both_finish(new_folder, tmp_path):
    folder = prepared(new_folder(f"sqlite:///{tmp_path / 'new.db'}"))
    processes = [
        folder.spawn(*MISSFIT, *RUN, "--classifiers", "logistic", "--trials", "1", "--experiment", "new")
        for _ in range(2)
    ]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert "champion" in folder.client.get_registered_model("t-state").aliases


def test_an_unreachable_server_gives_a_clear_error_without_the_password(new_folder, free_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    error = prepared(new_folder(f"http://me:secret@127.0.0.1:{free_port()}")).missfit(*RUN, status=1).err
    assert "does not answer" in error and "secret" not in error and error.count("\n") == 1


def test_a_full_disk_gives_a_clear_error(unbroken, monkeypatch, need):
    need(sys.platform == "linux", "/dev/full")
    monkeypatch.setattr("uuid.uuid4", lambda: type("Fixed", (), {"hex": "fixed"}))
    (unbroken / ".p.csv.fixed.part").symlink_to("/dev/full")
    assert (
        "disk is full"
        in unbroken.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "p.csv", status=1).err
    )
    assert not (unbroken / "p.csv").exists()


def test_losing_one_of_two_dask_workers_changes_nothing(folder, unbroken, free_port, need):
    need(importlib.util.find_spec("distributed"), "Dask, the extra `cluster`")
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local]
    with (
        prepared(folder).serving(port, *dask, "scheduler", "--port", port, *local),
        folder.serving(0, *worker) as first,
        folder.serving(0, *worker),
    ):
        with folder.spawn(*MISSFIT, *RUN, "--scheduler", address) as process:
            until(process, " 2/12")
            first.kill()
            assert process.wait() == 0, process.stdout.read()
        assert_like(folder, unbroken)
        folder.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "p.csv", "--scheduler", address)
        folder.missfit(
            "study",
            "--repeats",
            "1",
            "--levels",
            "30",
            "--classifiers",
            "1nn",
            "--scheduler",
            address,
            "--out",
            "study",
        )
    unbroken.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "local.csv")
    assert (folder / "p.csv").read_text() == (unbroken / "local.csv").read_text()
    assert len(pd.read_csv(folder / "study/results.csv")) == 8
    assert "scheduler" not in json.loads((folder / "out/settings.json").read_text())
