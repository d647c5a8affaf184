"""Missing-value treatments, as scikit-learn estimators. A row in TREATMENTS puts one in the search and the study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from missfit.treatments.base import Imputer
from missfit.treatments.ignoring import CompleteCaseClassifier, NativeClassifier, ReducedClassifier, Wrapper
from missfit.treatments.imputers import MeanImputer, MedianImputer, NearestImputer
from missfit.treatments.regression import RegressionImputer

NEAREST_CELLS = 100_000
"""The largest table on which the search tries `nearest` unasked."""
REDUCED_ROWS = 2_000
REDUCED_COLUMNS = 5
"""The same for `reduced`, of which an outage asks 2 ** columns models."""
REGRESSION_COLUMNS = 1_000
"""The same for `regression`, whose time grows as the cube of the width, and whose stored size as the square."""

RIDGE, WIDE_RIDGE, EM_ROUNDS = 0.03, 0.3, 2
"""For regression imputation: wide tables need more shrinking, and a search needs speed."""


@dataclass(frozen=True)
class Treatment:
    """A treatment's estimator, and all that the rest of missfit needs to know about it."""

    estimator: type[Imputer] | type[Wrapper]
    """An imputer fills the gaps before a classifier sees them; a wrapper takes the classifier as its argument."""
    summary: str = ""
    """What becomes of a gap, in words that follow: a gap ..."""
    parameters: Callable[[int, int], dict[str, Any]] = lambda rows, columns: {}
    """An imputer's parameters, for a table of this shape."""
    searched: Callable[[int, int], bool] = lambda rows, columns: True
    """Whether the search tries it unasked, on a table of this shape."""
    most_rows: int = 200_000
    """Beyond this, an imputer learns from a sample."""
    needs_scaling: bool = False
    passes_gaps: bool = False
    """Whether the classifier itself must take gaps."""
    cross_checks: Literal["contrasts", "residuals"] | None = None
    """The kind that can go with it: see `models.cross_checks`."""
    drops_rows: bool = False
    """Whether it leaves out training rows with gaps. Masked copies or a thinned table would leave it too few."""
    answers_every_row: bool = True
    holds_rows: bool = False
    slow_to_score: bool = False
    """A slow one joins a blend only on small tables."""

    @property
    def fills(self) -> bool:
        """Whether it is an imputer."""
        return issubclass(self.estimator, Imputer)


TREATMENTS = {
    "mean": Treatment(MeanImputer, "gets the training mean, or the commonest category"),
    "median": Treatment(MedianImputer, "gets the training median, or the commonest category"),
    "nearest": Treatment(
        NearestImputer,
        "gets the value of the nearest training row that has one",
        searched=lambda rows, columns: rows * columns <= NEAREST_CELLS,
        most_rows=2_000,
        holds_rows=True,
        slow_to_score=True,
    ),
    "regression": Treatment(
        RegressionImputer,
        "gets a linear fit on the columns that the row has",
        parameters=lambda rows, columns: {"ridge": RIDGE + WIDE_RIDGE * columns / rows, "max_iter": EM_ROUNDS},
        searched=lambda rows, columns: columns <= REGRESSION_COLUMNS,
        needs_scaling=True,
        cross_checks="residuals",
    ),
    "reduced": Treatment(
        ReducedClassifier,
        "is left out: the row is decided by a model trained on just the columns that it has",
        searched=lambda rows, columns: columns <= REDUCED_COLUMNS and rows <= REDUCED_ROWS,
        drops_rows=True,
        holds_rows=True,
        slow_to_score=True,
    ),
    "native": Treatment(
        NativeClassifier, "goes to the classifier as it is", passes_gaps=True, cross_checks="contrasts"
    ),
    "complete": Treatment(
        CompleteCaseClassifier,
        "leaves its row without a score",
        searched=lambda rows, columns: False,
        drops_rows=True,
        answers_every_row=False,
    ),
}
