"""The target's classes: which there are, which is the failure, and how the user spells them."""

import difflib
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.cells import key
from missfit.errors import InputError, listed

MOST_CLASSES = 100
MOST_SLIPS = 5
SLIP_SHARE = 0.02
"""Rows outside the two largest classes may be slips if they are at most so many, or at most this share."""
LEAST_LIKENESS = 0.7
"""The share of letters that a slip has in common with its label. `fail` and `failure` have 0.73."""


@dataclass(frozen=True)
class Labels:
    """The name of the target column, and the names of its classes."""

    target: str
    names: tuple[str, ...]
    """A class's code is its place here. Of two classes, the positive one comes second."""

    @property
    def binary(self) -> bool:
        """Whether there are two classes."""
        return len(self.names) == 2

    @property
    def values(self) -> np.ndarray:
        """The labels in the type that the user's own reading of the file gives them."""
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.names):
            return np.array([int(name) for name in self.names])
        if set(self.names) == {"True", "False"}:
            return np.array([name == "True" for name in self.names])
        return np.array(self.names, dtype=object)

    def encode(self, labels: pd.Series, where: str | None) -> np.ndarray:
        """The class code of each of `labels`, with -1 for no label.

        An unknown label raises an InputError that names the table `where`; if that is None, it counts as no label.
        """
        known = {key(name): code for code, name in enumerate(self.names)}
        rows, distinct = pd.factorize(labels)
        if where is not None and (unknown := [label for label in distinct if key(label) not in known]):
            raise InputError(f"{where} has the label '{unknown[0]}'; the training rows have only {listed(self.names)}.")
        return np.array([*(known.get(key(label), -1) for label in distinct), -1])[rows]


def class_counts(labels: pd.Series) -> pd.Series:
    """The rows of each class in `labels`, largest first, under each class's most frequent spelling."""
    spellings = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    merged = spellings.groupby([usual.setdefault(key(name), name) for name in spellings.index]).sum()
    return merged.sort_values(ascending=False, kind="stable")


def _alike(one: str, other: str) -> bool:
    """Whether two labels differ by a slip: letters swapped, one letter wrong, or another ending.

    Shared words are no evidence, as in `power failure` and `no failure`. Nor are digits, as in `type1` and `type2`.
    """
    if re.sub(r"[\d.]", "", one) == re.sub(r"[\d.]", "", other):
        return False
    if sorted(one) == sorted(other):
        return True
    words = [re.findall(r"[^\W_]+", label) for label in (one, other)]
    shared = set(words[0]) & set(words[1])
    short, long = sorted(("".join(word for word in each if word not in shared) for each in words), key=len)
    right = sum(block.size for block in difflib.SequenceMatcher(None, short, long).get_matching_blocks())
    slip = short == long or (right > 0 and (len(long) - right <= 1 or long.startswith(short)))
    return slip and difflib.SequenceMatcher(None, one, other).ratio() >= LEAST_LIKENESS


def _check_spelling(target: str, counts: pd.Series) -> None:
    """Stop a few slips of the hand from turning two classes into more."""
    strays = counts.iloc[2:]
    if strays.sum() > max(MOST_SLIPS, SLIP_SHARE * counts.sum()):
        return
    for name, count in strays.items():
        found = f"The label '{name}' in '{target}'"
        if like := next((usual for usual in counts.index[:2] if _alike(key(name), key(usual))), None):
            advice = "Mend it, or rename that class"
            raise InputError(f"{found} ({count} rows) looks like a misspelling of '{like}'. {advice}.")
        if strays.max() == 1 and not name.isdigit():
            raise InputError(f"{found} has one row. Mend its spelling or remove the row.")


def find_labels(labels: pd.Series, positive: str | None) -> Labels:
    """The classes in the column `labels`. Of two, the failure is `positive`, or else the rarer.

    Raises InputError for one class, too many, a likely misspelling, or a `positive` that does not fit.
    """
    target = str(labels.name)
    counts = class_counts(labels)
    if len(counts) < 2:
        raise InputError(f"The target '{target}' has only one class, '{counts.index[0]}'. A classifier needs two.")
    if len(counts) > MOST_CLASSES:
        raise InputError(f"The target '{target}' has {len(counts):,} distinct values. It must hold classes.")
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


def outside_commonest(codes: np.ndarray) -> np.ndarray:
    """Whether each of the class `codes` is other than the commonest: the failures, whatever the number of classes."""
    return codes != np.bincount(codes).argmax()
