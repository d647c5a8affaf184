"""What a model remembers of its training rows, for `monitor` to compare new batches with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.models.decision import DecisionModel
from missfit.models.habits import Habits

LEVELS = (0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999)
BANDS = len(LEVELS) + 2
ROWS_A_PART = 20_000
"""Novelty is measured on about so many rows at once, to bound the memory."""


@dataclass(frozen=True)
class Tally:
    """Counts over some rows. Those of two batches add up."""

    rows: int
    missing: np.ndarray
    beyond: np.ndarray
    """Sensors x edges x 2: readings under and over each edge. For a category, the first counts rows that hold it."""
    unfamiliar: int

    @classmethod
    def of(cls, model: DecisionModel, values: np.ndarray, edges: np.ndarray, training: bool = False) -> Tally:
        """The counts over `values` (rows x sensors, encoded for `model`), at the `edges` from `value_edges`.

        The model's own `training` rows are counted as unfamiliar as new rows like them would be.
        """
        beyond = np.zeros((*edges.shape, 2), int)
        for at, categorical in enumerate(model.schema.categorical):
            column = np.sort(values[:, at])
            column = column[~np.isnan(column)]
            under, up_to = (np.searchsorted(column, edges[at], side) for side in ("left", "right"))
            beyond[at] = np.c_[up_to - under, 0 * under] if categorical else np.c_[under, len(column) - up_to]
        gaps = np.isnan(values)
        parts = np.array_split(gaps, 1 + len(gaps) // ROWS_A_PART)
        unfamiliar = sum(int((model.known.novelty(part, training) > model.known.familiar).sum()) for part in parts)
        return cls(len(values), gaps.sum(axis=0), beyond, unfamiliar)

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.rows + other.rows,
            self.missing + other.missing,
            self.beyond + other.beyond,
            self.unfamiliar + other.unfamiliar,
        )


def value_edges(values: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Sensors x edges for `values` (rows x sensors): a number's quantiles, or a category's commonest codes."""
    edges = np.tile(np.arange(len(LEVELS), dtype=np.float32), (values.shape[1], 1))
    for at in np.flatnonzero(~categorical):
        if len(present := values[~np.isnan(values[:, at]), at]):
            edges[at] = np.quantile(present, LEVELS, method="nearest")
    return edges


def bands(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each of `values` (rows x sensors), how many of its sensor's `edges` it is over; for a gap, the last band."""
    return np.where(np.isnan(values), BANDS - 1, (values[:, :, None] > edges).sum(axis=2, dtype=np.uint8))


@dataclass(frozen=True)
class Baseline:
    """The training rows' `tally` at `edges`, and for each sensor its `typical` reading and the model's `reliance`."""

    edges: np.ndarray
    tally: Tally
    confusion: np.ndarray
    """The model's out-of-fold decisions on undamaged rows."""
    typical: np.ndarray
    reliance: np.ndarray
    group: str | None
    rows_a_group: float
    """Rows of one machine resemble each other, so the tests count machines."""
    likeness: float = 1.0
    """How much they do, from 0 to 1: the highest intraclass correlation of any sensor or its gaps."""
    habits: Habits | None = None
    death_shares: np.ndarray | None = None
    """For each sensor, what its death adds to the cost, over the cost that the model then expects."""
    counters: np.ndarray | None = None
    """Whether each sensor is a running total, of which higher readings are no drift."""
    supports: np.ndarray | None = None
    """Classes x the sensors that may be reasons x bands: how much a reading there usually supports that decision."""

    def rows_per_draw(self, rows_a_group: float) -> float:
        """How many rows tell as much as one independent row: the design effect, 1 + (rows_a_group - 1) x likeness."""
        return 1 + (rows_a_group - 1) * self.likeness
