"""Search, blend and calibrate, and fit the winner on all training rows."""

from dataclasses import asdict

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.files import digest, write_csv, write_json
from missfit.metrics.objective import Objective
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.storage import ModelBundle, save
from missfit.monitoring.baselines import baseline_of, example_row
from missfit.report import canvas, search_figures
from missfit.search.candidate import Candidate, as_table
from missfit.search.finishing import Finished
from missfit.search.fitting import Search, may_ship, search
from missfit.search.tuning import StudyPlace
from missfit.settings import Settings
from missfit.steps.code import DIGITS
from missfit.steps.context import EXAMPLE, Step
from missfit.steps.train import candidate_store, finished_cells, folds_digest, list_for_comparison
from missfit.tracking.studies import open_storage, storage_url

LEAST_TOTAL_WEIGHT = 1e-12


def _weights(found: Search) -> dict[str, list[float]]:
    """Each member's share of the blend at each knot, by its trial's name."""
    weights = found.rows.model.blend.weights
    shares = weights / weights.sum(axis=1, keepdims=True).clip(LEAST_TOTAL_WEIGHT)
    return {trial.name: own for trial, own in zip(found.winner.members, shares.T.tolist(), strict=True)}


def _choice(found: Search, objective: str) -> dict[str, object]:
    weights = _weights(found)
    return {
        "model": str(found.model),
        "objective": objective,
        "threshold": found.model.threshold,
        "trials": {
            state: sum(trial.state == state for trial in found.trials) for state in ("complete", "pruned", "failed")
        },
        "members": [
            {"trial": trial.name, "recipe": str(trial.config), "weights": weights[trial.name]}
            for trial in found.winner.members
        ],
        "best_single": {
            "trial": found.single.members[0].name,
            "recipe": str(found.single.members[0].config),
            "objective": found.single.nested_loss,
            "log_loss": found.single.nested_log_loss,
        },
        "blend_objective": found.blend.nested_loss if found.blend else None,
        "blend_log_loss": found.blend.nested_log_loss if found.blend else None,
        "beats_fixed_answers": found.beats_fixed_answers,
        "histories": [asdict(verdict) for verdict in found.histories],
        "operating_points": [asdict(point) for point in found.operating_points],
        "study": found.study.study_name,
        "cross_validation": found.metrics,
    }


def _first_configs(cells: list[Candidate], settings: Settings) -> list[PipelineConfig]:
    """The best of the grid that may win."""
    return [cell.config for cell in sorted(cells, key=lambda cell: cell.loss) if may_ship(cell.config, settings)][:1]


def _search(step: Step, cells: list[Candidate]) -> Search:
    settings = step.settings
    first = _first_configs(cells, settings)
    folds = folds_digest(step)
    name = f"{settings.model_name}-{digest(folds, repr(first))[:DIGITS]}"
    place = StudyPlace(open_storage(storage_url(settings.storage), step.tracker, step.run), name)
    step.run.log(tags={"missfit.study": name})
    with step.tracker.turn(step.run, f"the study '{name}'"):
        store = candidate_store(step, step.run)
        found = search(step.table.training, settings, step.workers, first, store, place, step.table.validator)
        store.mark_members(found.trials, _weights(found))
    list_for_comparison(step, found.trials)
    return found


def save_model(step: Step, model: DecisionModel | LogModel, rows: Finished, training: Dataset) -> None:
    """Write `model` to the step's folder, with the baseline of its part `rows` on the `training` rows."""
    group = step.table.split.spec.roles.group
    baseline = baseline_of(rows.model, training, rows.confusion, group, step.workers, rows.death_shares)
    save(ModelBundle(model, baseline), step.folder / "model")
    write_json(example_row(model, baseline, training), step.folder / EXAMPLE)


def tune(step: Step) -> None:
    """Log one child run for each trial, and write the model, trials.csv and choice.json."""
    cells = finished_cells(step)
    found = _search(step, cells)
    model = found.model
    objective = Objective.of(step.settings).name
    compared = {"best_single_objective": found.single.nested_loss}
    if found.blend:
        compared["blend_objective"] = found.blend.nested_loss
        losses = f"blend {found.blend.nested_loss:#.4g}, best single trial {found.single.nested_loss:#.4g}"
        step.note(f"Picked without the fold that scores it, {objective} is: {losses}.")
        if found.winner is found.blend and found.single.nested_loss <= found.blend.nested_loss:
            log_losses = f"{found.blend.nested_log_loss:#.4g} against {found.single.nested_log_loss:#.4g}"
            step.note(f"The blend has the lower log loss, {log_losses}, so the single trial's lead may be luck.")
    if found.histories:
        tried = "; ".join(f"{each.kind} {each.log_loss:.4f}" for each in found.histories)
        step.note(f"Out of fold, the log loss with history of: {tried}.")
    step.note(f"The winner is {model}.")
    for note in found.notes:
        step.note(note)
    save_model(step, model, found.rows, step.table.training)
    write_json(_choice(found, objective), step.folder / "choice.json")
    write_csv(as_table(found.trials), step.folder / "trials.csv")
    if np.isnan(step.table.training.values).any():  # else every cutoff keeps the same columns
        by_cutoff = search_figures.by_cutoff([*cells, *found.trials], found.winner.loss, objective)
        canvas.save(by_cutoff, step.folder, "cutoff")
    tags = {"missfit.winner": model, "missfit.best_single": found.single.members[0].name}
    step.run.log(metrics=found.metrics | compared, tags=tags)
