"""The impute-or-ignore study. Each table has its own run, so a study that was stopped goes on from the next table."""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset, describe, read_training
from missfit.data.files import digest, file_digest, read_json, readable, write_csv, write_json
from missfit.errors import InputError
from missfit.papers.advice import answers, dominance, recommendations
from missfit.papers.impute_vs_ignore import accuracies, folds_of
from missfit.pipeline import resolve, table_name
from missfit.report import study_figures
from missfit.report.canvas import save
from missfit.report.pages import CHARTS
from missfit.report.study_page import study_report, summary
from missfit.search.workers import Workers
from missfit.settings import STUDY, PlaceSettings, Settings
from missfit.steps.code import code_version, results_version
from missfit.steps.context import CODE, DATA
from missfit.steps.outputs import OutFolder
from missfit.tracking.links import report_place
from missfit.tracking.runs import KEY, KIND, Children, Run, Tracker
from missfit.tracking.store import explaining_failures

log = logging.getLogger(__name__)
DECIDING = [name for name in Settings.names(STUDY) if name not in ("data", *PlaceSettings.names())]
DECIMALS = 4


def _files(settings: Settings, scratch: Path) -> dict[str, Path]:
    if settings.horizon is not None:
        raise InputError("A study compares treatments row by row, and takes no horizon.")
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
    spec = describe(table, settings)
    data = spec.training(table.frame, dtype=float)
    if not settings.target:
        log.info("  %s: The target is '%s'.", path.name, spec.labels.target)
    for note in spec.notes + data.schema.notes:
        log.info("  %s: %s", path.name, note)
    return data


def _sizes(data: Dataset) -> dict[str, float]:
    """The table's rows, and the accuracy in percent of always answering its commonest class."""
    return {"rows": len(data.codes), "commonest": 100 * np.bincount(data.codes).max() / len(data.codes)}


def _log_table(tracker: Tracker, run: Run, results: pd.DataFrame, mechanism: str, folder: Path) -> None:
    children = Children(tracker, run)
    names = ["dataset", "scenario", "classifier", "treatment"]
    for place, rows in results.groupby(names, sort=False):
        curve = rows.set_index("missing_percent")["accuracy"].to_dict()
        with children.start(" ".join(place), "study") as child:
            metrics = {f"accuracy_at_{level}": value for level, value in curve.items()}
            metrics["mean_accuracy"] = rows["accuracy"].mean()
            params = dict(zip(names, place, strict=True)) | {"mechanism": mechanism}
            child.log(params, metrics, curves={"accuracy": curve})
    folder.mkdir()
    write_json(results.to_dict("records"), folder / "results.json")
    run.upload(folder)


def _results(tracker: Tracker, command: Run, settings: Settings, files: dict[str, Path], scratch: Path) -> pd.DataFrame:
    """The accuracies on all `files`, with the `_sizes` of each."""
    deciding = settings.plain(DECIDING)
    command.log_settings(deciding | {"tables": list(files)})
    keys = {name: digest("study", name, file_digest(path), deciding, results_version()) for name, path in files.items()}
    earlier = {name: tracker.by_key(key) for name, key in keys.items()}
    results = {}
    for name, (run, _) in earlier.items():
        if run and "results.json" in run.artifacts():
            log.info("%s: reusing run %s", name, run.id)
            results[name] = pd.DataFrame(read_json(run.download("results.json", scratch / keys[name])))
    tables = {name: _read(path, settings) for name, path in files.items() if name not in results}
    folds = {name: folds_of(name, data, settings) for name, data in tables.items()}
    logging.getLogger("missfit.search").setLevel(logging.WARNING)  # the hybrid searches anew on every fold
    for name, data in tables.items():
        results[name] = accuracies(name, data, folds[name], settings, Workers.of(settings)).assign(**_sizes(data))
        tags = {KEY: keys[name], KIND: "step", CODE: code_version(), DATA: file_digest(files[name])}
        with tracker.start(f"study {name}", tags, command, earlier[name][1]) as run:
            _log_table(tracker, run, results[name], settings.mechanism, scratch / keys[name])
        log.info("%s: done (%d of %d)", name, len(results), len(files))
    return pd.concat([results[name] for name in files], ignore_index=True)


@explaining_failures()
def study(pipeline: str | None = None, experiment: str | None = None, **options: Any) -> int:
    """Run the study with the settings of `pipeline` and `options`, and write its tables. Returns the exit status."""
    tracker = Tracker(experiment)
    with tracker.command("study") as run, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        settings = resolve(pipeline or "impute_vs_ignore", options)
        run.name_it("study")
        folder = Path(scratch, "outputs")
        files = _files(settings, Path(scratch))
        out = OutFolder.prepared(settings.out, ["study"], [pipeline, *files.values()])
        results = _results(tracker, run, settings, files, Path(scratch))
        sizes = results.groupby("dataset")[["rows", "commonest"]].first()
        results = results.drop(columns=sizes.columns)
        answered = answers(results, sizes["rows"].to_dict())
        wins = dominance(results)
        advice = recommendations(results, sizes["rows"].to_dict())
        folder.mkdir()
        for name, table in {
            "results": results,
            "dominance": wins,
            "recommendations": advice,
            "answers": answered,
        }.items():
            write_csv(table.round(DECIMALS), folder / f"{name}.csv")
        for name, figure in study_figures.figures(results).items():
            save(figure, folder, name)
        study_report(
            folder / "report.html",
            [folder / CHARTS],
            results,
            settings,
            answers=answered,
            wins=wins,
            advice=advice,
            sizes=sizes,
        )
        shutil.rmtree(folder / CHARTS)
        worst = advice[advice["missing_percent"] == advice["missing_percent"].max()]
        log.info("")
        for scenario, own in answered.groupby("scenario", sort=False):
            log.info("Impute or ignore, %s? %s", scenario, summary(own))
        for row in worst.itertuples():
            case = f"{row.dataset}, {row.scenario}, {row.missing_percent}% lost"
            tied = f" About as good: {row.about_as_good}." if row.about_as_good else ""
            log.info("%s: use %s with %s (%.1f%%).%s", case, row.classifier, row.treatment, row.accuracy, tied)
        log.info(
            "To train such a pair: missfit run --classifiers NAME --treatments NAME --scaling %s", settings.scaling
        )
        log.info("Every level is in recommendations.csv, and in the report: %s", report_place(run, out.path))
        out.publish(run, folder)
    return 0
