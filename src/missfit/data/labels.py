"""The target's classes: which there are, which is the failure, and how the user spells them."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.cells import key
from missfit.errors import InputError, listed

MOST_CLASSES = 100


@dataclass(frozen=True)
class Labels:
    target: str
    names: tuple[str, ...]
    """A class's code is its place here. Of two classes, the positive one comes second."""

    @property
    def binary(self) -> bool:
        return len(self.names) == 2

    @property
    def values(self) -> np.ndarray:
        """The labels in the type that the user's own reading of the file gives them."""
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.names):
            return np.array([int(name) for name in self.names])
        if set(self.names) == {"True", "False"}:
            return np.array([name == "True" for name in self.names])
        return np.array(self.names, dtype=object)

    def encode(self, labels: pd.Series, where: str) -> np.ndarray:
        """Codes, with -1 for a row that has no label."""
        known = {key(name): code for code, name in enumerate(self.names)}
        rows, distinct = pd.factorize(labels)
        if unknown := [label for label in distinct if key(label) not in known]:
            raise InputError(f"{where} has the label '{unknown[0]}'; the training rows have only {listed(self.names)}.")
        return np.array([*(known[key(label)] for label in distinct), -1])[rows]


def _class_counts(labels: pd.Series) -> pd.Series:
    """Rows a class, largest first, under each class's most frequent spelling."""
    spellings = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    merged = spellings.groupby([usual.setdefault(key(name), name) for name in spellings.index]).sum()
    return merged.sort_values(ascending=False, kind="stable")


def _check_spelling(target: str, counts: pd.Series) -> None:
    """Stop a few slips of the hand from turning two classes into more."""
    strays = counts.iloc[2:]
    if len(strays) and strays.max() == 1:
        raise InputError(
            f"The label '{strays.index[0]}' in '{target}' has one row. Mend its spelling or remove the row."
        )
    usual = {key(name): name for name in counts.index[:2]}
    for name, count in strays.items():
        for like in difflib.get_close_matches(key(name), usual, n=1, cutoff=0.7) if len(strays) < 4 else ():
            if count <= 0.05 * counts[usual[like]] and re.sub(r"\d", "", like) != re.sub(r"\d", "", key(name)):
                problem = f"The label '{name}' in '{target}' ({count} rows) looks like a misspelling of '{usual[like]}'"
                raise InputError(f"{problem}. Mend it, or give that class a name of its own.")


def find_labels(labels: pd.Series, positive: str | None, check_spelling: bool = True) -> Labels:
    target, counts = str(labels.name), _class_counts(labels)
    if len(counts) < 2:
        raise InputError(f"The target '{target}' has only one class, '{counts.index[0]}'. A classifier needs two.")
    if len(counts) > MOST_CLASSES:
        raise InputError(f"The target '{target}' has {len(counts):,} distinct values. It must hold classes.")
    if check_spelling:
        _check_spelling(target, counts)
    names = list(counts.index)
    if len(names) > 2:
        if positive is not None:
            raise InputError(f"A positive label needs two classes, and '{target}' has {len(names)}: {listed(names)}.")
        return Labels(target, tuple(sorted(names)))
    if positive is not None:
        if key(positive) not in map(key, names):
            raise InputError(f"The positive label '{positive}' is not in '{target}', which has {listed(names)}.")
        names.sort(key=lambda name: key(name) == key(positive))
    return Labels(target, tuple(names))
