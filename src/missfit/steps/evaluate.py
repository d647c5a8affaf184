"""Score the winner on the test rows, put it through outages, and write the report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from missfit.analysis.outages import outage_curves, sensor_losses
from missfit.analysis.paper import reproduce
from missfit.data.dataset import Dataset
from missfit.data.files import read_json, write_csv, write_json
from missfit.metrics.scores import Outcome, baselines, intervals, too_few_failures
from missfit.missingness.patterns import blocks
from missfit.models.decision import DecisionModel
from missfit.models.storage import load
from missfit.report import outage_figures, pages, paper_figures, result_figures, words
from missfit.report.canvas import save
from missfit.steps.job import Job
from missfit.steps.train import finished_cells
from missfit.tracking.runs import Run


def _results(job: Job, model: DecisionModel, test: Dataset, outcome: Outcome) -> dict[str, Any]:
    counts = np.bincount(job.training.codes, minlength=outcome.classes)
    scores = {"rows": len(test.codes), "scored": int(outcome.scored.sum()), **outcome.scores(), **outcome.coverage()}
    return {
        "model": str(model),
        "labels": model.labels.names,
        "threshold": model.threshold if model.labels.binary else None,
        "costs": {"fp": model.costs.false_alarm, "fn": model.costs.miss, "given": job.settings.cost_fp is not None},
        "generated": job.settings.source == "demo" and not job.settings.train,
        "test": scores,
        "intervals": intervals(outcome, test.units, job.settings.seed),
        "too_few_failures": too_few_failures(test.codes, test.units),
        "baselines": baselines(test.codes, counts, model.costs),
        "complete_cases": None if outcome.scored.all() else outcome.complete_cases(),
        "confusion": outcome.table().astype(int),
    }


def _outages(
    job: Job, run: Run, model: DecisionModel, test: Dataset, results: dict[str, Any], folder: Path
) -> dict[str, Any]:
    curves = outage_curves(model, test, job.workers, job.settings.seed)
    together = blocks(np.isnan(job.training.select(model.schema.names).values))
    losses = sensor_losses(model, test, together, job.workers, job.settings.seed)
    write_csv(curves, folder / "outage.csv")
    write_csv(losses, folder / "sensor_losses.csv")
    save(outage_figures.curves(curves, results["baselines"]), folder, "outage")
    save(outage_figures.sensors(losses), folder, "sensors")
    by_kind = {
        f"outage_{kind}_{name}": rows.set_index("percent")[name].to_dict()
        for kind, rows in curves.groupby("kind")
        for name in ("cost", "mcc", "recall")
    }
    at_30 = {f"{name}_at_30": curve[30] for name, curve in by_kind.items()}
    run.log(
        metrics=at_30 | {"outage_worst_sensor_cost": losses.loc[losses["sensors"] == 1, "extra_cost"].max()},
        curves=by_kind,
    )
    ranked = losses.to_dict("records")
    return {"outage": curves.to_dict("records"), "sensor_losses": ranked, "dearest_loss": ranked[0]}


def _paper(job: Job, run: Run, folder: Path) -> dict[int, Any]:
    found = reproduce(job.split, job.training, finished_cells(job, run), job.settings, job.workers)
    (folder / "paper").mkdir()
    for number, table in found.tables.items():
        write_csv(table, folder / "paper" / f"table_{number}.csv")
    for number, figure in paper_figures.figures(found, job.training.labels.names, job.settings.paper).items():
        save(figure, folder, f"paper_figure_{number}")
    job.note("The paper's Tables 1 to 8 are in paper/ and its Figures 2 to 5 in figures/; the report holds both.")
    return found.tables


def perform(job: Job, run: Run, folder: Path) -> None:
    model = load(job.output("tune", "model")).model
    test = job.split.description.encode(job.split.test, model.schema)
    outcome = Outcome(test.codes, model.proba_on_all_cores(test.values), model.threshold, model.costs)
    results = _results(job, model, test, outcome)
    metrics = {f"test_{name}": value for name, value in results["test"].items()}
    for name, (low, high) in results["intervals"].items():
        metrics |= {f"interval_{name}_low": low, f"interval_{name}_high": high}
    run.log(
        metrics=metrics
        | {f"{name.replace(' ', '_')}_cost": scores["cost"] for name, scores in results["baselines"].items()}
    )
    answers = model.answers(test.values, outcome.proba).assign(label=model.labels.values[test.codes])
    write_csv(answers, folder / "test_predictions.csv")
    for name, figure in result_figures.figures(outcome, model.labels.names).items():
        save(figure, folder, name)
    outages = _outages(job, run, model, test, results, folder)
    write_json(results | {name: outages[name] for name in ("outage", "dearest_loss")}, folder / "evaluation.json")
    profile = read_json(job.output("preprocess", "profile.json"))
    for leak in words.leaks(profile, results):
        job.note(leak)
    tables = _paper(job, run, folder) if job.settings.paper else {}
    earlier = [step for step in ("preprocess", "train", "tune") if "figures" in job.runs[step].artifacts()]
    pages.run_report(
        folder / "report.html",
        [*(job.output(step, "figures") for step in earlier), folder / "figures"],
        name=str(job.settings.model_name),
        profile=profile,
        choice=read_json(job.output("tune", "choice.json")),
        result=results | outages,
        notes=job.notes("preprocess") + job.notes("train"),
        paper=tables,
    )
