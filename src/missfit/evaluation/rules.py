"""The best rule on one sensor, such as "alarm when vibration is 4.1 or more": what a model has to beat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.schema import Schema
from missfit.metrics.objective import Objective
from missfit.metrics.ranking import Ranking

RULE_ROWS = 100_000
"""A rule is chosen on a sample of about so many training rows."""
MOST_SENSORS = 16
"""So many sensors are tried: those that rank the rows best."""
CAUGHT = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
"""The limits tried are those that these shares of the failing rows pass."""


@dataclass(frozen=True)
class SensorRule:
    """Flags a row whose reading of `sensor` is at `limit`, or beyond it on the side of `sign`. A gap is not flagged."""

    sensor: str
    sign: int
    limit: float

    def flags(self, data: Dataset) -> np.ndarray:
        """The mask of the rows of `data` that it flags."""
        return self.sign * data.values[:, data.schema.names.index(self.sensor)] >= self.sign * self.limit

    def words(self, schema: Schema) -> str:
        """The rule, in the units of the table that `schema` describes."""
        return f"{self.sensor} is {schema.shown(self.sensor, self.limit)} or {'more' if self.sign > 0 else 'less'}"


def _rules(data: Dataset) -> list[SensorRule]:
    failing = data.codes == 1
    areas = {}
    for at in np.flatnonzero(~data.schema.categorical):
        present = ~np.isnan(data.values[:, at])
        if np.isfinite(
            area := Ranking(failing[present], data.values[present, at]).areas()[0] if present.any() else np.nan
        ):
            areas[at] = area
    rules = []
    for at in sorted(areas, key=lambda at: -abs(areas[at] - 0.5))[:MOST_SENSORS]:
        readings = data.values[failing, at]
        for sign in (1, -1):
            limits = np.nanquantile(sign * readings, 1 - np.array(CAUGHT), method="lower")
            rules += [SensorRule(data.schema.names[at], sign, float(sign * limit)) for limit in np.unique(limits)]
    return rules


def best_rule(training: Dataset, table: Callable[[np.ndarray], np.ndarray], objective: Objective) -> SensorRule | None:
    """The rule that best serves `objective` on the `training` rows; None if no number can make one.

    `table` turns a mask of flagged rows into a confusion table.
    """

    def rank(rule: SensorRule) -> tuple[float, float]:
        counts = table(rule.flags(training))
        return objective.breach(counts), objective.loss(counts)

    return min(_rules(training), key=rank, default=None)
