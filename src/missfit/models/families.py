"""The classifiers, each beside its search space. A row here puts one in the grid, the search and the study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from missfit.errors import InputError, listed
from missfit.models.bayesnet import BayesNet
from missfit.models.boosting import BoostedTrees
from missfit.models.c45 import C45
from missfit.models.forest import Forest
from missfit.models.logistic import Logistic
from missfit.models.neighbours import NeighbourVote, OneNearest
from missfit.models.network import Network
from missfit.models.svm import SupportVectors
from missfit.treatments.base import Classifier

MOST_LISTED = 20


@dataclass(frozen=True)
class Range:
    """A hyperparameter, searched on a log scale. Whole-number ends make it a whole number."""

    default: float
    low: float
    high: float
    only_with: tuple[str, str] | None = None
    """An earlier hyperparameter and its value, without which this one has no effect."""


@dataclass(frozen=True)
class Choice:
    """A hyperparameter that is one of `options`."""

    default: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Family:
    """A kind of classifier: how to build it, its search `space`, and the traits that other code goes by."""

    build: Callable[..., Classifier]
    """Takes `seed` and the hyperparameters."""
    space: Mapping[str, Range | Choice] = field(default_factory=dict)
    takes_gaps: bool = False
    needs_scaling: bool = True
    most_rows: int = 1_000_000
    """Beyond this it learns from a sample, which spares the rare classes."""
    in_grid: bool = True
    in_search: bool = True
    """Out of the grid or the search, it joins them only when named."""
    slow_to_score: bool = False
    slow_to_fit: bool = False
    """A slow one joins a blend, or trains on masked copies, only on small tables."""
    is_linear: bool = False
    """Whether it is a weighted sum, of columns or of a kernel's features, whose size a penalty sets."""
    takes_weights: bool = False
    """Whether it may learn from a weighted sample in place of a large table's many plainly healthy rows."""
    masked_plenty: int = 1
    """It gets this many times the usual masked copies. With over 1, they together weigh what their source rows do."""
    holds_rows: bool = False
    """Whether the fitted classifier contains whole training rows."""
    libraries: tuple[str, ...] = ()
    """What a served model with this classifier needs installed, beyond what every model needs."""

    @property
    def defaults(self) -> dict[str, Any]:
        """Each hyperparameter's default, by name."""
        return {name: values.default for name, values in self.space.items()}


FAMILIES = {
    "logistic": Family(
        lambda seed, c: Logistic(c),
        {"c": Range(0.1, 0.001, 10.0)},
        most_rows=200_000,
        is_linear=True,
        takes_weights=True,
    ),
    "svm": Family(
        lambda **chosen: SupportVectors(drawn_landmarks=True, **chosen),
        {
            "kernel": Choice("linear", ("linear", "rbf")),
            "c": Range(1.0, 0.03, 30.0),
            "gamma": Range(0.3, 0.05, 2.0, only_with=("kernel", "rbf")),
        },
        most_rows=50_000,
        is_linear=True,
        takes_weights=True,
    ),
    "knn": Family(
        lambda seed, k, sharpness: NeighbourVote(k, sharpness),
        {"k": Range(25, 5, 100), "sharpness": Range(1.0, 0.1, 4.0)},
        takes_gaps=True,
        most_rows=2_000,
        slow_to_score=True,
        holds_rows=True,
    ),
    "xgboost": Family(
        lambda **chosen: BoostedTrees(fitted_bins=True, **chosen),
        {
            "trees": Range(120, 60, 300),
            "learning_rate": Range(0.08, 0.03, 0.2),
            "max_depth": Range(5, 2, 7),
            "column_share": Range(0.3, 0.1, 0.8),
            "min_child_weight": Range(1.0, 0.1, 10.0),
            "l2": Range(2.0, 0.3, 30.0),
        },
        takes_gaps=True,
        needs_scaling=False,
        takes_weights=True,
    ),
    "random_forest": Family(
        Forest,
        {"min_leaf": Range(2, 1, 12), "column_power": Range(0.5, 0.35, 0.65)},
        takes_gaps=True,
        needs_scaling=False,
        most_rows=50_000,
        slow_to_fit=True,
        takes_weights=True,
    ),
    "extra_trees": Family(
        lambda **chosen: Forest(extra=True, **chosen),
        {"min_leaf": Range(2, 1, 12), "column_power": Range(0.6, 0.4, 0.8)},
        most_rows=50_000,
        in_grid=False,
        slow_to_fit=True,
        takes_weights=True,
    ),
    "network": Family(
        Network,
        {"units": Range(64, 16, 128), "l2": Range(2.0, 0.3, 20.0)},
        most_rows=200_000,
        in_grid=False,
        takes_weights=True,
        masked_plenty=2,
    ),
    "c45": Family(
        lambda seed: C45(), takes_gaps=True, needs_scaling=False, in_grid=False, in_search=False, libraries=("numba",)
    ),
    "1nn": Family(
        lambda seed: OneNearest(),
        takes_gaps=True,
        needs_scaling=False,
        most_rows=20_000,
        in_grid=False,
        in_search=False,
        slow_to_score=True,
        holds_rows=True,
    ),
    "bayesnet": Family(lambda seed: BayesNet(), takes_gaps=True, needs_scaling=False, in_grid=False, in_search=False),
}


def check_names(kind: str, names: tuple[str, ...] | None, known: list[str]) -> None:
    """Raise InputError if one of `names` is not among `known`. `kind` is the message's word for them."""
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(f"There is no {kind} '{unknown[0]}'. Choose from: {listed(known, MOST_LISTED)}.")
