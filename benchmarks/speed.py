"""missfit beside a plain baseline, for each thing that users wait for.

MISSFIT_DATA=FOLDER python benchmarks/speed.py [search] [reading] [rerun] [help]
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import missfit.tracking  # noqa: F401 (turns telemetry off before MLflow is imported)

# isort: split
import mlflow
import numpy as np
import pandas as pd
import plain_script
from commands import MISSFIT, alternating, aps_run, data_folder, timed, write_fleet
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

from missfit.data.dataset import Dataset, describe, read_training
from missfit.missingness.profile import profile
from missfit.models.config import PipelineConfig
from missfit.search.candidate import Candidate
from missfit.search.evaluator import cross_validator, evaluating
from missfit.search.grid import grid_cells
from missfit.search.space import Space
from missfit.search.workers import Workers
from missfit.settings import Settings
from missfit.tracking.candidates import RunCandidateStore
from missfit.tracking.runs import Tracker

Row = tuple[str, float, float, str]  # the work, the baseline's seconds, ours, the target


def read(path: Path, settings: Settings) -> Dataset:
    table = read_training(path, settings)
    return describe(table, settings).training(table.frame)


def fixed_trials(space: Space) -> list[Candidate]:
    """Six of each classifier, at cutoffs and with settings drawn once."""
    rng, trials = np.random.default_rng(0), []
    varied = {
        "logistic": ("c", 0.003, 1),
        "svm": ("c", 0.1, 3),
        "knn": ("k", 5, 60),
        "xgboost": ("max_depth", 2, 7),
        "random_forest": ("min_leaf", 1, 12),
    }
    for number in range(30):
        name, (parameter, low, high) = list(varied.items())[number % 5]
        value = type(low)(np.exp(rng.uniform(np.log(low), np.log(high))))
        treatment, cutoff = ("median", "mean")[number % 2], round(rng.uniform(0.05, 0.9), 2)
        config = PipelineConfig(name, treatment, cutoff, hyperparameters={parameter: value})
        trials.append(Candidate(f"trial {number}", space.closest(config)))
    return trials


def grid_and_trials(name: str, data: Dataset, settings: Settings) -> Row:
    trials = grid_cells(data, settings.cutoffs, settings) + fixed_trials(Space(settings, data))
    tracker = Tracker(None)
    start = time.perf_counter()
    with (
        tracker.command("benchmark") as run,
        evaluating(cross_validator(data, settings, Workers(2)), settings, Workers(2)) as evaluator,
    ):
        finished = list(evaluator.run(trials, RunCandidateStore(tracker, run, run.id, {}, "cost")))
    middle, held = time.perf_counter(), evaluator.out_of_fold(finished[:1])
    theirs = plain_script.run(data.values, data.codes, evaluator.validator.folds, [trial.config for trial in trials])
    end, folds = time.perf_counter(), [held.fold == fold for fold in range(5)]
    ours = [np.mean([roc_auc_score(held.codes[rows], trial.scores[rows, 0]) for rows in folds]) for trial in finished]
    return (
        f"Grid and 30 trials, {name} (AUCs within {np.abs(np.subtract(ours, theirs)).max():.4f})",
        end - middle,
        middle - start,
        "2 times faster",
    )


def search(folder: Path) -> Iterator[Row]:
    # Both sides do the same work: no damaged copies, no sampling of rows, and the scaling that scikit-learn has.
    same = {"outage": 0, "scaling": "standard", "search_rows": 10**6, "thin": False}
    tables = {
        "APS subset": (data_folder() / "aps/train.csv", Settings(target="class", **same)),
        "60,000 x 30 generated": (
            write_fleet(folder / "long.csv", 60_000, 31),
            Settings(target="status", ignore="route", **same),
        ),
    }
    for name, (path, settings) in tables.items():
        yield grid_and_trials(name, read(path, settings), settings)


def reading(folder: Path) -> Iterator[Row]:
    path = write_fleet(folder / "wide.csv", 60_000, 170)

    def plain() -> None:
        frame = pd.read_csv(path)
        failed = (frame.pop("status") == "fail").to_numpy()
        for _, column in frame.items():
            table = np.bincount(2 * failed + column.isna().to_numpy(), minlength=4).reshape(2, 2)
            if table.sum(axis=0).all():
                chi2_contingency(table, correction=False)

    def profiling(**options: str) -> Callable[[], object]:
        settings = Settings(target="status", **options)
        return lambda: profile(read(path, settings), settings.cutoffs)

    theirs, given, measured = alternating(7, plain, profiling(group="none", time="none"), profiling())
    yield "Reading and profiling 60,000 x 171, generated, with the split given", theirs, given, "2 times faster"
    yield "The same, with the split chosen by measurement (the default)", theirs, measured, "2 times faster"


def rerun(folder: Path) -> Iterator[Row]:
    yield "A second, identical run on the APS subset", aps_run(folder), aps_run(folder), "10 times faster"


def show_help(folder: Path) -> Iterator[Row]:
    commands = ((sys.executable, "-c", "import mlflow"), (*MISSFIT, "--help"))
    theirs, ours = alternating(5, *(lambda command=command: timed(*command, folder=folder) for command in commands))
    yield "`missfit --help`", theirs, ours, "4 times faster"


def main() -> None:
    parts = {"search": search, "reading": reading, "rerun": rerun, "help": show_help}
    os.environ["MISSFIT_DATA"] = str(data_folder())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        print("| Work | Baseline | missfit | Ratio | Target |\n|---|--:|--:|---|---|")
        for name in sys.argv[1:] or parts:
            for work, theirs, ours, target in parts[name](Path(folder)):
                ratio = f"{theirs / ours:.2f} times faster" if ours <= theirs else f"{ours / theirs:.2f} times slower"
                print(f"| {work} | {theirs:.3g} s | {ours:.3g} s | {ratio} | {target} |", flush=True)


if __name__ == "__main__":
    main()
