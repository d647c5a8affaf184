"""A log to score, in batches of bounded size if it is in order of time, and whole if it is not."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from missfit.data.stream import Stream
from missfit.data.timeline import Timeline
from missfit.models.decision import ANSWERS
from missfit.models.log_model import LogModel
from missfit.models.storage import ModelBundle
from missfit.models.tracing import Trace
from missfit.models.trail import Memory, OutOfOrder
from missfit.monitoring.reasons import risk_reasons

log = logging.getLogger(__name__)
R = TypeVar("R")
STATUS, CURRENT = "status", "current"
"""The column of the day's list that says whether a machine's last row is of the present, and its value if so."""


@dataclass(frozen=True)
class LogRows:
    """Rows of a log: their encoded `values`, their `timeline`, and the cells that they carry to the output."""

    values: np.ndarray
    timeline: Timeline
    kept: pa.Table

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places."""
        return type(self)(self.values[rows], self.timeline.take(rows), self.kept.take(rows))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all `parts`, in their order."""
        timeline = Timeline.joined([part.timeline for part in parts])
        return cls(np.concatenate([part.values for part in parts]), timeline, pa.concat_tables(p.kept for p in parts))


def _batches(stream: Stream, model: LogModel, keep: Sequence[str]) -> Iterator[LogRows]:
    """The rows of one time go together, since they may be one machine's."""
    waiting: list[LogRows] = []
    for frame, extra in stream:
        timeline = model.columns.timeline(extra, len(frame), stream.notation, stream.place)
        kept = {name: extra.get(name, pa.nulls(len(frame), pa.string())) for name in (*model.columns.names[:2], *keep)}
        rows = LogRows.joined([*waiting, LogRows(model.schema.encode(frame), timeline, pa.table(kept))])
        times = rows.timeline.times
        ready = np.flatnonzero(times != times[-1]).max(initial=-1) + 1
        waiting = [rows.take(np.arange(ready, len(times)))]
        if ready:
            yield rows.take(np.arange(ready))
    yield from (rows for rows in waiting if len(rows.values))


def in_order_or_whole(stream: Stream, model: LogModel, keep: Sequence[str], use: Callable[[Iterator[LogRows]], R]) -> R:
    """`use` of the batches of the log in `stream`. If those are out of order, it gets them again as one."""
    try:
        return use(_batches(stream, model, keep))
    except OutOfOrder:
        log.info("The rows are not in order of time, so the whole log is read at once.")
    return use(iter([LogRows.joined(list(_batches(stream, model, keep)))]))


class LogScorer:
    """Scores the batches of one log, with so many `reasons`. History starts again after each of `events`."""

    def __init__(self, bundle: ModelBundle, events: Timeline | None, reasons: int, n_jobs: int | None) -> None:
        assert isinstance(bundle.model, LogModel)
        self._model = bundle.model
        self._baseline = bundle.baseline
        self._events = events
        self._reasons = reasons
        self._n_jobs = n_jobs
        self._memory = Memory()
        self.unplaced = 0
        """How many rows so far had no machine or no time."""
        self.short = 0
        """How many answers so far had under half a horizon of history."""
        self.statuses: Counter[str] = Counter()

    def _traces(self, rows: LogRows) -> Iterator[tuple[np.ndarray, Trace]]:
        self.unplaced += int(rows.timeline.unplaced.sum())
        timeline = rows.timeline.after(self._events) if self._events else rows.timeline
        return self._model.tracer(rows.values, timeline, self._memory, self._n_jobs)

    def _answers(self, trace: Trace) -> pd.DataFrame:
        answers = self._model.answers_of(trace)
        self.short += int((2 * trace.span < self._model.columns.clock.horizon).sum())
        return (
            answers.join(risk_reasons(self._model, trace, self._baseline, self._reasons)) if self._reasons else answers
        )

    def every_row(self, batches: Iterator[LogRows]) -> Iterator[tuple[LogRows, pd.DataFrame]]:
        """Each of `batches`, with its answers."""
        for rows in batches:
            parts = [self._answers(trace).set_axis(places) for places, trace in self._traces(rows)]
            yield rows, pd.concat(parts).sort_index().reset_index(drop=True)

    def _newest(self, rows: LogRows, trace: Trace) -> tuple[LogRows, Trace]:
        """Each named machine's last row; of several at one time, that with the highest score."""
        machines = pd.factorize(rows.timeline.machines, sort=True)[0]
        order = np.lexsort([trace.scores, np.nan_to_num(rows.timeline.times, nan=-np.inf), machines])
        last = order[(np.diff(machines[order], append=-2) != 0) & (machines[order] >= 0)]
        return rows.take(last), trace.take(last)

    def latest(self, batches: Iterator[LogRows]) -> Iterator[tuple[LogRows, pd.DataFrame]]:
        """The last row of each machine in `batches`, with its answers, and the likeliest to fail first."""
        newest: list[tuple[LogRows, Trace]] = []
        for rows in batches:
            newest += [self._newest(rows.take(places), trace) for places, trace in self._traces(rows)]
            all_rows, traces = zip(*newest, strict=True)
            newest = [self._newest(LogRows.joined(all_rows), Trace.joined(traces))]
        rows, trace = newest[0]
        if len(rows.values):
            order = np.argsort(-self._model.chances(trace), kind="stable")
            rows, answers = rows.take(order), self._answers(trace.take(order))
            statuses = self._statuses(rows.timeline)
            self.statuses.update(statuses.tolist())
            answers.insert(len(ANSWERS), STATUS, statuses)
            yield rows, answers

    def _statuses(self, last: Timeline) -> np.ndarray:
        """Whether each machine's `last` row is of the present: the latest time that two machines come near."""
        failed = last.failed.copy()
        if self._events:
            ended = replace(last, times=np.full(len(failed), np.finfo(float).max))
            failed |= last.after(self._events).machines != ended.after(self._events).machines
        horizon = self._model.columns.clock.horizon
        times = np.sort(last.times[~np.isnan(last.times)])
        shared = times[1:][np.diff(times) <= horizon]
        age = shared[-1] - last.times if len(shared) and self._model.columns.clock.unit else np.zeros(len(failed))
        return np.select([failed, age > horizon, age < -horizon], ["failed", "silent", "ahead"], CURRENT)
