"""What a model learns of its training rows for `monitor`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.models.baseline import Baseline, Tally, value_edges
from missfit.models.decision import DecisionModel
from missfit.models.habits import Habits
from missfit.models.log_model import LogModel
from missfit.monitoring.machines import habits_of
from missfit.monitoring.reasons import usual_supports
from missfit.monitoring.reliance import reliance
from missfit.search.workers import Workers
from missfit.treatments.matrix import typical

SURVEYED_ROWS = 20_000
BASELINE_ROWS = 100_000
HABIT_CELLS = 10_000_000
EXAMPLE_DATE, NUDGE = "2025-01-01", 0.00137


def _likeness(data: Dataset) -> float:
    """The share of variance that lies between machines, in the sensor, gap or label in which it is highest."""
    rows = data.take(np.arange(len(data.codes))[sample_rows(len(data.codes), SURVEYED_ROWS)])
    traits = pd.DataFrame(np.c_[pd.DataFrame(rows.values).rank(), np.isnan(rows.values), rows.codes])
    within = traits.groupby(rows.groups).var().mean()
    return float(np.nan_to_num((1 - within / traits.var()).clip(0, 1).max(), nan=1))


def _habits(data: Dataset, machines: np.ndarray | None, edges: np.ndarray) -> Habits:
    """A large table gives whole machines or one stretch of rows, since a sample of rows would break up its runs."""
    rows = len(data.codes)
    keys = [np.arange(rows) if data.times is None else data.times]
    if machines is not None:
        keys.append(np.random.default_rng(0).permutation(machines.max() + 1)[machines])
    order = np.lexsort(keys)[: HABIT_CELLS // data.values.shape[1]]
    names = np.full(len(order), np.nan) if machines is None else machines[order]
    return habits_of(data.values[order], pd.Categorical(names), edges)


def baseline_of(
    model: DecisionModel,
    training: Dataset,
    confusion: np.ndarray,
    group: str | None,
    workers: Workers,
    death_shares: np.ndarray | None = None,
) -> Baseline:
    """The baseline of `model` on its `training` rows.

    `confusion` and `death_shares` are its own, out of fold. `group` is the column that names machines, if any does.
    """
    data = training.select(model.schema.names)
    sample = data.values[sample_rows(len(data.codes), BASELINE_ROWS)]
    categorical = data.schema.categorical
    edges = value_edges(sample, categorical)
    machines = None if data.groups is None or group is None else np.unique(data.groups, return_inverse=True)[1]
    baseline = Baseline(
        edges=edges,
        tally=Tally.of(model, data.values, edges, training=True),
        confusion=confusion,
        typical=typical(sample, categorical, median=True),
        reliance=reliance(model, data.values, data.codes, workers),
        group=group,
        rows_a_group=1.0 if machines is None else len(machines) / (machines.max() + 1),
        likeness=1.0 if data.groups is None else _likeness(data),
        habits=_habits(data, machines, edges),
        death_shares=death_shares,
        counters=data.counters,
    )
    return replace(baseline, supports=usual_supports(model, data.values, data.codes, baseline, workers))


def example_row(model: DecisionModel | LogModel, baseline: Baseline, training: Dataset) -> dict[str, Any]:
    """A request that shows the model's columns: each sensor's typical reading, but never a row of `training`.

    If a training row matches it, its first number is nudged, or else its first category is one that none had.
    """
    schema = model.schema
    row = baseline.typical.astype(training.values.dtype)
    alike = np.arange(len(training.codes))
    for name, value in zip(schema.names, row, strict=True):
        alike = alike[training.values[alike, training.schema.names.index(name)] == value]
    example: dict[str, Any] = {}
    if isinstance(model, LogModel):
        example = {
            model.columns.machine: "example",
            model.columns.time: EXAMPLE_DATE if model.columns.clock.unit else 1,
        }
    for name, value in zip(schema.names, row, strict=True):
        shown = None if np.isnan(value) else schema.shown(name, value)
        example[name] = shown if shown is None or name in schema.categories else float(shown)
    if len(alike):
        numbers = [name for name in schema.names if isinstance(example[name], float)]
        example |= {name: example[name] + max(abs(example[name]), 1) * NUDGE for name in numbers[:1]} or {
            schema.names[0]: "other"
        }
    return example
