import contextlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import requests
from tables import boilers, read_answers, saved


@contextlib.contextmanager
def served(folder, python, uri, port):
    command = [
        "env",
        f"PATH={Path(python).parent}{os.pathsep}{os.environ['PATH']}",
        python,
        "-m",
        "mlflow",
        "models",
        "serve",
    ]
    with folder.serving(port, *command, "-m", uri, "--port", port, "--env-manager", "local"):
        yield lambda body, kind="application/json": requests.post(
            f"http://127.0.0.1:{port}/invocations", body.encode(), headers={"Content-Type": kind}
        )


def records(rows):
    return f'{{"dataframe_records": {rows.to_json(orient="records")}}}'


def assert_answers(response, expected):
    assert response.ok, response.text
    pd.testing.assert_frame_equal(pd.DataFrame(response.json()["predictions"]), expected)


def predicted(folder, uri, rows):
    folder.missfit("predict", uri, saved(rows, folder / "rows.csv"), "--out", "answers.csv")
    return read_answers(folder / "answers.csv")


def assert_server_equals_predict(folder, python, port):
    rows = pd.read_csv(folder / "test.csv")
    expected = predicted(folder, folder.model, rows)
    with served(folder, python, folder.model, port) as post:
        assert_answers(post(records(rows)), expected)
        assert_answers(post(rows.iloc[:, ::-1].to_csv(index=False), "text/csv"), expected)
        few = pd.DataFrame({"pressure": [6, 9], "plant": [None, "Mars"]})
        assert_answers(post(records(few)), predicted(folder, folder.model, few))
        refused = post(records(rows[["tag"]]))
        assert refused.status_code == 400 and "none of the model's columns" in refused.text
    test = json.loads((folder / "out/summary.json").read_text(encoding="utf-8"))["test"]
    flagged, failed = expected["prediction"] == "fail", rows["state"] == "fail"
    assert (np.sum(flagged & failed), np.sum(flagged & ~failed)) == (test["tp"], test["fp"])
    assert f"<td>False alarms</td><td><b>{test['fp']}</b>" in (folder / "out/report.html").read_text(encoding="utf-8")


def test_the_server_answers_as_predict_and_the_report_do(finished, free_port):
    assert_server_equals_predict(finished, sys.executable, free_port())


def test_the_champion_serves_from_its_own_requirements_without_missfit(
    finished, free_port, need, tmp_path, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    need(importlib.util.find_spec("uv"), "uv, to build a clean environment")
    packed, python = next((finished / "mlruns").rglob("MLmodel")).parent, tmp_path / "bin" / "python"
    for command in (
        ["venv", tmp_path, "-p", sys.executable],
        ["pip", "install", "--compile-bytecode", "-p", python, "-r", packed / "requirements.txt"],
    ):
        subprocess.run([sys.executable, "-m", "uv", "-q", *command], check=True)
    for module in ("missfit", "optuna", "numba", "imblearn"):
        assert subprocess.run([python, "-c", f"import {module}"], cwd=tmp_path, capture_output=True).returncode
    assert_server_equals_predict(finished, python, free_port())


def test_the_whole_pipeline_runs_against_a_server_on_postgresql(postgres, new_folder, free_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    port = free_port()
    team = new_folder(f"http://127.0.0.1:{port}")
    saved(boilers(400), team / "train.csv")
    saved(boilers(200, seed=1), team / "test.csv")
    team.model = "models:/train-state@champion"
    run = "run --train train.csv --test test.csv --target state --classifiers logistic,knn --trials 5 --out out"
    run += f" --storage {postgres}/optuna"
    with team.serving(
        port,
        "mlflow",
        "server",
        "--backend-store-uri",
        f"{postgres}/mlflow",
        "--artifacts-destination",
        "kept",
        "--port",
        port,
        "--workers",
        "1",
    ):
        team.missfit(*run.split())
        assert team.missfit(*run.split()).out.count("reusing") == 5
        assert "not promoted" in team.missfit(*run.split(), "--trials", "1", "--out", "other").out
        assert_server_equals_predict(team, sys.executable, free_port())
        team.missfit("monitor", team.model, "test.csv")
    (study,) = optuna.get_all_study_summaries(f"{postgres}/optuna")  # the shorter search is the start of the longer
    assert study.n_trials == 5
