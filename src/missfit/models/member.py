"""One recipe, fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.data.splits import thin
from missfit.models.families import FAMILIES
from missfit.models.preparation import Preparation
from missfit.models.recipe import Recipe
from missfit.models.resampling import rebalanced
from missfit.treatments import WRAPPERS
from missfit.treatments.base import Classifier, Rows


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    preparation: Preparation
    classifier: Classifier
    shift: np.ndarray
    """Undoes, in log-odds, what sampling and weights did to the class shares."""

    @classmethod
    def of(cls, recipe: Recipe, preparation: Preparation, rows: Rows, counts: np.ndarray, seed: int) -> Member:
        """`rows` are already prepared; `counts` are the classes' sizes before any sampling."""
        family = FAMILIES[recipe.classifier]
        if len(rows.codes) > family.most_rows:
            rows = rows.take(thin(rows.codes, family.most_rows, np.random.default_rng(seed))[0])
        rows = rebalanced(rows, recipe.imbalance, seed)
        classifier = family.build(seed=seed, **(family.defaults | recipe.hyperparameters))
        if recipe.treatment in WRAPPERS:
            classifier = WRAPPERS[recipe.treatment](classifier)
        shift = np.log((counts + 0.5) / (rows.counts + 0.5))
        return cls(recipe, preparation, classifier.learn(rows), shift[1:] - shift[0])

    def log_odds(self, prepared: np.ndarray) -> np.ndarray:
        """Of each class but the first, against the first."""
        logs = np.log(np.maximum(self.classifier.proba(prepared), 1e-7))
        return logs[:, 1:] - logs[:, :1] + self.shift
