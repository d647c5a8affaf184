"""A log's way through the row model: frozen and false readings go, recent ones stand in, and trends are taken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from missfit.data.timeline import Timeline
from missfit.metrics.scores import log_odds
from missfit.models.decision import DecisionModel
from missfit.models.member import Member
from missfit.models.reading_check import Checked
from missfit.models.steadiness import Steadiness
from missfit.models.trail import Memory, Trail
from missfit.models.trends import Trends

ROWS_A_PART = 8_192


@dataclass(frozen=True)
class Trace:
    """What is known of some rows of a log before history has its say. Every field has one entry a row."""

    given: np.ndarray
    """Rows x sensors, encoded."""
    checked: Checked
    """The same, with frozen and false readings set aside."""
    filled: np.ndarray
    """And then with stand-ins."""
    scores: np.ndarray
    """The row model's log-odds of failure."""
    features: np.ndarray
    span: np.ndarray
    """How far back the row's history goes."""
    strain: np.ndarray
    """How damaged it is."""

    def take(self, rows: np.ndarray) -> Trace:
        """The rows at these places, or under this mask."""
        arrays = {name: each[rows] for name, each in vars(self).items() if name != "checked"}
        return Trace(checked=self.checked.take(rows), **arrays)

    @classmethod
    def joined(cls, parts: Sequence[Trace]) -> Trace:
        """The rows of all `parts`, in their order."""
        checked = Checked(*map(np.concatenate, zip(*(vars(part.checked).values() for part in parts), strict=True)))
        names = [name for name in vars(parts[0]) if name != "checked"]
        return cls(checked=checked, **{name: np.concatenate([vars(part)[name] for part in parts]) for name in names})


def parts_of(timeline: Timeline) -> list[np.ndarray]:
    """The places of the rows in parts of bounded size, each machine's in order of time. No moment is cut."""
    machines = pd.factorize(timeline.machines)[0]
    order = np.lexsort([timeline.times, machines])
    moments = np.flatnonzero((np.diff(machines[order]) != 0) | (np.diff(timeline.times[order]) != 0)) + 1
    cuts = moments[np.diff(moments // ROWS_A_PART, prepend=0) > 0]
    return np.split(order, cuts) if len(order) else []


@dataclass(frozen=True)
class Tracer:
    """The row `model`, and what it is told of each machine's earlier rows. Without `steadiness`, that is nothing."""

    model: DecisionModel
    steadiness: Steadiness | None = None
    trends: Trends | None = None
    index: Member | None = None
    """With trends, the health index: a linear score, which still moves where the row model's has reached its floor."""

    def indexed(self, values: np.ndarray) -> np.ndarray:
        """The health index of the rows `values` (rows x sensors)."""
        assert self.index
        return self.index.log_odds(self.index.preprocessor(values))[:, 0]

    def _trace(self, values: np.ndarray, trail: Trail, n_jobs: int | None) -> Trace:
        frozen = self.steadiness.frozen(values, trail) if self.steadiness else np.zeros(values.shape, bool)
        checked = self.model.checked(np.where(frozen, np.nan, values))
        checked = replace(checked, suspect=checked.suspect | frozen)
        filled = self.steadiness.with_stand_ins(checked.values, trail) if self.steadiness else checked.values
        scores = log_odds(self.model.of_checked(replace(checked, values=filled), n_jobs)[:, 1])
        features = np.empty((len(values), 0), np.float32)
        strain = np.zeros(len(values))
        if self.trends:
            novelty = self.model.novelty(checked)
            features = self.trends(np.c_[scores, self.indexed(filled)], checked.values, 1 - novelty, trail)
            strain = self.trends.strain(novelty, trail)
        return Trace(values, checked, filled, scores, features, trail.span[trail.place], strain)

    def __call__(
        self, values: np.ndarray, timeline: Timeline, memory: Memory | None = None, n_jobs: int | None = 1
    ) -> Iterator[tuple[np.ndarray, Trace]]:
        """For parts of the encoded `values` (rows x sensors), their places and their trace, on `n_jobs` threads.

        `memory` holds the log's earlier rows, and gains these. Raises OutOfOrder if they are not earlier.
        """
        memory = memory or Memory()
        for rows in parts_of(timeline):
            yield rows, self._trace(values[rows], Trail(timeline.take(rows), memory), n_jobs)
