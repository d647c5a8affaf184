"""Finished work is found again by its content, and what is gone is made again."""

import json
import re
import shutil
import sys
from pathlib import Path

import optuna
import pandas as pd
import pytest
from tables import boilers, saved

import missfit
from missfit.search.cross_validator import CrossValidator

TABLE = ["--train", "t.csv", "--target", "state", "--out", "out"]
QUICK = [*TABLE, "--classifiers", "logistic,bayesnet"]


@pytest.fixture
def folder(folder):
    saved(boilers(400), folder / "t.csv")
    return folder


@pytest.fixture
def fits(monkeypatch):
    """The configs that are cross-validated, once for each fold."""
    configs, score = [], CrossValidator.score
    monkeypatch.setattr(
        CrossValidator,
        "score",
        lambda validator, config, fold: configs.append(config) or score(validator, config, fold),
    )
    return configs


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def trials(folder):
    return pd.read_csv(folder / "out/trials.csv").drop(columns="fit_seconds")


@pytest.mark.parametrize("name", ["outage.csv", "grid.csv", "test_predictions.csv"])
def test_no_run_writes_over_its_table(folder, name):
    before = (folder / "t.csv").rename(folder / name).read_bytes()
    (folder / "link.csv").symlink_to(folder / name)
    for path in (name, "link.csv"):
        assert "is the input" in folder.missfit("run", *QUICK, "--train", path, "--out", ".", status=2).err
    assert (folder / name).read_bytes() == before and not folder.runs("step")


def test_no_study_writes_over_its_table(folder):
    before = (folder / "t.csv").rename(folder / "results.csv").read_bytes()
    options = ["--data", "results.csv", "--repeats", "1", "--levels", "0", "--classifiers", "1nn", "--out", "."]
    assert "is the input" in folder.missfit("study", *options, status=2).err
    assert (folder / "results.csv").read_bytes() == before


def test_the_printed_run_id_carries_this_commands_settings(folder):
    folder.missfit("preprocess", *QUICK, "--cost-fp", "1", "--cost-fn", "5", "--model-name", "old")
    out = folder.missfit("preprocess", *QUICK, "--cost-fp", "1", "--cost-fn", "90", "--model-name", "new").out
    assert "reusing" in out
    folder.missfit(*re.search(r"missfit (train --run-id \w+)", out).group(1).split(), "--out", "out")
    settings = read(folder / "out/settings.json")
    assert (settings["cost_fn"], settings["model_name"]) == (90, "new")


def test_a_table_given_with_a_run_id_is_read_again(folder):
    run_id = re.search(r"--run-id (\w+)", folder.missfit("preprocess", *QUICK).out).group(1)
    saved(boilers(800), folder / "t.csv")
    assert "of 800 rows" in folder.missfit("preprocess", "--run-id", run_id, "--train", "t.csv").out


def test_grid_runs_that_were_renamed_or_deleted_change_no_search(folder, new_folder, fits):
    untouched = new_folder()
    shutil.copy(folder / "t.csv", untouched.path)
    untouched.missfit("tune", *QUICK, "--trials", "3")
    folder.missfit("train", *QUICK)
    best, *others = sorted(folder.runs("grid"), key=lambda run: run.data.metrics["cv_objective"])
    for run, other in zip(others, others[::-1], strict=True):
        folder.client.update_run(run.info.run_id, name=other.info.run_name)
    folder.client.delete_run(best.info.run_id)
    fits.clear()
    folder.missfit("tune", *QUICK, "--trials", "3")
    pd.testing.assert_frame_equal(trials(folder), trials(untouched))
    assert len(fits) == 3 * 5 and len(folder.runs("grid")) == 8


