"""Weka's default BayesNet, which is naive Bayes over Fayyad-Irani bins."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax, xlogy

from missfit.treatments.base import Classifier
from missfit.treatments.matrix import Rows

LEAST_GAIN_BITS = 1e-9


def _bits(counts: np.ndarray) -> np.ndarray:
    """Entropy times the number of rows."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / math.log(2)


def mdl_cut_points(values: np.ndarray, codes: np.ndarray, classes: int) -> np.ndarray:
    """The sorted cut points of one column, `values`, whose rows have the class `codes`.

    It splits at the purest point for as long as the gain pays for describing the split.
    """
    present = ~np.isnan(values)
    levels, place = np.unique(values[present].astype(float), return_inverse=True)
    below = np.zeros((len(levels) + 1, classes))
    below[1:] = np.bincount(place * classes + codes[present], minlength=below[1:].size).reshape(-1, classes).cumsum(0)
    cuts = []
    spans = [(0, len(levels))]
    while spans:
        low, high = spans.pop()
        if high - low < 2:
            continue
        whole, left = below[high] - below[low], below[low + 1 : high] - below[low]
        best = int((_bits(left) + _bits(whole - left)).argmin())
        parts = np.array([whole, left[best], whole - left[best]])
        bits = _bits(parts)
        sizes = parts.sum(axis=1)
        kinds = np.count_nonzero(parts, axis=1)
        description = math.log2(3 ** int(kinds[0]) - 2) - (kinds * bits / sizes) @ [1, -1, -1]
        if bits @ [1, -1, -1] > max(math.log2(sizes[0] - 1) + description, LEAST_GAIN_BITS):
            middle = low + 1 + best
            cuts.append((levels[middle - 1] + levels[middle]) / 2)
            spans += [(low, middle), (middle, high)]
    return np.sort(cuts)


@dataclass(repr=False, eq=False)
class BayesNet(Classifier):
    """Counts are smoothed by `alpha`. A gap is left out of both the counts and the decision."""

    skips_gaps = marginalises = True
    alpha: float = 0.5

    def _fit(self, rows: Rows) -> None:
        self.log_prior_ = np.log(rows.counts + self.alpha)
        self.cut_points_, self.log_likelihoods_ = [], []
        for column in rows.values.T:
            present = ~np.isnan(column)
            cuts = mdl_cut_points(column, rows.codes, rows.classes)
            cells = np.searchsorted(cuts, column[present]) * rows.classes + rows.codes[present]
            weights = None if rows.weights is None else rows.weights[present]
            counts = np.bincount(cells, weights, (len(cuts) + 1) * rows.classes).reshape(-1, rows.classes) + self.alpha
            self.cut_points_.append(cuts)
            self.log_likelihoods_.append(np.log(counts / counts.sum(axis=0)))

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        total = np.tile(self.log_prior_, (len(values), 1))
        for column, cuts, table in zip(values.T, self.cut_points_, self.log_likelihoods_, strict=True):
            total += table[np.searchsorted(cuts, column)] * ~np.isnan(column)[:, None]
        return softmax(total, axis=1)
