"""Cross-validate each classifier on each cutoff group."""

from __future__ import annotations

import logging
from pathlib import Path

from missfit.data.files import write_csv
from missfit.errors import listed
from missfit.metrics.objective import Objective
from missfit.report import search_figures
from missfit.report.canvas import save
from missfit.search.grid import grid_cells, grid_classifiers, run_grid
from missfit.search.trials import Trial, trial_table
from missfit.steps.job import Job
from missfit.tracking.journal import RunJournal
from missfit.tracking.runs import Run

log = logging.getLogger(__name__)


def finished_cells(job: Job, run: Run) -> list[Trial]:
    """The grid's complete cells, for the later step `run`. Those that are gone from the store are fitted again."""
    grid = job.runs["train"]
    same_code = grid.stored.data.tags.get("missfit.code") == job.tags["missfit.code"]
    journal = RunJournal(job.tracker, grid if same_code else run, job.folds_digest, job.tags)
    cells = [journal.recall(cell) or cell for cell in grid_cells(job.training, job.settings.cutoffs, job.settings)]
    if any(cell.state == "waiting" for cell in cells):
        cells, _ = run_grid(job.training, cells, job.settings, job.workers, journal)
    return [cell for cell in cells if cell.state == "complete"]


def perform(job: Job, run: Run, folder: Path) -> None:
    settings = job.settings
    cells = grid_cells(job.training, settings.cutoffs, settings)
    for group, cutoff in settings.cutoffs.items():
        if all(cell.group != group for cell in cells):
            job.note(f"Group {group} is skipped: no column that varies has under {cutoff:.0%} missing.")
    fitted = {cell.recipe.classifier for cell in cells}
    if cells and (skipped := [name for name in grid_classifiers(settings) if name not in fitted]):
        job.note(f"Left out, since they cannot take the native treatment: {listed(skipped)}.")
    journal = RunJournal(job.tracker, run, job.folds_digest, job.tags)
    cells, folds = run_grid(job.training, cells, settings, job.workers, journal)
    if folds < settings.folds:
        job.note(f"Using {folds} folds, not {settings.folds}: there are too few failures for more.")
    if complete := [cell for cell in cells if cell.state == "complete"]:
        best = min(complete, key=lambda cell: cell.loss)
        log.info("  The best of the grid is %s.", best.name)
        run.log({"best": best.name}, {"best_objective": best.loss})
        write_csv(trial_table(cells), folder / "grid.csv")
        save(search_figures.grid(complete, Objective.of(settings).name), folder, "grid")
