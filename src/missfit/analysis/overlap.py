"""Which rows of one table also stand in another."""

from __future__ import annotations

import numpy as np
import pandas as pd

from missfit.data.cells import match_names
from missfit.data.roles import Roles
from missfit.data.splits import COPIES, row_hashes

TELLING_COLUMNS, JOINED_COLUMNS = 24, 6


def same_rows(rows: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
    """Equal in every column. Readings that many known rows share are a coincidence, and do not count."""
    hashes, counts = np.unique(row_hashes(known), return_counts=True)
    return np.isin(row_hashes(rows), hashes[counts <= COPIES])


def _nearly_same_rows(rows: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
    """Equal in most of what tells rows apart, and in too much for chance: the same row, with a column rescaled."""
    variety = known[:5000].nunique().to_numpy()
    ours, theirs, bits = [], [], []
    for at in np.argsort(-variety, kind="stable")[:TELLING_COLUMNS]:
        codes = pd.factorize(np.concatenate([row_hashes(each.iloc[:, [at]]) for each in (rows, known)]))[0]
        ours.append(codes[: len(rows)])
        theirs.append(codes[len(rows) :])
        bits.append(np.log2(len(known) / np.bincount(theirs[-1], minlength=codes.max() + 1).clip(1))[ours[-1]])
    needed, found = np.maximum(0.6 * np.sum(bits, axis=0), np.log2(len(known)) + 5), np.zeros(len(rows), bool)
    for own, other in zip(ours[:JOINED_COLUMNS], theirs, strict=False):
        holder = np.zeros(len(rows) + len(known), int)
        holder[other] = np.arange(len(known))
        found |= sum(b * (o == t[holder[own]]) for o, t, b in zip(ours, theirs, bits, strict=True)) >= needed
    return found


def seen_in(rows: pd.DataFrame, training: pd.DataFrame, roles: Roles) -> np.ndarray:
    """Rows that match a training row on the columns that both tables hold, or that belong to a machine in it."""
    group, places = roles.group, match_names([*roles.sensors, *filter(None, [roles.identifier])], list(rows.columns))
    shared = {name: at for name, at in places.items() if rows.dtypes.iloc[at].kind == training[name].dtype.kind}
    ours, theirs = rows.iloc[:, list(shared.values())], training[list(shared)]
    readings = [name != roles.identifier for name in shared]  # an identifier may be dealt anew, so it only corroborates
    seen = np.zeros(len(rows), bool)
    if any(readings) and len(rows):
        seen = same_rows(ours.iloc[:, readings], theirs.iloc[:, readings]) | _nearly_same_rows(ours, theirs)
    if group and group in rows:
        seen |= rows[group].astype("str").str.casefold().isin(training[group].dropna().str.casefold()).to_numpy()
    return seen
