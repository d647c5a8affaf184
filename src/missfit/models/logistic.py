"""Logistic regression. scikit-learn fits it; it is stored and served as plain arrays."""

from dataclasses import dataclass

from sklearn.linear_model import LogisticRegression

from missfit.treatments.base import Adapted


@dataclass(repr=False, eq=False)
class Logistic(Adapted):
    """Logistic regression, in which `c` is the inverse strength of the L2 penalty."""

    c: float = 0.1
    max_iter: int = 300

    @property
    def estimator(self) -> LogisticRegression:
        """scikit-learn's estimator with these settings, unfitted."""
        return LogisticRegression(C=self.c, max_iter=self.max_iter)
