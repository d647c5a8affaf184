"""Support vector machines whose cost grows in step with the rows: linear, or on a Nystroem map of the RBF kernel."""

from __future__ import annotations

from typing import Self

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import LinearSVC

from missfit.treatments.base import Adapted, Classifier, OneHot, Rows

LANDMARKS = 200


class SupportVectors(Classifier):
    """`c` and `gamma` are relative to the number of columns, so that one range serves every table."""

    def __init__(self, kernel: str = "linear", c: float = 1.0, gamma: float = 0.3, seed: int = 0) -> None:
        self.kernel, self.c, self.gamma, self.seed = kernel, c, gamma, seed

    def machine(self, width: int) -> LinearSVC:
        return LinearSVC(C=self.c / (width if self.kernel == "linear" else 1), dual=False, tol=1e-3)

    def kernel_map(self, rows: int, width: int) -> Nystroem:
        return Nystroem(gamma=self.gamma / width, n_components=min(LANDMARKS, rows), random_state=self.seed)

    def _mapped(self, values: np.ndarray) -> np.ndarray:
        values = self.one_hot_(values).astype(float)
        return values if self.map_ is None else self.map_.transform(values)

    def learn(self, rows: Rows) -> Self:
        self.one_hot_ = OneHot.of(rows.values, rows.categorical)
        values = self.one_hot_(rows.values).astype(float)
        self.map_ = None if self.kernel == "linear" else self.kernel_map(*values.shape).fit(values)
        mapped = self._mapped(rows.values)
        numbers = Rows(mapped, rows.codes, rows.classes, np.zeros(mapped.shape[1], bool), rows.weights)
        self.machine_ = Adapted(self.machine(values.shape[1])).learn(numbers)
        return self

    def proba(self, values: np.ndarray) -> np.ndarray:
        return self.machine_.proba(self._mapped(values))
