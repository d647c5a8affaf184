"""Score the winner on the test rows, put it through outages, and write the report."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.cells import as_text, from_series
from missfit.data.dataset import Dataset, Split
from missfit.data.files import write_csv, write_json
from missfit.data.sampling import thin
from missfit.evaluation import events
from missfit.evaluation.outages import fault_costs, outage_curves, sensor_losses
from missfit.evaluation.rules import RULE_ROWS, best_rule
from missfit.metrics.alarms import Occasions
from missfit.metrics.confusion import Costs, confusion
from missfit.metrics.objective import Objective
from missfit.metrics.scores import ONE_SENSOR, Outcome, baselines, decide, intervals, too_few_failures
from missfit.missingness.patterns import blocks
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.quality import BLIND, DEGRADED
from missfit.models.storage import ModelBundle, load
from missfit.papers.sorted_missing import reproduce
from missfit.report import log_figures, outage_figures, paper_figures, result_figures, words
from missfit.report.canvas import save
from missfit.report.pages import CHARTS, FIGURES
from missfit.report.run_page import run_report
from missfit.steps.context import NOTES, Step
from missfit.steps.train import finished_cells

CURVES = ("cost", "mcc", "recall")


def _with_rule(step: Step, results: dict[str, Any], costs: Costs) -> dict[str, Any]:
    """The `results` of a table with two classes, with the best rule on one sensor among the baselines."""
    training, split = step.table.training, step.table.split
    places, weights = thin(training.codes, RULE_ROWS, np.random.default_rng(step.settings.seed))
    sample = training.take(places)
    rule = best_rule(sample, lambda flagged: confusion(sample.codes, flagged, 2, weights), Objective.of(step.settings))
    if rule is None:
        return results
    test = split.spec.encode(split.test, training.schema)
    scores = Outcome(test.codes, np.eye(2)[rule.flags(test).astype(int)], 0.5, costs).scores()
    return results | {
        "baselines": results["baselines"] | {ONE_SENSOR: scores},
        "one_sensor_rule": rule.words(training.schema),
    }


def _operating_points(
    step: Step, model: DecisionModel | LogModel, test: Dataset, proba: np.ndarray
) -> list[dict[str, Any]]:
    """What the model's threshold and those that other options give do on the test rows, fewest alarms first."""
    others = step.earlier["tune"].json("choice.json").get("operating_points", [])
    occasions = test.lives and Occasions(test.lives)
    points: list[dict[str, Any]] = [{"option": "", "threshold": model.threshold}, *others] if others else []
    found = []
    for point in points:
        flagged = decide(proba, point["threshold"])
        table = occasions.table(flagged == 1) if occasions else confusion(test.codes, flagged, 2)
        found.append(point | {"alarms": table[:, 1].sum(), "caught": table[1, 1], "cost": float(model.costs.of(table))})
    distinct = {point["threshold"]: point for point in reversed(found)}
    return sorted(distinct.values(), key=lambda point: -point["threshold"])


def _results(
    step: Step, model: DecisionModel | LogModel, test: Dataset, outcome: Outcome, answers: pd.DataFrame
) -> dict[str, Any]:
    counts = np.bincount(step.table.training.codes, minlength=outcome.classes)
    scores = {"rows": len(test.codes), "scored": int(outcome.scored.sum()), **outcome.scores(), **outcome.coverage()}
    scores["suspect_share"] = (answers["suspect_sensors"] != "").mean()
    scores |= {f"{name}_share": (answers["quality"] == name).mean() for name in (DEGRADED, BLIND)}
    return {
        "model": str(model),
        "labels": model.labels.names,
        "threshold": model.threshold if model.labels.binary else None,
        "costs": {"fp": model.costs.false_alarm, "fn": model.costs.miss, "given": step.settings.cost_fp is not None},
        "limits": {"min_recall": step.settings.min_recall, "max_alarm_rate": step.settings.max_alarm_rate},
        "one_sensor_rule": None,
        "operating_points": _operating_points(step, model, test, outcome.proba),
        "generated": step.table.generated,
        "test": scores,
        "intervals": intervals(outcome, test.units, step.settings.seed, Objective.of(step.settings).fixed_answers),
        "too_few_failures": too_few_failures(test.codes, test.units),
        "baselines": baselines(test.codes, counts, model.costs),
        "complete_cases": None if outcome.scored.all() else outcome.complete_cases(),
        "confusion": outcome.table().astype(int),
    }


def _outages(step: Step, bundle: ModelBundle, test: Dataset, results: dict[str, Any]) -> dict[str, Any]:
    model = bundle.model
    curves = outage_curves(model, test, step.workers, step.settings.seed)
    together = blocks(np.isnan(step.table.training.select(model.schema.names).values))
    losses = sensor_losses(model, test, together, bundle.baseline.reliance, step.workers, step.settings.seed)
    faults = fault_costs(model, test, step.workers, step.settings.seed)
    write_csv(faults, step.folder / "false_readings.csv")
    write_csv(curves, step.folder / "outage.csv")
    write_csv(losses, step.folder / "sensor_losses.csv")
    save(outage_figures.curves(curves, words.cheapest_baseline(words.judged(results))), step.folder, "outage")
    save(outage_figures.sensors(losses), step.folder, "sensors")
    by_kind = {
        f"outage_{kind}_{name}": rows.set_index("percent")[name].to_dict()
        for kind, rows in curves.groupby("kind")
        for name in CURVES
    }
    quoted = {f"outage_{kind}_{name}": level for kind, level in words.QUOTED.items() for name in CURVES}
    metrics = {f"{name}_at_{level}": by_kind[name][level] for name, level in quoted.items()}
    metrics["outage_worst_sensor_cost"] = losses.loc[losses["sensors"] == 1, "extra_cost"].max()
    step.run.log(metrics=metrics, curves=by_kind)
    ranked = losses.to_dict("records")
    return {
        "outage": curves.to_dict("records"),
        "false_readings": faults.to_dict("records"),
        "sensor_losses": ranked,
        "dearest_loss": ranked[0],
    }


