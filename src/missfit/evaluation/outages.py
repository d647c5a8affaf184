"""The outage test: what a model's decisions cost when readings are lost or false, and when each sensor dies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.sampling import thin, thin_by_risk
from missfit.data.timeline import Timeline
from missfit.errors import listed
from missfit.metrics.alarms import Occasions
from missfit.metrics.confusion import confusion, table_scores
from missfit.metrics.objective import BLUR, blurred_decisions
from missfit.metrics.scores import decide, log_odds
from missfit.missingness.damage import damage, random_cells
from missfit.missingness.faults import FALSE_SHARE, FAULTS, Falsifier
from missfit.missingness.patterns import sensors_to_try
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.search.workers import Workers

LEVELS = (10, 20, 30, 40, 50)
KINDS = ("cells", "columns", "false")
"""Of damage: lost cells, dead sensors and false readings."""
CURVE_CELLS, FEWEST_CURVE_ROWS = 1_100_000, 2_000
"""About so many cells are scored for a point of a curve, in a sample that may have at least so many rows."""
CELLS_SAVED = 3
"""A table's sample can be so many times smaller than a log's, which has whole lives and cannot go by a row's risk."""
SENSOR_CELLS, FEWEST_SENSOR_ROWS = 16_000_000, 200
"""About so many are scored for the losses of all sensors together."""
FEWEST_MASKS, MOST_MASKS = 2, 8
MOST_SCREENED, SPARED_SHARE = 100_000, 0.7
"""Up to so many test rows are sampled by their risk, if failures and alarms fill at most this share of the sample."""
MOST_LISTED = 1_000
FEWEST_LIVES = 4
"""A sample of a log has at least so many lives that fail, and so many that do not."""
BLURRED_QUANTILES = np.arange(0.05, 1, 0.1)


def _dead_in_turn(width: int, share: float, seed: tuple[int, ...]) -> np.ndarray:
    """The mask of `share` of so many columns, for the draw that ends `seed`. Over the draws, each dies as often."""
    *others, draw = seed
    order = np.random.default_rng(others).permutation(width)
    first, last = (int(share * width * each + 0.5) for each in (draw, draw + 1))
    return np.isin(np.arange(width), order[np.arange(first, last) % width])


