"""Seconds for each entry point through each door: MISSFIT_DATA=FOLDER python benchmarks/doors.py

Each step runs in a new process and reuses the steps before it. `mlflow run` then repeats the whole finished job, which
shows its own overhead.
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import pandas as pd
from commands import MISSFIT, data_folder, timed

from missfit import MissfitClassifier

TABLES = {"small": "uci/haberman.csv", "mixed": "natural/sick.csv", "wide": "natural/secom.csv"}


def doors(table: Path, folder: Path) -> dict[str, float]:
    options, model = {"train": table, "target": "class"}, f"models:/{table.stem}-class@champion"
    commands = {
        step: [*MISSFIT, step, *(f"--{k}={v}" for k, v in options.items())]
        for step in ("preprocess", "train", "tune", "evaluate", "register")
    }
    commands["mlflow run, all reused"] = [
        "mlflow",
        "run",
        Path(__file__).resolve().parents[1],
        "--env-manager=local",
        *(f"-P{k}={v}" for k, v in options.items()),
    ]
    commands["predict"] = [*MISSFIT, "predict", model, table, "--out", "scored.csv"]
    commands["monitor"] = [*MISSFIT, "monitor", model, table]
    seconds = {name: timed(*command, folder=folder, fine=(0, 3)).seconds for name, command in commands.items()}
    rows = pd.read_csv(table)
    start = time.perf_counter()
    MissfitClassifier().fit(rows.drop(columns="class"), rows["class"])
    return seconds | {"MissfitClassifier.fit, all rows": time.perf_counter() - start}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(
            pd.DataFrame({name: doors(data_folder() / path, Path(scratch)) for name, path in TABLES.items()}).round(1)
        )
