"""All that `monitor` finds in a batch: each sensor's fault with its price, and then the effects on the model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from missfit.models.baseline import Baseline
from missfit.models.decision import DecisionModel
from missfit.monitoring.batch import Batch
from missfit.monitoring.diagnosis import DEAD_SENSOR, MISSING_SHARE, SHIFTED, STUCK, Fault, Sensor, Signs
from missfit.monitoring.distribution import Distribution
from missfit.monitoring.drift import CHANCE, Finding, gap_faults, model_findings, shifts
from missfit.monitoring.machines import FEWEST_ROWS, Units, outlying_units, repeated_rows
from missfit.monitoring.prices import Prices, prices
from missfit.treatments.matrix import typical

NEGLIGIBLE = 0.1
"""A sensor with under this share of the average sensor's reliance cannot make drift matter."""
ODD_SENSORS = 0.15
"""A machine on which more than this share of the sensors read at odd levels is odd itself: its sensors are not."""
USUALLY_SET_ASIDE, OFTEN_SET_ASIDE, MUCH_SET_ASIDE = 0.005, 0.03, 0.3
"""Shares of a sensor's readings: the most that a sound one loses to the check, and what marks a batch or a machine."""
CHECK_ROUNDS = 3
"""A false sensor casts doubt on its neighbours, so the clearest are taken out and the rest are checked again."""


@dataclass(frozen=True)
class Findings:
    """Sensors come first, dearest first, since they are the causes; then their effects."""

    each: list[Finding]
    prices: Prices


