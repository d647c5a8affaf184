"""Fit missfit on one table, with its defaults, and save its scores. PYTHONPATH says which version that is.

python ours.py SYSTEM TABLE

For the system `missfit`, the limits are measured too: the same search, run again without some columns.
"""

from __future__ import annotations

import sys
import time

import numpy as np
from protocol import SEED, Split, blanked, dead_columns, load_split, measure

from missfit import MissfitClassifier

DEAD_REFITS = 2
"""The first so many copies of "30% dead" get a refit."""
SENSOR_REFITS = 2
"""So do the so many sensors whose death alone costs most."""


def fit(split: Split, without: list[str]) -> MissfitClassifier:
    """The default search on the training rows, less the columns `without`."""
    model = MissfitClassifier(cost_fp=1, cost_fn=split.miss_cost, random_state=SEED)
    return model.fit(split.train.drop(columns=without), split.train_labels)


def refit_cost(split: Split, without: list[str]) -> float:
    """The test cost of a model that never had these columns."""
    return float(split.cost(fit(split, without).predict(split.test) == 1))


def limits(split: Split, model: MissfitClassifier) -> dict[str, np.ndarray]:
    """The costs of refits without the dead columns, and of the dearest single deaths beside their refits."""
    names = split.test.columns
    deaths = np.array([split.cost(model.predict(blanked(split.test, [name])) == 1) for name in names])
    dearest = np.argsort(-deaths, kind="stable")[:SENSOR_REFITS]
    return {
        "dead_refits": np.array([refit_cost(split, columns) for columns in dead_columns(split)[:DEAD_REFITS]]),
        "dearest": names[dearest].to_numpy(str),
        "deaths": deaths[dearest],
        "death_refits": np.array([refit_cost(split, [name]) for name in names[dearest]]),
    }


def main(system: str, table: str) -> None:
    """Fit on `table`, and cache the scores under the name `system`."""
    split = load_split(table)
    start = time.perf_counter()
    model = fit(split, [])
    found = {"fit_seconds": time.perf_counter() - start, "threshold": model.threshold_}
    found |= measure(split, lambda rows: model.predict_proba(rows)[:, 1])
    if system == "missfit":
        found["suspect_share"] = (model.answers(split.test)["suspect_sensors"] != "").mean()
        found |= limits(split, model)
    np.savez(split.cache(system), **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
