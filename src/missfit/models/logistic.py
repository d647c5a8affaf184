"""Logistic regression. scikit-learn fits it; it is stored and served as plain arrays."""

from __future__ import annotations

from sklearn.linear_model import LogisticRegression

from missfit.treatments.base import Adapted


class Logistic(Adapted):
    """`c` is the inverse strength of the L2 penalty."""

    def __init__(self, c: float = 0.1, max_iter: int = 300) -> None:
        self.c = c
        self.max_iter = max_iter

    @property
    def estimator(self) -> LogisticRegression:
        """scikit-learn's estimator with these settings, unfitted."""
        return LogisticRegression(C=self.c, max_iter=self.max_iter)
