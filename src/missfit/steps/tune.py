"""Search, blend and calibrate, and fit the winner on all training rows."""

from __future__ import annotations

from pathlib import Path

from missfit.analysis.drift import baseline_of
from missfit.data.files import write_csv, write_json
from missfit.metrics.objective import Objective
from missfit.models.storage import Saved, save
from missfit.report import canvas, search_figures
from missfit.search.fitting import Search, search
from missfit.search.mirror import mirror
from missfit.search.space import Space
from missfit.search.trials import trial_table
from missfit.steps.job import Job
from missfit.steps.train import finished_cells
from missfit.tracking.journal import RunJournal
from missfit.tracking.runs import Run


def _choice(found: Search, objective: str) -> dict[str, object]:
    weights = found.model.blend.weights / found.model.blend.weights.sum(axis=1, keepdims=True).clip(1e-12)
    return {
        "model": str(found.model),
        "objective": objective,
        "threshold": found.model.threshold,
        "trials": {
            state: sum(trial.state == state for trial in found.trials) for state in ("complete", "pruned", "failed")
        },
        "members": [
            {"trial": trial.name, "recipe": str(trial.recipe), "weights": weights[:, at]}
            for at, trial in enumerate(found.winner.trials)
        ],
        "best_single": {
            "trial": found.single.trials[0].name,
            "recipe": str(found.single.trials[0].recipe),
            "objective": found.single.nested_loss,
        },
        "blend_objective": found.blend.nested_loss if found.blend else None,
        "cross_validation": found.metrics,
    }


def perform(job: Job, run: Run, folder: Path) -> None:
    settings, data, cells = job.settings, job.training, finished_cells(job)
    first = [
        Space(settings, data).point(c.recipe.classifier, c.recipe.treatment, c.recipe.cutoff)
        for c in sorted(cells, key=lambda c: c.loss)[:1]
    ]
    told = mirror(settings.storage, f"{settings.model_name}-{run.id}")
    found = search(data, settings, job.workers, first, RunJournal(job.tracker, run, "trial", job.tags), told)
    model, objective = found.model, Objective.of(settings).name
    if found.blend:
        losses = f"blend {found.blend.nested_loss:.4f}, best single trial {found.single.nested_loss:.4f}"
        job.note(f"Cross-validated {objective}: {losses}.")
    job.note(f"The winner is {model}.")
    baseline = baseline_of(model, data, found.confusion, job.split.description.roles.group, job.workers)
    save(Saved(model, baseline), folder / "model")
    write_json(_choice(found, objective), folder / "choice.json")
    write_csv(trial_table(found.trials), folder / "trials.csv")
    canvas.save(
        search_figures.by_cutoff([*cells, *found.trials], found.winner.verdict.loss, objective), folder, "cutoff"
    )
    compared = {"best_single_objective": found.single.nested_loss} | (
        {"blend_objective": found.blend.nested_loss} if found.blend else {}
    )
    run.log(
        metrics=found.metrics | compared,
        tags={"missfit.winner": model, "missfit.best_single": found.single.trials[0].name},
    )
