"""Seconds for each feature through each door: MISSFIT_DATA=FOLDER python benchmarks/doors.py [small] [large] [log]

No default was tuned on these tables. Each step runs in a new process and reuses the steps before it. `mlflow run` then
repeats the whole finished job, which shows its own overhead.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from commands import MISSFIT, alternating, data_folder, records, serving, timed, write_fleet

from missfit import MissfitClassifier
from missfit.data.demo_log import demo_log

PROJECT = ("mlflow", "run", Path(__file__).resolve().parents[1], "--env-manager=local")
STEPS = ("preprocess", "train", "tune", "evaluate", "register")
MODEL = "models:/doors/1"
TABLE = "table.csv"
BATCH, REPEATS = 500, 15
Options = dict[str, str]


def small(path: Path) -> Options:
    shutil.copy(data_folder() / "natural/cylinder_bands.csv", path)
    return {"target": "class"}


def large(path: Path) -> Options:
    write_fleet(path, 60_000, 60)
    return {"target": "status"}


def log(path: Path) -> Options:
    demo_log(150, 365, seed=5).to_csv(path, index=False)
    return {"target": "failure", "group": "pump", "time": "date", "horizon": "14d"}


def commands(options: Options, folder: Path) -> dict[str, float]:
    job = {"train": TABLE, "model-name": "doors", **options}
    predict = [*MISSFIT, "predict", MODEL, TABLE, "--out=scored.csv"]
    scoring = [f"-Pmodel_uri={MODEL}", f"-Pfile={TABLE}"]
    listed = {step: [*MISSFIT, step, *(f"--{name}={value}" for name, value in job.items())] for step in STEPS}
    listed |= {"predict": predict, "predict --reasons 3": [*predict, "--reasons=3"]}
    listed |= {"predict --latest": [*predict, "--latest"]} if "horizon" in options else {}
    listed |= {
        "monitor": [*MISSFIT, "monitor", MODEL, TABLE],
        "promote": [*MISSFIT, "promote", "doors", "1"],
        "mlflow run, all reused": [*PROJECT, *(f"-P{name.replace('-', '_')}={value}" for name, value in job.items())],
        "mlflow run -e predict": [*PROJECT, "-e", "predict", *scoring, "-Pout=scored.csv"],
    }
    return {name: timed(*command, folder=folder, fine=(0, 3)).seconds for name, command in listed.items()}


def python(options: Options, rows: pd.DataFrame, labels: pd.Series) -> dict[str, float]:
    model = MissfitClassifier(**{name: value for name, value in options.items() if name != "target"})
    start = time.perf_counter()
    model.fit(rows, labels)
    seconds = {"Python: fit": time.perf_counter() - start}
    whole, one = alternating(3, lambda: model.answers(rows)) + alternating(REPEATS, lambda: model.answers(rows[:1]))
    return seconds | {"Python: answers": whole, "Python: one row": one}


def http(rows: pd.DataFrame, folder: Path) -> dict[str, float]:
    one, batch = records(rows[:1]), records(rows[:BATCH])
    with serving(MODEL, folder) as ask:
        seconds = alternating(REPEATS, lambda: ask(one), lambda: ask(batch))
    return dict(zip(("HTTP: one row", f"HTTP: {BATCH} rows"), seconds, strict=True))


def main() -> None:
    tables = {write.__name__: write for write in (small, large, log)}
    found = {}
    for name in sys.argv[1:] or tables:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            options = tables[name](folder / TABLE)
            rows = pd.read_csv(folder / TABLE)
            labels = rows.pop(options["target"])
            shape = f"{name}, {len(rows):,} x {rows.shape[1]}"
            found[shape] = commands(options, folder) | python(options, rows, labels) | http(rows, folder)
    print(pd.DataFrame(found).map("{:.3g}".format).to_string())


if __name__ == "__main__":
    main()
