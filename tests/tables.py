"""Small made-up tables for the tests."""

import numpy as np
import pandas as pd

from missfit.data.dataset import describe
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
