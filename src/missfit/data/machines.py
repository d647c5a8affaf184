"""Columns that may name a row's machine, whether in text or in numbers."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.cells import MOST_CATEGORIES
from missfit.data.sampling import sample_rows
from missfit.data.times import holds_dates, holds_times_of_day

FEWEST_MACHINES = 6
"""Fewer could not fill a test side and folds, and are more likely sites or types."""
SCREENED_ROWS = 20_000
SCREENED_SENSORS = 32
MOST_PAIRED = 4
"""The first so many columns of few values are tried in pairs."""
SPARSE = 1.25
SURVEYED_ROWS = 2_000
ENOUGH_ROWS = 10
TELLING_SENSORS = 3


def machine_names(column: pd.Series) -> pd.Series:
    """`column` as lower-case text, so that a machine is the same whether its number was read as one or not."""
    if column.dtype.kind == "f":
        column = column.map("{:.17g}".format, na_action="ignore")
    return column.astype("str").str.casefold()


def machine_codes(column: pd.Series) -> np.ndarray:
    """A number for each row's machine, from the names in `column`. A row without a name is a machine of its own."""
    codes = pd.factorize(column if column.dtype.kind == "f" else machine_names(column))[0]
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)


def may_name_machines(column: pd.Series) -> bool:
    """Whether `column` is mostly filled in, with values of which most repeat and none takes over."""
    if column.count() < len(column) / 2:
        return False
    counts = column.value_counts().to_numpy()
    return bool(len(counts) >= FEWEST_MACHINES and np.mean(counts > 1) >= 0.5 and counts[0] <= counts.sum() / 2)


def counts_up(column: pd.Series) -> bool:
    """Whether a column holds text, or whole numbers with few left out, as names do."""
    if column.dtype.kind != "f":
        return True
    values = column.dropna().unique()
    return bool(len(values) and not (values % 1).any() and np.ptp(values) < SPARSE * len(values))


def derived_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Columns of names that no one column of `frame` holds: a site with its unit number, or the `P017` of `P017-03`."""
    sample = frame.iloc[sample_rows(len(frame), SURVEYED_ROWS)]
    variety, found = sample.nunique(), {}
    few = [name for name in variety.index[variety.between(2, MOST_CATEGORIES)] if counts_up(sample[name])]
    for one, other in itertools.combinations(few[:MOST_PAIRED], 2):
        found[f"{one} + {other}"] = machine_names(frame[one]) + " " + machine_names(frame[other])
    for name in variety.index[variety > len(sample) / 2]:
        if sample[name].dtype.kind != "f" and not (holds_dates(sample[name]) or holds_times_of_day(sample[name])):
            found[f"start of {name}"] = frame[name].str.replace(r"[\W_]+[^\W_]+$", "", regex=True)
    return pd.DataFrame(found, index=frame.index)


@dataclass(frozen=True)
class Likeness:
    """The share of variance that a column's values explain, beyond what their order explains; about 0 to 1.

    A machine's rows resemble each other more than they resemble the next machine's. Rows with the same reading of a
    sensor do not, so this tells a serial number from a counter without fitting a model.
    """

    column: str
    of_sensors: float
    """The mean over the few sensors in which it is highest."""
    of_label: float


def _unordered_share(traits: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each trait, of unit variance: half the variance of the step from one value's mean to the next's.

    What sampling alone would give is taken off. Each step counts by its rows, up to a few, so that no value rules.
    """
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    sizes = np.bincount(codes[order])
    repeated = sizes > 1
    if np.count_nonzero(repeated) < FEWEST_MACHINES:
        return np.zeros(traits.shape[1])
    traits, sizes = traits[order[repeated[codes[order]]]], sizes[repeated]
    means, squares = (np.add.reduceat(each, sizes.cumsum() - sizes) / sizes[:, None] for each in (traits, traits**2))
    noise = (squares - means**2) / (sizes[:, None] - 1)
    weights = 1 / np.maximum(1 / sizes[1:] + 1 / sizes[:-1], 1 / ENOUGH_ROWS)
    steps = np.diff(means, axis=0)
    steps -= np.average(steps, axis=0, weights=weights)
    return np.average(steps**2 - noise[1:] - noise[:-1], axis=0, weights=weights) / 2


def likenesses(frame: pd.DataFrame, columns: list[str], sensors: list[str], failed: np.ndarray) -> list[Likeness]:
    """The likeness of each of the `columns` of `frame`, in `sensors` and in the mask `failed`; the highest first."""
    if not columns:
        return []
    rows = sample_rows(len(frame), SCREENED_ROWS)
    numbers = np.array([name for name in sensors if frame[name].dtype.kind == "f"], object)
    numbers = numbers[sample_rows(len(numbers), SCREENED_SENSORS)]
    ranks = frame[list(numbers)].iloc[rows].rank(pct=True).fillna(0.5)
    ranks -= ranks.groupby(failed[rows]).transform("mean")  # rows of one class are alike without being one machine's
    traits = np.column_stack([ranks, failed[rows]])
    traits = np.ascontiguousarray(traits / np.maximum(traits.std(axis=0), 1e-9), np.float32)
    found = []
    for name in columns:
        share = _unordered_share(traits, pd.factorize(frame[name].iloc[rows], sort=True)[0])
        highest = np.sort(share[:-1][numbers != name])[-TELLING_SENSORS:]
        found.append(Likeness(name, float(highest.mean()) if len(highest) else 0.0, float(share[-1])))
    return sorted(found, key=lambda each: -max(each.of_sensors, 0) - max(each.of_label, 0))
