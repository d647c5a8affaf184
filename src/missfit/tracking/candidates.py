"""Grid cells and trials as child runs. Their out-of-fold scores go with them, so any machine can resume the search.

A result is found by its content, never by its run's name or parent, which users change in the UI.
"""

import re
import tempfile
from collections.abc import Mapping, Sequence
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
MEMBER = "missfit.member"
WEIGHTS = ("missfit.weight", "missfit.weight_light_outage", "missfit.weight_heavy_outage")
"""A member's share of the blend, at each of its knots."""
ENDINGS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}


class RunCandidateStore(CandidateStore):
    """Finds results anywhere in the experiment, and logs new ones under `parent`. `objective` names their loss."""

    def __init__(self, tracker: Tracker, parent: Run, folds: str, tags: Mapping[str, Any], objective: str) -> None:
        self._objective = "objective_" + re.sub(r"\W+", "_", objective.replace("-", "minus"))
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

    def _shown(self, candidate: Candidate) -> dict[str, float]:
        """The UI plots the first metric that all chosen runs have. NaN sorts last, whichever way a column is sorted."""
        loss = candidate.loss if candidate.state == "complete" else np.nan
        return {self._objective: loss, "cv_objective": loss} | candidate.metrics

    def _metrics(self, run: StoredRun) -> dict[str, float]:
        return {name: value for name, value in run.data.metrics.items() if name != self._objective}

    def recall(self, candidate: Candidate) -> Candidate | None:
        """`candidate` with the scores or the failure that a run holds for its pipeline; None if no run does."""
        for run in self._with_config(candidate):
            tags = run.data.tags
            if tags.get(STATE) == "failed":
                return replace(candidate, state="failed", metrics=self._metrics(run), error=tags.get(ERROR, ""))
            if tags.get(STATE) == "complete" and self._is_whole(run):
                with tempfile.TemporaryDirectory() as folder:
                    try:
                        scores = np.load(Run(self._tracker.client, run.info.run_id).download(SCORES, Path(folder)))
                    except (ValueError, EOFError):  # a file cut short is fitted again, as a lost one is
                        self._tracker.client.delete_tag(run.info.run_id, STATE)
                        del tags[STATE]
                        continue
                return replace(candidate, state="complete", metrics=self._metrics(run), scores=scores)
        return None

    def record(self, candidate: Candidate) -> Candidate:
        """Log `candidate` as a child run, unless it is already there whole, and return it with that run's id."""
        client = self._tracker.client
        ending = ENDINGS[candidate.state]
        earlier = next((run for run in self._with_config(candidate) if run.data.tags[PLACE] == candidate.name), None)
        if earlier and earlier.data.tags.get(STATE) == candidate.state and self._is_whole(earlier):
            if earlier.info.status != ending:  # it was logged whole, but not yet closed
                client.set_terminated(earlier.info.run_id, ending)
            return replace(candidate, run_id=earlier.info.run_id)
        tags = {**self._tags, CONFIG: digest(asdict(candidate.config)), PLACE: candidate.name}
        tags[KIND] = "grid" if candidate.group else "trial"
        resume = earlier.info.run_id if earlier else None
        name = candidate.name if candidate.state == "complete" else f"{candidate.name} ({candidate.state})"
        with self._tracker.start(name, tags, self._parent, resume, ending, candidate.metrics.get("fit_seconds")) as run:
            if candidate.scores is not None:
                with tempfile.TemporaryDirectory() as folder:
                    np.save(Path(folder) / SCORES, candidate.scores)
                    run.upload(Path(folder))
            config = candidate.config
            own = {f"{config.classifier}.{name}": value for name, value in config.hyperparameters.items()}
            params = config.params() | ({"group": candidate.group} if candidate.group else own)
            ended = {STATE: candidate.state} | ({ERROR: candidate.error} if candidate.error else {})
            # One batch, with the state in it: a trial that has a state has everything.
            run.log(params, self._shown(candidate), ended)
        return replace(candidate, run_id=run.id)

    def mark_members(self, trials: Sequence[Candidate], weights: Mapping[str, Sequence[float]]) -> None:
        """Tag those of `trials` that the winner blends, with their `weights` by name. Earlier winners' tags go."""
        client = self._tracker.client
        for run in self._tracker.search(f"tags.`{FOLDS}` = '{self._tags[FOLDS]}' and tags.`{MEMBER}` = 'true'"):
            for tag in run.data.tags.keys() & {MEMBER, *WEIGHTS}:
                client.delete_tag(run.info.run_id, tag)
        for trial in trials:
            if trial.name in weights:
                shares = {tag: f"{weight:.2f}" for tag, weight in zip(WEIGHTS, weights[trial.name], strict=True)}
                Run(client, trial.run_id).log(tags={MEMBER: "true", **shares})