@dataclass(frozen=True)
class OutageSample:
    """A model, and rows that each stand for `weights` test rows."""

    model: Any
    values: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    falsifier: Falsifier

    def _proba(self, values: np.ndarray) -> np.ndarray:
        return self.model.proba(values)

    def _suspect(self, values: np.ndarray) -> np.ndarray:
        return self.model.checked(values).suspect

    def table(self, proba: np.ndarray) -> np.ndarray:
        """The confusion table of the model's decisions on `proba` (rows x classes)."""
        return confusion(self.codes, decide(proba, self.model.threshold), proba.shape[1], self.weights)

    @property
    def cases(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The class, the weight and the independent unit of each thing that is decided."""
        return self.codes, self.weights, self.units

    def blurred(self, proba: np.ndarray) -> np.ndarray:
        """Cases x classes: each one's share in each decision, from `proba` (rows x classes)."""
        return blurred_decisions(proba, self.model.threshold)

    def _scores(self, values: np.ndarray) -> dict[str, float]:
        scores = table_scores(self.table(self._proba(values)), self.model.costs)
        return {name: scores[name] for name in ("cost", "mcc", "recall")}

    def under(self, kind: str, level: int, seed: tuple[int, ...]) -> dict[str, float]:
        """Cost, MCC and recall, by name, once `level` percent of the readings have met one of KINDS."""
        rng = np.random.default_rng(seed)
        if kind == "columns":
            return self._scores(np.where(_dead_in_turn(self.values.shape[1], level / 100, seed), np.nan, self.values))
        if kind == "cells":
            return self._scores(damage(self.values, random_cells, level / 100, rng))
        return self._scores(self.falsifier(self.values, level / 100, rng))

    def with_fault(self, fault: str, seed: tuple[int, ...]) -> dict[str, float]:
        """The cost once FALSE_SHARE of the readings have this `fault`, that with gaps instead, and the share found."""
        rng = np.random.default_rng(seed)
        hit = self.falsifier.cells(self.values, FALSE_SHARE, rng)
        false = self.values.copy()
        false[hit] = self.falsifier.readings(self.values[hit], np.nonzero(hit)[1], fault, rng)
        changed = hit & (false != self.values)
        found = self._suspect(false) & changed
        return {
            "cost": self._scores(false)["cost"],
            "cost_as_gaps": self._scores(np.where(hit, np.nan, self.values))["cost"],
            "set_aside": self.weights @ found.sum(axis=1) / max(self.weights @ changed.sum(axis=1), 1),
        }

    def without(self, columns: np.ndarray) -> np.ndarray:
        """Rows x classes: the model's probabilities when the sensors at `columns` are dead."""
        values = self.values.copy()
        values[:, columns] = np.nan
        return self._proba(values)


@dataclass(frozen=True)
class LogSample(OutageSample):
    """Whole lives of a log, whose costs are by event. A row of weight 0 is only history, but is damaged too."""

    timeline: Timeline
    occasions: Occasions

    def _proba(self, values: np.ndarray) -> np.ndarray:
        return self.model.proba(values, self.timeline)

    def _suspect(self, values: np.ndarray) -> np.ndarray:
        suspect = np.empty(values.shape, bool)
        for rows, trace in replace(self.model.tracer, trends=None, index=None)(values, self.timeline):
            suspect[rows] = trace.checked.suspect
        return suspect

    def _flagged(self, proba: np.ndarray, shift: float = 0) -> np.ndarray:
        return log_odds(proba[self.weights > 0, 1]) >= log_odds(self.model.threshold) + shift

    def table(self, proba: np.ndarray) -> np.ndarray:
        """The confusion table of the occasions, when the rows have `proba` (rows x 2)."""
        return self.occasions.table(self._flagged(proba), self.weights[self.weights > 0])

    @property
    def cases(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those of the occasions."""
        rows = np.flatnonzero(self.weights > 0)[self.occasions.rows]
        return self.occasions.codes, self.weights[rows], self.units[rows]

    def blurred(self, proba: np.ndarray) -> np.ndarray:
        """The mean decision over thresholds that are spread as blurred decisions on rows are."""
        shifts = BLUR * log_odds(BLURRED_QUANTILES)
        return np.eye(2)[[self.occasions.decided(self._flagged(proba, shift)) for shift in shifts]].mean(axis=0)


def _sampled_rows(model: Any, test: Dataset, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """As `thin`. If they are few, all failures and alarms stay, so that the undamaged cost is that of the test."""
    if len(test.codes) <= most or len(test.codes) > MOST_SCREENED or not model.labels.binary:
        return thin(test.codes, most, rng)
    proba = model.proba(test.values)
    spared = (test.codes == 1) | (decide(proba, model.threshold) == 1)
    if spared.sum() > SPARED_SHARE * most:
        return thin(test.codes, most, rng)
    return thin_by_risk(spared, proba[:, 1], most, rng)


def _sample(model: DecisionModel | LogModel, test: Dataset, most: int, seed: int) -> OutageSample:
    """`model` with about `most` rows of `test`, among which the failures are spared."""
    rng = np.random.default_rng(seed)
    falsifier = Falsifier.of(test.values, ~model.schema.categorical)
    units = np.arange(len(test.codes)) if test.units is None else test.units
    if test.lives is None:
        rows, weights = _sampled_rows(model, test, most, rng)
        return OutageSample(model, test.values[rows], test.codes[rows], weights, units[rows], falsifier)
    stands_for = test.lives.sample(most, FEWEST_LIVES, rng)
    rows = stands_for > 0
    lives, weights = test.lives.take(rows), (stands_for * test.table_weights)[rows]
    occasions = Occasions(lives.take(weights > 0))
    return LogSample(
        model, test.values[rows], test.codes[rows], weights, units[rows], falsifier, lives.timeline, occasions
    )


def _curve_sample(model: DecisionModel | LogModel, test: Dataset, seed: int) -> tuple[OutageSample, int]:
    """The rows for a point of a curve, and how many masks they get."""
    cells = CURVE_CELLS if test.lives else CURVE_CELLS // CELLS_SAVED
    rows = _sample(model, test, max(FEWEST_CURVE_ROWS, cells // test.values.shape[1]), seed)
    return rows, int(np.clip(cells // rows.values.size, FEWEST_MASKS, MOST_MASKS))


def fault_costs(model: DecisionModel | LogModel, test: Dataset, workers: Workers, seed: int) -> pd.DataFrame:
    """By `fault`, the figures of `OutageSample.with_fault`, as the mean over masks that all faults share."""
    rows, masks = _curve_sample(model, test, seed)
    tasks = [(fault, (seed, len(KINDS), mask)) for fault in FAULTS for mask in range(masks // FEWEST_MASKS)]
    with workers.sharing(rows) as pool:
        costs = pd.DataFrame(pool.map(OutageSample.with_fault, tasks))
    return costs.assign(fault=[fault for fault, _ in tasks]).groupby("fault", as_index=False, sort=False).mean()


def outage_curves(model: DecisionModel | LogModel, test: Dataset, workers: Workers, seed: int) -> pd.DataFrame:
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
    model: DecisionModel | LogModel,
    test: Dataset,
    blocks: list[np.ndarray],
    reliance: np.ndarray,
    workers: Workers,
    seed: int,
) -> pd.DataFrame:
    """What losing each sensor, and each block, adds to the test cost; dearest first.

    `extra_cost` is counted on blurred decisions, since `counted_cost` moves by whole misses and is mostly ties. Its
    `standard_error` counts independent units. `alarms_moved` is the blurred decisions that change, over the alarms.
    The model's `reliance` on each sensor is passed on, as a multiple of the mean.
    """
    names = model.schema.names
    rows = _sample(model, test, max(FEWEST_SENSOR_ROWS, SENSOR_CELLS // len(names) ** 2), seed)
    lost = [np.arange(0), *sensors_to_try(reliance), *blocks]
    with workers.sharing(rows) as pool:
        answers = list(pool.map(OutageSample.without, [(columns,) for columns in lost]))
    decided = np.array([decide(proba, model.threshold) for proba in answers])
    codes, weights, units = rows.cases
    classes = np.eye(len(model.labels.names))
    prices = np.array([[model.costs.of(np.outer(true, answer)) for answer in classes] for true in classes])[codes]
    usual = rows.blurred(answers[0])
    alarms = weights @ usual[:, 1] if model.labels.binary else weights.sum()
    units = np.unique(units, return_inverse=True)[1]
    extra, errors, moved = np.zeros((3, len(answers)))
    for at, proba in enumerate(answers):
        change = rows.blurred(proba) - usual
        by_unit = np.bincount(units, weights * (change * prices).sum(axis=1))
        extra[at], errors[at] = by_unit.sum(), by_unit.std() * np.sqrt(len(by_unit))
        moved[at] = weights @ np.abs(change).sum(axis=1) / 2 / max(alarms, 1)
    counted = model.costs.of(np.array([rows.table(proba) for proba in answers]))
    table = {
        "lost": [listed((names[at] for at in columns), MOST_LISTED) for columns in lost],
        "sensors": [len(columns) for columns in lost],
        "extra_cost": extra,
        "standard_error": errors,
        "counted_cost": counted - counted[0],
        "decisions_changed": (decided != decided[0]) @ rows.weights / rows.weights.sum(),
        "alarms_moved": moved,
        "reliance": [reliance[columns].sum() * len(names) for columns in lost],
    }
    return pd.DataFrame(table).iloc[1:].sort_values("extra_cost", ascending=False, kind="stable")
