"""C4.5 with the defaults of Weka's J48. docs/methods.md lists the differences."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from missfit.treatments.base import Classifier
from missfit.treatments.matrix import Rows, filled, typical


@dataclass(repr=False, eq=False)
class C45(Classifier):
    """A gap at prediction goes down both branches, in the training rows' shares. One in training gets the mean.

    A row of weight w counts as w rows, also toward `min_leaf`.
    """

    skips_gaps = True
    confidence: float = 0.25
    min_leaf: int = 2

    def _fit(self, rows: Rows) -> None:
        from missfit.models import c45_kernels as kernels  # numba loads only for those who use this classifier

        if rows.weights is not None:
            rows = rows.take(rows.weights > 0)
        values = rows.values
        if np.isnan(values).any():
            values = filled(values, typical(values))
        columns = np.ascontiguousarray(values.T, float)
        codes = rows.codes.astype(np.int64)
        order = np.argsort(columns, axis=1)
        weights = np.ones(len(codes)) if rows.weights is None else rows.weights.astype(float)
        table = kernels.nlogn_table(len(codes)) if rows.weights is None else None
        self.tree_ = kernels.grow(columns, order, codes, weights, rows.classes, self.min_leaf, table)
        kernels.prune(*self.tree_, columns, codes, weights, self.confidence, NormalDist().inv_cdf(1 - self.confidence))

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        from missfit.models import c45_kernels as kernels

        return kernels.answer(*self.tree_, np.ascontiguousarray(values, float))

    def size(self) -> int:
        """The number of nodes in the pruned tree, leaves included."""
        nodes = [0]
        for node in nodes:
            if (left := self.tree_[2][node]) >= 0:
                nodes += [left, left + 1]
        return len(nodes)
