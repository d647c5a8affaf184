"""Class shares: the one place that undoes what sampling, masking and weights do to them.

A classifier's odds follow the class shares of the rows that it was given, and those are seldom the table's: the search
runs on a sample, masked copies favour rare classes, and a pipeline may rebalance. So every member's log-odds are
shifted back to the shares of the whole table. Scores from a sample and from all rows are then on one scale.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from missfit.treatments.matrix import Rows

if TYPE_CHECKING:  # a served model has no settings, which the dataset imports
    from missfit.data.dataset import Dataset

SMOOTHING = 0.5
"""Added to every count, so that a class that a fold lacks has finite odds."""


def table_counts(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """How many of the table's rows, in each class, these rows of `data` stand for."""
    return np.bincount(data.codes[rows], data.table_weights[rows], len(data.labels.names))


def shift_to(counts: np.ndarray, learnt_from: Rows) -> np.ndarray:
    """What takes log-odds from the shares of `learnt_from` to those of `counts`, for each class but the first.

    shift[k] = log(counts[k] / learnt[k]) - log(counts[0] / learnt[0])
    """
    ratios = np.log((counts + SMOOTHING) / (learnt_from.counts + SMOOTHING))
    return ratios[1:] - ratios[0]
