"""The outage test: what a model's decisions cost when readings are lost or false, and when each sensor dies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.sampling import thin
from missfit.errors import listed
from missfit.metrics.confusion import confusion, table_scores
from missfit.metrics.objective import blurred_table
from missfit.metrics.scores import decide
from missfit.missingness.damage import MECHANISMS, damage
from missfit.missingness.faults import FALSE_SHARE, FAULTS, Falsifier
from missfit.models.decision import DecisionModel
from missfit.search.workers import Workers

LEVELS = (10, 20, 30, 40, 50)
LOSSES = {"cells": "cells", "columns": "sensors"}
"""The kinds of damage that leave gaps, with their mechanisms."""
KINDS = (*LOSSES, "false")
CURVE_CELLS, FEWEST_CURVE_ROWS = 1_100_000, 2_000
"""About so many cells are scored for a point of a curve, in a sample that may have at least so many rows."""
SENSOR_CELLS, FEWEST_SENSOR_ROWS = 50_000_000, 200
"""The same for the losses of all sensors together."""
FEWEST_MASKS, MOST_MASKS = 2, 8
MOST_LISTED = 1_000


@dataclass(frozen=True)
class OutageSample:
    """A model, and rows that each stand for `weights` test rows."""

    model: DecisionModel
    values: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    falsifier: Falsifier

    @classmethod
    def of(cls, model: DecisionModel, test: Dataset, most: int, seed: int) -> OutageSample:
        """`model` with a sample of about `most` rows of `test`, which spares the rare classes."""
        rows, weights = thin(test.codes, most, np.random.default_rng(seed))
        return cls(
            model, test.values[rows], test.codes[rows], weights, Falsifier.of(test.values, ~model.schema.categorical)
        )

    def _scores(self, values: np.ndarray) -> dict[str, float]:
        decided = decide(self.model.proba(values), self.model.threshold)
        table = confusion(self.codes, decided, len(self.model.labels.names), self.weights)
        scores = table_scores(table, self.model.costs)
        return {name: scores[name] for name in ("cost", "mcc", "recall")}

    def under(self, kind: str, level: int, seed: tuple[int, ...]) -> dict[str, float]:
        """Cost, MCC and recall, by name, once `level` percent of the readings have met one of KINDS."""
        rng = np.random.default_rng(seed)
        if kind in LOSSES:
            return self._scores(damage(self.values, MECHANISMS[LOSSES[kind]], level / 100, rng))
        return self._scores(self.falsifier(self.values, level / 100, rng))

    def with_fault(self, fault: str, seed: tuple[int, ...]) -> dict[str, float]:
        """The cost once FALSE_SHARE of the readings have this `fault`, that with gaps instead, and the share found."""
        rng = np.random.default_rng(seed)
        hit = self.falsifier.cells(self.values, FALSE_SHARE, rng)
        false = self.values.copy()
        false[hit] = self.falsifier.readings(self.values[hit], np.nonzero(hit)[1], fault, rng)
        changed = hit & (false != self.values)
        found = self.model.checked(false).suspect & changed
        return {
            "cost": self._scores(false)["cost"],
            "cost_as_gaps": self._scores(np.where(hit, np.nan, self.values))["cost"],
            "set_aside": self.weights @ found.sum(axis=1) / max(self.weights @ changed.sum(axis=1), 1),
        }

    def without(self, columns: np.ndarray) -> np.ndarray:
        """Rows x classes: the model's probabilities when the sensors at `columns` are dead."""
        values = self.values.copy()
        values[:, columns] = np.nan
        return self.model.proba(values)


def _curve_sample(model: DecisionModel, test: Dataset, seed: int) -> tuple[OutageSample, int]:
    """The rows for a point of a curve, and how many masks they get."""
    rows = OutageSample.of(model, test, max(FEWEST_CURVE_ROWS, CURVE_CELLS // test.values.shape[1]), seed)
    return rows, int(np.clip(CURVE_CELLS // rows.values.size, FEWEST_MASKS, MOST_MASKS))


def fault_costs(model: DecisionModel, test: Dataset, workers: Workers, seed: int) -> pd.DataFrame:
    """By `fault`, the figures of `OutageSample.with_fault`, as the mean over masks that all faults share."""
    rows, masks = _curve_sample(model, test, seed)
    tasks = [(fault, (seed, len(KINDS), mask)) for fault in FAULTS for mask in range(masks // FEWEST_MASKS)]
    with workers.sharing(rows) as pool:
        costs = pd.DataFrame(pool.map(OutageSample.with_fault, tasks))
    return costs.assign(fault=[fault for fault, _ in tasks]).groupby("fault", as_index=False, sort=False).mean()


def outage_curves(model: DecisionModel, test: Dataset, workers: Workers, seed: int) -> pd.DataFrame:
    """Cost, MCC and recall by `kind` and `percent`, as the mean over several masks. Large test sets are sampled."""
    rows, masks = _curve_sample(model, test, seed)
    tasks = [
        (kind, level, (seed, at, level, mask))
        for at, kind in enumerate(KINDS)
        for level in (0, *LEVELS)
        for mask in range(masks if level else 1)
    ]
    with workers.sharing(rows) as pool:
        scores = pd.DataFrame(pool.map(OutageSample.under, tasks))
    scores[["kind", "percent"]] = [task[:2] for task in tasks]
    return scores.astype({"percent": int}).groupby(["kind", "percent"], as_index=False).mean()


def sensor_losses(
    model: DecisionModel, test: Dataset, blocks: list[np.ndarray], workers: Workers, seed: int
) -> pd.DataFrame:
    """What losing each sensor, and each block, adds to the test cost; dearest first.

    `extra_cost` is counted on blurred decisions, since `counted_cost` moves by whole misses and is mostly ties.
    """
    names = model.schema.names
    rows = OutageSample.of(model, test, max(FEWEST_SENSOR_ROWS, SENSOR_CELLS // len(names) ** 2), seed)
    lost = [np.arange(0), *np.arange(len(names))[:, None], *blocks]
    with workers.sharing(rows) as pool:
        answers = list(pool.map(OutageSample.without, [(columns,) for columns in lost]))
    decided = np.array([decide(proba, model.threshold) for proba in answers])
    blurred = model.costs.of(np.array([blurred_table(rows.codes, p, model.threshold, rows.weights) for p in answers]))
    tables = [confusion(rows.codes, each, len(model.labels.names), rows.weights) for each in decided]
    counted = model.costs.of(np.array(tables))
    table = {
        "lost": [listed((names[at] for at in columns), MOST_LISTED) for columns in lost],
        "sensors": [len(columns) for columns in lost],
        "extra_cost": blurred - blurred[0],
        "counted_cost": counted - counted[0],
        "decisions_changed": (decided != decided[0]) @ rows.weights / rows.weights.sum(),
    }
    return pd.DataFrame(table).iloc[1:].sort_values("extra_cost", ascending=False, kind="stable")
