"""The one model object of a log: the row model, what history adds to it, and the threshold of an alarm."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from missfit.data.labels import Labels
from missfit.data.schema import Schema
from missfit.data.timeline import LogColumns, Timeline
from missfit.metrics.confusion import Costs
from missfit.models.blend import Blend
from missfit.models.decision import ANSWERS, DecisionModel
from missfit.models.member import Member
from missfit.models.quality import DEGRADED, QUALITIES, qualities
from missfit.models.tracing import Trace, Tracer

FULL_SPAN, FULL_STRAIN = 2.0, 0.1
"""A history is long enough from so many horizons, and is taken as wholly damaged from this strain."""


def weakness(span: np.ndarray, strain: np.ndarray, full_span: float, full_strain: float = FULL_STRAIN) -> np.ndarray:
    """How short or damaged each row's history is, from 0 to 1."""
    return np.maximum(1 - span / full_span, strain / full_strain).clip(0, 1)


@dataclass(frozen=True)
class History:
    """Classifiers of the trends, and their blend with the row model's score, which is its first member.

    The blend's weights follow the `weakness` of a row's history, as those of the row model's follow novelty.
    """

    members: tuple[Member, ...]
    blend: Blend
    full_span: float
    full_strain: float = FULL_STRAIN

    def chances(self, trace: Trace) -> np.ndarray:
        """The probability of failure of each row of `trace`. A row with no history keeps the row model's."""
        others = [member.log_odds(member.preprocessor(trace.features)) for member in self.members]
        weak = weakness(trace.span, trace.strain, self.full_span, self.full_strain)
        blended = self.blend.proba(np.array([trace.scores[:, None], *others]), weak)[:, 1]
        return np.where(trace.span > 0, blended, expit(trace.scores))


@dataclass(frozen=True)
class LogModel:
    """Whether each row's machine fails within the horizon, from that row and the machine's earlier ones."""

    columns: LogColumns
    tracer: Tracer
    history: History | None
    threshold: float
    costs: Costs
    """Of one false alarm and one failure with no warning."""

    answers_every_row = True

    @property
    def row_model(self) -> DecisionModel:
        """The part that judges a row alone."""
        return self.tracer.model

    @property
    def schema(self) -> Schema:
        """The sensors that it reads."""
        return self.row_model.schema

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the columns that it reads."""
        return (*self.columns.names, *self.schema.names)

    @property
    def labels(self) -> Labels:
        """The names of no failure and of a failure."""
        return self.row_model.labels

    def __str__(self) -> str:
        if self.history is None or self.tracer.trends is None:
            return str(self.row_model)
        sensors = len(self.tracer.trends.columns)
        return f"{self.row_model}, with the history of its score" + (f" and of {sensors} sensor(s)" if sensors else "")

    def chances(self, trace: Trace) -> np.ndarray:
        """The probability of a failure within the horizon, for each row of `trace`."""
        return self.history.chances(trace) if self.history else expit(trace.scores)

    def proba(self, values: np.ndarray, timeline: Timeline, n_jobs: int | None = 1) -> np.ndarray:
        """Rows x 2 for the encoded `values` (rows x sensors) of a log with this `timeline`, on `n_jobs` threads."""
        chances = np.empty(len(values))
        for rows, trace in self.tracer(values, timeline, n_jobs=n_jobs):
            chances[rows] = self.chances(trace)
        return np.column_stack([1 - chances, chances])

    def _qualities(self, trace: Trace, flagged: np.ndarray) -> np.ndarray:
        """A stand-in is no reading, so it cannot make an answer ok. It does keep it from being blind."""
        model = self.row_model
        changed = np.zeros(len(flagged), bool)
        if len(rows := np.flatnonzero(trace.checked.suspect.any(axis=1))):
            believed = model.unchecked_proba(trace.given[rows])[:, 1] >= self.threshold
            changed[rows] = (believed != (expit(trace.scores[rows]) >= self.threshold)) | (believed & ~flagged[rows])
        found = qualities(trace.checked, changed, model.known, model.skills)
        if len(rows := np.flatnonzero(found > QUALITIES.index(DEGRADED))):
            filled = replace(trace.checked, values=trace.filled).take(rows)
            found[rows] = qualities(filled, np.ones(len(rows), bool), model.known, model.skills)
        return found

    def answers_of(self, trace: Trace) -> pd.DataFrame:
        """The columns ANSWERS for the rows of `trace`."""
        chances = self.chances(trace)
        flagged = chances >= self.threshold
        quality = self._qualities(trace, flagged)
        columns = self.row_model.answer_columns(trace.given, flagged.astype(int), chances, trace.checked, quality)
        return pd.DataFrame(dict(zip(ANSWERS, columns, strict=True)))

    def answers(self, values: np.ndarray, timeline: Timeline, n_jobs: int | None = 1) -> pd.DataFrame:
        """The columns ANSWERS for the encoded `values` (rows x sensors) of a log with this `timeline`."""
        parts = [self.answers_of(trace).set_axis(rows) for rows, trace in self.tracer(values, timeline, n_jobs=n_jobs)]
        return pd.concat(parts).sort_index().reset_index(drop=True) if parts else self.row_model.answers(values)

    def placed(self, answers: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
        """The `answers` for the raw rows of `frame`, under its index and after its machine and time."""
        found = self.columns.found_in(frame)
        carried = {name: found[name].array if name in found else None for name in self.columns.names[:2]}
        return pd.concat([pd.DataFrame(carried, answers.index), answers], axis=1).set_axis(frame.index)

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The machine, the time and the `answers` of the raw rows of `frame`, which is all the history that it has."""
        values = self.schema.encode(frame)
        return self.placed(self.answers(values, self.columns.timeline_of(frame, self.schema.notation), -1), frame)
