"""Other thresholds that a user could ask for, each with the option that asks for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from missfit.metrics.objective import Objective

RECALLS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
ALARM_RATES = (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
EACH_WAY = 3


@dataclass(frozen=True)
class OperatingPoint:
    """The `threshold` that an `option` of the command gives to this model, out of fold."""

    option: str
    threshold: float


def operating_points(
    objective: Objective, threshold_for: Callable[[Objective], float], table: np.ndarray
) -> list[OperatingPoint]:
    """The nearest limits on recall and on the alarm rate that decisions with this confusion `table` miss."""
    if len(table) > 2 or not table[1].any():
        return []
    free = replace(objective, min_recall=None, max_alarm_rate=None)
    recall, alarm_rate = table[1, 1] / table[1].sum(), table[:, 1].sum() / table.sum()
    more = {f"--min-recall {each}": replace(free, min_recall=each) for each in RECALLS if each > recall}
    fewer = {
        f"--max-alarm-rate {each}": replace(free, max_alarm_rate=each) for each in ALARM_RATES if each < alarm_rate
    }
    limits = [*list(more.items())[:EACH_WAY], *list(fewer.items())[:EACH_WAY]]
    return [OperatingPoint(option, threshold_for(limited)) for option, limited in limits]
