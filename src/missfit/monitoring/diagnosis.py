"""From the signs that something is wrong with a sensor to which fault it is, and in which rows."""

from dataclasses import dataclass

import numpy as np

from missfit.data.markers import is_customary
from missfit.data.schema import Schema
from missfit.models.ranges import IMPROBABLE
from missfit.monitoring.distribution import Change, Distribution
from missfit.monitoring.machines import DEAD, Units

DEAD_SENSOR, MISSING_SHARE = "dead sensor", "missing share"
STUCK, MARKER, RESCALED, SHIFTED = "stuck sensor", "marker", "rescaled values", "shifted values"
MOST_MARKERS = 3
LEFT_OVER = 0.5
"""Some machines account for a shift of the whole batch if the others show at most this share of their misfit."""


@dataclass(frozen=True)
class Fault:
    """What is wrong with the sensor at the place `sensor`, in the rows of a batch's sample under the mask `rows`."""

    sensor: int
    kind: str
    detail: str
    rows: np.ndarray
    change: Change | None = None
    """What turned true readings into these, if that is known."""


@dataclass(frozen=True)
class Signs:
    """What points at one sensor. The arrays are masks over the sample's rows."""

    shift: str
    """In words, how the whole batch's readings differ from training; empty if they do not."""
    repeated: np.ndarray
    on_odd_machines: np.ndarray
    set_aside: np.ndarray


@dataclass(frozen=True)
class Sensor:
    """One numeric sensor: its `readings` in a batch's sample, and their `usual` distribution."""

    place: int
    schema: Schema
    readings: np.ndarray
    usual: Distribution
    units: Units

    @property
    def _name(self) -> str:
        return self.schema.names[self.place]

    def _share(self, rows: np.ndarray) -> str:
        share = rows.sum() / np.count_nonzero(~np.isnan(self.readings))
        return f"{share:.{0 if share >= 0.1 else 1}%} of its readings"

    def _as_repeated(self, rows: np.ndarray) -> Fault:
        distinct, counts = np.unique(self.readings[rows], return_counts=True)
        shown = [self.schema.shown(self._name, value) for value in distinct[np.argsort(-counts)[:MOST_MARKERS]]]
        values = " or ".join(shown)
        if len(distinct) > MOST_MARKERS:
            return Fault(self.place, STUCK, f"{self._share(rows)} are frozen, each machine at a value of its own", rows)
        no_readings = self.usual.is_outside(distinct) | (np.abs(distinct) > IMPROBABLE)
        if no_readings.all() and all(is_customary(float(each)) for each in shown):
            return Fault(self.place, MARKER, f"{self._share(rows)} are {values}, which loggers write for a gap", rows)
        return Fault(self.place, STUCK, f"{self._share(rows)} are frozen at {values}", rows)

    def _as_changed(self, rows: np.ndarray, change: Change) -> Fault:
        origin, unit = self.schema.scales.get(self._name, (0.0, 1.0))
        offset = change.offset * unit + origin * (1 - change.factor)
        moved = f"about {_about(abs(offset))} {'higher' if offset > 0 else 'lower'}"
        if change == Change():
            return Fault(
                self.place, SHIFTED, f"{self._share(rows)} are spread otherwise than in training", rows, change
            )
        if change.name:
            formula = f"x {change.factor:.3g} {'+' if offset > 0 else '-'} {abs(offset):.5g}"
            return Fault(
                self.place, RESCALED, f"{self._share(rows)} look converted from {change.name} ({formula})", rows, change
            )
        if change.factor == 1:
            return Fault(self.place, SHIFTED, f"{self._share(rows)} are {moved} than in training", rows, change)
        detail = f"{self._share(rows)} are about {_about(change.factor)} times those in training"
        return Fault(self.place, RESCALED, f"{detail}, and then {moved}" if change.offset else detail, rows, change)

    def _scope(self, signs: Signs) -> np.ndarray:
        """The rows of the machines that the signs point at; or all, where those leave a shift unexplained."""
        present = ~np.isnan(self.readings)
        machines = present & (signs.on_odd_machines | self.units.whole(signs.repeated))
        others = present & ~machines
        if not machines.any() or not others.any():
            return present
        there, elsewhere = (self.usual.misfit(self.readings[rows]) for rows in (machines, others))
        return present if signs.shift and elsewhere > LEFT_OVER * there else machines

    def _few_values(self, rows: np.ndarray, most: int, share: float = DEAD) -> np.ndarray:
        """Those of the `rows` that repeat one of the `most` commonest readings, if they make up `share` of them."""
        distinct, counts = np.unique(self.readings[rows], return_counts=True)
        commonest = np.argsort(-counts)[:most]
        found = rows & np.isin(self.readings, distinct[commonest][counts[commonest] > 1])
        return found & (found.sum() >= share * rows.sum())

    def _explained(self, rows: np.ndarray) -> Change | None:
        change = self.usual.best_change(self.readings[rows])
        return change if self.usual.explains(change, self.readings[rows]) else None

    def _in_whole_scope(self, scope: np.ndarray, signs: Signs) -> Fault | None:
        """A fault in all of the scope's rows. A sensor that mostly reads one value anyway must have no other."""
        if (frozen := self._few_values(scope, 1, 1.0 if self.usual.is_mostly_one_value else DEAD)).any():
            return self._as_repeated(frozen)
        may_have_moved = self.usual.is_mostly_one_value or signs.repeated.sum() < DEAD * scope.sum()
        if may_have_moved and (change := self._explained(scope)):
            return self._as_changed(scope, change)
        return None

    def _in_some_rows(self, signs: Signs) -> Fault | None:
        """A fault in the rows that repeat a reading, or whose readings the model sets aside."""
        if signs.repeated.any():
            return self._as_repeated(signs.repeated)
        if (repeated := self._few_values(signs.set_aside, MOST_MARKERS)).any():
            return self._as_repeated(repeated)
        if signs.on_odd_machines.any() or not signs.set_aside.any():
            return None
        if (change := self._explained(signs.set_aside)) and change.factor != 1:
            return self._as_changed(signs.set_aside, change)
        detail = f"{self._share(signs.set_aside)} are out of range or at odds with the other sensors"
        return None if signs.shift else Fault(self.place, SHIFTED, detail, signs.set_aside)

    def diagnose(self, signs: Signs) -> Fault:
        """The fault that accounts for the `signs`. Where none does so fully, the nearest change of scale or level."""
        scope = self._scope(signs)
        if not scope.any():
            return Fault(self.place, SHIFTED, signs.shift, scope)
        if fault := self._in_whole_scope(scope, signs) or self._in_some_rows(signs):
            return fault
        change = self.usual.best_change(self.readings[scope])
        if signs.on_odd_machines.any() or change.factor != 1:
            return self._as_changed(scope, change)
        return Fault(self.place, SHIFTED, signs.shift, scope, change)


def _about(number: float) -> str:
    """With two significant digits."""
    return f"{float(f'{number:.2g}'):,.12g}"
