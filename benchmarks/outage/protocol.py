"""The tables, splits and damage that every system in the outage benchmark faces.

The peers' environment imports this too, so it needs nothing of missfit.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

CACHE = Path(__file__).parent.parent / ".cache"
TABLES = {
    "aps": ("aps", "pos"),
    "polish_bankruptcy_1year": ("natural", "1"),
    "ozone_eighthr": ("natural", "1"),
    "secom": ("natural", "fail"),
    "sick": ("natural", "sick"),
    "ai4i": ("complete", "1"),
    "htru2": ("complete", "1"),
    "mammography": ("complete", "1"),
    "page_blocks": ("complete", "1"),
    "phoneme": ("complete", "1"),
    "satimage": ("complete", "1"),
    "steel_plates": ("complete", "1"),
}
"""Each table's folder and positive label."""
MISS_COST, APS_MISS_COST = 10, 50
"""A false alarm costs 1."""
TEST_SHARE = 0.4
SEED = 0
LOST_CELLS = {"10% lost": 0.1, "30% lost": 0.3, "50% lost": 0.5}
CELL_MASKS = 3
DEAD_SHARE, DEAD_MASKS = 0.3, 8
FALSE_SHARE = 0.1
FAULTS = ("zero", "stuck", "marker", "unit", "offset")
MARKERS = (-999.0, 65535.0, 9999999.0)
UNIT_FACTOR = 1000.0
OFFSET_DEVIATIONS = 2.0
ROW_REPEATS, BATCH_REPEATS = 21, 5
Scorer = Callable[[pd.DataFrame], np.ndarray]
"""Gives each row's probability of failure."""


@dataclass(frozen=True)
class Split:
    """One table's training and test rows, with labels as 0 and 1."""

    table: str
    train: pd.DataFrame
    train_labels: np.ndarray
    test: pd.DataFrame
    test_labels: np.ndarray
    miss_cost: int

    def cache(self, system: str) -> Path:
        """The file with the system's scores on this table."""
        return CACHE / f"{system}-{self.table}.npz"

    def cost(self, flagged: np.ndarray) -> np.ndarray:
        """The cost of decisions on the test rows, which lie along the last axis of `flagged`."""
        return np.where(self.test_labels == 1, self.miss_cost * ~flagged, flagged).sum(axis=-1)


def load_split(table: str, seed: int = SEED) -> Split:
    """The table from the folder MISSFIT_DATA. APS keeps its own split, and the others are split by `seed`."""
    folder, positive = TABLES[table]

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(Path(os.environ["MISSFIT_DATA"], folder, name), na_values="na", dtype={"class": str})

    if table == "aps":
        train, test = read("train.csv"), read("test.csv")
    else:
        rows = read(f"{table}.csv")
        train, test = train_test_split(rows, test_size=TEST_SHARE, stratify=rows["class"], random_state=seed)
    parts = []
    for part in (train, test):
        sensors = part.reset_index(drop=True).drop(columns="class")
        parts.append(sensors.astype(dict.fromkeys(sensors.select_dtypes("number"), float)))
        parts.append((part["class"] == positive).to_numpy(int))
    return Split(table, *parts, APS_MISS_COST if table == "aps" else MISS_COST)


def dead_columns(split: Split) -> list[list[str]]:
    """The names of the columns that are dead in each copy of "30% dead"."""
    rng = np.random.default_rng([SEED, 1])
    names = split.test.columns
    return [list(rng.choice(names, round(DEAD_SHARE * len(names)), replace=False)) for _ in range(DEAD_MASKS)]


def blanked(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The rows, with a gap in every cell of these columns."""
    return rows.mask(np.tile(rows.columns.isin(columns), (len(rows), 1)))


def _false_values(split: Split, name: str, fault: str, draws: int, rng: np.random.Generator) -> np.ndarray:
    """What the column would read under the fault, in each test row. With one draw, all rows go wrong alike."""
    true = split.test[name].to_numpy()
    known = split.train[name].dropna().to_numpy()
    sign = rng.choice([-1.0, 1.0], draws)
    if fault == "unit":
        return true * UNIT_FACTOR**sign
    if fault == "offset":
        return true + sign * OFFSET_DEVIATIONS * known.std()
    return np.resize(rng.choice({"zero": [0.0], "stuck": known, "marker": MARKERS}[fault], draws), len(true))


def falsified(split: Split, whole_columns: bool) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each fault, the test rows with a tenth of the numeric readings false, and with those same cells blank."""
    rng = np.random.default_rng([SEED, 2, whole_columns])
    numbers = [name for name in split.train.select_dtypes("number") if split.train[name].notna().any()]
    rows = len(split.test)
    for fault in FAULTS:
        chosen = rng.choice(numbers, max(1, round(FALSE_SHARE * len(numbers))), replace=False)
        false, blank = {}, {}
        for name in chosen if whole_columns else numbers:
            column = split.test[name]
            hit = column.notna() & (whole_columns | (rng.random(rows) < FALSE_SHARE))
            false[name] = column.mask(hit, _false_values(split, name, fault, 1 if whole_columns else rows, rng))
            blank[name] = column.mask(hit)
        yield split.test.assign(**false), split.test.assign(**blank)


def conditions(split: Split) -> Iterator[tuple[str, list[pd.DataFrame]]]:
    """Each condition's name, and its copies of the test rows."""
    yield "undamaged", [split.test]
    rng = np.random.default_rng([SEED, 0])
    for name, share in LOST_CELLS.items():
        yield name, [split.test.mask(rng.random(split.test.shape) < share) for _ in range(CELL_MASKS)]
    yield "30% dead", [blanked(split.test, columns) for columns in dead_columns(split)]
    for name, whole_columns in (("10% false", False), ("false columns", True)):
        false, blank = zip(*falsified(split, whole_columns), strict=True)
        yield name, list(false)
        yield f"{name}, as gaps", list(blank)


def _median_seconds(score: Scorer, rows: pd.DataFrame, repeats: int) -> float:
    taken = []
    for _ in range(repeats):
        start = time.perf_counter()
        score(rows)
        taken.append(time.perf_counter() - start)
    return float(np.median(taken))


def measure(split: Split, score: Scorer) -> dict[str, np.ndarray | float]:
    """Test scores under each condition (copies x rows), and the seconds to score one row and all of them."""
    scores = {name: np.array([score(rows) for rows in copies]) for name, copies in conditions(split)}
    return scores | {
        "row_seconds": _median_seconds(score, split.test.iloc[:1], ROW_REPEATS),
        "batch_seconds": _median_seconds(score, split.test, BATCH_REPEATS),
    }
