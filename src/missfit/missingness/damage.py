"""Injected gaps. A mechanism takes rows x columns, and draws from `rng` the cells to lose: `share` on average."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Mechanism = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]


def random_cells(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask like `values`, in which each cell is lost with the chance `share`."""
    return rng.random(values.shape, dtype=np.float32) < share


def uneven_cells(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask like `values`, with each row at its own rate, from nothing to twice `share`: outages of every size."""
    return rng.random(values.shape, dtype=np.float32) < rng.uniform(0, 2 * share, (len(values), 1))


def dead_sensors(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask like `values`, in which `share` of the columns, on average, are lost in every row."""
    width = values.shape[1]
    return np.broadcast_to(rng.permutation(width) < int(share * width + rng.random()), values.shape)


def _high_values(drivers: np.ndarray, shape: tuple[int, ...], share: float, rng: np.random.Generator) -> np.ndarray:
    if not share:
        return np.zeros(shape, bool)
    # Ties are broken at random, so that ranks are uniform; a uniform rank to this power has the mean `share`.
    order = rng.permutation(len(drivers))
    ranks = (pd.DataFrame(drivers[order]).rank(method="first", na_option="top").to_numpy() - 0.5) / len(drivers)
    return rng.random(shape) < ranks[np.argsort(order)] ** (1 / share - 1)


def by_other_column(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask like `values`, missing at random: one column stays whole, and rows where it is high lose more."""
    width = values.shape[1]
    driver = rng.integers(width)
    lost = _high_values(values[:, [driver]], values.shape, min(1, share * width / max(width - 1, 1)), rng)
    lost[:, driver] = False
    return lost


def by_own_value(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask like `values`, missing not at random: the higher a reading, the likelier its loss."""
    return _high_values(values, values.shape, share, rng)


MECHANISMS: dict[str, Mechanism] = {
    "cells": random_cells,
    "sensors": dead_sensors,
    "other-column": by_other_column,
    "own-value": by_own_value,
}


def damage(values: np.ndarray, mechanism: Mechanism, share: float, rng: np.random.Generator) -> np.ndarray:
    """A copy of `values` (rows x columns), with NaN in the `share` of cells that `mechanism` draws from `rng`."""
    return np.where(mechanism(values, share, rng), np.nan, values)
