"""The protocol of "Impute vs. Ignore": every treatment and classifier on the same folds and masks."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.splits import usable_folds
from missfit.errors import InputError
from missfit.metrics.scores import decide
from missfit.missingness.damage import MECHANISMS, damage
from missfit.models.families import FAMILIES, check_names
from missfit.models.scales import StandardScale
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings, Settings
from missfit.treatments import IMPUTERS, WRAPPERS
from missfit.treatments.base import Classifier
from missfit.treatments.matrix import Rows

FOLDS = 10
PAPER_CLASSIFIERS = ("c45", "1nn", "bayesnet")
PAPER_TREATMENTS = ("mean", "nearest", "regression", "reduced")
HYBRID, HYBRID_TRIALS = "missfit", 6
Cell = tuple[str, str, str, int]  # scenario, classifier, treatment, percent lost


class Standardised(Classifier):
    def __init__(self, estimator: Classifier) -> None:
        self.estimator = estimator

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.categorical_, values, self.scale_(values))

    def learn(self, rows: Rows) -> Self:
        self.scale_, self.categorical_ = StandardScale.of(rows.values), rows.categorical
        self.estimator_ = copy.copy(self.estimator).learn(rows.holding(self._scaled(rows.values)))
        return self

    def proba(self, values: np.ndarray) -> np.ndarray:
        return self.estimator_.proba(self._scaled(values))


@dataclass(frozen=True)
class Study:
    tables: dict[str, Dataset]
    settings: Settings

    def __post_init__(self) -> None:
        check_names("classifier", self.settings.classifiers, [*FAMILIES, HYBRID])
        check_names("treatment", self.settings.treatments, [*IMPUTERS, *WRAPPERS])
        if not self.pairs:
            raise InputError("None of these classifiers takes gaps, as the native treatment needs.")
        for name, data in self.tables.items():
            if np.bincount(data.codes).max() < FOLDS or (
                data.times is None and data.groups is not None and len(set(data.groups)) < 2
            ):
                raise InputError(f"{name} has too few rows or groups for {FOLDS} folds.")

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Classifier and treatment. The hybrid treats gaps in its own way, whatever the treatments are."""
        treatments = self.settings.treatments or PAPER_TREATMENTS
        return [
            (name, treatment)
            for name in self.settings.classifiers or PAPER_CLASSIFIERS
            for treatment in (["native"] if name == HYBRID else treatments)
            if name == HYBRID or treatment != "native" or FAMILIES[name].takes_gaps
        ]

    def _classifier(self, name: str) -> Classifier:
        family = FAMILIES[name]
        classifier = family.build(seed=self.settings.seed, **family.defaults)
        return Standardised(classifier) if family.needs_scaling else classifier

    def _hybrid(self, train: Dataset, values: np.ndarray) -> np.ndarray:
        costs: dict[str, Any] = {"cost_fp": 1, "cost_fn": 1} if train.labels.binary else {}
        settings = SearchSettings(
            trials=self.settings.trials or HYBRID_TRIALS, seed=self.settings.seed, share_rows=True, **costs
        )
        model = search(replace(train, values=train.values.astype(np.float32)), settings, Workers(1)).model
        return decide(
            model.proba(replace(train, values=values.astype(np.float32)).select(model.schema.names).values),
            model.threshold,
        )

    def _answers(self, train: Dataset, values: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
        """Each pair's decisions; -1 where complete cases give none."""
        rows = Rows(train.values, train.codes, len(train.labels.names), train.schema.categorical)
        complete = not np.isnan(rows.values).any()
        filled: dict[str, tuple[Rows, np.ndarray]] = {}
        fitted: dict[tuple[str, str], Classifier] = {}
        for name, treatment in self.pairs:
            if name == HYBRID:
                yield name, treatment, self._hybrid(train, values)
                continue
            if treatment in IMPUTERS:
                if treatment not in filled:
                    imputer = IMPUTERS[treatment]().learn(rows.values, rows.categorical)
                    filled[treatment] = (
                        rows if complete else rows.holding(imputer.fill(rows.values)),
                        imputer.fill(values),
                    )
                model = (name, "" if complete else treatment)
                if model not in fitted:
                    fitted[model] = self._classifier(name).learn(filled[treatment][0])
                proba = fitted[model].proba(filled[treatment][1])
            else:
                try:
                    proba = WRAPPERS[treatment](self._classifier(name)).learn(rows).proba(values)
                except InputError:  # too few complete cases to learn from
                    proba = np.full((len(values), rows.classes), np.nan)
            yield name, treatment, np.where(np.isnan(proba[:, 0]), -1, proba.argmax(axis=1))

    def fold(self, table: str, repeat: int, fit: np.ndarray, held: np.ndarray, fold: int) -> dict[Cell, int]:
        """Right answers on one fold. A level's mask depends on the seed, the repeat and the fold alone."""
        data, settings, levels = self.tables[table], self.settings, self.settings.levels
        mechanism, train, truth = MECHANISMS[settings.mechanism], data.take(fit), data.codes[held]
        damaged = [
            damage(data.values, mechanism, level / 100, np.random.default_rng([settings.seed, repeat, fold, level]))
            for level in levels
        ]
        right = {}
        if "test-only" in settings.scenarios:
            for name, treatment, decided in self._answers(train, np.vstack([values[held] for values in damaged])):
                for level, count in zip(levels, (decided.reshape(len(levels), -1) == truth).sum(axis=1), strict=True):
                    right["test-only", name, treatment, level] = int(count)
        for level, values in zip(levels, damaged, strict=True) if "train-and-test" in settings.scenarios else ():
            for name, treatment, decided in self._answers(replace(train, values=values[fit]), values[held]):
                right["train-and-test", name, treatment, level] = int((decided == truth).sum())
        return right

    def folds(self, table: str) -> list[tuple[str, int, np.ndarray, np.ndarray, int]]:
        data, tasks = self.tables[table], []
        for repeat in range(self.settings.repeats):
            seed = (self.settings.seed * 1000 + repeat) % 2**32
            folds = usable_folds(data.codes, data.groups, data.times, FOLDS, seed)
            tasks += [(table, repeat, fit, held, fold) for fold, (fit, held) in enumerate(folds)]
        if not tasks:
            raise InputError(f"{table} has too few failures early in time for a fold to learn from.")
        return tasks


def run_study(study: Study, workers: Workers) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table's accuracies in percent: the mean over repeats, and their standard deviation."""
    tasks = {table: study.folds(table) for table in study.tables}
    with workers.sharing(study, processes=True) as pool:
        results = pool.map(Study.fold, [task for own in tasks.values() for task in own])
        for table, own in tasks.items():
            right = pd.DataFrame([next(results) for _ in own]).groupby(np.array([task[1] for task in own])).sum()
            scored = sum(len(held) for _, repeat, _, held, _ in own if repeat == 0)
            accuracy = 100 * right / scored
            rows = [
                (table, *cell, values.mean(), values.std() if len(values) > 1 else 0.0)
                for cell, values in accuracy.items()
            ]
            columns = ["dataset", "scenario", "classifier", "treatment", "missing_percent", "accuracy", "accuracy_sd"]
            yield table, pd.DataFrame(rows, columns=columns)
