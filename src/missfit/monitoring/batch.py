"""A file of new rows, as `monitor` sees it: counts over all of it, and a sample of bounded size."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from missfit.metrics.confusion import confusion
from missfit.metrics.scores import decide
from missfit.models.baseline import Tally
from missfit.models.storage import ModelBundle

FEWEST_TO_JUDGE = 30
"""A batch that tells less than so many independent rows is too small to judge."""
SAMPLE_CELLS, MOST_SAMPLED = 6_000_000, 100_000
"""Faults are diagnosed and priced on a sample of at most so many cells and rows."""
MOST_MACHINES = 10**6


@dataclass(frozen=True)
class Batch:
    """What the checks need to know of a file of new rows."""

    tally: Tally
    decided: np.ndarray
    """Rows for each predicted class."""
    confusion: np.ndarray
    """Of the rows that have a label."""
    rows_per_draw: float
    """How many rows tell as much as one independent row."""
    machine_count: float
    values: np.ndarray
    """The sample: rows x sensors, encoded, in the file's order."""
    machines: pd.Categorical
    """The machine of each row of the sample, where the file names it."""
    absent: tuple[str, ...] = ()
    """The model's columns that the file lacks."""
    silent_machines: Mapping[str, int] = field(default_factory=dict)
    """Those whose every number is missing in every row, with their rows."""
    healthy: Tally | None = None
    """Over the rows whose label is training's commonest class, if there are any."""

    @property
    def too_small(self) -> bool:
        """Whether anything short of a dead sensor could pass unseen."""
        return self.tally.rows / self.rows_per_draw < FEWEST_TO_JUDGE

    @property
    def stands_for(self) -> float:
        """How many of the file's rows each row of the sample stands for."""
        return self.tally.rows / len(self.values)


class Observer:
    """Takes in a file part by part, for the model in `bundle`."""

    def __init__(self, bundle: ModelBundle) -> None:
        self._model = bundle.model.row_model
        self._baseline = bundle.baseline
        classes = len(self._model.labels.names)
        width = len(self._model.schema.names)
        self._tally: Tally | None = None
        self._healthy: Tally | None = None
        self._decided = np.zeros(classes, int)
        self._confusion = np.zeros((classes, classes))
        self._rows_by_machine: Counter[str] = Counter()
        self._heard: set[str] = set()
        self._rng = np.random.default_rng(0)
        self._most = min(MOST_SAMPLED, SAMPLE_CELLS // width)
        self._highest_lot = 1.0
        self._parts: list[tuple[np.ndarray, ...]] = []

    def _count_machines(self, values: np.ndarray, machines: pd.Series) -> None:
        if len(self._rows_by_machine) >= MOST_MACHINES:
            machines = machines.where(machines.map(self._rows_by_machine.__contains__))
        self._rows_by_machine.update(machines.value_counts().to_dict())
        numbers = values[:, ~self._model.schema.categorical]
        self._heard.update(machines[~np.isnan(numbers).all(axis=1)].dropna().unique())

    def _sample(self, values: np.ndarray, machines: np.ndarray) -> None:
        """Each row draws a lot, and the lowest lots stay."""
        lots = self._rng.random(len(values))
        kept = lots < self._highest_lot
        self._parts.append((lots[kept], values[kept], machines[kept]))
        if sum(len(part[0]) for part in self._parts) > 2 * self._most:
            self._join_parts()

    def _join_parts(self) -> None:
        lots, values, machines = map(np.concatenate, zip(*self._parts, strict=True))
        if len(lots) > self._most:
            self._highest_lot = np.partition(lots, self._most)[self._most]
        kept = lots < self._highest_lot
        self._parts = [(lots[kept], values[kept], machines[kept])]

    def add(self, values: np.ndarray, codes: np.ndarray | None = None, machines: pd.Series | None = None) -> None:
        """Count encoded `values` (rows x sensors), with their class `codes` (negative if unknown) and `machines`."""
        model = self._model
        decided = decide(model.proba(values, n_jobs=-1), model.threshold)
        counted = Tally.of(model, values, self._baseline.edges)
        self._tally = self._tally + counted if self._tally else counted
        self._decided += np.bincount(decided, minlength=len(self._decided))
        if codes is not None:
            self._confusion += confusion(codes[codes >= 0], decided[codes >= 0], len(self._decided))
            if (healthy := codes == self._baseline.confusion.sum(axis=1).argmax()).any():
                counted = Tally.of(model, values[healthy], self._baseline.edges)
                self._healthy = self._healthy + counted if self._healthy else counted
        if machines is not None:
            self._count_machines(values, machines)
        self._sample(values, np.full(len(values), None) if machines is None else machines.to_numpy(object))

    def batch(self, absent: tuple[str, ...] = ()) -> Batch:
        """All that has been added, from a file that lacks the columns `absent`."""
        assert self._tally is not None
        self._join_parts()
        _, values, machines = self._parts[0]
        named = self._rows_by_machine
        rows_a_group = self._tally.rows / len(named) if named else self._baseline.rows_a_group
        has_numbers = not self._model.schema.categorical.all()
        return Batch(
            tally=self._tally,
            decided=self._decided,
            confusion=self._confusion,
            rows_per_draw=self._baseline.rows_per_draw(rows_a_group),
            machine_count=self._tally.rows / rows_a_group,
            values=values,
            machines=pd.Categorical(machines),
            absent=absent,
            healthy=self._healthy,
            silent_machines={name: rows for name, rows in named.items() if has_numbers and name not in self._heard},
        )
