"""A grid cell or a trial of the search, and the store through which finished ones are kept and reused."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from missfit.models.config import PipelineConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """A pipeline, and how far its cross-validation has come."""

    name: str
    config: PipelineConfig
    state: Literal["waiting", "complete", "pruned", "failed"] = "waiting"
    metrics: dict[str, float] = field(default_factory=dict)
    scores: np.ndarray | None = None
    """Its part of `OutOfFold.scores`, rows x (classes - 1), for the folds that have been fitted."""
    error: str = ""
    group: str = ""
    """A grid cell's cutoff group."""
    run_id: str = ""
    """Where the store keeps it."""

    @property
    def loss(self) -> float:
        """The objective of a complete one."""
        return self.metrics["cv_objective"]

    def announce(self, position: str, objective: str) -> None:
        """Log one line on how it ended, after a `position` such as 3/20, and with the objective's name."""
        result = f"{self.state} {self.error}".strip()
        if self.state == "complete":
            result = f"{objective} {self.loss:#.4g}, AUC {self.metrics['cv_auc']:.3f}"
        log.info("  %s  %s: %s", position, self.name if self.group else f"{self.name} ({self.config})", result)


class CandidateStore:
    """Keeps nothing. The one that `missfit run` uses keeps candidates in MLflow."""

    def recall(self, candidate: Candidate) -> Candidate | None:
        """The candidate as complete or failed, if its pipeline has been cross-validated on these rows before."""
        return None

    def record(self, candidate: Candidate) -> Candidate:
        """Keep a finished candidate, unless it is kept already, and return it with its `run_id`."""
        return candidate


def as_table(candidates: Sequence[Candidate]) -> pd.DataFrame:
    """One row for each candidate: its name, state, choices and metrics."""
    return pd.DataFrame(
        {"name": each.name, "state": each.state, **each.config.params(), **dict(sorted(each.metrics.items()))}
        for each in candidates
    )
