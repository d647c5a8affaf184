"""Support vector machines whose cost grows in step with the rows: linear, or on a Nystroem map of the RBF kernel."""

from __future__ import annotations

from typing import Self

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import LinearSVC

from missfit.treatments.base import Classifier, margin_shares
from missfit.treatments.matrix import OneHot, Rows


class SupportVectors(Classifier):
    """`c` and `gamma` are relative to the number of columns, so that one range serves every table."""

    def __init__(
        self,
        kernel: str = "linear",
        c: float = 1.0,
        gamma: float = 0.3,
        seed: int = 0,
        most_landmarks: int = 200,
        tolerance: float = 1e-3,
    ) -> None:
        self.kernel = kernel
        self.c = c
        self.gamma = gamma
        self.seed = seed
        self.most_landmarks = most_landmarks
        self.tolerance = tolerance

    def machine(self, width: int) -> LinearSVC:
        return LinearSVC(C=self.c / (width if self.kernel == "linear" else 1), dual=False, tol=self.tolerance)

    def _likeness(self, values: np.ndarray) -> np.ndarray:
        """To each landmark; for the linear kernel, the columns themselves."""
        if self.kernel == "linear":
            return values
        exponent = values @ (2 * self.landmarks_.T)
        exponent -= np.einsum("ij,ij->i", values, values)[:, None] + (self.landmarks_**2).sum(axis=1)
        return np.exp(np.minimum(exponent, 0, out=exponent) * (self.gamma / values.shape[1]))

    def learn(self, rows: Rows) -> Self:
        self.one_hot_, self.n_classes_ = OneHot.of(rows.values, rows.categorical), rows.classes
        self.seen_, codes = np.unique(rows.codes, return_inverse=True)
        values = self.one_hot_(rows.values).astype(float)
        machine = self.machine(values.shape[1])
        if self.kernel == "linear":
            self.weights_ = machine.fit(values, codes, rows.weights).coef_.T
        else:
            count = min(self.most_landmarks, len(values))
            mapping = Nystroem(gamma=self.gamma / values.shape[1], n_components=count, random_state=self.seed).fit(
                values
            )
            self.landmarks_, rotation = mapping.components_, mapping.normalization_.T
            # The map's rotation is folded into the weights, so scoring skips it.
            self.weights_ = rotation @ machine.fit(self._likeness(values) @ rotation, codes, rows.weights).coef_.T
        self.intercept_ = machine.intercept_
        return self

    def proba(self, values: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(values), self.n_classes_))
        proba[:, self.seen_] = margin_shares(
            self._likeness(self.one_hot_(values).astype(float)) @ self.weights_ + self.intercept_
        )
        return proba
