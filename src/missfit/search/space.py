"""What the search may choose on a given table, and where it starts. A point is a flat dict of Optuna parameters."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.missingness.columns import varies
from missfit.models.families import FAMILIES, Choice
from missfit.models.recipe import Recipe
from missfit.settings import GridSettings
from missfit.treatments import IMPUTERS, WRAPPERS

if TYPE_CHECKING:
    import optuna

Point = dict[str, Any]

SMALL_TABLE = 30_000
"""Up to this many cells, classifiers that are slow to fit or to score are worth their time."""


@dataclass(frozen=True)
class Start:
    classifier: str
    treatment: str
    switches: tuple[str, ...] = ()
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    small_only: bool = False


# In order of worth, and unlike each other, since a blend gains most from members that err differently.
STARTS = [
    Start(
        "xgboost",
        "native",
        ("masked", "cross_checks"),
        {"trees": 240, "max_depth": 4, "min_child_weight": 3.0, "column_share": 0.2},
    ),
    Start("xgboost", "native", ("cross_checks",), {"trees": 200, "max_depth": 4}),
    Start("svm", "regression", ("cross_checks",), {"kernel": "rbf", "c": 2.0}),
    Start("logistic", "regression", ("indicators",)),
    Start("knn", "native", (), {"sharpness": 2.0}, small_only=True),
    Start("random_forest", "native", ("masked",), {"min_leaf": 5}, small_only=True),
    Start("extra_trees", "regression"),
    Start("xgboost", "native"),
    Start("xgboost", "regression", ("masked",)),
]


class Space:
    def __init__(self, settings: GridSettings, data: Dataset) -> None:
        self.settings = settings
        self.rows, self.width = min(len(data.codes), settings.search_rows), data.values.shape[1]
        self.classifiers = list(settings.classifiers or [name for name, each in FAMILIES.items() if each.in_search])
        self.treatments = list(settings.treatments or filter(self._suits, [*IMPUTERS, *WRAPPERS]))
        self.small, self._data = self.rows * self.width <= SMALL_TABLE, data

    def _suits(self, treatment: str) -> bool:
        limits = {
            "complete": False,
            "nearest": self.rows * self.width <= 100_000,
            "reduced": self.width <= 5 and self.rows <= 2_000,  # an outage asks for 2 ** width models
        }
        return limits.get(treatment, True)

    def point(self, classifier: str, treatment: str, cutoff: float | None = None, **chosen: Any) -> Point:
        """The classifier's defaults, with the nearest choices that the settings allow."""
        if treatment not in self.treatments:
            treatment = self.treatments[0]
        point = {"classifier": classifier, "treatment": treatment, "keep_all": cutoff is None}
        point |= {"indicators": False, "cross_checks": False, "masked": False, "imbalance": "none"}
        point |= {f"{classifier}.{name}": value for name, value in FAMILIES[classifier].defaults.items()}
        point |= chosen | ({} if cutoff is None else {"cutoff": cutoff})
        if point["imbalance"] not in self.settings.imbalance:
            point["imbalance"] = self.settings.imbalance[0]
        return point

    def starts(self) -> list[Point]:
        points = [
            self.point(start.classifier, start.treatment)
            | dict.fromkeys(start.switches, True)
            | {f"{start.classifier}.{name}": value for name, value in start.hyperparameters.items()}
            for start in STARTS
            if start.classifier in self.classifiers and (self.small or not start.small_only)
        ]
        for name in self.settings.classifiers or ():
            treatment = "native" if FAMILIES[name].takes_gaps else "regression"
            points += [self.point(name, treatment, masked=masked) for masked in (True, False)]
        return points

    def recipe(self, point: Point) -> Recipe:
        """Choices that do not go together are replaced, so the recipe tells what was really fitted."""
        name, treatment, imbalance = point["classifier"], point["treatment"], point["imbalance"]
        family = FAMILIES[name]
        if treatment == "native" and not family.takes_gaps:
            treatment = next((each for each in self.treatments if each != "native"), "median")
        scaled = family.needs_scaling or treatment == "regression"
        may_mask = self.small or not family.slow_to_fit or len(self.classifiers) == 1
        may_mask &= self.settings.outage > 0 and treatment not in ("complete", "reduced")
        return Recipe(
            classifier=name,
            treatment=treatment,
            cutoff=None if point["keep_all"] else point["cutoff"],
            scaling=self.settings.scaling if scaled else "none",
            indicators=point["indicators"] and treatment in IMPUTERS,
            cross_checks=point["cross_checks"]
            and (treatment == "regression" or (treatment == "native" and not scaled)),
            imbalance="none" if imbalance == "smote" and treatment in WRAPPERS else imbalance,
            masked=point["masked"] and may_mask,
            hyperparameters={each: point[f"{name}.{each}"] for each in family.space},
        )

    def lowest_cutoff(self) -> float:
        """Any cutoff from here keeps a column."""
        values = self._data.values[sample_rows(len(self._data.codes), 50_000)]
        return min(float(np.isnan(values).mean(axis=0)[varies(values)].min(initial=1)) + 0.02, 0.99)

    def suggest(self, trial: optuna.Trial, lowest_cutoff: float) -> Point:
        name = trial.suggest_categorical("classifier", self.classifiers)
        trial.suggest_categorical("treatment", self.treatments)
        trial.suggest_categorical("imbalance", self.settings.imbalance)
        for switch in ("indicators", "cross_checks", "masked"):
            trial.suggest_categorical(switch, [False, True])
        if not trial.suggest_categorical("keep_all", [True, False]):
            trial.suggest_float("cutoff", lowest_cutoff, 1.0, log=True)
        for each, values in FAMILIES[name].space.items():
            if isinstance(values, Choice):
                trial.suggest_categorical(f"{name}.{each}", values.options)
            elif isinstance(values.low, int):
                trial.suggest_int(f"{name}.{each}", values.low, int(values.high), log=True)
            else:
                trial.suggest_float(f"{name}.{each}", values.low, values.high, log=True)
        return trial.params
