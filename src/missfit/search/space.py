"""What the search may choose on a given table, and where it starts.

The space is conditional: a choice is offered only where it has an effect. So a trial's parameters are what was fitted.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.errors import InputError, listed
from missfit.missingness.columns import varies
from missfit.models.families import FAMILIES, Choice, Range
from missfit.models.recipe import Recipe
from missfit.settings import GridSettings
from missfit.treatments import IMPUTERS, WRAPPERS

Choose = Callable[[str, BaseDistribution], Any]
"""Gives a parameter's value, from its name and its possible values."""
NARROWED = "_without_"
"""Optuna ties a name to one list of options. A shorter list gets a name such as `treatment_without_native`."""
CUTOFF_MARGIN = 0.02
SURVEYED_ROWS = 50_000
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


def _distribution(values: Range | Choice) -> BaseDistribution:
    if isinstance(values, Choice):
        return CategoricalDistribution(values.options)
    if isinstance(values.low, int):
        return IntDistribution(values.low, int(values.high), log=True)
    return FloatDistribution(values.low, values.high, log=True)


def _one_of(choose: Choose, name: str, options: Sequence[str], but: str | None = None) -> Any:
    if but in options:
        name, options = f"{name}{NARROWED}{but}", [each for each in options if each != but] or ["none"]
    return choose(name, CategoricalDistribution(options))


def _switch(choose: Choose, name: str, applies: bool) -> bool:
    return applies and bool(choose(name, CategoricalDistribution([False, True])))


def closest_to(wishes: Mapping[str, Any]) -> Choose:
    """Chooses what is wished for where that is offered, and else the first option."""

    def choose(name: str, distribution: BaseDistribution) -> Any:
        wish = wishes.get(name, wishes.get(name.partition(NARROWED)[0]))
        if isinstance(distribution, CategoricalDistribution) and wish not in distribution.choices:
            return distribution.choices[0]
        return wish

    return choose


def wishes_for(recipe: Recipe) -> dict[str, Any]:
    """The parameters that give this recipe."""
    hyperparameters = FAMILIES[recipe.classifier].defaults | recipe.hyperparameters
    own = {f"{recipe.classifier}.{name}": value for name, value in hyperparameters.items()}
    return vars(recipe) | {"keep_all": recipe.cutoff is None} | own


class Space:
    """The recipes that the settings allow on a table. `first` are recipes from elsewhere that must lie within it."""

    def __init__(self, settings: GridSettings, data: Dataset, first: Sequence[Recipe] = ()) -> None:
        self.settings = settings
        self.rows, self.width = min(len(data.codes), settings.search_rows), data.values.shape[1]
        self.small = self.rows * self.width <= SMALL_TABLE
        self.treatments = list(settings.treatments or filter(self._suits, [*IMPUTERS, *WRAPPERS]))
        self.classifiers = self.usable(settings.classifiers or [n for n, each in FAMILIES.items() if each.in_search])
        self._first = list(first)
        values = data.values[sample_rows(len(data.codes), SURVEYED_ROWS)]
        fewest_gaps = float(np.isnan(values).mean(axis=0)[varies(values)].min(initial=1))
        # Any cutoff from here keeps a column.
        self._lowest_cutoff = min(fewest_gaps + CUTOFF_MARGIN, 0.99, *(each.cutoff or 1 for each in first))

    def _suits(self, treatment: str) -> bool:
        limits = {
            "complete": False,
            "nearest": self.rows * self.width <= 100_000,
            "reduced": self.width <= 5 and self.rows <= 2_000,  # an outage asks for 2 ** width models
        }
        return limits.get(treatment, True)

    def usable(self, classifiers: Sequence[str]) -> list[str]:
        """Those that can take one of the treatments."""
        found = [name for name in classifiers if FAMILIES[name].takes_gaps or self.treatments != ["native"]]
        if not found:
            able = listed(name for name, family in FAMILIES.items() if family.takes_gaps)
            raise InputError(f"The native treatment needs a classifier that takes gaps: {able}.")
        return found

    def recipe(self, choose: Choose) -> Recipe:
        """One walk through the space."""
        name = _one_of(choose, "classifier", self.classifiers)
        family = FAMILIES[name]
        treatment = _one_of(choose, "treatment", self.treatments, but=None if family.takes_gaps else "native")
        scaled = family.needs_scaling or treatment == "regression"
        may_check = treatment == "regression" or (treatment == "native" and not scaled)
        may_mask = self.small or not family.slow_to_fit or len(self.classifiers) == 1
        may_mask &= self.settings.outage > 0 and treatment not in ("complete", "reduced")
        keep_all = choose("keep_all", CategoricalDistribution([True, False]))
        hyperparameters: dict[str, Any] = {}
        for each, values in family.space.items():
            needs = values.only_with if isinstance(values, Range) else None
            if needs is None or hyperparameters[needs[0]] == needs[1]:
                hyperparameters[each] = choose(f"{name}.{each}", _distribution(values))
        return Recipe(
            classifier=name,
            treatment=treatment,
            cutoff=None if keep_all else choose("cutoff", FloatDistribution(self._lowest_cutoff, 1.0, log=True)),
            scaling=self.settings.scaling if scaled else "none",
            indicators=_switch(choose, "indicators", treatment in IMPUTERS),
            cross_checks=_switch(choose, "cross_checks", may_check),
            imbalance=_one_of(choose, "imbalance", self.settings.imbalance, "smote" if treatment in WRAPPERS else None),
            masked=_switch(choose, "masked", may_mask),
            hyperparameters=hyperparameters,
        )

    def closest(self, recipe: Recipe) -> Recipe:
        """The recipe with default hyperparameters for those that it lacks, and the nearest choices that are allowed."""
        return self.recipe(closest_to(wishes_for(recipe)))

    def starts(self) -> list[Recipe]:
        """The distinct recipes that the search tries before it samples any."""
        wished = list(self._first)
        for start in STARTS:
            if start.classifier in self.classifiers and (self.small or not start.small_only):
                switches: dict[str, Any] = dict.fromkeys(start.switches, True)
                wished.append(
                    Recipe(start.classifier, start.treatment, hyperparameters=start.hyperparameters, **switches)
                )
        for name in self.classifiers if self.settings.classifiers else ():
            treatment = "native" if FAMILIES[name].takes_gaps else "regression"
            wished += [Recipe(name, treatment, masked=masked) for masked in (True, False)]
        return list({repr(recipe): recipe for recipe in map(self.closest, wished)}.values())
