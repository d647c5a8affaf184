"""Grid cells and trials as child runs. Their out-of-fold scores go with them, so any machine can resume the search."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from missfit.search.trials import Journal, Trial
from missfit.tracking.runs import Children, Run, Tracker

STATE, SCORES = "missfit.state", "out_of_fold.npy"


class RunJournal(Journal):
    def __init__(self, tracker: Tracker, parent: Run, kind: str, tags: Mapping[str, Any]) -> None:
        self._client, self._children, self._kind, self._tags = tracker.client, Children(tracker, parent), kind, tags

    def recall(self, trial: Trial) -> Trial | None:
        run = self._children.known.get(trial.name)
        if run is None or STATE not in run.data.tags:
            return None
        state, scores = cast(Any, run.data.tags[STATE]), None
        if run.info.status == "KILLED":  # it was logged whole, but not yet closed
            self._client.set_terminated(run.info.run_id, "FAILED" if state == "failed" else "FINISHED")
        if state == "complete":
            with tempfile.TemporaryDirectory() as folder:
                scores = np.load(Run(self._client, run.info.run_id).download(SCORES, Path(folder)))
        return replace(
            trial, state=state, metrics=run.data.metrics, scores=scores, error=run.data.tags.get("missfit.error", "")
        )

    def record(self, trial: Trial) -> None:
        with self._children.start(trial.name, self._kind, "FAILED" if trial.state == "failed" else "FINISHED") as run:
            if trial.scores is not None:
                with tempfile.TemporaryDirectory() as folder:
                    np.save(Path(folder) / SCORES, trial.scores)
                    run.upload(Path(folder))
            params = trial.recipe.params()
            if trial.group:
                params["group"] = trial.group
            else:
                params |= {
                    f"{trial.recipe.classifier}.{name}": value for name, value in trial.recipe.hyperparameters.items()
                }
            # One batch, with the state in it: a trial that has a state has everything.
            run.log(
                params,
                trial.metrics,
                {**self._tags, STATE: trial.state} | ({"missfit.error": trial.error} if trial.error else {}),
            )
