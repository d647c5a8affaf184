"""From the signs that something is wrong with a sensor to which fault it is, and in which rows."""

from dataclasses import dataclass

import numpy as np

from missfit.data.markers import is_customary
from missfit.data.schema import Schema
from missfit.monitoring.distribution import Change, Distribution
from missfit.monitoring.machines import DEAD, Units

DEAD_SENSOR, MISSING_SHARE = "dead sensor", "missing share"
STUCK, MARKER, RESCALED, SHIFTED = "stuck sensor", "marker", "rescaled values", "shifted values"
MOST_MARKERS = 3
LEFT_OVER = 0.5
"""Some machines account for a shift of the whole batch if the others show at most this share of it."""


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
        if self.usual.is_outside(distinct).all() and all(is_customary(float(each)) for each in shown):
            return Fault(self.place, MARKER, f"{self._share(rows)} are {values}, which loggers write for a gap", rows)
        return Fault(self.place, STUCK, f"{self._share(rows)} are frozen at {values}", rows)

    def _as_changed(self, rows: np.ndarray, change: Change) -> Fault:
        origin, unit = self.schema.scales.get(self._name, (0.0, 1.0))
        offset = change.offset * unit + origin * (1 - change.factor)
        moved = f"about {_about(abs(offset))} {'higher' if offset > 0 else 'lower'}"
        if change.factor == 1:
            return Fault(self.place, SHIFTED, f"{self._share(rows)} are {moved} than in training", rows, change)
        detail = f"{self._share(rows)} are about {_about(change.factor)} times those in training"
        return Fault(self.place, RESCALED, f"{detail}, and then {moved}" if change.offset else detail, rows, change)

    def _holds_few_values(self, rows: np.ndarray, most: int) -> bool:
        counts = np.sort(np.unique(self.readings[rows], return_counts=True)[1])
        return bool(counts[-most:].sum() >= DEAD * counts.sum() and counts[-1] > 1)

    def _scope(self, signs: Signs) -> np.ndarray:
        """The rows of the machines that the signs point at; or all, where those leave a shift unexplained."""
        present = ~np.isnan(self.readings)
        machines = present & (signs.on_odd_machines | self.units.whole(signs.repeated))
        others = present & ~machines
        if not machines.any() or not others.any():
            return present
        whole = self.usual.misfit(self.readings[present])
        return present if signs.shift and self.usual.misfit(self.readings[others]) > LEFT_OVER * whole else machines

    def _frozen(self, scope: np.ndarray) -> np.ndarray:
        """The rows that hold the one value, if the scope has little else and training had more."""
        distinct, counts = np.unique(self.readings[scope], return_counts=True)
        value = distinct[counts.argmax()]
        was_mostly_one = self.usual.quantiles[2] == self.usual.quantiles[-3]
        return scope & (self.readings == value) & (counts.max() >= (1 if was_mostly_one else DEAD) * counts.sum())

    def diagnose(self, signs: Signs) -> Fault:
        """The fault that accounts for the `signs`."""
        scope = self._scope(signs)
        if not scope.any():
            return Fault(self.place, SHIFTED, signs.shift, scope)
        if (frozen := self._frozen(scope)).sum() > 1:
            return self._as_repeated(frozen)
        change = self.usual.best_change(self.readings[scope])
        all_repeated = signs.repeated.sum() >= DEAD * scope.sum()
        if not all_repeated and self.usual.explains(change, self.readings[scope]):
            return self._as_changed(scope, change)
        if signs.repeated.any():
            return self._as_repeated(signs.repeated)
        if signs.set_aside.any() and self._holds_few_values(signs.set_aside, MOST_MARKERS):
            return self._as_repeated(signs.set_aside & self._among_commonest(signs.set_aside))
        if signs.set_aside.any() and not signs.on_odd_machines.any():
            own = self.usual.best_change(self.readings[signs.set_aside])
            if own.factor != 1 and self.usual.explains(own, self.readings[signs.set_aside]):
                return self._as_changed(signs.set_aside, own)
            if not signs.shift:
                detail = f"{self._share(signs.set_aside)} are out of range or at odds with the other sensors"
                return Fault(self.place, SHIFTED, detail, signs.set_aside)
        if signs.on_odd_machines.any() or change.factor != 1:
            return self._as_changed(scope, change)
        return Fault(self.place, SHIFTED, signs.shift, scope, change)

    def _among_commonest(self, rows: np.ndarray) -> np.ndarray:
        distinct, counts = np.unique(self.readings[rows], return_counts=True)
        top = np.argsort(-counts)[:MOST_MARKERS]
        return np.isin(self.readings, distinct[top][counts[top] > 1])


def _about(number: float) -> str:
    """With two significant digits."""
    return f"{float(f'{number:.2g}'):,.12g}"
