"""Small made-up tables for the tests."""

import numpy as np
import pandas as pd

from missfit.data.dataset import describe
from missfit.data.logs import describe_log, labelled_rows, rows_to_learn
from missfit.data.reading import Table
from missfit.settings import DataSettings


def boilers(rows=300, seed=0, noise=0.6):
    """Boilers fail at low pressure and high heat. Pressure is always present."""
    rng = np.random.default_rng(seed)
    pressure, heat = rng.normal(size=(2, rows))
    frame = pd.DataFrame(
        {
            "tag": [f"B{seed}-{at:05}" for at in range(rows)],
            "seen": pd.date_range("2024-01-01", periods=rows).strftime("%Y-%m-%d"),
            "plant": rng.choice(["East", "West", "Süd"], rows),
            "pressure": np.round(8 + pressure, 2),
            "heat": np.where(rng.random(rows) < 0.08, np.nan, np.round(70 + 6 * heat, 1)),
            "flow": np.where(
                rng.random(rows) < 0.25, np.nan, np.round(3 + 0.3 * heat + 0.2 * rng.normal(size=rows), 3)
            ),
            "hours": rng.integers(1000, 60_000, rows),
        }
    )
    return frame.assign(state=np.where(-2 * pressure + heat + noise * rng.normal(size=rows) > 2.3, "fail", "ok"))


def dataset(frame, **settings):
    """The last column is the target."""
    frame = frame.astype({name: float for name, kind in frame.dtypes.items() if kind.kind in "iu"})
    return describe(Table(frame), DataSettings(**settings)).training(frame)


def saved(frame, path):
    frame.to_csv(path, index=False)
    return str(path)


def read_answers(path):
    return pd.read_csv(path, dtype={"suspect_sensors": "str"}).fillna({"suspect_sensors": ""})


def sensors(values):
    return pd.DataFrame(np.round(values, 3)).add_prefix("s")


def labelled(frame, failed):
    return frame.assign(state=np.where(failed, "fail", "ok"))


def noise(rows=600, seed=0, rate=0.15):
    """Nothing to learn."""
    rng = np.random.default_rng(seed)
    return labelled(sensors(rng.normal(size=(rows, 5))), rng.random(rows) < rate)


def machines(count=40, rows_each=20, seed=0):
    """Nothing to learn, but each machine has readings of its own and one label. The column `machine` counts them."""
    rng = np.random.default_rng(seed)
    machine = np.repeat(np.arange(count), rows_each)
    readings = rng.normal(size=(count, 4))[machine] + 0.2 * rng.normal(size=(len(machine), 4))
    return labelled(sensors(readings).assign(machine=machine), (rng.permutation(count) < 0.3 * count)[machine])


def episodes(rows=1200, seed=0):
    """Nothing to learn, but the sensors wander and failures last for a while. The column `day` dates the rows."""
    rng = np.random.default_rng(seed)
    frame = sensors(0.3 * rng.normal(size=(rows, 4)).cumsum(axis=0) + 0.1 * rng.normal(size=(rows, 4)))
    days = pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d")
    return labelled(frame.assign(day=days), (np.arange(rows) // 25 + seed) % 4 == 1)


def risks(rows, seed=0, bias=-5.2):
    """Independent rows whose chance of failure, about 1 in 45, follows two of four sensors."""
    rng = np.random.default_rng(seed)
    readings = rng.normal(size=(rows, 4))
    odds = np.exp(bias + 1.6 * readings[:, 0] + readings[:, 1])
    return labelled(sensors(readings), rng.random(rows) < odds / (1 + odds))


def engines(rows=2000, seed=0):
    """Six sensors follow one load. Engines fail when `heat` runs high or `oil` runs low, whatever the load."""
    rng = np.random.default_rng(seed)
    load, heat, oil = rng.normal(size=(3, rows))
    frame = pd.DataFrame({"heat": 90 + 4 * (0.6 * load + 0.8 * heat), "oil": 5 + 0.5 * oil})
    for name, level in {"fuel": 40, "torque": 300, "speed": 1500, "exhaust": 420, "air": 12}.items():
        frame[name] = level * (1 + 0.08 * load + 0.012 * rng.normal(size=rows))
    risk = np.maximum((frame["heat"] - 90) / 4, -oil - 0.3) + 0.15 * rng.normal(size=rows)
    return labelled(frame.round(2), risk > 1.6)


def fleet(count=40, rows_each=40, seed=0):
    """Engines that differ a little from each other, each with a `rating` that never changes."""
    frame = engines(count * rows_each, seed)
    rng = np.random.default_rng([seed, 1])
    machine = np.repeat(np.arange(count), rows_each)
    frame["air"] += np.round(0.1 * rng.normal(size=count), 2)[machine]
    frame.insert(0, "rating", rng.integers(200, 400, count)[machine].astype(float))
    frame.insert(0, "engine", [f"E{seed}-{at:02}" for at in machine])
    return frame


PUMPS = {"group": "pump", "time": "date", "target": "failure", "horizon": "14d"}
PUMP_OPTIONS = [f"--{name}={value}" for name, value in PUMPS.items()]


def log_dataset(log):
    settings = DataSettings(**PUMPS)
    table = Table(log.astype({"failure": "str"}))
    spec = describe_log(table, settings, "the log")
    return spec.training(rows_to_learn(labelled_rows(table.frame, spec, None, "the log"), spec))
