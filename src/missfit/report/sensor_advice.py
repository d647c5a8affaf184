"""Which sensors to keep alive and which could go, as far as the test rows can tell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scipy.special import ndtri

from missfit.report.words import Facts

CHANCE = 0.05
"""The risk that any sensor or block is called vital, or any is called spare, by chance."""
SLIGHT = 0.02
"""A loss that adds under this share of the cost does not matter."""
USED = 0.5
"""Any gap makes a model more cautious, which may cost. A vital sensor also has this share of the mean reliance."""
FEW_ALARMS = 0.02
"""A loss may move none of a few failures by luck, so a spare sensor must also move under this share of alarms."""


@dataclass(frozen=True)
class SensorAdvice:
    """Rows of `sensor_losses`, clearest first. Most are usually in neither list."""

    vital: list[Facts]
    spare: list[Facts]


def sensor_advice(losses: Sequence[Facts], cost: float, suspects: Collection[str]) -> SensorAdvice:
    """The advice on `losses`, for a model whose undamaged `cost` this is. Those of `suspects` get none."""
    margin = ndtri(1 - CHANCE / max(len(losses), 2))
    losses = [row for row in losses if row["lost"] not in suspects]
    vital = [
        row
        for row in losses
        if min(row["extra_cost"], row["counted_cost"]) > SLIGHT * cost
        and row["extra_cost"] > margin * row["standard_error"]
        and row["reliance"] >= USED
    ]
    spare = [
        row
        for row in losses
        if row["extra_cost"] + margin * row["standard_error"] <= SLIGHT * cost and row["alarms_moved"] <= FEW_ALARMS
    ]
    return SensorAdvice(vital, spare[::-1])
