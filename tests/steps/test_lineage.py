"""What MLflow's pages are drawn from, on a real server over PostgreSQL."""

import json
import re
from urllib.parse import unquote

import mlflow.artifacts
import numpy as np
import pandas as pd
from tables import boilers, saved

COSTS = ["--target", "state", "--cost-fp", "1", "--cost-fn", "10"]
QUICK = [*COSTS, "--classifiers", "logistic", "--trials", "1"]


def description(folder, run_id):
    return folder.client.get_run(run_id).data.tags["mlflow.note.content"]


def test_on_a_server_a_version_leads_to_its_metrics_datasets_settings_and_run(new_folder, postgres, free_port):
    home, port = new_folder(), free_port()
    command = ["env", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false", "mlflow", "server", "--port", port, "--workers", "1"]
    with home.serving(port, *command, "--backend-store-uri", f"{postgres}/mlflow", "--artifacts-destination", "kept"):
        team = new_folder(f"http://127.0.0.1:{port}")
        table = boilers(900)
        run = ["run", "--train", saved(table, team / "t.csv"), *QUICK, "--model-name", "boilers.v1"]
        said = team.missfit(*run, "--out", "out").out
        summary = json.loads((team / "out/summary.json").read_text())
        version = team.client.get_model_version("boilers.v1", "1")
        logged = team.client.get_logged_model(version.source.removeprefix("models:/"))
        source = team.client.get_run(version.run_id)
        assert logged.name == "boilers_v1" and logged.source_run_id == version.run_id
        assert [str(each["version"]) for each in json.loads(logged.tags["mlflow.modelVersions"])] == ["1"]
        (cost,) = (metric for metric in logged.metrics if metric.key == "test_cost")
        assert cost.value == source.data.metrics["test_cost"] == summary["test"]["cost"]
        assert logged.params["settings.cost_fn"] == source.data.params["settings.cost_fn"] == "10.0"
        datasets = {each.dataset.name: each.dataset.digest for each in source.inputs.dataset_inputs}
        assert set(datasets) == {"t.csv", "t.csv, held out"} and datasets[cost.dataset_name] == cost.dataset_digest
        top = team.client.get_run(source.data.tags["mlflow.parentRunId"])
        assert top.info.run_id == summary["run_id"] and top.outputs.model_outputs[0].model_id == logged.model_id
        assert len(team.client.get_metric_history(top.info.run_id, "outage_cells_cost")) == 6
        assert f"Run: {team.uri}/#/experiments/0/runs/{top.info.run_id}?" in said
        assert f"Report: {team / 'out/report.html'}" in said
        with team.entered():
            example = mlflow.artifacts.load_dict(f"{logged.artifact_location}/input_example.json")
        row = pd.DataFrame(example["data"], columns=example["columns"])
        assert "pressure" in row and row.merge(table.astype({"hours": float})).empty
        assert f"{top.info.run_id}/artifacts/report.html" not in (again := team.missfit(*run).out)
        assert re.search(rf"Report: {team.uri}/#/experiments/0/runs/\w+/artifacts/report.html", again)


def test_the_example_is_no_training_row_even_where_the_typical_row_is_one(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 3, (400, 2)), columns=["a", "b"])
    table["state"] = np.where(table["a"] + rng.normal(0, 0.4, 400) > 1.8, "fail", "ok")
    folder.missfit("run", "--train", saved(table, folder / "t.csv"), *QUICK)
    example = json.loads(next((folder / "mlruns").rglob("input_example.json")).read_text())
    assert pd.DataFrame(example["data"], columns=example["columns"]).merge(table.astype({"a": float, "b": float})).empty


def test_runs_have_distinct_names_and_say_what_came_of_them_and_of_reused_steps(folder):
    run = ["run", "--train", saved(boilers(900), folder / "t.csv"), *QUICK]
    said = [folder.missfit(*run).out for _ in range(2)]
    second, first = folder.runs("command")
    assert (first.info.run_name, second.info.run_name) == ("run t-state #1", "run t-state #2")
    text = description(folder, second.info.run_id)
    assert all(part in text for part in ("**Verdict:**", "**Winner:** logistic", "(#/models/t-state/versions/1?"))
    assert all(step.info.run_id in text for step in folder.runs("step")) and text.count("(reused)") == 5
    assert "reused" not in description(folder, first.info.run_id)
    grid = json.loads(unquote(re.search(r"\[compare the grid\]\(#/compare-runs\?runs=([^&]+)", text).group(1)))
    assert sorted(grid) == sorted(cell.info.run_id for cell in folder.runs("grid"))
    assert f"http://127.0.0.1:5000/#/experiments/0/runs/{second.info.run_id}?" in said[1]
    assert "Worth deploying" in open(re.search("Report: (.*)", said[1]).group(1), encoding="utf-8").read()  # noqa: SIM115


def test_trials_show_their_objective_their_fate_their_weight_and_their_own_duration(folder):
    options = ["--classifiers", "logistic,svm,xgboost", "--trials", "20", "--out", "out"]
    folder.missfit("tune", "--train", saved(boilers(400), folder / "t.csv"), *COSTS, *options)
    trials = folder.runs("trial")
    pruned = [run for run in trials if run.data.tags["missfit.state"] == "pruned"]
    assert pruned and all(run.info.status == "KILLED" and "(pruned)" in run.info.run_name for run in pruned)
    for run in [*trials, *folder.runs("grid")]:
        assert np.isnan(run.data.metrics["objective_cost_per_row"]) == (run in pruned)
        assert run.info.end_time - run.info.start_time == round(1000 * run.data.metrics["fit_seconds"])
    members = json.loads((folder / "out/choice.json").read_text())["members"]
    tagged = {run.info.run_name: run.data.tags["missfit.weight"] for run in trials if "missfit.member" in run.data.tags}
    assert tagged == {member["trial"]: f"{member['weights'][0]:.2f}" for member in members}


def test_each_versions_state_stays_current_and_a_check_is_tied_to_its_version(folder):
    run = ["run", "--train", saved(boilers(900), folder / "t.csv"), *QUICK]
    folder.missfit(*run)
    folder.missfit(*run, "--ignore", "pressure")

    def states():
        versions = [folder.client.get_model_version("t-state", each) for each in "12"]
        assert all(each.description.startswith(f"**State:** {each.tags['missfit.verdict']}.") for each in versions)
        assert all(
            each.description.count("**State:**") == each.description.count("**Result:**") == 1 for each in versions
        )
        return [(each.tags["missfit.verdict"], each.tags["missfit.reason"]) for each in versions]

    assert [verdict for verdict, _ in states()] == ["promoted", "not promoted"]
    folder.missfit("promote", "t-state")
    (first, why), (second, _) = states()
    assert (first, second) == ("replaced", "promoted by hand") and "version 2" in why
    folder.missfit("monitor", "models:/t-state@champion", "t.csv")
    folder.missfit("rollback", "t-state")
    (first, _), (second, why) = states()
    assert (first, second) == ("restored", "rolled back") and "back to version 1" in why
    (check,) = (each for each in folder.runs("command") if each.info.run_name == "monitor t-state v2 #1")
    check = folder.client.get_run(check.info.run_id)
    assert check.data.tags["missfit.model"] == "models:/t-state/2"
    assert f"models:/{check.inputs.model_inputs[0].model_id}" == folder.client.get_model_version("t-state", "2").source
