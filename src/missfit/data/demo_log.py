"""A made-up daily log of pumps, which wear out, fail and are repaired."""

import numpy as np
import pandas as pd

NOTE = "The demo log is generated: its figures say nothing about real pumps."
FIRST_DAY = "2025-01-01"
MEAN_LIFE, WEAR_DAYS = 260, (15, 50)
"""In days: from a repair to the next failure, and the range of the time before a failure in which wear grows."""
SUDDEN = 0.1
"""The share of failures that give no warning."""
# sensor: (usual reading, and what one standard deviation of wear, load and noise adds to it)
SENSORS = {
    "vibration": (2.8, 0.5, 0.15, 0.25),
    "bearing_temp": (61.0, 3.5, 2.0, 2.2),
    "flow": (118.0, -4.0, 9.0, 3.5),
    "pressure": (6.2, -0.15, 0.3, 0.18),
    "current": (31.0, 0.9, 2.4, 0.8),
    "oil_level": (74.0, 0.0, 0.0, 3.0),
}
FULL_WEAR = 2.2
OWN_LEVEL = 1.5
"""Pumps differ from each other by so many times a sensor's noise."""
SKIPPED_DAYS, LOST_CELLS = 0.05, 0.01


def _wear(days: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One pump's wear on each day, and the mask of the days on which it fails."""
    wear, failed = np.zeros(days), np.zeros(days, bool)
    end = int(rng.exponential(MEAN_LIFE))
    while end < days + WEAR_DAYS[1]:
        left = end - np.arange(days)
        growing = rng.uniform(*WEAR_DAYS) * (rng.random() >= SUDDEN)
        worn = (left >= 0) & (left < growing)
        wear[worn] = FULL_WEAR * (1 - left[worn] / growing)
        failed |= left == 0
        end += WEAR_DAYS[1] + int(rng.exponential(MEAN_LIFE))
    return wear, failed


def demo_log(pumps: int = 80, days: int = 365, seed: int = 0, extra_sensors: int = 0) -> pd.DataFrame:
    """The daily rows of so many `pumps` over so many `days`, in order of date. `failure` marks the day of each.

    Each pump has levels of its own, so its history tells more than its row. The coefficients are arbitrary.
    """
    rng = np.random.default_rng(seed)
    wear, failed = (np.column_stack(each) for each in zip(*(_wear(days, rng) for _ in range(pumps)), strict=True))
    load = rng.normal(size=(days, pumps))
    sensors = SENSORS | {f"aux{at}": (50.0, at % 3 - 1.0, at % 2, 3.0) for at in range(extra_sensors)}
    columns = {
        "date": np.repeat(pd.date_range(FIRST_DAY, periods=days).strftime("%Y-%m-%d"), pumps),
        "pump": np.tile([f"P{number:03}" for number in range(1, pumps + 1)], days),
    }
    for name, (usual, by_wear, by_load, noise) in sensors.items():
        own = OWN_LEVEL * rng.normal(size=pumps) + rng.normal(size=(days, pumps))
        readings = np.round(usual + by_wear * wear + by_load * load + noise * own, 2)
        columns[name] = np.where(rng.random(readings.shape) < LOST_CELLS, np.nan, readings).ravel()
    columns["failure"] = failed.ravel().astype(int)
    logged = failed.ravel() | (rng.random(failed.size) >= SKIPPED_DAYS)
    return pd.DataFrame(columns)[logged].reset_index(drop=True)