class _Survey:
    """Looks for faults in one batch's sample."""

    def __init__(self, model: DecisionModel, baseline: Baseline, batch: Batch) -> None:
        self.model = model
        self.baseline = baseline
        self.batch = batch
        self.units = Units.of(batch.machines)
        self.chance = CHANCE / len(model.schema.names)
        self.none = np.zeros(len(batch.values), bool)
        self.sensors = {
            at: Sensor(at, model.schema, batch.values[:, at], Distribution.of(baseline.edges[at]), self.units)
            for at in np.flatnonzero(~model.schema.categorical).tolist()
        }

    def _repeated(self) -> dict[int, np.ndarray]:
        if not (habits := self.baseline.habits):
            return {}
        return {
            at: repeated_rows(each.readings, self.units, habits, at, self.chance) for at, each in self.sensors.items()
        }

    def _on_odd_machines(self, repeated: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        if not (habits := self.baseline.habits) or not self.sensors:
            return {}
        odd = {}
        for at, each in self.sensors.items():
            odd[at] = outlying_units(
                np.where(repeated[at], np.nan, each.readings), self.units, each.usual, habits.levels[at]
            )
        sound = np.sum(list(odd.values()), axis=0) <= max(1, ODD_SENSORS * len(odd))
        return {at: (own & sound)[self.units.codes] for at, own in odd.items()}

    def _dead_on_machines(self, repeated: dict[int, np.ndarray]) -> list[Fault]:
        alive = ~self.batch.machines.isin(list(self.batch.silent_machines))
        gaps = {at: rows & alive & np.isnan(self.sensors[at].readings) for at, rows in repeated.items()}
        return [Fault(at, DEAD_SENSOR, "its readings are missing", rows) for at, rows in gaps.items() if rows.any()]

    def _machines_set_aside(self, sensor: Sensor, suspect: np.ndarray) -> np.ndarray:
        shares, counts = self.units.means(np.where(np.isnan(sensor.readings), np.nan, suspect))
        marked = (shares >= MUCH_SET_ASIDE) & (shares * counts >= FEWEST_ROWS)
        marked[-1] = False
        return marked[self.units.codes]

    def _often_set_aside(self, suspect: np.ndarray) -> bool:
        """Named machines are judged one by one too. Without names, a few faulty ones can show only here."""
        named = len(self.units.names) > 1
        rows_per_draw = max(1, self.batch.rows_per_draw / self.batch.stands_for) if named else 1
        found, draws = (round(count / rows_per_draw) for count in (suspect.sum(), len(suspect)))
        return bool(suspect.mean() >= OFTEN_SET_ASIDE and bdtrc(found - 1, draws, USUALLY_SET_ASIDE) < self.chance)

    def _by_check(self, known: list[Fault]) -> list[Fault]:
        """The faults that only the model's own check of readings shows, once the `known` ones are out of its way."""
        found: list[Fault] = []
        for _ in range(CHECK_ROUNDS):
            values = self.batch.values.copy()
            for fault in known + found:
                values[fault.rows, fault.sensor] = np.nan
            suspect = self.model.checked(values).suspect
            done = {fault.sensor for fault in known + found}
            blamed = self.none.copy()
            for at in sorted(set(self.sensors) - done, key=lambda at: (-suspect[:, at].sum(), at)):
                own = suspect[:, at] & ~blamed
                machines = self._machines_set_aside(self.sensors[at], own)
                if machines.any() or self._often_set_aside(own):
                    found.append(self.sensors[at].diagnose(Signs("", self.none, machines, suspect[:, at])))
                    blamed |= own | machines
            if not blamed.any():
                break
        return found

    def _of_category(self, sensor: int, detail: str) -> Fault:
        codes = self.batch.values[:, sensor]
        rows = codes == typical(codes[:, None], np.ones(1, bool))
        frozen = rows.any() and rows.sum() == np.count_nonzero(~np.isnan(codes))
        return Fault(sensor, STUCK, detail, rows) if frozen else Fault(sensor, SHIFTED, detail, self.none)

    def faults(self) -> list[Fault]:
        """Each sensor's faults, in order of the model's reliance on it."""
        repeated = self._repeated()
        odd = self._on_odd_machines(repeated)
        shifted = shifts(self.model, self.baseline, self.batch)
        for at in np.flatnonzero(() if self.baseline.counters is None else self.baseline.counters).tolist():
            shifted.pop(at, None)
            odd.pop(at, None)
        suspect = self.model.checked(self.batch.values).suspect
        found = [self._of_category(at, detail) for at, detail in shifted.items() if at not in self.sensors]
        for at, sensor in self.sensors.items():
            values = repeated.get(at, self.none) & ~np.isnan(sensor.readings)
            signs = Signs(shifted.get(at, ""), values, odd.get(at, self.none), suspect[:, at])
            if signs.shift or signs.repeated.any() or signs.on_odd_machines.any():
                found.append(sensor.diagnose(signs))
        found += self._by_check(found)
        gaps = {fault.sensor: fault for fault in gap_faults(self.model, self.baseline, self.batch)}
        for fault in self._dead_on_machines(repeated):
            if fault.sensor not in gaps or gaps[fault.sensor].kind == MISSING_SHARE:
                gaps[fault.sensor] = fault
        return sorted([*found, *gaps.values()], key=lambda fault: -self.baseline.reliance[fault.sensor])

    def finding(self, fault: Fault, extra_cost: float | None) -> Finding:
        """The fault in the user's terms."""
        schema = self.model.schema
        name = schema.names[fault.sensor]
        reliance = float(self.baseline.reliance[fault.sensor])
        readings = self.batch.values[fault.rows if fault.rows.any() else slice(None), fault.sensor]
        readings = np.sort(readings[~np.isnan(readings)])
        readings = readings[: len(readings) - 1 + len(readings) % 2]  # an odd number, whose median is one of them
        middle = (
            typical(readings[:, None], schema.categorical[[fault.sensor]], median=True)[0] if len(readings) else None
        )
        machines = self.batch.machines[fault.rows].dropna().unique()
        reporting = self.batch.machines[fault.rows | ~np.isnan(self.batch.values[:, fault.sensor])].dropna().unique()
        return Finding(
            kind=fault.kind,
            column=name,
            detail=fault.detail,
            reliance=reliance,
            matters=reliance >= NEGLIGIBLE / len(schema.names),
            typical_then=schema.shown(name, self.baseline.typical[fault.sensor]),
            typical_now="" if middle is None else schema.shown(name, middle),
            machines=tuple(sorted(machines)) if len(machines) < len(reporting) and fault.kind != MISSING_SHARE else (),
            extra_cost=extra_cost,
        )


def findings(model: DecisionModel, baseline: Baseline, batch: Batch) -> Findings:
    """How `batch` differs from the `baseline` of `model`, and what that costs."""
    survey = _Survey(model, baseline, batch)
    faults = survey.faults()
    priced = prices(model, baseline, batch, faults)
    sensors = sorted(map(survey.finding, faults, priced.by_fault), key=lambda finding: -(finding.extra_cost or 0))
    return Findings(sensors + model_findings(model, baseline, batch), priced)
