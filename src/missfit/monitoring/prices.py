"""What sensor faults cost, estimated without labels: the model's calibrated probabilities stand in for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from missfit.data.sampling import sample_rows, thin
from missfit.metrics.scores import decide
from missfit.models.baseline import Baseline
from missfit.models.decision import DecisionModel
from missfit.monitoring.batch import Batch
from missfit.monitoring.diagnosis import MISSING_SHARE, Fault
from missfit.search.workers import Workers

PRICED_SENSORS = 40
"""Of the sensors, and of a batch's faults, so many are priced: those that the model relies on most."""
TRAINING_ROWS, BATCH_ROWS = 2_000, 10_000


def expected_cost(model: DecisionModel, proba: np.ndarray, truth: np.ndarray, weights: np.ndarray | float = 1) -> float:
    """The cost of deciding by `proba`, on rows with these `weights` whose classes have the chances `truth`."""
    decided = np.eye(proba.shape[1])[decide(proba, model.threshold)]
    return float(model.costs.of((np.nan_to_num(truth).T * weights) @ decided))


def _death_share(shared: tuple[DecisionModel, np.ndarray, np.ndarray, np.ndarray], sensor: int) -> float:
    model, values, weights, truth = shared
    values = values.copy()
    values[:, sensor] = np.nan
    dead = expected_cost(model, model.proba(values), truth, weights)
    return max(0.0, 1 - expected_cost(model, truth, truth, weights) / dead) if dead else 0.0


def death_shares(
    model: DecisionModel, values: np.ndarray, codes: np.ndarray, reliance: np.ndarray, workers: Workers
) -> np.ndarray:
    """For each sensor, the share of the cost without it that its readings save, on the training `values`."""
    rows, weights = thin(codes, TRAINING_ROWS, np.random.default_rng(0))
    sensors = np.argsort(-reliance, kind="stable")[:PRICED_SENSORS]
    shares = np.zeros(len(reliance))
    with workers.sharing((model, values[rows], weights, model.proba(values[rows]))) as pool:
        shares[sensors] = list(pool.map(_death_share, [(sensor,) for sensor in sensors]))
    return shares


@dataclass(frozen=True)
class Prices:
    """Expected costs over a whole batch."""

    by_fault: list[float | None]
    """What each fault adds; None where that is not known."""
    extra: float | None
    """What they add together."""
    total: float
    """What the batch's decisions cost as they are."""


def _mended(values: np.ndarray, faults: Sequence[Fault], rows: np.ndarray | slice) -> np.ndarray:
    """The sample's `rows`, with each fault undone if its change is known, and else with gaps in its place."""
    mended = values[rows].copy()
    for fault in faults:
        hit = fault.rows[rows]
        mended[hit, fault.sensor] = fault.change.undo(mended[hit, fault.sensor]) if fault.change else np.nan
    return mended


def prices(model: DecisionModel, baseline: Baseline, batch: Batch, faults: Sequence[Fault]) -> Prices:
    """What the `faults` cost on `batch`. They are in order of the model's reliance.

    A fault costs the decisions that differ from those on the mended rows. Where mending leaves a gap, it also costs
    what the sensor would have saved: its share, from training, of the cost without it. Sensors stand in for each other,
    so several together cost at least the rise over the cost in cross-validation.
    """
    rows = sample_rows(len(batch.values), BATCH_ROWS)
    values = batch.values[rows]
    scale = batch.tally.rows / len(values)
    mended = _mended(batch.values, faults, rows)
    truth = model.proba(mended, n_jobs=-1)
    total = expected_cost(model, model.proba(values, n_jobs=-1), truth, scale)
    if baseline.death_shares is None:
        return Prices([None] * len(faults), None, total)
    by_fault: list[float | None] = [None] * len(faults)
    lost = []
    for at, fault in enumerate(faults[:PRICED_SENSORS]):
        if model.schema.categorical[fault.sensor] and not fault.rows.any():
            continue
        hit = fault.rows[rows]
        faulty = mended[hit]
        faulty[:, fault.sensor] = values[hit, fault.sensor]
        at_best = expected_cost(model, truth[hit], truth[hit], scale)
        price = expected_cost(model, model.proba(faulty, n_jobs=-1), truth[hit], scale) - at_best
        if not fault.change:
            usual_gaps = baseline.tally.missing[fault.sensor] / baseline.tally.rows
            new = max(0.0, 1 - usual_gaps / hit.mean()) if fault.kind == MISSING_SHARE and hit.any() else 1
            lost.append(new * baseline.death_shares[fault.sensor] * at_best)
            price += lost[-1]
        by_fault[at] = max(price, 0.0)
    at_best = expected_cost(model, truth, truth, scale)
    usual = float(model.costs.of(baseline.confusion)) / baseline.confusion.sum() * batch.tally.rows
    together = max(min(sum(lost), at_best), at_best - usual if len(lost) > 1 else 0)
    return Prices(by_fault, max(total - at_best, 0) + together, total)
