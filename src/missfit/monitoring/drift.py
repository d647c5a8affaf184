"""A new batch against a model's baseline.

Every check compares two proportions by Fisher's exact test. A finding needs both an effect large enough to act on
and a p-value under its share of one error budget, so that neither small nor large batches raise false alarms.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import bdtrc
from scipy.stats import hypergeom

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.errors import listed
from missfit.metrics.confusion import table_scores
from missfit.models.baseline import Baseline, Tally, value_edges
from missfit.models.decision import DecisionModel
from missfit.monitoring.reasons import reliance
from missfit.search.workers import Workers
from missfit.treatments.matrix import typical

FALSE_ALARMS = 0.025
KINDS_OF_CHECK = 5
DEAD = 0.95
"""The missing share from which a sensor is dead."""
FEWEST_TO_JUDGE = 30
SURVEYED_ROWS = 20_000
NEGLIGIBLE = 0.1
"""A sensor with under this share of the average sensor's reliance cannot make drift matter."""
BASELINE_ROWS = 100_000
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


@dataclass(frozen=True)
class Batch:
    """The counts over a file of new rows that the checks need."""

    tally: Tally
    decided: np.ndarray
    """Rows for each predicted class."""
    confusion: np.ndarray
    """Of the rows that have a label."""
    rows_a_group: float
    absent: tuple[str, ...] = ()
    """The model's columns that the file lacks."""
    silent_machines: Mapping[str, int] = field(default_factory=dict)
    """Those whose every number is missing in every row, with their rows."""

    def too_small(self, baseline: Baseline) -> bool:
        """Whether anything short of a dead sensor could pass unseen."""
        return self.tally.rows / baseline.rows_per_draw(self.rows_a_group) < FEWEST_TO_JUDGE


def _likeness(data: Dataset) -> float:
    """The share of variance that lies between machines, in the sensor, gap or label in which it is highest."""
    rows = data.take(np.arange(len(data.codes))[sample_rows(len(data.codes), SURVEYED_ROWS)])
    traits = pd.DataFrame(np.c_[pd.DataFrame(rows.values).rank(), np.isnan(rows.values), rows.codes])
    within = traits.groupby(rows.groups).var().mean()
    return float(np.nan_to_num((1 - within / traits.var()).clip(0, 1).max(), nan=1))


def baseline_of(
    model: DecisionModel, training: Dataset, confusion: np.ndarray, group: str | None, workers: Workers
) -> Baseline:
    """The baseline of `model` on its `training` rows.

    `confusion` is its out-of-fold table, and `group` the column that names machines, if there is one.
    """
    data = training.select(model.schema.names)
    sample = data.values[sample_rows(len(data.codes), BASELINE_ROWS)]
    categorical = data.schema.categorical
    edges = value_edges(sample, categorical)
    return Baseline(
        edges=edges,
        tally=Tally.of(model, data.values, edges),
        confusion=confusion,
        typical=typical(sample, categorical, median=True),
        reliance=reliance(model, data.values, data.codes, workers),
        group=group,
        rows_a_group=1.0 if data.groups is None or group is None else len(data.groups) / len(np.unique(data.groups)),
        likeness=1.0 if data.groups is None else _likeness(data),
    )


