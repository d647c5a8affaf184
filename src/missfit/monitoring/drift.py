"""A new batch's counts against a model's baseline.

Every check compares two proportions by Fisher's exact test. A finding needs both an effect large enough to act on
and a p-value under its share of one error budget, so that neither small nor large batches raise false alarms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc
from scipy.stats import hypergeom

from missfit.errors import listed
from missfit.metrics.confusion import table_scores
from missfit.models.baseline import Baseline, Tally
from missfit.models.decision import DecisionModel
from missfit.monitoring.batch import Batch
from missfit.monitoring.diagnosis import DEAD_SENSOR, MISSING_SHARE, Fault
from missfit.monitoring.machines import DEAD

FALSE_ALARMS = 0.025
KINDS_OF_CHECK = 7
CHANCE = FALSE_ALARMS / KINDS_OF_CHECK
"""The risk of a false finding that each kind of check may run."""
DEAD_MACHINE, FAILURE_RATE = "dead machine", "failure rate"
MISSING_SHIFT, VALUE_SHIFT, UNFAMILIAR_RISE = 0.1, 0.15, 0.2
"""The least changes worth a finding, in the shares of gaps, of readings beyond an edge, and of unfamiliar rows."""
TAIL_ODDS, TAIL_SHIFT = 6, 0.005
"""A smaller shift of readings counts too, from this odds ratio and this change in share."""
ALARM_SHIFT, ERROR_RISE = 0.005, 0.02
"""The least changes in the shares of alarms and of wrong decisions. Their odds must also change twofold."""


@dataclass(frozen=True)
class Finding:
    """One way in which a batch differs from training. `column` is empty for a finding about the whole model."""

    kind: str
    column: str
    detail: str
    reliance: float
    """The model's on this sensor; 1 for a finding about the whole model."""
    matters: bool
    typical_then: str = ""
    typical_now: str = ""
    """The sensor's median reading in training, and in the rows that the finding is about."""
    machines: tuple[str, ...] = ()
    """Where it shows; empty if that is everywhere, or the batch names no machines."""
    extra_cost: float | None = None
    """What it is estimated to add to the batch's cost."""


