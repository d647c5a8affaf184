import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from tables import boilers, saved

from missfit.cli import COMMANDS, _parse
from missfit.pipeline import NAMED, resolve
from missfit.settings import Settings

ROOT = Path(__file__).parents[2]


def test_conda_yaml_lists_the_dependencies_of_pyproject():
    conda = yaml.safe_load((ROOT / "conda.yaml").read_text())["dependencies"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert conda[-1]["pip"] == project["dependencies"]
    assert conda[0] == "python" + project["requires-python"].removeprefix(">")


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "pipelines.md").read_text(encoding="utf-8")
    assert [name for name in Settings.names() if f"`{name}`" not in page] == []


def test_every_entry_point_runs_its_command_with_options_that_it_has():
    entry_points = yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"]
    assert [*entry_points] == ["main", *[*COMMANDS][1:]]
    for command, entry in zip(COMMANDS, entry_points.values(), strict=True):
        values = {name: (kind["default"] if name == "step" else "x") for name, kind in entry["parameters"].items()}
        assert _parse(entry["command"].format(**values).split()[3:])["command"] == command


def test_help_loads_no_library():
    program = "import sys, missfit.cli\ntry: missfit.cli.main(['run', '--help'])\nfinally: print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "--cost-fp" in words and not {"mlflow", "numpy", "pandas", "pydantic", "yaml"} & set(words)


@pytest.mark.parametrize("path", sorted(NAMED.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_named_pipeline_is_valid_and_names_its_model(path):
    assert resolve(path.stem, {}).model_name == path.stem


def test_options_override_a_pipeline_whose_paths_start_from_its_folder(tmp_path):
    (tmp_path / "mine.yaml").write_text("train: t.csv\ntarget: 1\npositive: true\ntrials: 3\ngaps: [-999]\n")
    settings = resolve(str(tmp_path / "mine.yaml"), {"trials": "5"})
    assert (settings.train, settings.target, settings.positive, settings.trials, settings.gaps) == (
        str(tmp_path / "t.csv"),
        "1",
        "True",
        5,
        ("-999",),
    )
    assert resolve(None, {}).source == "demo"
    assert resolve("demo", {"train": "my fleet.csv.gz", "target": "Pass/Fail"}).model_name == "my_fleet-Pass_Fail"


def test_mlflow_run_from_another_folder_reads_and_writes_there(folder):
    saved(boilers().replace({"fail": -1, "ok": 1}), folder / "my table.csv")
    parameters = ["train=my table.csv", "target=state", "positive=-1", "classifiers=logistic", "trials=1", "out=out"]
    with folder.spawn(
        "mlflow", "run", ROOT, "--env-manager", "local", *(f"-P{each}" for each in parameters)
    ) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    assert f"Files are in {folder / 'out'}" in output
    summary = json.loads((folder / "out/summary.json").read_text())
    (top,) = [run for run in folder.runs() if "mlflow.parentRunId" not in run.data.tags]
    assert (top.info.run_id, top.info.status, summary["labels"]) == (summary["run_id"], "FINISHED", ["1", "-1"])


def test_mlflow_run_passes_on_flags_and_values_that_start_with_a_dash_and_keeps_no_password(folder):
    saved(boilers(), folder / "t.csv")
    parameters = ["train=t.csv", "target=state", "out=out", "share_rows=true", "encoding=cp1251"]
    parameters += ["gaps=-999,-1,--", "storage=postgresql://me:hunter2@127.0.0.1/optuna"]
    command = ["mlflow", "run", ROOT, "--env-manager", "local", "-e", "preprocess"]
    with folder.spawn(*command, *(f"-P{each}" for each in parameters)) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output
    settings = json.loads((folder / "out/settings.json").read_text())
    assert (settings["gaps"], settings["share_rows"], settings["encoding"]) == (["-999", "-1", "--"], True, "cp1251")
    assert b"hunter2" not in (folder / "mlflow.db").read_bytes()


@pytest.mark.parametrize(
    "module, absent",
    [
        ("missfit.cli", "mlflow numpy pandas pydantic"),
        ("missfit.models.storage", "optuna matplotlib mlflow numba imblearn missfit.cli missfit.settings"),
        ("missfit.search.estimator", "mlflow matplotlib"),
    ],
)
def test_each_door_imports_only_what_it_needs(module, absent):
    loaded = subprocess.run(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], capture_output=True, text=True, check=True
    )
    assert not set(absent.split()) & set(loaded.stdout.split())
