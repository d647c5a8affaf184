"""The protocol of "Impute vs. Ignore": every treatment and classifier on the same folds and masks.

Each pair is fitted by the `CrossValidator` of the search, so a pair that does well here is one that `run` can make.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.splits import Fold, usable_folds
from missfit.errors import InputError
from missfit.metrics.scores import decide
from missfit.missingness.damage import MECHANISMS, damage
from missfit.models.config import PipelineConfig
from missfit.models.families import FAMILIES, check_names
from missfit.search.cross_validator import CrossValidator
from missfit.search.defences import Defences
from missfit.search.fitting import search
from missfit.search.space import barred_treatments, scaling_for
from missfit.search.workers import Workers
from missfit.settings import SearchSettings, Settings
from missfit.treatments import TREATMENTS

FOLDS = 10
PAPER_CLASSIFIERS = ("c45", "1nn", "bayesnet")
PAPER_TREATMENTS = ("mean", "nearest", "regression", "reduced")
HYBRID, HYBRID_TREATMENT, HYBRID_TRIALS = "missfit", "native", 6
SEEDS_APART = 1000
"""Repeat r of seed s shuffles by the seed s x SEEDS_APART + r."""
NO_ANSWER = -1
COLUMNS = ["dataset", "scenario", "classifier", "treatment", "missing_percent", "accuracy", "accuracy_sd"]
Cell = tuple[str, str, str, int]  # scenario, classifier, treatment, percent lost


def _pairs(settings: Settings) -> list[tuple[str, str]]:
    """Classifier and treatment. The hybrid treats gaps in its own way, whatever the treatments are."""
    return [
        (name, treatment)
        for name in settings.classifiers or PAPER_CLASSIFIERS
        for treatment in ([HYBRID_TREATMENT] if name == HYBRID else settings.treatments or PAPER_TREATMENTS)
        if name == HYBRID or treatment not in barred_treatments(name)
    ]


def _hybrid(data: Dataset, fold: Fold, settings: Settings) -> np.ndarray:
    data = replace(data, values=data.values.astype(np.float32))
    cost = 1 if data.labels.binary else None
    trials = settings.trials or HYBRID_TRIALS
    own = SearchSettings(trials=trials, seed=settings.seed, share_rows=True, cost_fp=cost, cost_fn=cost)
    model = search(data.take(fold[0]), own, Workers(1)).rows.model
    return decide(model.proba(data.take(fold[1]).select(model.schema.names).values), model.threshold)


def _decisions(data: Dataset, fold: Fold, settings: Settings) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each pair's decisions on the fold's held-out rows."""
    validator = CrossValidator(data, [fold], Defences.none(data), settings.seed)
    for name, treatment in _pairs(settings):
        if name == HYBRID:
            yield name, treatment, _hybrid(data, fold, settings)
            continue
        config = PipelineConfig(name, treatment, scaling=scaling_for(name, treatment, settings))
        try:
            scores = validator.log_odds(config, 0)
        except InputError:  # no column or too few complete cases are left to learn from
            scores = np.full((len(fold[1]), 1), np.nan)
        likeliest = np.c_[np.zeros(len(scores)), scores].argmax(axis=1)
        yield name, treatment, np.where(np.isnan(scores[:, 0]), NO_ANSWER, likeliest)


def _right_answers(shared: tuple[Dataset, Settings], repeat: int, number: int, fold: Fold) -> dict[Cell, int]:
    """On one fold. A level's mask depends on the seed, the repeat and the fold's number alone."""
    (data, settings), (fit, held), right = shared, fold, {}
    damaged = {}
    for level in settings.levels:
        rng = np.random.default_rng([settings.seed, repeat, number, level])
        damaged[level] = damage(data.values, MECHANISMS[settings.mechanism], level / 100, rng)
    if "test-only" in settings.scenarios:  # one fit serves every level
        stacked = data.take(np.r_[fit, np.tile(held, len(damaged))])
        stacked.values[len(fit) :] = np.vstack([values[held] for values in damaged.values()])
        sides = (np.arange(len(fit)), np.arange(len(fit), len(stacked.codes)))
        for name, treatment, decided in _decisions(stacked, sides, settings):
            for level, own in zip(damaged, decided.reshape(len(damaged), -1), strict=True):
                right["test-only", name, treatment, level] = int((own == data.codes[held]).sum())
    if "train-and-test" in settings.scenarios:
        for level, values in damaged.items():
            for name, treatment, decided in _decisions(replace(data, values=values), fold, settings):
                right["train-and-test", name, treatment, level] = int((decided == data.codes[held]).sum())
    return right


def folds_of(table: str, data: Dataset, settings: Settings) -> list[tuple[int, int, Fold]]:
    """Each fold of a table, after its repeat and its number. Raises InputError if the study cannot run on it."""
    check_names("classifier", settings.classifiers, [*FAMILIES, HYBRID])
    check_names("treatment", settings.treatments, list(TREATMENTS))
    if not _pairs(settings):
        raise InputError("None of these classifiers takes gaps, as the treatment needs.")
    found: list[tuple[int, int, Fold]] = []
    if np.bincount(data.codes).max() >= FOLDS and (data.units is None or np.ptp(data.units)):
        for repeat in range(settings.repeats):
            seed = (settings.seed * SEEDS_APART + repeat) % 2**32
            folds = usable_folds(data.codes, data.groups, data.times, FOLDS, seed)
            found += [(repeat, number, fold) for number, fold in enumerate(folds)]
    if not found:
        raise InputError(f"{table} has too few rows, groups or early failures for {FOLDS} folds.")
    return found


def accuracies(
    table: str, data: Dataset, folds: list[tuple[int, int, Fold]], settings: Settings, workers: Workers
) -> pd.DataFrame:
    """A table's rows of results.csv, from `folds_of`: accuracy in percent, as the mean and deviation over repeats."""
    with workers.sharing((data, settings), processes=True) as pool:
        right = pd.DataFrame(list(pool.map(_right_answers, folds)))
    scored = sum(len(held) for repeat, _, (_, held) in folds if repeat == 0)
    accuracy = 100 * right.groupby(np.array([repeat for repeat, *_ in folds])).sum() / scored
    rows = [(table, *cell, own.mean(), own.std() if len(own) > 1 else 0.0) for cell, own in accuracy.items()]
    return pd.DataFrame(rows, columns=COLUMNS)