class _Comparison:
    def __init__(self, baseline: Baseline, batch: Batch) -> None:
        self.then_size, self.now_size = map(baseline.rows_per_draw, (baseline.rows_a_group, batch.rows_a_group))

    def __call__(
        self, then: np.ndarray, then_of: np.ndarray, now: np.ndarray, now_of: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The two shares, the odds ratio, and whether the difference is beyond chance for this many comparisons."""
        then, then_of, now, now_of = np.broadcast_arrays(then, then_of, now, now_of)
        a, m = (np.rint(count / self.then_size) for count in (then, then_of))
        b, n = (np.rint(count / self.now_size) for count in (now, now_of))
        tail = np.minimum(hypergeom.cdf(b, m + n, a + b, n), hypergeom.sf(b - 1, m + n, a + b, n))
        odds = (now + 0.5) / (now_of - now + 0.5) / ((then + 0.5) / (then_of - then + 0.5))
        real = 2 * np.nan_to_num(tail, nan=1) < FALSE_ALARMS / KINDS_OF_CHECK / then.size
        return then / np.maximum(then_of, 1), now / np.maximum(now_of, 1), odds, real


def _sensor_findings(model: DecisionModel, baseline: Baseline, batch: Batch) -> list[Finding]:
    compare = _Comparison(baseline, batch)
    old, new = baseline.tally, batch.tally
    schema = model.schema
    found = []

    def add(kind: str, at: np.integer, detail: str) -> None:
        share = float(baseline.reliance[at])
        found.append(Finding(kind, schema.names[at], detail, share, share >= NEGLIGIBLE / len(schema.names)))

    then, now, _, real = compare(old.missing, np.array(old.rows), new.missing, np.array(new.rows))
    moved = np.abs(now - then) >= MISSING_SHIFT
    # One machine's silence is a fact, and needs no test. Only a few rows could all lack a reading by chance.
    by_chance = bdtrc(new.missing - 1, new.rows, then) >= FALSE_ALARMS / KINDS_OF_CHECK / len(then)
    dead = (now >= DEAD) & moved & (~by_chance | (new.missing == new.rows).all())
    absent = np.isin(schema.names, batch.absent) & (then < DEAD)
    for at in np.flatnonzero(dead | absent | (real & moved)):
        lacking = "missing or of an unknown category" if schema.names[at] in schema.categories else "missing"
        share = f"{now[at]:.0%} {lacking}, against {then[at]:.0%} in training"
        detail = "absent from the file" if absent[at] else share
        add("dead sensor" if dead[at] or absent[at] else "missing share", at, detail)
    present = [(side.rows - side.missing)[:, None, None] for side in (old, new)]
    then, now, odds, real = compare(old.beyond, present[0], new.beyond, present[1])
    # Most of a counter's readings may be 0, so a change of unit shows only in its tail.
    gap = np.abs(now - then)
    size = np.where(real & ((gap >= VALUE_SHIFT) | ((odds >= TAIL_ODDS) & (gap >= TAIL_SHIFT))), gap, 0)
    for at in np.flatnonzero(size.any(axis=(1, 2))):
        edge, side = np.unravel_index(size[at].argmax(), size[at].shape)
        name = schema.names[at]
        value = schema.shown(name, baseline.edges[at, edge])
        where = f"'{value}'" if name in schema.categories else f"{('under', 'over')[side]} {value}"
        detail = f"{now[at, edge, side]:.1%} of readings are {where}, against {then[at, edge, side]:.1%} in training"
        add("shifted values", at, detail)
    return found


def _model_findings(model: DecisionModel, baseline: Baseline, batch: Batch) -> list[Finding]:
    compare = _Comparison(baseline, batch)
    old, new = baseline.tally, batch.tally
    found = []
    then, now, odds, real = compare(*map(np.array, (old.unfamiliar, old.rows, new.unfamiliar, new.rows)))
    if real and now - then >= UNFAMILIAR_RISE:
        detail = f"{now:.0%} of rows have gaps unlike any common in training, against {then:.0%} there"
        found.append(Finding("gap patterns", "", detail, 1.0, True))
    # No more training rows lacked every number than lacked the most reliable one.
    blank = (old.missing[~model.schema.categorical].min(initial=old.rows) + 1) / old.rows
    chance = FALSE_ALARMS / KINDS_OF_CHECK / (new.rows / batch.rows_a_group)
    if dead := [name for name, rows in batch.silent_machines.items() if blank**rows < chance]:
        found.append(Finding("dead machine", "", f"every number is missing on {listed(sorted(dead))}", 1.0, True))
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


def findings(model: DecisionModel, baseline: Baseline, batch: Batch) -> list[Finding]:
    """How `batch` differs from `baseline`.

    Sensors come first, by how much `model` relies on them, since they are the causes; then their effects.
    """
    sensors = sorted(_sensor_findings(model, baseline, batch), key=lambda finding: -finding.reliance)
    return sensors + _model_findings(model, baseline, batch)


def performance(model: DecisionModel, batch: Batch) -> dict[str, float]:
    """The scores of `model` on the labelled rows of `batch`, by name. Empty if there are none."""
    return table_scores(batch.confusion, model.costs) if batch.confusion.any() else {}