def _paper(step: Step) -> dict[int, Any]:
    found = reproduce(step.table.split, step.table.training, finished_cells(step), step.settings, step.workers)
    (step.folder / "paper").mkdir()
    for number, table in found.tables.items():
        write_csv(table, step.folder / "paper" / f"table_{number}.csv")
    for number, figure in paper_figures.figures(found, step.table.training.labels.names, step.settings.paper).items():
        save(figure, step.folder, f"paper_figure_{number}")
    step.note("The paper's Tables 1 to 8 are in paper/ and its Figures 2 to 5 in figures/; the report holds both.")
    return found.tables


@dataclass(frozen=True)
class _Scored:
    """The model's answers on the `test` rows. For a log, `to_damage` also holds their history, at a weight of 0."""

    test: Dataset
    to_damage: Dataset
    proba: np.ndarray
    answers: pd.DataFrame


def _scored(model: DecisionModel | LogModel, split: Split, n_jobs: int | None) -> _Scored:
    if isinstance(model, DecisionModel):
        test = split.spec.encode(split.test, model.schema)
        return _Scored(test, test, model.proba(test.values, n_jobs), model.answers(test.values, n_jobs))
    frame, tested = split.with_history()
    rows = split.spec.encode(frame, model.schema)
    assert rows.lives
    answers = model.placed(model.answers(rows.values, rows.lives.timeline, n_jobs=n_jobs), frame)[tested]
    chances = answers["probability"].to_numpy()
    times = as_text(from_series(answers[model.columns.time])).to_pylist()
    answers = answers.assign(**{model.columns.time: times}).reset_index(drop=True)
    return _Scored(rows.take(tested), replace(rows, weights=tested.astype(float)), np.c_[1 - chances, chances], answers)


def _events(step: Step, model: LogModel, scored: _Scored) -> dict[str, Any]:
    test, chances = scored.test, scored.proba[:, 1]
    assert test.lives
    flagged = chances >= model.threshold
    training = step.table.training.select(model.schema.names)
    found = events.event_results(model, training, test, flagged, Objective.of(step.settings), step.settings.seed)
    figures = {f"event_{name}": value for name, value in found.items() if isinstance(value, int | float)}
    for name, scores in found["baselines"].items():
        figures[f"event_{re.sub('[ -]', '_', name)}_cost"] = scores["cost"]
    step.run.log(metrics=figures)
    courses = events.courses(Occasions(test.lives), flagged, step.settings.seed)
    machines = scored.answers[model.columns.machine].to_numpy()
    save(log_figures.risk_over_time(model, courses, test.lives, machines, chances), step.folder, "risk_over_time")
    return {"events": found, "refit": step.settings.refit}


def evaluate(step: Step) -> None:
    """Write evaluation.json, the test rows' predictions, the outage tables and report.html."""
    bundle = load(step.earlier["tune"].file("model"))
    model = bundle.model
    scored = _scored(model, step.table.split, step.workers.count)
    test = scored.test
    outcome = Outcome(test.codes, scored.proba, model.threshold, model.costs)
    answers = scored.answers.assign(label=model.labels.values[test.codes])
    results = _results(step, model, test, outcome, answers)
    if isinstance(model, LogModel):
        results |= _events(step, model, scored)
    elif model.labels.binary:
        results = _with_rule(step, results, model.costs)
    metrics = {f"test_{name}": value for name, value in results["test"].items()}
    for name, (low, high) in results["intervals"].items():
        metrics |= {f"interval_{name}_low": low, f"interval_{name}_high": high}
    metrics |= {f"{re.sub('[ -]', '_', name)}_cost": scores["cost"] for name, scores in results["baselines"].items()}
    step.run.log(metrics=metrics)
    write_csv(answers, step.folder / "test_predictions.csv")
    for name, figure in result_figures.figures(outcome, model.labels.names).items():
        if not (name == "cost" and test.log):  # a log's cost is not that of its rows
            save(figure, step.folder, name)
    outages = _outages(step, bundle, scored.to_damage, results)
    write_json(
        results | {name: part for name, part in outages.items() if name != "sensor_losses"},
        step.folder / "evaluation.json",
    )
    profile = step.earlier["preprocess"].json("profile.json")
    for leak in words.leaks(profile, results):
        step.note(leak)
    tables = _paper(step) if step.settings.paper else {}
    # A step that was stored with model format 1 has its figures only as PNG files.
    kept = [
        (each, [kind for kind in (CHARTS, FIGURES) if kind in each.run.artifacts()]) for each in step.earlier.values()
    ]
    run_report(
        step.folder / "report.html",
        [*(each.file(kinds[0]) for each, kinds in kept if kinds), step.folder / CHARTS],
        source=" and ".join(step.table.names),
        cutoffs=step.settings.cutoffs,
        name=str(step.settings.model_name),
        profile=profile,
        choice=step.earlier["tune"].json("choice.json"),
        result=results | outages | {"sensors": model.schema.names},
        notes=step.earlier["preprocess"].json(NOTES) + step.earlier["train"].json(NOTES),
        paper=tables,
    )
