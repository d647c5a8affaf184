"""The parts that a stored model may hold, each under a name that never changes. Loading builds nothing else.

A treatment's name is that of its row in TREATMENTS.

A part is stored as its fields: those of a dataclass, or an estimator's parameters and learnt attributes, whose names
end in `_`. So a class may be renamed or moved, and may gain a field whose default gives the old answers. A field that
is renamed or changes its meaning needs a new format.
"""

import dataclasses
from typing import Any

from sklearn.base import BaseEstimator

from missfit.data.cells import Notation
from missfit.data.clock import Clock
from missfit.data.labels import Labels
from missfit.data.schema import Schema
from missfit.data.timeline import LogColumns
from missfit.errors import InputError
from missfit.metrics.confusion import Costs
from missfit.missingness.patterns import KnownPatterns
from missfit.models.agreement import Agreement
from missfit.models.baseline import Baseline, Tally
from missfit.models.bayesnet import BayesNet
from missfit.models.bins import Bins
from missfit.models.blend import Blend
from missfit.models.boosting import BoostedTrees
from missfit.models.c45 import C45
from missfit.models.config import PipelineConfig
from missfit.models.cross_checks import Contrasts, Residuals
from missfit.models.decision import DecisionModel
from missfit.models.early_exit import EarlyExit
from missfit.models.families import FAMILIES
from missfit.models.forest import Forest, StoredForest
from missfit.models.gap_shifts import GapShifts
from missfit.models.habits import Habits
from missfit.models.log_model import History, LogModel
from missfit.models.logistic import Logistic
from missfit.models.member import Member
from missfit.models.neighbours import NeighbourVote, OneNearest
from missfit.models.network import Network
from missfit.models.preprocessor import Preprocessor
from missfit.models.ranges import Ranges
from missfit.models.reading_check import Bars, ReadingCheck
from missfit.models.scales import RankScale, StandardScale
from missfit.models.steadiness import Steadiness
from missfit.models.svm import SupportVectors
from missfit.models.tracing import Tracer
from missfit.models.trends import Trends
from missfit.treatments import TREATMENTS
from missfit.treatments.base import Adapted, Linear
from missfit.treatments.distances import Neighbourhood
from missfit.treatments.matrix import OneHot, Rows

KINDS: dict[str, type] = {
    "model": DecisionModel,
    "schema": Schema,
    "notation": Notation,
    "labels": Labels,
    "costs": Costs,
    "known_patterns": KnownPatterns,
    "blend": Blend,
    "early_exit": EarlyExit,
    "reading_check": ReadingCheck,
    "bars": Bars,
    "ranges": Ranges,
    "bins": Bins,
    "agreement": Agreement,
    "gap_shifts": GapShifts,
    "log_model": LogModel,
    "log_columns": LogColumns,
    "clock": Clock,
    "tracer": Tracer,
    "steadiness": Steadiness,
    "trends": Trends,
    "history": History,
    "baseline": Baseline,
    "habits": Habits,
    "tally": Tally,
    "member": Member,
    "config": PipelineConfig,
    "preprocessor": Preprocessor,
    "one_hot": OneHot,
    "rank_scale": RankScale,
    "standard_scale": StandardScale,
    "contrasts": Contrasts,
    "residuals": Residuals,
    "neighbourhood": Neighbourhood,
    "rows": Rows,
    "linear": Linear,
    "logistic": Logistic,
    "svm": SupportVectors,
    "network": Network,
    "knn": NeighbourVote,
    "1nn": OneNearest,
    "xgboost": BoostedTrees,
    "forest": Forest,
    "grown_forest": StoredForest,
    "c45": C45,
    "bayesnet": BayesNet,
}
ADAPTED = "adapted"
"""An unfitted `Adapted`, as a wrapping treatment holds it: the name of its row in FAMILIES, and its parameters."""


class UnlistedPartError(InputError):
    """A stored model names something that missfit does not build."""

    def __init__(self, name: str) -> None:
        super().__init__(f"This model holds a part that missfit does not store, so it is not loaded: {name}.")


def _listed() -> dict[str, type]:
    return KINDS | {name: treatment.estimator for name, treatment in TREATMENTS.items()}


def _is_learnt(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _adapted_families() -> dict[str, Adapted]:
    built = {name: family.build(seed=0, **family.defaults) for name, family in FAMILIES.items()}
    return {name: classifier for name, classifier in built.items() if type(classifier) is Adapted}


def _describe_adapted(adapted: Adapted) -> dict[str, Any]:
    estimator = adapted.estimator
    families = [name for name, each in _adapted_families().items() if type(each.estimator) is type(estimator)]
    if hasattr(adapted, "estimator_") or not families:
        raise InputError(
            f"{type(estimator).__name__} cannot be stored: a model holds no scikit-learn object, and only a linear one"
            " is turned into arrays. Subclass Adapted with a compact() that returns a classifier made of arrays, and"
            " list both in KINDS, in models/kinds.py."
        )
    return {"family": families[0], "parameters": estimator.get_params(deep=False)}


def describe(part: Any) -> tuple[str, dict[str, Any]]:
    """A part's kind and its fields, from which `build` makes it again."""
    if type(part) is Adapted:
        return ADAPTED, _describe_adapted(part)
    kind = next((kind for kind, listed in _listed().items() if type(part) is listed), None)
    if kind is None:
        raise InputError(f"{type(part).__name__} cannot be stored: it is not listed in KINDS, in models/kinds.py.")
    if not isinstance(part, BaseEstimator):
        return kind, {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    learnt = {name: value for name, value in part.__getstate__().items() if _is_learnt(name)}
    return kind, part.get_params(deep=False) | learnt


def build(kind: str, fields: dict[str, Any]) -> Any:
    """The part of this kind with these fields. One that is left out takes its default."""
    if kind == ADAPTED:
        adapted = _adapted_families()[fields["family"]]
        adapted.estimator.set_params(**fields["parameters"])
        return adapted
    if kind not in _listed():
        raise UnlistedPartError(kind)
    part = _listed()[kind](**{name: value for name, value in fields.items() if not _is_learnt(name)})
    vars(part).update({name: value for name, value in fields.items() if _is_learnt(name)})
    return part
