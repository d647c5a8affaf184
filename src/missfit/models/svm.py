"""Support vector machines whose cost grows in step with the rows: linear, or on a Nystroem map of the RBF kernel."""

from dataclasses import dataclass

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import LinearSVC

from missfit.data.sampling import sample_rows
from missfit.treatments.base import Classifier, margin_shares
from missfit.treatments.matrix import Rows

GAUSSIAN_ROWS = 5_000


def _drawn_like(values: np.ndarray, count: int, seed: int) -> np.ndarray:
    """So many points from the Gaussian with the mean and covariance of `values` (rows x columns)."""
    values = values[sample_rows(len(values), GAUSSIAN_ROWS)]
    mean = values.mean(axis=0)
    return mean + np.random.default_rng(seed).normal(size=(count, len(values))) @ (values - mean) / np.sqrt(len(values))


@dataclass(repr=False, eq=False)
class SupportVectors(Classifier):
    """An SVM. `c` and `gamma` are relative to the number of columns, so that one range serves every table."""

    kernel: str = "linear"
    c: float = 1.0
    gamma: float = 0.3
    seed: int = 0
    most_landmarks: int = 200
    tolerance: float = 1e-3
    drawn_landmarks: bool = False
    """Whether the kernel's landmarks are drawn from a Gaussian like the rows, so that the model holds no row."""

    def machine(self, width: int) -> LinearSVC:
        """scikit-learn's linear machine with these settings, unfitted, for a table of `width` columns."""
        return LinearSVC(C=self.c / (width if self.kernel == "linear" else 1), dual=False, tol=self.tolerance)

    def _likeness(self, values: np.ndarray) -> np.ndarray:
        """To each landmark; for the linear kernel, the columns themselves."""
        if self.kernel == "linear":
            return values
        exponent = values @ (2 * self.landmarks_.T)
        exponent -= np.einsum("ij,ij->i", values, values)[:, None] + (self.landmarks_**2).sum(axis=1)
        return np.exp(np.minimum(exponent, 0, out=exponent) * (self.gamma / values.shape[1]))

    def _fit(self, rows: Rows) -> None:
        self.seen_, codes = np.unique(rows.codes, return_inverse=True)
        values = rows.values.astype(float)
        machine = self.machine(values.shape[1])
        if self.kernel == "linear":
            self.weights_ = machine.fit(values, codes, rows.weights).coef_.T
        else:
            count = min(self.most_landmarks, len(values))
            mapping = Nystroem(gamma=self.gamma / values.shape[1], n_components=count, random_state=self.seed)
            mapping.fit(_drawn_like(values, count, self.seed) if self.drawn_landmarks else values)
            self.landmarks_, rotation = mapping.components_, mapping.normalization_.T
            # The map's rotation is folded into the weights, so scoring skips it.
            self.weights_ = rotation @ machine.fit(self._likeness(values) @ rotation, codes, rows.weights).coef_.T
        self.intercept_ = machine.intercept_

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        margins = self._likeness(values.astype(float)) @ self.weights_ + self.intercept_
        return margin_shares(margins, self.seen_, len(self.classes_))
