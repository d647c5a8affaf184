"""Grid cells and trials as child runs. Their out-of-fold scores go with them, so any machine can resume the search.

A result is found by its content, never by its run's name or parent, which users change in the UI.
"""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.entities import Run as StoredRun

from missfit.data.files import digest
from missfit.search.candidate import Candidate, CandidateStore
from missfit.tracking.runs import KIND, Run, Tracker

STATE, ERROR, SCORES = "missfit.state", "missfit.error", "out_of_fold.npy"
FOLDS = "missfit.folds"
"""A digest of the rows, settings and code under which a pipeline was cross-validated."""
CONFIG, PLACE = "missfit.config", "missfit.place"
"""A digest of the pipeline, and the cell or trial that the run was first logged as."""


class RunCandidateStore(CandidateStore):
    """Finds results anywhere in the experiment, and logs new ones under `parent`."""

    def __init__(self, tracker: Tracker, parent: Run, folds: str, tags: Mapping[str, Any]) -> None:
        self._tracker = tracker
        self._parent = parent
        self._tags = {**tags, FOLDS: folds}
        self._runs: dict[str, list[StoredRun]] = {}
        for run in tracker.search(f"tags.`{FOLDS}` = '{folds}'"):
            self._runs.setdefault(run.data.tags[CONFIG], []).append(run)

    def _with_config(self, candidate: Candidate) -> list[StoredRun]:
        return self._runs.setdefault(digest(asdict(candidate.config)), [])

    def _is_whole(self, run: StoredRun) -> bool:
        state = run.data.tags.get(STATE)
        return SCORES in Run(self._tracker.client, run.info.run_id).artifacts() if state == "complete" else bool(state)

    def recall(self, candidate: Candidate) -> Candidate | None:
        """`candidate` with the scores or the failure that a run holds for its pipeline; None if no run does."""
        for run in self._with_config(candidate):
            tags = run.data.tags
            if tags.get(STATE) == "failed":
                return replace(candidate, state="failed", metrics=run.data.metrics, error=tags.get(ERROR, ""))
            if tags.get(STATE) == "complete" and self._is_whole(run):
                with tempfile.TemporaryDirectory() as folder:
                    try:
                        scores = np.load(Run(self._tracker.client, run.info.run_id).download(SCORES, Path(folder)))
                    except (ValueError, EOFError):  # a file cut short is fitted again, as a lost one is
                        self._tracker.client.delete_tag(run.info.run_id, STATE)
                        del tags[STATE]
                        continue
                return replace(candidate, state="complete", metrics=run.data.metrics, scores=scores)
        return None

    def record(self, candidate: Candidate) -> Candidate:
        """Log `candidate` as a child run, unless it is already there whole, and return it with that run's id."""
        client = self._tracker.client
        ending = "FAILED" if candidate.state == "failed" else "FINISHED"
        earlier = next((run for run in self._with_config(candidate) if run.data.tags[PLACE] == candidate.name), None)
        if earlier and earlier.data.tags.get(STATE) == candidate.state and self._is_whole(earlier):
            if earlier.info.status == "KILLED":  # it was logged whole, but not yet closed
                client.set_terminated(earlier.info.run_id, ending)
            return replace(candidate, run_id=earlier.info.run_id)
        tags = {**self._tags, CONFIG: digest(asdict(candidate.config)), PLACE: candidate.name}
        tags[KIND] = "grid" if candidate.group else "trial"
        resume = earlier.info.run_id if earlier else None
        with self._tracker.start(candidate.name, tags, self._parent, resume, ending) as run:
            if candidate.scores is not None:
                with tempfile.TemporaryDirectory() as folder:
                    np.save(Path(folder) / SCORES, candidate.scores)
                    run.upload(Path(folder))
            config = candidate.config
            own = {f"{config.classifier}.{name}": value for name, value in config.hyperparameters.items()}
            params = config.params() | ({"group": candidate.group} if candidate.group else own)
            ended = {STATE: candidate.state} | ({ERROR: candidate.error} if candidate.error else {})
            # One batch, with the state in it: a trial that has a state has everything.
            run.log(params, candidate.metrics, ended)
        return replace(candidate, run_id=run.id)
