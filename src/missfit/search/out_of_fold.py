"""The rows on which every choice is made."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from missfit.search.validation import UNDAMAGED


@dataclass(frozen=True)
class OutOfFold:
    """Held-out rows, fold after fold, each fold's followed by their damaged copies. Every field has one entry a row."""

    source: np.ndarray
    """The training row that it is, or is a copy of."""
    codes: np.ndarray
    weights: np.ndarray
    """How many of the table's rows it stands for. A row's damaged copies together weigh what it does."""
    fold: np.ndarray
    damage: np.ndarray
    """Which kind of copy it is: see `validation`."""
    novelty: np.ndarray
    """How unlike its fold's training rows its gaps are, from 0 to 1."""
    scores: np.ndarray
    """Rows x members x (classes - 1): log-odds at the table's class shares, from fits that never saw the row."""
    gaps: np.ndarray | None = None
    """Rows x the sensors that the members read: what the row lacks. Only gap shifts need it."""

    def take(self, rows: np.ndarray) -> Self:
        """The rows under this mask."""
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if each is not None})

    @property
    def damaged(self) -> np.ndarray:
        """Whether each row is a damaged copy."""
        return self.damage != UNDAMAGED

    @property
    def by_member(self) -> np.ndarray:
        """The scores as members x rows x (classes - 1), which is how a blend takes them."""
        return self.scores.swapaxes(0, 1)