def test_raising_trials_adds_trials_to_the_stored_study_and_refits_none(folder, new_folder, fits):
    at_once = new_folder()
    shutil.copy(folder / "t.csv", at_once.path)
    at_once.missfit("tune", *QUICK, "--trials", "14")
    folder.missfit("tune", *QUICK, "--trials", "8")
    earlier = list(fits[-20:])
    fits.clear()
    folder.missfit("tune", *QUICK, "--trials", "14")
    assert fits and not any(config in earlier for config in fits)
    pd.testing.assert_frame_equal(trials(folder), trials(at_once))
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{folder / 'optuna.db'}")
    runs = {run.info.run_id: run.info.run_name.removesuffix(" (pruned)") for run in folder.runs("trial")}
    assert [runs[trial.user_attrs["mlflow_run_id"]] for trial in study.trials] == [f"trial {n}" for n in range(14)]
    assert len(runs) == 14


def test_a_stored_study_takes_a_grid_cutoff_under_the_searched_range(folder):
    (folder / "p.yaml").write_text("cutoffs: {tight: 0.001}\n")
    folder.missfit("tune", "p.yaml", *QUICK, "--trials", "2")
    folder.missfit("tune", "p.yaml", *QUICK, "--trials", "2", "--storage", "sqlite:///team.db")
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{folder / 'team.db'}")
    assert study.trials[0].params["cutoff"] == 0.001


def test_lost_files_make_their_steps_run_again(folder):
    folder.missfit("run", *QUICK, "--trials", "10")
    expected = (folder / "out/test_predictions.csv").read_text()
    shutil.rmtree(folder / "mlruns")
    assert "reusing" not in folder.missfit("run", *QUICK, "--trials", "10").out
    assert (folder / "out/test_predictions.csv").read_text() == expected
    folder.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "p.csv")


def test_a_deleted_version_is_registered_again(folder):
    folder.missfit("run", *QUICK, "--trials", "1")
    folder.client.delete_model_version("t-state", "1")
    folder.missfit("register", "--run-id", read(folder / "out/summary.json")["run_id"], "--out", "out")
    folder.missfit("predict", read(folder / "out/summary.json")["model_uri"], "t.csv", "--out", "p.csv")


def test_a_caption_refits_nothing_and_a_new_library_refits_all(folder, tmp_path):
    package = shutil.copytree(Path(missfit.__file__).parent, tmp_path / "missfit")

    def run():
        command = ["env", f"PYTHONPATH={tmp_path}", sys.executable, "-m", "missfit", "run", *QUICK, "--trials", "1"]
        with folder.spawn(*command) as process:
            return re.findall(r"(\w+): starting", process.communicate()[0])

    assert len(run()) == 5
    page = package / "report/templates/run.html"
    page.write_text(page.read_text(encoding="utf-8").replace("The data", "The table"), encoding="utf-8")
    assert run() == ["evaluate"]
    (tmp_path / "scipy-99.dist-info").mkdir()
    (tmp_path / "scipy-99.dist-info/METADATA").write_text("Name: scipy\nVersion: 99\n")
    assert len(run()) == 5 and len(folder.runs("grid")) == 16


def test_a_store_of_the_first_release_goes_on_from_its_runs_and_defends_its_champion(new_folder, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/store-0.1.0.tar.xz", tmp_path, filter="data")
    folder = new_folder(f"sqlite:///{tmp_path / 'mlflow.db'}")
    steps = {run.info.run_name: run.info.run_id for run in folder.runs("step")}
    assert folder.missfit("run", "--run-id", steps["register"], "--out", "old").out.count("reusing") == 5
    assert read(folder / "old/summary.json")["model_uri"] == "models:/boilers/1"
    for step in ("preprocess", "train", "tune", "evaluate"):
        out = folder.missfit("run", "--run-id", steps[step], "--model-name", f"from-{step}", "--out", step).out
        assert f"{step}: reusing run {steps[step]}" in out or step == "evaluate"
        assert "was promoted" in out
    assert read(folder / "tune/summary.json")["test"].items() >= read(folder / "old/summary.json")["test"].items()
    options = ["--target", "state", "--classifiers", "logistic", "--trials", "1", "--model-name", "boilers"]
    out = folder.missfit("run", "--train", tmp_path / "boilers.csv", *options).out
    assert f"On {read(folder / 'old/summary.json')['test']['rows']} rows new to both" in out
    folder.missfit("monitor", "models:/boilers/1", tmp_path / "boilers.csv")
