"""Cross-validate each classifier on each cutoff group."""

import logging
from collections.abc import Sequence

from missfit.data.files import digest, write_csv
from missfit.errors import listed
from missfit.metrics.objective import Objective
from missfit.report import search_figures
from missfit.report.canvas import save
from missfit.search.candidate import Candidate, as_table
from missfit.search.grid import grid_cells, grid_classifiers, run_grid
from missfit.settings import GridSettings
from missfit.steps.code import fitting_version
from missfit.steps.context import CODE, Step
from missfit.tracking.candidates import RunCandidateStore
from missfit.tracking.links import COMPARED, MOST_COMPARED
from missfit.tracking.runs import Run

log = logging.getLogger(__name__)


def folds_digest(step: Step) -> str:
    """A digest of all but the pipeline that decides a candidate's scores."""
    return digest(step.table.training.content(), step.settings.plain(GridSettings.names()), fitting_version())


def candidate_store(step: Step, parent: Run) -> RunCandidateStore:
    """Where the step's cells or trials are kept, under the run `parent`."""
    return RunCandidateStore(step.tracker, parent, folds_digest(step), step.tags, Objective.of(step.settings).name)


def list_for_comparison(step: Step, candidates: Sequence[Candidate]) -> None:
    """Tag the step's run with the runs of the complete `candidates`, best first."""
    complete = sorted((each for each in candidates if each.state == "complete"), key=lambda each: each.loss)
    step.run.log(tags={COMPARED: " ".join(each.run_id for each in complete[:MOST_COMPARED])})


def finished_cells(step: Step) -> list[Candidate]:
    """The grid's complete cells, for a later step. Those that are gone from the store are fitted again."""
    grid = step.earlier["train"].run
    data = step.table.training
    parent = grid if grid.stored.data.tags.get(CODE) == step.tags[CODE] else step.run
    store = candidate_store(step, parent)
    cells = [store.recall(cell) or cell for cell in grid_cells(data, step.settings.cutoffs, step.settings)]
    if any(cell.state == "waiting" for cell in cells):
        cells = run_grid(step.table.validator, cells, step.settings, step.workers, store)
    return [cell for cell in cells if cell.state == "complete"]


def train(step: Step) -> None:
    """Log one child run for each cell of the grid, and write grid.csv."""
    settings = step.settings
    cells = grid_cells(step.table.training, settings.cutoffs, settings)
    for group, cutoff in settings.cutoffs.items():
        if all(cell.group != group for cell in cells):
            step.note(f"Group {group} is skipped: no column that varies has under {cutoff:.0%} missing.")
    fitted = {cell.config.classifier for cell in cells}
    if cells and (skipped := [name for name in grid_classifiers(settings) if name not in fitted]):
        treatments = listed(settings.treatments or ())
        step.note(f"Left out, since they cannot take the {treatments} treatment: {listed(skipped)}.")
    store = candidate_store(step, step.run)
    cells = run_grid(step.table.validator, cells, settings, step.workers, store)
    folds = len(step.table.validator.folds)
    if folds < settings.folds:
        step.note(f"Using {folds} folds, not {settings.folds}: there are too few failures for more.")
    if complete := [cell for cell in cells if cell.state == "complete"]:
        best = min(complete, key=lambda cell: cell.loss)
        log.info("  The best of the grid is %s.", best.name)
        step.run.log({"best": best.name}, {"best_objective": best.loss})
        list_for_comparison(step, complete)
        write_csv(as_table(cells), step.folder / "grid.csv")
        groups = step.earlier["preprocess"].json("profile.json")["groups"]
        save(search_figures.grid(complete, groups, Objective.of(settings).name), step.folder, "grid")
