"""What the search may choose on a given table, and where it starts.

The space is conditional: a choice is offered only where it has an effect. So a trial's parameters are what was fitted.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from missfit.data.dataset import Dataset
from missfit.data.sampling import sample_rows
from missfit.errors import InputError, listed
from missfit.missingness.columns import varies
from missfit.models.config import PipelineConfig
from missfit.models.families import FAMILIES, Choice, Range, check_names
from missfit.settings import GridSettings
from missfit.treatments import TREATMENTS

Choose = Callable[[str, BaseDistribution], Any]
"""Gives a parameter's value, from its name and its possible values."""
NARROWED = "_without_"
"""Optuna ties a name to one list of options. A shorter list gets a name such as `treatment_without_native`."""
CUTOFF_MARGIN = 0.02
HIGHEST_LOW_CUTOFF = 0.99
SURVEYED_ROWS = 50_000
SMALL_TABLE = 30_000
"""Up to this many cells, classifiers that are slow to fit or to score are worth their time."""
NARROW_TABLE = 100
"""Up to this many columns, so are a network and deep trees on all columns."""

OUTAGE_BOOSTER = {"trees": 240, "max_depth": 4, "min_child_weight": 3.0, "column_share": 0.2}
WIDE_OUTAGE_BOOSTER = OUTAGE_BOOSTER | {"trees": 150, "learning_rate": 0.12}
"""Over NARROW_TABLE columns, that start is the search's slowest fit by far. This loses under 0.5% in log loss."""
SHARP_BOOSTER = {"learning_rate": 0.1, "max_depth": 6, "min_child_weight": 0.2, "column_share": 0.8, "l2": 1.0}
"""For class edges that are thresholds on a few sensors, which shallow trees on sampled columns blur."""
SMALL_TABLE_STARTS = [
    PipelineConfig("knn", "native", hyperparameters={"sharpness": 2.0}),
    PipelineConfig("random_forest", "native", masked=True, hyperparameters={"min_leaf": 5}),
]
NARROW_TABLE_STARTS = [
    PipelineConfig("network", "regression", indicators=True, masked=True),
    PipelineConfig("xgboost", "native", hyperparameters=SHARP_BOOSTER),
]
STARTS = [
    PipelineConfig("xgboost", "native", masked=True, cross_checks=True, hyperparameters=OUTAGE_BOOSTER),
    PipelineConfig("xgboost", "native", cross_checks=True, hyperparameters={"trees": 200, "max_depth": 4}),
    PipelineConfig("svm", "regression", cross_checks=True, hyperparameters={"kernel": "rbf", "c": 2.0}),
    NARROW_TABLE_STARTS[0],
    PipelineConfig("extra_trees", "regression"),
    PipelineConfig("logistic", "regression", indicators=True),
    NARROW_TABLE_STARTS[1],
    *SMALL_TABLE_STARTS,
]
"""In order of worth, and unlike each other, since a blend gains most from members that err differently."""


def _distribution(values: Range | Choice) -> BaseDistribution:
    if isinstance(values, Choice):
        return CategoricalDistribution(values.options)
    if isinstance(values.low, int):
        return IntDistribution(values.low, int(values.high), log=True)
    return FloatDistribution(values.low, values.high, log=True)


def _one_of(choose: Choose, name: str, options: Sequence[str], but: Sequence[str] = ()) -> Any:
    if barred := [each for each in options if each in but]:
        name += NARROWED + "_".join(barred)
    return choose(name, CategoricalDistribution([each for each in options if each not in but] or ["none"]))


def _switch(choose: Choose, name: str, applies: bool) -> bool:
    return applies and bool(choose(name, CategoricalDistribution([False, True])))


def closest_to(wishes: Mapping[str, Any]) -> Choose:
    """A chooser that takes the values in `wishes` where they are offered, and else the first option."""

    def choose(name: str, distribution: BaseDistribution) -> Any:
        wish = wishes.get(name, wishes.get(name.partition(NARROWED)[0]))
        if isinstance(distribution, CategoricalDistribution) and wish not in distribution.choices:
            return distribution.choices[0]
        return wish

    return choose


def wishes_for(config: PipelineConfig) -> dict[str, Any]:
    """The parameters, by name, under which `closest_to` gives this pipeline."""
    hyperparameters = FAMILIES[config.classifier].defaults | config.hyperparameters
    own = {f"{config.classifier}.{name}": value for name, value in hyperparameters.items()}
    return vars(config) | {"keep_all": config.cutoff is None} | own


def barred_treatments(classifier: str) -> list[str]:
    """The treatments that this classifier cannot take."""
    return [name for name, each in TREATMENTS.items() if each.passes_gaps and not FAMILIES[classifier].takes_gaps]


def scaling_for(classifier: str, treatment: str, settings: GridSettings) -> str:
    """The settings' scaling, if this classifier or treatment needs one."""
    return settings.scaling if FAMILIES[classifier].needs_scaling or TREATMENTS[treatment].needs_scaling else "none"


