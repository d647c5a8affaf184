"""A made-up truck fleet, with the faults of real sensor tables."""

import numpy as np
import pandas as pd
from scipy.special import expit

NOTE = "The demo fleet is generated: its figures say nothing about real trucks."
# system: (sensors, share of trucks in which the whole block is silent)
SYSTEMS = {
    "air": (("pressure", "flow", "dryer_temp", "leak_rate"), 0.01),
    "compressor": (("cycles", "load", "temp", "oil"), 0.02),
    "brake": (("wear", "uses", "temp"), 0.07),
    "engine": (("hours", "fuel", "idle"), 0.0),
    "gearbox": (("shifts", "temp"), 0.14),
    "trailer": (("load", "couplings"), 0.25),
    "cabin": (("temp", "humidity"), 0.55),
}


def demo_fleet(rows: int = 6000, seed: int = 0, extra_sensors: int = 0) -> pd.DataFrame:
    """A table of `rows` trucks drawn from `seed`, with the label `status` and `extra_sensors` more columns.

    Trucks fail by wear, leaks and heat, and about 1 in 40 does. Each sensor shows a noisy mix of those causes and
    of a harmless one. The coefficients are arbitrary.
    """
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(rows, 4))
    wear, leak, heat, _ = causes.T
    risk = 1.7 * wear + 1.5 * np.maximum(leak, 0) ** 1.5 + 0.9 * heat * (wear > 0)
    failed = rng.random(rows) < expit(1.8 * risk - 10.3)
    columns: dict[str, np.ndarray] = {"truck": np.char.add("T", np.char.zfill(np.arange(rows).astype(str), 7))}
    columns["route"] = rng.choice(["city", "regional", "long haul"], rows, p=[0.3, 0.3, 0.4])
    systems = dict(SYSTEMS)
    for start in range(0, extra_sensors, 5):
        sensors = tuple(map(str, range(min(5, extra_sensors - start))))
        systems[f"aux{start // 5}"] = (sensors, (0.01, 0.02, 0.07, 0.01, 0.15, 0.03, 0.25)[start // 5 % 7])
    design = np.random.default_rng(7)  # the same fleet for every seed; only the trucks differ
    for system, (sensors, silent) in systems.items():
        shared = design.normal(size=4)
        # A failing compressor often stops reporting, so this gap is evidence.
        lost = rng.random(rows) < np.where(failed & (system == "compressor"), 0.3, silent)
        for sensor in sensors:
            loading = shared + 0.7 * design.normal(size=4)
            signal = causes @ (loading / np.linalg.norm(loading)) + 0.45 * rng.normal(size=rows)
            reading = np.round(design.uniform(20, 900) * np.exp(design.uniform(0.1, 0.8) * signal), 1)
            columns[f"{system}_{sensor}"] = np.where(lost | (rng.random(rows) < silent / 20), np.nan, reading)
    columns["firmware"] = np.full(rows, 12.0)
    columns["status"] = np.where(failed, "fail", "ok")
    return pd.DataFrame(columns)
