"""What sensor faults cost, estimated without labels: the model's calibrated probabilities stand in for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from missfit.data.sampling import sample_rows
from missfit.metrics.confusion import expected_cost
from missfit.metrics.scores import decide
from missfit.models.baseline import Baseline
from missfit.models.decision import DecisionModel
from missfit.monitoring.batch import Batch
from missfit.monitoring.diagnosis import MISSING_SHARE, Fault

MOST_PRICED = 40
"""So many of a batch's faults are priced: those of the sensors that the model relies on most."""
PRICED_ROWS = 10_000
TRUSTED_MENDING = 1.5
"""Undoing a change is not trusted if it moves a class's mean probability by this factor from where gaps leave it."""


@dataclass(frozen=True)
class Prices:
    """Expected costs over a whole batch."""

    by_fault: list[float | None]
    """What each fault adds; None where that is not known."""
    extra: float | None
    """What they add together."""
    total: float
    """What the batch's decisions cost as they are."""


def _mended(values: np.ndarray, faults: Sequence[Fault]) -> np.ndarray:
    """`values` with each fault undone if its change is known, and else with gaps in its place."""
    mended = values.copy()
    for fault in faults:
        readings = mended[fault.rows, fault.sensor]
        mended[fault.rows, fault.sensor] = fault.change.undo(readings) if fault.change else np.nan
    return mended


def _with_trusted_change(model: DecisionModel, values: np.ndarray, fault: Fault) -> Fault:
    """A change is known only roughly, and a model that sets sensors against each other may need it exactly."""
    if not fault.change or not fault.rows.any():
        return fault
    blank = replace(fault, change=None)
    undone, gaps = (model.proba(_mended(values, [each])[fault.rows], n_jobs=-1).mean(axis=0) for each in (fault, blank))
    return blank if (np.maximum(undone, gaps) > TRUSTED_MENDING * np.minimum(undone, gaps)).any() else fault


def _new_share(fault: Fault, baseline: Baseline) -> float:
    """The share of the fault's rows that would have had a reading."""
    if fault.kind != MISSING_SHARE or not fault.rows.any():
        return 1.0
    return max(0.0, 1 - baseline.tally.missing[fault.sensor] / baseline.tally.rows / fault.rows.mean())


def prices(model: DecisionModel, baseline: Baseline, batch: Batch, faults: Sequence[Fault]) -> Prices:
    """What the `faults` cost on `batch`. They are in order of the model's reliance.

    A fault costs the decisions that differ from those on the mended rows. Where mending leaves a gap, it also costs
    what the sensor's death did in cross-validation. Sensors stand in for each other, so several deaths together cost
    at least the rise over the cross-validated cost.
    """
    rows = sample_rows(len(batch.values), PRICED_ROWS)
    values = batch.values[rows]
    faults = [replace(fault, rows=fault.rows[rows]) for fault in faults]
    faults[:MOST_PRICED] = [_with_trusted_change(model, values, fault) for fault in faults[:MOST_PRICED]]
    mended = _mended(values, faults)
    truth = model.proba(mended, n_jobs=-1)

    def cost(proba: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
        return expected_cost(decide(proba, model.threshold), truth[among], model.costs, batch.tally.rows / len(values))

    total = cost(model.proba(values, n_jobs=-1))
    by_fault: list[float | None] = [None] * len(faults)
    if baseline.death_shares is None:
        return Prices(by_fault, None, total)
    deaths = []
    for at, fault in enumerate(faults[:MOST_PRICED]):
        if model.schema.categorical[fault.sensor] and not fault.rows.any():
            continue
        faulty = mended[fault.rows]
        faulty[:, fault.sensor] = values[fault.rows, fault.sensor]
        at_best = cost(truth[fault.rows], fault.rows)
        price = cost(model.proba(faulty, n_jobs=-1), fault.rows) - at_best
        if not fault.change:
            deaths.append(_new_share(fault, baseline) * baseline.death_shares[fault.sensor] * at_best)
            price += deaths[-1]
        by_fault[at] = max(price, 0.0)
    usual = float(model.costs.of(baseline.confusion)) / baseline.confusion.sum() * batch.tally.rows
    together = max(sum(deaths), cost(truth) - usual if len(deaths) > 1 else 0)
    extra = max(total - cost(truth), 0) + together
    return Prices(by_fault, extra, max(total, extra))
