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

# name: (positive label, cost of a miss when a false alarm costs 1)
TABLES = {
    "aps": ("pos", 50),
    "polish_bankruptcy_1year": ("1", 10),
    "ozone_eighthr": ("1", 10),
    "secom": ("fail", 10),
    "sick": ("sick", 10),
}
SEEDS = (0, 1, 2)
# name: (what is lost, its share, masks drawn)
CONDITIONS = {
    "undamaged": ("cells", 0.0, 1),
    "10% of cells": ("cells", 0.1, 3),
    "30% of cells": ("cells", 0.3, 3),
    "50% of cells": ("cells", 0.5, 3),
    "10% of columns": ("columns", 0.1, 8),
    "30% of columns": ("columns", 0.3, 8),
}
Scorer = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class Split:
    table: str
    seed: int
    train: pd.DataFrame
    train_labels: np.ndarray
    test: pd.DataFrame
    test_labels: np.ndarray
    miss_cost: int

    def cache(self, folder: Path, system: str) -> Path:
        return folder / f"{system}-{self.table}-{self.seed}.npz"


def load_split(table: str, seed: int) -> Split:
    positive, miss_cost = TABLES[table]
    folder = Path(os.environ["MISSFIT_DATA"])

    def read(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / name, na_values="na", dtype={"class": str})

    if table == "aps":
        train, test = read("aps/train.csv"), read("aps/test.csv")
    else:
        rows = read(f"natural/{table}.csv")
        train, test = train_test_split(rows, test_size=0.3, stratify=rows["class"], random_state=seed)
    parts = []
    for part in (train, test):
        part = part.reset_index(drop=True)
        parts += [part.drop(columns="class"), (part["class"] == positive).to_numpy(int)]
    return Split(table, seed, *parts, miss_cost)


def splits() -> Iterator[Split]:
    for table in TABLES:
        for seed in SEEDS[:1] if table == "aps" else SEEDS:
            yield load_split(table, seed)


def damaged(split: Split, condition: str) -> Iterator[pd.DataFrame]:
    kind, share, masks = CONDITIONS[condition]
    rng = np.random.default_rng([split.seed, list(CONDITIONS).index(condition)])
    rows, width = split.test.shape
    for _ in range(masks):
        if kind == "cells":
            lost = rng.random((rows, width)) < share
        else:
            lost = np.tile(rng.permutation(width) < round(share * width), (rows, 1))
        yield split.test.mask(lost)


def measure(split: Split, score: Scorer) -> dict[str, np.ndarray]:
    """Test scores under each condition (masks x rows), and the seconds to score a row and a batch."""

    def seconds(rows: pd.DataFrame, repeats: int) -> np.ndarray:
        taken = []
        for _ in range(repeats):
            start = time.perf_counter()
            score(rows)
            taken.append(time.perf_counter() - start)
        return np.median(taken)

    scores = {name: np.array([score(rows) for rows in damaged(split, name)]) for name in CONDITIONS}
    return {**scores, "row_seconds": seconds(split.test.iloc[:1], 21), "batch_seconds": seconds(split.test, 5)}
