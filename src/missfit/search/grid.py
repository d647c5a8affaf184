"""Each classifier on each cutoff group, with default hyperparameters."""

from collections.abc import Mapping

from missfit.data.dataset import Dataset
from missfit.models.config import PipelineConfig
from missfit.models.families import FAMILIES
from missfit.models.preprocessor import choose_columns
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.cross_validator import CrossValidator
from missfit.search.evaluator import evaluating
from missfit.search.space import Space
from missfit.search.workers import Workers
from missfit.settings import GridSettings

TREATMENT = "median"


def grid_classifiers(settings: GridSettings) -> list[str]:
    """The classifiers that the settings name, or else the paper's five."""
    return list(settings.classifiers or [name for name, family in FAMILIES.items() if family.in_grid])


def grid_cells(data: Dataset, cutoffs: Mapping[str, float], settings: GridSettings) -> list[Candidate]:
    """A waiting candidate for each classifier and each group of `cutoffs` that has a column."""
    space = Space(settings, data)
    return [
        Candidate(f"{group} {name}", space.closest(PipelineConfig(name, TREATMENT, cutoff)), group=group)
        for group, cutoff in cutoffs.items()
        if len(choose_columns(data.values, cutoff))
        for name in space.usable(grid_classifiers(settings))
    ]


def run_grid(
    validator: CrossValidator, cells: list[Candidate], settings: GridSettings, workers: Workers, store: CandidateStore
) -> list[Candidate]:
    """Cross-validate the cells that `store` lacks, and return them all, finished."""
    finished = []
    with evaluating(validator, settings, workers) as evaluator:
        for cell in evaluator.run(cells, store):
            finished.append(cell)
            cell.announce(f"{len(finished):2}/{len(cells)}", evaluator.calibrator.objective.name)
    return finished