class Space:
    """The pipelines that `settings` allow on `data`, among them `first`. Raises InputError for unfit settings."""

    def __init__(self, settings: GridSettings, data: Dataset, first: Sequence[PipelineConfig] = ()) -> None:
        check_names("classifier", settings.classifiers, list(FAMILIES))
        check_names("treatment", settings.treatments, list(TREATMENTS))
        if not data.labels.binary and (settings.cost_fp or settings.min_recall or settings.max_alarm_rate):
            has = f"'{data.labels.target}' has {len(data.labels.names)}"
            raise InputError(f"Costs and limits on the threshold need two classes, and {has}.")
        self.settings = settings
        self.rows = min(len(data.codes), settings.search_rows)
        self.width = data.values.shape[1]
        self.small = self.rows * self.width <= SMALL_TABLE
        suitable = [name for name, each in TREATMENTS.items() if each.searched(self.rows, self.width)]
        self.treatments = list(settings.treatments or suitable)
        self.classifiers = self.usable(settings.classifiers or [n for n, each in FAMILIES.items() if each.in_search])
        self._first = list(first)
        values = data.values[sample_rows(len(data.codes), SURVEYED_ROWS)]
        fewest_gaps = float(np.isnan(values).mean(axis=0)[varies(values)].min(initial=1))
        lowest = min(fewest_gaps + CUTOFF_MARGIN, HIGHEST_LOW_CUTOFF)  # any cutoff from here keeps a column
        self._lowest_cutoff = min([lowest, *(each.cutoff or 1 for each in first)])

    def usable(self, classifiers: Sequence[str]) -> list[str]:
        """Those of `classifiers` that can take one of the treatments. Raises InputError if none can."""
        found = [name for name in classifiers if set(self.treatments) - set(barred_treatments(name))]
        if not found:
            able = listed(name for name, family in FAMILIES.items() if family.takes_gaps)
            raise InputError(f"The {listed(self.treatments)} treatment needs a classifier that takes gaps: {able}.")
        return found

    def config(self, choose: Choose) -> PipelineConfig:
        """The pipeline that one walk through the space gives, with `choose` deciding each parameter."""
        name = _one_of(choose, "classifier", self.classifiers)
        family = FAMILIES[name]
        treatment = _one_of(choose, "treatment", self.treatments, but=barred_treatments(name))
        traits = TREATMENTS[treatment]
        # Contrasts are ratios of raw readings, which scaling would undo.
        may_check = traits.cross_checks == "residuals" or (bool(traits.cross_checks) and not family.needs_scaling)
        may_mask = self.small or not family.slow_to_fit or len(self.classifiers) == 1
        may_mask &= not traits.slow_to_score or len(self.treatments) == 1  # it would have to fill every copy
        may_mask &= self.settings.outage > 0 and not traits.drops_rows
        keep_all = choose("keep_all", CategoricalDistribution([True, False]))
        hyperparameters: dict[str, Any] = {}
        for each, values in family.space.items():
            needs = values.only_with if isinstance(values, Range) else None
            if needs is None or hyperparameters[needs[0]] == needs[1]:
                hyperparameters[each] = choose(f"{name}.{each}", _distribution(values))
        return PipelineConfig(
            classifier=name,
            treatment=treatment,
            cutoff=None if keep_all else choose("cutoff", FloatDistribution(self._lowest_cutoff, 1.0, log=True)),
            scaling=scaling_for(name, treatment, self.settings),
            indicators=_switch(choose, "indicators", traits.fills),
            cross_checks=_switch(choose, "cross_checks", may_check),
            imbalance=_one_of(choose, "imbalance", self.settings.imbalance, () if traits.fills else ["smote"]),
            masked=_switch(choose, "masked", may_mask),
            hyperparameters=hyperparameters,
        )

    def closest(self, config: PipelineConfig) -> PipelineConfig:
        """This pipeline with default hyperparameters for those that it lacks, and the nearest allowed choices."""
        return self.config(closest_to(wishes_for(config)))

    def starts(self) -> list[PipelineConfig]:
        """The distinct pipelines that the search tries before it samples any."""
        starts = [each for each in STARTS if self.small or each not in SMALL_TABLE_STARTS]
        if self.width > NARROW_TABLE:
            shortened = replace(starts[0], hyperparameters=WIDE_OUTAGE_BOOSTER)
            starts = [shortened, *(each for each in starts[1:] if each not in NARROW_TABLE_STARTS)]
        wished = self._first + [each for each in starts if each.classifier in self.classifiers]
        for name in self.classifiers if self.settings.classifiers else ():
            treatment = "native" if FAMILIES[name].takes_gaps else "regression"
            wished += [PipelineConfig(name, treatment, masked=masked) for masked in (True, False)]
        return list({repr(config): config for config in map(self.closest, wished)}.values())
