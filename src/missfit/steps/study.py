"""The impute-or-ignore study. Each table has its own run, so a study that was stopped goes on from the next table."""

from __future__ import annotations

import logging
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from missfit.analysis.study import Study, run_study
from missfit.analysis.study_tables import dominance, recommendations
from missfit.data.dataset import Dataset, describe, read_training
from missfit.data.files import digest, file_digest, read_json, readable, write_csv, write_json
from missfit.errors import InputError
from missfit.pipeline import resolve, table_name
from missfit.report import pages, study_figures
from missfit.report.canvas import save
from missfit.settings import Settings
from missfit.steps.code import code_version, results_version
from missfit.steps.job import workers_of
from missfit.steps.outputs import OutFolder
from missfit.steps.run import log_settings
from missfit.tracking.runs import KEY, KIND, Children, Run, Tracker

log = logging.getLogger(__name__)
DECIDING = {"target", "ignore", "ignore_matching", "categorical", "gaps", "decimal", "group", "seed", "trials"}
DECIDING |= {"time", "encoding", "find_markers"}
DECIDING |= {"classifiers", "treatments", "scenarios", "mechanism", "levels", "repeats"}


def _files(settings: Settings, scratch: Path) -> dict[str, Path]:
    if not settings.data:
        from sklearn.datasets import load_iris

        log.info("No --data was given, so the study runs on scikit-learn's copy of Fisher's iris table.")
        write_csv(load_iris(as_frame=True).frame, scratch / "iris.csv")
        return {"iris": scratch / "iris.csv"}
    paths: list[Path] = []
    for path in map(Path, settings.data):
        inside = [each for each in sorted(path.glob("[!.]*.*")) if each.suffix.lower() not in (".md", ".txt", ".names")]
        paths += inside or [readable(str(path))]
    files = {table_name(str(path)): path for path in paths}
    if len(files) < len(paths):
        raise InputError("Two tables have the same name, so their results could not be told apart. Rename one.")
    return files


def _read(path: Path, settings: Settings) -> Dataset:
    table = read_training(path, settings)
    description = describe(table, settings)
    data = description.training(table.frame, dtype=float)
    for note in (
        [f"The target is '{description.labels.target}'."] * (not settings.target)
        + description.notes
        + data.schema.notes
    ):
        log.info("  %s: %s", path.name, note)
    return data


def _log_table(tracker: Tracker, run: Run, results: pd.DataFrame, mechanism: str, folder: Path) -> None:
    children, names = Children(tracker, run), ["dataset", "scenario", "classifier", "treatment"]
    for place, rows in results.groupby(names, sort=False):
        curve = rows.set_index("missing_percent")["accuracy"].to_dict()
        with children.start(" ".join(place), "study") as child:
            metrics = {f"accuracy_at_{level}": value for level, value in curve.items()} | {
                "mean_accuracy": rows["accuracy"].mean()
            }
            child.log(
                dict(zip(names, place, strict=True)) | {"mechanism": mechanism}, metrics, curves={"accuracy": curve}
            )
    folder.mkdir()
    write_json(results.to_dict("records"), folder / "results.json")
    run.upload(folder)


def _results(tracker: Tracker, command: Run, settings: Settings, files: dict[str, Path], scratch: Path) -> pd.DataFrame:
    deciding = settings.model_dump(mode="json", include=DECIDING)
    log_settings(command, deciding | {"tables": list(files)})
    keys = {name: digest("study", name, file_digest(path), deciding, results_version()) for name, path in files.items()}
    earlier = {name: tracker.by_key(key) for name, key in keys.items()}
    results = {}
    for name, (run, _) in earlier.items():
        if run and "results.json" in run.artifacts():
            log.info("%s: reusing run %s", name, run.id)
            results[name] = pd.DataFrame(read_json(run.download("results.json", scratch / keys[name])))
    if tables := {name: _read(path, settings) for name, path in files.items() if name not in results}:
        logging.getLogger("missfit.search").setLevel(logging.WARNING)  # the hybrid searches anew on every fold
        for name, found in run_study(Study(tables, settings), workers_of(settings)):
            tags = {
                KEY: keys[name],
                KIND: "step",
                "missfit.code": code_version(),
                "missfit.data": file_digest(files[name]),
            }
            with tracker.start(f"study {name}", tags, command, earlier[name][1]) as run:
                _log_table(tracker, run, found, settings.mechanism, scratch / keys[name])
            results[name] = found
            log.info("%s: done (%d of %d)", name, len(results), len(files))
    return pd.concat([results[name] for name in files], ignore_index=True)


def execute(pipeline: str | None, options: dict[str, Any]) -> int:
    tracker = Tracker(options.pop("experiment", None))
    with tracker.command("study") as run, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        settings, folder = resolve(pipeline or "impute_vs_ignore", options), Path(scratch, "outputs")
        files = _files(settings, Path(scratch))
        out = OutFolder.prepared(settings.out, ["study"], [pipeline, *files.values()])
        results = _results(tracker, run, settings, files, Path(scratch))
        wins, advice = dominance(results), recommendations(results)
        folder.mkdir()
        for name, table in {"results": results, "dominance": wins, "recommendations": advice}.items():
            write_csv(table.round(4), folder / f"{name}.csv")
        for name, figure in study_figures.figures(results).items():
            save(figure, folder, name)
        pages.study_report(folder / "report.html", [folder / "figures"], results, wins, advice, settings)
        worst = advice[advice["missing_percent"] == advice["missing_percent"].max()]
        log.info("")
        for row in worst.itertuples():
            log.info(
                "%s, %s, %d%% lost: use %s with %s (%.1f%%).",
                row.dataset,
                row.scenario,
                row.missing_percent,
                row.classifier,
                row.treatment,
                row.accuracy,
            )
        log.info("Every level is in recommendations.csv and report.html, among the artifacts of run %s", run.id)
        out.publish(run, folder)
    return 0