class _Comparison:
    def __init__(self, baseline: Baseline, batch: Batch) -> None:
        self.then_size = baseline.rows_per_draw(baseline.rows_a_group)
        self.now_size = batch.rows_per_draw

    def __call__(
        self, then: np.ndarray, then_of: np.ndarray, now: np.ndarray, now_of: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The two shares, the odds ratio, and whether the difference is beyond chance for this many comparisons."""
        then, then_of, now, now_of = np.broadcast_arrays(then, then_of, now, now_of)
        a, m = (np.rint(count / self.then_size) for count in (then, then_of))
        b, n = (np.rint(count / self.now_size) for count in (now, now_of))
        tail = np.minimum(hypergeom.cdf(b, m + n, a + b, n), hypergeom.sf(b - 1, m + n, a + b, n))
        odds = (now + 0.5) / (now_of - now + 0.5) / ((then + 0.5) / (then_of - then + 0.5))
        real = 2 * np.nan_to_num(tail, nan=1) < CHANCE / then.size
        return then / np.maximum(then_of, 1), now / np.maximum(now_of, 1), odds, real


def gap_faults(model: DecisionModel, baseline: Baseline, batch: Batch) -> list[Fault]:
    """The sensors that are dead in `batch`, or whose missing share is not that of `baseline`."""
    old, new = baseline.tally, batch.tally
    schema = model.schema
    then, now, _, real = _Comparison(baseline, batch)(old.missing, np.array(old.rows), new.missing, np.array(new.rows))
    moved = np.abs(now - then) >= MISSING_SHIFT
    # One machine's silence is a fact, and needs no test. Only a few rows could all lack a reading by chance.
    by_chance = bdtrc(new.missing - 1, new.rows, then) >= CHANCE / len(then)
    dead = (now >= DEAD) & moved & (~by_chance | (new.missing == new.rows).all())
    absent = np.isin(schema.names, batch.absent) & (then < DEAD)
    found = []
    for at in np.flatnonzero(dead | absent | (real & moved)).tolist():
        lacking = "missing or of an unknown category" if schema.names[at] in schema.categories else "missing"
        share = f"{now[at]:.0%} {lacking}, against {then[at]:.0%} in training"
        detail = "absent from the file" if absent[at] else share
        kind = DEAD_SENSOR if dead[at] or absent[at] else MISSING_SHARE
        found.append(Fault(at, kind, detail, np.isnan(batch.values[:, at])))
    return found


def failure_wave(baseline: Baseline, batch: Batch) -> Finding | None:
    """The finding that the labels of `batch` show far more rows outside the commonest class than `baseline` had."""
    usual, found = (table.sum(axis=1) for table in (baseline.confusion, batch.confusion))
    healthy = usual.argmax()
    counts = usual.sum() - usual[healthy], usual.sum(), found.sum() - found[healthy], found.sum()
    then, now, odds, real = _Comparison(baseline, batch)(*counts)
    if not (real and odds >= 2 and now - then >= ERROR_RISE):
        return None
    detail = f"{now:.0%} of the labelled rows are outside the commonest class, against {then:.0%} in training"
    return Finding(FAILURE_RATE, "", detail, 1.0, True)


def shifts(model: DecisionModel, baseline: Baseline, batch: Batch) -> dict[int, str]:
    """By a sensor's place, how its readings in `batch` differ from those of `baseline`, if they do.

    Failing machines read differently. So in a wave of failures, a shift must show on the healthy rows too.
    """
    found = _shifts(model, baseline, batch, batch.tally)
    if not found or not failure_wave(baseline, batch):
        return found
    on_healthy = _shifts(model, baseline, batch, batch.healthy) if batch.healthy else {}
    return {at: detail for at, detail in found.items() if at in on_healthy}


def _shifts(model: DecisionModel, baseline: Baseline, batch: Batch, new: Tally) -> dict[int, str]:
    old = baseline.tally
    schema = model.schema
    present = [(side.rows - side.missing)[:, None, None] for side in (old, new)]
    then, now, odds, real = _Comparison(baseline, batch)(old.beyond, present[0], new.beyond, present[1])
    # Most of a counter's readings may be 0, so a change of unit shows only in its tail.
    gap = np.abs(now - then)
    size = np.where(real & ((gap >= VALUE_SHIFT) | ((odds >= TAIL_ODDS) & (gap >= TAIL_SHIFT))), gap, 0)
    found = {}
    for at in np.flatnonzero(size.any(axis=(1, 2))).tolist():
        edge, side = np.unravel_index(size[at].argmax(), size[at].shape)
        name = schema.names[at]
        value = schema.shown(name, baseline.edges[at, edge])
        where = f"'{value}'" if name in schema.categories else f"{('under', 'over')[side]} {value}"
        shares = f"{now[at, edge, side]:.1%} of readings are {where}, against {then[at, edge, side]:.1%}"
        found[at] = f"{shares} in training"
    return found


def model_findings(model: DecisionModel, baseline: Baseline, batch: Batch) -> list[Finding]:
    """How `batch` differs from `baseline` in what concerns no one sensor: gap patterns, machines and decisions."""
    compare = _Comparison(baseline, batch)
    old, new = baseline.tally, batch.tally
    found = list(filter(None, [failure_wave(baseline, batch)]))
    then, now, odds, real = compare(*map(np.array, (old.unfamiliar, old.rows, new.unfamiliar, new.rows)))
    if real and now - then >= UNFAMILIAR_RISE:
        detail = f"{now:.0%} of rows have gaps unlike any common in training, against {then:.0%} there"
        found.append(Finding("gap patterns", "", detail, 1.0, True))
    # No more training rows lacked every number than lacked the most reliable one.
    blank = (old.missing[~model.schema.categorical].min(initial=old.rows) + 1) / old.rows
    chance = CHANCE / batch.machine_count
    if dead := [name for name, rows in batch.silent_machines.items() if blank**rows < chance]:
        detail = f"every number is missing on {listed(sorted(dead))}"
        found.append(Finding(DEAD_MACHINE, "", detail, 1.0, True, machines=tuple(sorted(dead))))
    expected, names = baseline.confusion, model.labels.names
    watched = slice(1, None) if model.labels.binary else slice(None)
    called = expected.sum(axis=0)[watched]
    then, now, odds, real = compare(called, expected.sum(), batch.decided[watched], np.array(new.rows))
    for at in np.flatnonzero(real & (np.abs(np.log(odds)) >= np.log(2)) & (np.abs(now - then) >= ALARM_SHIFT)):
        detail = f"{now[at]:.1%} of rows are called '{names[watched][at]}', against {then[at]:.1%} in cross-validation"
        found.append(Finding("alarm rate", "", detail, 1.0, True))
    wrong = [(table.sum(axis=1) - table.diagonal(), table.sum(axis=1)) for table in (expected, batch.confusion)]
    then, now, odds, real = compare(*wrong[0], *wrong[1])
    for at in np.flatnonzero(real & (odds >= 2) & (now - then >= ERROR_RISE)):
        detail = f"{now[at]:.0%} of '{names[at]}' rows are decided wrongly, against {then[at]:.0%} in cross-validation"
        found.append(Finding("performance", "", detail, 1.0, True))
    return found


def performance(model: DecisionModel, batch: Batch) -> dict[str, float]:
    """The scores of `model` on the labelled rows of `batch`, by name. Empty if there are none."""
    if not batch.confusion.any():
        return {}
    no_alarm = model.labels.binary and not batch.confusion[:, 1].any()
    return table_scores(batch.confusion, model.costs) | ({"precision": np.nan} if no_alarm else {})
