"""Each classifier on each cutoff group, with default hyperparameters."""

from __future__ import annotations

from collections.abc import Mapping

from missfit.data.dataset import Dataset
from missfit.models.families import FAMILIES
from missfit.models.preparation import choose_columns
from missfit.models.recipe import Recipe
from missfit.search.space import Space
from missfit.search.trials import Journal, Trial, announce, check_settings, validating
from missfit.search.workers import Workers
from missfit.settings import GridSettings


def grid_classifiers(settings: GridSettings) -> list[str]:
    """Those named, or else the paper's five."""
    return list(settings.classifiers or [name for name, family in FAMILIES.items() if family.in_grid])


def grid_cells(data: Dataset, cutoffs: Mapping[str, float], settings: GridSettings) -> list[Trial]:
    """A group without columns has no cells."""
    check_settings(data, settings)
    space = Space(settings, data)
    names = space.usable(grid_classifiers(settings))
    return [
        Trial(f"{group} {name}", space.closest(Recipe(name, "median", cutoff)), group=group)
        for group, cutoff in cutoffs.items()
        if len(choose_columns(data.values, cutoff))
        for name in names
    ]


def run_grid(
    data: Dataset, cells: list[Trial], settings: GridSettings, workers: Workers, journal: Journal
) -> tuple[list[Trial], int]:
    """The finished cells, and the number of folds."""
    finished = []
    with validating(data, settings, workers) as validation:
        for cell in validation.run(cells, journal):
            finished.append(cell)
            announce(cell, f"{len(finished):2}/{len(cells)}", validation.judge.objective.name)
    return finished, len(validation.judge.bench.folds)
