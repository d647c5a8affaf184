"""Search, blend and calibrate, and fit the winner on all training rows."""

from __future__ import annotations

from pathlib import Path

from missfit.analysis.drift import baseline_of
from missfit.data.files import digest, write_csv, write_json
from missfit.metrics.objective import Objective
from missfit.models.recipe import Recipe
from missfit.models.storage import Saved, save
from missfit.report import canvas, search_figures
from missfit.search.fitting import Search, may_ship, search
from missfit.search.trials import Trial, trial_table
from missfit.search.tuning import StudyPlace
from missfit.settings import Settings
from missfit.steps.job import Job
from missfit.steps.train import finished_cells
from missfit.tracking.journal import RunJournal
from missfit.tracking.runs import Run
from missfit.tracking.studies import open_storage, storage_url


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
        "beats_fixed_answers": found.beats_fixed_answers,
        "study": found.study.study_name,
        "cross_validation": found.metrics,
    }


def _first_recipes(cells: list[Trial], settings: Settings) -> list[Recipe]:
    """The best of the grid that may win."""
    return [cell.recipe for cell in sorted(cells, key=lambda cell: cell.loss) if may_ship(cell.recipe, settings)][:1]


def _search(job: Job, run: Run, cells: list[Trial]) -> Search:
    settings, first = job.settings, _first_recipes(cells, job.settings)
    name = f"{settings.model_name}-{digest(job.folds_digest, repr(first))[:12]}"
    place = StudyPlace(open_storage(storage_url(settings.storage), job.tracker, run), name)
    run.log(tags={"missfit.study": name})
    with job.tracker.turn(run, f"the study '{name}'"):
        journal = RunJournal(job.tracker, run, job.folds_digest, job.tags)
        return search(job.training, settings, job.workers, first, journal, place)


def perform(job: Job, run: Run, folder: Path) -> None:
    settings, data, cells = job.settings, job.training, finished_cells(job, run)
    found = _search(job, run, cells)
    model, objective = found.model, Objective.of(settings).name
    if found.blend:
        losses = f"blend {found.blend.nested_loss:.4f}, best single trial {found.single.nested_loss:.4f}"
        job.note(f"Cross-validated {objective}: {losses}.")
    job.note(f"The winner is {model}.")
    for note in found.notes:
        job.note(note)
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
