"""Cross-validate each classifier on each cutoff group."""

from __future__ import annotations

import logging
from pathlib import Path

from missfit.data.files import write_csv
from missfit.metrics.objective import Objective
from missfit.report import search_figures
from missfit.report.canvas import save
from missfit.search.grid import grid_cells, run_grid
from missfit.search.trials import Trial, trial_table
from missfit.steps.job import Job
from missfit.tracking.journal import RunJournal
from missfit.tracking.runs import Run

log = logging.getLogger(__name__)


def finished_cells(job: Job) -> list[Trial]:
    journal = RunJournal(job.tracker, job.runs["train"], "grid", job.tags)
    recalled = map(journal.recall, grid_cells(job.training, job.settings.cutoffs, job.settings))
    return [cell for cell in recalled if cell and cell.state == "complete"]


def perform(job: Job, run: Run, folder: Path) -> None:
    settings = job.settings
    cells = grid_cells(job.training, settings.cutoffs, settings)
    for group, cutoff in settings.cutoffs.items():
        if all(cell.group != group for cell in cells):
            job.note(f"Group {group} is skipped: no column that varies has under {cutoff:.0%} missing.")
    cells, folds = run_grid(job.training, cells, settings, job.workers, RunJournal(job.tracker, run, "grid", job.tags))
    if folds < settings.folds:
        job.note(f"Using {folds} folds, not {settings.folds}: there are too few failures for more.")
    if complete := [cell for cell in cells if cell.state == "complete"]:
        best = min(complete, key=lambda cell: cell.loss)
        log.info("  The best of the grid is %s.", best.name)
        run.log({"best": best.name}, {"best_objective": best.loss})
        write_csv(trial_table(cells), folder / "grid.csv")
        save(search_figures.grid(complete, Objective.of(settings).name), folder, "grid")
