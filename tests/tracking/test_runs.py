import contextlib
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from missfit.tracking.runs import Tracker

COUNTING = """
import sys, time
from pathlib import Path
from missfit.tracking.runs import Tracker

tracker = Tracker(sys.argv[1])
with tracker.command("count") as run:
    Path(f"ready-{sys.argv[1]}").touch()
    while len(list(Path().glob("ready-*"))) < 3:
        time.sleep(0.01)
    for _ in range(3):
        with tracker.turn(run, "the counter"):
            count = int(Path("count").read_text())
            time.sleep(0.1)
            Path("count").write_text(str(count + 1))
"""
HOLDING = """
import sys
from missfit.tracking.runs import Tracker

tracker = Tracker(None)
with tracker.command("hold") as run, tracker.turn(run, "the counter"):
    print(run.id, flush=True)
    sys.stdin.read()
"""


def assert_three_processes_take_turns(folder):
    (folder / "count").write_text("0")
    processes = [folder.spawn(sys.executable, "-c", COUNTING, name) for name in "abc"]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert (folder / "count").read_text() == "9"


def test_runs_in_different_experiments_and_processes_take_turns(folder):
    assert_three_processes_take_turns(folder)


def test_a_run_on_a_sqlite_store_keeps_its_files_locally(folder):
    with folder.entered(), Tracker(None).command("run") as run:
        assert run.keeps_files_locally


def test_runs_on_postgresql_take_turns(postgres, new_folder):
    folder = new_folder(f"{postgres.replace('+psycopg2', '')}/mlflow")
    with folder.entered():
        Tracker(None)
    assert_three_processes_take_turns(folder)


def test_runs_on_a_server_take_turns_and_keep_no_files_locally(new_folder, free_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    port = free_port()
    team = new_folder(f"http://127.0.0.1:{port}")
    with team.serving(
        port, "mlflow", "server", "--backend-store-uri", new_folder().uri, "--port", port, "--workers", 1
    ):
        assert_three_processes_take_turns(team)
        with team.entered(), Tracker(None).command("run") as run:
            assert not run.keeps_files_locally


@contextlib.contextmanager
def holder(folder, *prefix):
    """Another process, with a live run that holds the counter."""
    with folder.spawn(*prefix, sys.executable, "-c", HOLDING, stdin=subprocess.PIPE) as process:
        run_id = process.stdout.readline().strip()
        yield process, run_id


def test_a_process_killed_on_this_machine_is_found_at_once_and_blocks_no_one(folder):
    with folder.entered(), holder(folder) as (process, run_id):
        tracker = Tracker(None)
        assert folder.client.get_run(run_id).info.status == "RUNNING"
        process.kill()
        process.wait()
        started = time.monotonic()
        with tracker.command("run") as run, tracker.turn(run, "the counter"):
            assert time.monotonic() - started < 10
        Tracker(None)
    assert folder.client.get_run(run_id).info.status == "KILLED"


def test_a_live_run_in_a_container_with_the_same_host_name_is_left_alone(folder, need):
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    need(shutil.which("unshare") and not subprocess.call([*container, "true"]), "process namespaces")
    with folder.entered(), holder(folder, *container) as (_, run_id):
        Tracker(None)
        assert folder.client.get_run(run_id).info.status == "RUNNING"


def test_a_run_whose_process_cannot_be_looked_up_is_dead_only_once_it_is_silent(folder):
    elsewhere = {"missfit.process": f"{socket.gethostname()} {os.getpid()} 0"}
    runs = [
        folder.client.create_run("0", tags=elsewhere | {"missfit.heartbeat": f"{time.time() - age:.0f}"})
        for age in (0, 3600)
    ]
    with folder.entered():
        Tracker(None)
    assert [folder.client.get_run(run.info.run_id).info.status for run in runs] == ["RUNNING", "KILLED"]


def test_a_silent_holder_on_another_machine_loses_its_turn_and_the_wait_is_said_once(folder, monkeypatch, caplog):
    monkeypatch.setattr("missfit.tracking.runs.PATIENCE_SECONDS", 1.5)
    monkeypatch.setattr(logging.getLogger("missfit"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("missfit"), "propagate", False)
    caplog.set_level(logging.INFO, "missfit")
    with folder.entered():
        tracker = Tracker(None)
        with tracker.command("run") as first, tracker.turn(first, "the counter"):
            first.log(tags={"missfit.process": "elsewhere 1 0"})
            with tracker.command("run") as second, tracker.turn(second, "the counter"):
                assert caplog.messages == [f"  Waiting for the counter, which run {first.id} is using."]


def test_no_tag_or_parameter_holds_a_password(folder, monkeypatch):
    url = "https://me:hunter2@git.example/fleet.git"
    monkeypatch.setenv("MLFLOW_RUN_CONTEXT", json.dumps({"mlflow.source.git.repoURL": url}))
    with folder.entered(), pytest.raises(ValueError), Tracker(None).command("run") as run:
        run.log({"where": url}, tags={"where": url})
        raise ValueError(f"404 for {url}")
    stored = run.stored.data
    assert stored.tags["mlflow.source.git.repoURL"] == "https://me:***@git.example/fleet.git"
    assert "hunter2" not in f"{stored.tags} {stored.params}"
