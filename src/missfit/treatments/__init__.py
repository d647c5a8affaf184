"""Missing-value treatments, as scikit-learn estimators."""

from missfit.treatments.ignoring import CompleteCaseClassifier, NativeClassifier, ReducedClassifier
from missfit.treatments.imputers import MeanImputer, MedianImputer, NearestImputer
from missfit.treatments.regression import RegressionImputer

IMPUTERS = {"mean": MeanImputer, "median": MedianImputer, "nearest": NearestImputer, "regression": RegressionImputer}
"""Treatments that fill the gaps before a classifier sees them."""
WRAPPERS = {"reduced": ReducedClassifier, "native": NativeClassifier, "complete": CompleteCaseClassifier}
"""Treatments that wrap the classifier."""

__all__ = [
    "IMPUTERS",
    "WRAPPERS",
    "CompleteCaseClassifier",
    "MeanImputer",
    "MedianImputer",
    "NativeClassifier",
    "NearestImputer",
    "ReducedClassifier",
    "RegressionImputer",
]
