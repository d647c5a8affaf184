"""Classifiers for sensor tables with gaps, which keep deciding well when sensors die or lie."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from missfit.search.estimator import MissfitClassifier

__version__ = "0.2.0"
__all__ = ["MissfitClassifier"]


def __getattr__(name: str) -> Any:
    # Imported on use: a served model and `missfit --help` must not load the search.
    if name == "MissfitClassifier":
        from missfit.search.estimator import MissfitClassifier

        return MissfitClassifier
    raise AttributeError(f"module 'missfit' has no attribute {name!r}")
