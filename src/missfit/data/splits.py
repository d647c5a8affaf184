"""Which rows are held out, and which form each fold."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from missfit.data.cells import key
from missfit.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]
COPIES = 3
"""Up to this many equal rows are copies of one record. More are different machines with the same coarse readings."""


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    """A fingerprint of each row's values, blind to the order of columns, the file's format and letter case."""
    total = np.zeros(len(frame), np.uint64)
    for name in sorted(frame.columns, key=key):
        column = frame[name]
        if column.dtype.kind == "f":
            values = np.nan_to_num(column.to_numpy(np.float32) + np.float32(0), nan=np.inf)
            hashes = pd.util.hash_array(values)
        else:
            hashes = pd.util.hash_array(column.fillna("").str.casefold().to_numpy(object))
        total = pd.util.hash_array(total ^ hashes)
    return total


def record_hashes(frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """Row hashes in which copies stay together, but a common reading is spread over both sides."""
    hashes = row_hashes(frame)
    batch = pd.Series(0, range(len(frame))).groupby([hashes, classes]).cumcount().to_numpy() // COPIES
    return np.where(batch > 0, pd.util.hash_array(hashes ^ pd.util.hash_array(batch * 1000 + classes)), hashes)


def group_codes(names: pd.Series) -> np.ndarray:
    """A number for each row's group. A row without a name is a group of its own."""
    codes = pd.factorize(names.str.casefold())[0]
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)


def _group_times(times: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """With both, whole groups go in the order of their last rows."""
    if groups is None:
        return times
    last = pd.Series(times).groupby(groups).transform("max").to_numpy()
    return last * (groups.max() + 1) + groups


def hold_out_latest(times: np.ndarray, groups: np.ndarray | None, share: float) -> np.ndarray:
    times = _group_times(times, groups)
    start = np.quantile(times, 1 - share, method="higher")
    test = times >= start if start > times.min() else times > start
    if not test.any():
        raise InputError("Every row has the same time, so there are no latest rows to test on.")
    return test


def hold_out(hashes: np.ndarray, classes: np.ndarray, share: float) -> np.ndarray:
    """A row's side depends on its own hash alone, so it stays there when the table grows. Equal hashes go together.

    The exception is a small class that chance would leave with under half, or over twice, its share of test rows.
    """
    draw = (hashes >> np.uint64(11)) / 2.0**53
    test = draw < share
    counts = np.bincount(classes)
    for code in np.argsort(-counts, kind="stable"):
        own = np.sort(draw[classes == code])
        held = int(test[classes == code].sum())
        least = int(np.ceil(len(own) * share / 2)) if len(own) > 3 else 0
        most = max(least, min(int(len(own) * share * 2), len(own) - 3))
        if held < least:
            test |= np.isin(draw, own[:least])
        elif held > most:
            test &= ~np.isin(draw, own[most:])
    if test.all() or not test.any():
        raise InputError("There are too few distinct rows or groups to hold some out. Add rows, or give --test.")
    return test


def make_folds(
    codes: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None, wanted: int, seed: int
) -> list[Fold]:
    """Stratified folds, fewer if the second largest class has fewer rows. With times, each tests on later rows."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    units = np.arange(len(codes)) if groups is None else groups
    sizes = sorted(len(np.unique(units[codes == code])) for code in np.unique(codes))
    count = min(wanted, sizes[-2] if len(sizes) > 1 else 0)
    folds: list[Fold] = []
    if count >= 2 and times is not None:
        times = _group_times(times, groups)
        edges = np.quantile(times, np.linspace(0, 1, count + 2)[1:-1], method="higher")
        block = np.searchsorted(edges, times, side="right")
        folds = [(np.flatnonzero(block < at), np.flatnonzero(block == at)) for at in range(1, count + 1)]
    elif count >= 2:
        splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(count, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # a third class may have fewer rows than there are folds
            folds = list(splitter.split(codes, codes, groups))
    folds = [(fit, held) for fit, held in folds if len(held) and len(np.unique(codes[fit])) > 1]
    if not folds or len(np.unique(codes[np.concatenate([held for _, held in folds])])) < 2:
        unit = "rows" if groups is None else "groups"
        spread = "" if times is None else ", both early and late in time"
        raise InputError(
            f"Too few failures to cross-validate: two classes each need at least 2 training {unit}{spread}."
        )
    return folds


def thin(codes: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At most about `most` rows, sparing small classes, and the number of rows that each stands for."""
    counts = np.bincount(codes)
    if len(codes) <= most:
        return np.arange(len(codes)), np.ones(len(codes))
    ordered = np.sort(counts)
    # The largest cap on a class's rows under which the total fits.
    cap = max((most - ordered[:at].sum()) // (len(ordered) - at) for at in range(len(ordered)))
    kept = np.minimum(counts, max(cap, 1))
    rows = np.sort(np.concatenate([rng.permutation(np.flatnonzero(codes == c))[:n] for c, n in enumerate(kept)]))
    return rows, (counts / np.maximum(kept, 1))[codes[rows]]
