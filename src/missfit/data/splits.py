"""Which rows are held out, which form each fold, and which are resampled together."""

import warnings

import numpy as np
import pandas as pd

from missfit.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to learn from, and those to score."""
KEPT_TO_LEARN = 3
"""A class keeps this many of its machines or records out of the test, where it has so many."""
FEWEST_RESAMPLED = 8
"""With fewer machines than this, a bootstrap over a log draws stretches of time."""
STRETCHES = 12


def within_class(times: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How far through its own one of `classes` each row stands by `times`, from 0 to under 1."""
    by_class = pd.Series(times).groupby(classes)
    return ((by_class.rank() - 0.5) / by_class.transform("size")).to_numpy()


def hold_out_latest(times: np.ndarray, share: float) -> np.ndarray:
    """Whether each row is in the latest `share` of `times`. Equal times go together; if all are, raises InputError."""
    start = np.quantile(times, 1 - share, method="higher")
    test = times >= start if start > times.min() else times > start
    if not test.any():
        raise InputError("Every row has the same time, so there are no latest rows to test on.")
    return test


def hold_out(hashes: np.ndarray, classes: np.ndarray, share: float) -> np.ndarray:
    """Whether each row is a test row, as about `share` of them are. Equal `hashes` go together.

    A row's side depends on its own hash alone, so it stays there when the table grows. The exception is a small one
    of `classes` that chance would leave with under half, or over twice, its share of test hashes.
    Raises InputError if a side would be empty.
    """
    draw = (hashes >> np.uint64(11)) / 2.0**53
    test = draw < share
    counts = np.bincount(classes)
    for code in np.argsort(-counts, kind="stable"):
        own = np.unique(draw[classes == code])
        held = len(np.unique(draw[test & (classes == code)]))
        least = int(np.ceil(len(own) * share / 2)) if len(own) > KEPT_TO_LEARN else 0
        most = max(least, min(int(len(own) * share * 2), len(own) - KEPT_TO_LEARN))
        if held < least:
            test |= np.isin(draw, own[:least])
        elif held > most:
            test &= ~np.isin(draw, own[most:])
    if test.all() or not test.any():
        raise InputError("There are too few distinct rows or groups to hold some out. Add rows, or give --test.")
    return test


def shuffled_folds(codes: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> list[Fold]:
    """Up to `count` folds of whole `groups`, shuffled by `seed` and stratified by each group's rarest of `codes`."""
    from sklearn.model_selection import KFold, StratifiedKFold

    units = np.arange(len(codes)) if groups is None else pd.factorize(groups)[0]
    rarest_first = np.argsort(np.bincount(codes)[codes], kind="stable")
    strata = codes[rarest_first[np.unique(units[rarest_first], return_index=True)[1]]]
    splitter = StratifiedKFold if np.bincount(strata).max() >= count else KFold
    with warnings.catch_warnings(action="ignore"):  # a class may have fewer rows than there are folds
        parts = list(splitter(min(count, len(strata)), shuffle=True, random_state=seed).split(strata, strata))
    held = [np.isin(units, part) for _, part in parts]
    return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def forward_folds(times: np.ndarray, count: int, gap: float = 0) -> list[Fold]:
    """`count` folds that each score one stretch of `times`, and learn from all that came over `gap` before it."""
    edges = np.quantile(times, np.linspace(0, 1, count + 2)[1:-1], method="higher")
    stretch = np.searchsorted(edges, times, side="right")
    return [(np.flatnonzero(times + gap < edge), np.flatnonzero(stretch == at)) for at, edge in enumerate(edges, 1)]


def usable_folds(
    codes: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None, count: int, seed: int, gap: float = 0
) -> list[Fold]:
    """Up to `count` folds, forward in time if there are times: those that score a row and learn from two classes."""
    folds = shuffled_folds(codes, groups, count, seed) if times is None else forward_folds(times, count, gap)
    return [(fit, held) for fit, held in folds if len(held) and len(np.unique(codes[fit])) > 1]


def make_folds(
    codes: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None, wanted: int, seed: int, gap: float = 0
) -> list[Fold]:
    """As `usable_folds`, but fewer than `wanted` if the second largest class has fewer rows or groups.

    Raises InputError unless the folds score two classes.
    """
    units = np.arange(len(codes)) if groups is None or times is not None else groups
    sizes = sorted(len(np.unique(units[codes == code])) for code in np.unique(codes))
    count = min(wanted, sizes[-2] if len(sizes) > 1 else 0)
    folds = usable_folds(codes, groups, times, count, seed, gap) if count >= 2 else []
    if not folds or len(np.unique(codes[np.concatenate([held for _, held in folds])])) < 2:
        if times is not None:
            needed = "rows, both early and late in time" + (", and over a horizon apart" if gap else "")
        else:
            needed = "rows" if groups is None else "machines or distinct rows"
        raise InputError(f"Too few failures to cross-validate: two classes each need at least 2 training {needed}.")
    return folds


def independent_units(groups: np.ndarray | None, times: np.ndarray | None) -> np.ndarray | None:
    """A number for each row, by which a bootstrap draws rows together; None if it draws them singly.

    The units are `groups`, or in a log with too few of those, stretches of `times`.
    """
    if times is None or (groups is not None and len(np.unique(groups)) >= FEWEST_RESAMPLED):
        return groups
    return np.floor(within_class(times, np.zeros(len(times), int)) * STRETCHES).astype(int)
