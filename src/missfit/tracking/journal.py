"""Grid cells and trials as child runs. Their out-of-fold scores go with them, so any machine can resume the search.

A result is found by its content, never by its run's name or parent, which users change in the UI.
"""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.entities import Run as StoredRun

from missfit.data.files import digest
from missfit.search.trials import Journal, Trial
from missfit.tracking.runs import KIND, Run, Tracker

STATE, ERROR, SCORES = "missfit.state", "missfit.error", "out_of_fold.npy"
FOLDS = "missfit.folds"
"""A digest of the rows, settings and code under which a recipe was cross-validated."""
RECIPE, PLACE = "missfit.recipe", "missfit.place"
"""A digest of the recipe, and the cell or trial that the run was first logged as."""


class RunJournal(Journal):
    """Finds results anywhere in the experiment, and logs new ones under `parent`."""

    def __init__(self, tracker: Tracker, parent: Run, folds: str, tags: Mapping[str, Any]) -> None:
        self._tracker, self._parent, self._tags = tracker, parent, {**tags, FOLDS: folds}
        self._runs: dict[str, list[StoredRun]] = {}
        for run in tracker.search(f"tags.`{FOLDS}` = '{folds}'"):
            self._runs.setdefault(run.data.tags[RECIPE], []).append(run)

    def _with_recipe(self, trial: Trial) -> list[StoredRun]:
        return self._runs.setdefault(digest(asdict(trial.recipe)), [])

    def _is_whole(self, run: StoredRun) -> bool:
        state = run.data.tags.get(STATE)
        return SCORES in Run(self._tracker.client, run.info.run_id).artifacts() if state == "complete" else bool(state)

    def recall(self, trial: Trial) -> Trial | None:
        for run in self._with_recipe(trial):
            tags = run.data.tags
            if tags.get(STATE) == "failed":
                return replace(trial, state="failed", metrics=run.data.metrics, error=tags.get(ERROR, ""))
            if tags.get(STATE) == "complete" and self._is_whole(run):
                with tempfile.TemporaryDirectory() as folder:
                    try:
                        scores = np.load(Run(self._tracker.client, run.info.run_id).download(SCORES, Path(folder)))
                    except (ValueError, EOFError):  # a file cut short is fitted again, as a lost one is
                        self._tracker.client.delete_tag(run.info.run_id, STATE)
                        del tags[STATE]
                        continue
                return replace(trial, state="complete", metrics=run.data.metrics, scores=scores)
        return None

    def record(self, trial: Trial) -> Trial:
        client, ending = self._tracker.client, "FAILED" if trial.state == "failed" else "FINISHED"
        earlier = next((run for run in self._with_recipe(trial) if run.data.tags[PLACE] == trial.name), None)
        if earlier and earlier.data.tags.get(STATE) == trial.state and self._is_whole(earlier):
            if earlier.info.status == "KILLED":  # it was logged whole, but not yet closed
                client.set_terminated(earlier.info.run_id, ending)
            return replace(trial, run_id=earlier.info.run_id)
        tags = {**self._tags, RECIPE: digest(asdict(trial.recipe)), PLACE: trial.name}
        tags[KIND] = "grid" if trial.group else "trial"
        resume = earlier.info.run_id if earlier else None
        with self._tracker.start(trial.name, tags, self._parent, resume, ending) as run:
            if trial.scores is not None:
                with tempfile.TemporaryDirectory() as folder:
                    np.save(Path(folder) / SCORES, trial.scores)
                    run.upload(Path(folder))
            recipe = trial.recipe
            own = {f"{recipe.classifier}.{name}": value for name, value in recipe.hyperparameters.items()}
            params = recipe.params() | ({"group": trial.group} if trial.group else own)
            # One batch, with the state in it: a trial that has a state has everything.
            run.log(params, trial.metrics, {STATE: trial.state} | ({ERROR: trial.error} if trial.error else {}))
        return replace(trial, run_id=run.id)
