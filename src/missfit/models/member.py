"""One recipe, fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from missfit.data.sampling import thin
from missfit.models.cross_checks import Contrasts, Residuals
from missfit.models.families import FAMILIES
from missfit.models.preparation import Preparation
from missfit.models.recipe import Recipe
from missfit.models.resampling import rebalanced
from missfit.models.shares import shift_to
from missfit.treatments import WRAPPERS
from missfit.treatments.base import Classifier
from missfit.treatments.matrix import Rows


def _inputs(
    recipe: Recipe, preparation: Preparation, checks: Contrasts | Residuals | None, prepared: np.ndarray
) -> np.ndarray:
    own = prepared if recipe.indicators else prepared[:, : prepared.shape[1] - len(preparation.indicated)]
    if checks is None:
        return own
    result = np.empty((len(own), own.shape[1] + checks(prepared[:1]).shape[1]), own.dtype)
    for start in range(0, len(own), 10_000):  # the checks' working copies would be several times the result
        part = slice(start, start + 10_000)
        np.concatenate([own[part], checks(prepared[part])], axis=1, out=result[part])
    return result


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    preparation: Preparation
    checks: Contrasts | Residuals | None
    classifier: Classifier
    shift: np.ndarray
    """Undoes, in log-odds, what sampling and weights did to the class shares."""
    floor: float = 1e-7
    """The least probability that the classifier is believed."""

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        preparation: Preparation,
        checks: Contrasts | Residuals | None,
        rows: Rows,
        counts: np.ndarray,
        seed: int,
        weight: float = 1.0,
    ) -> Member:
        """`rows` are already prepared; `counts` are the classes' sizes in the table that they come from.

        Each row counts for `weight` against the classifier's penalty.
        """
        family = FAMILIES[recipe.classifier]
        if len(rows.codes) > family.most_rows:
            rows = rows.take(thin(rows.codes, family.most_rows, np.random.default_rng(seed))[0])
        rows = rebalanced(rows.as_numbers(_inputs(recipe, preparation, checks, rows.values)), recipe.imbalance, seed)
        if weight != 1:
            rows = replace(rows, weights=weight * (np.ones(len(rows.codes)) if rows.weights is None else rows.weights))
        classifier = family.build(seed=seed, **(family.defaults | recipe.hyperparameters))
        if recipe.treatment in WRAPPERS:
            classifier = WRAPPERS[recipe.treatment](classifier)
        return cls(recipe, preparation, checks, classifier.learn(rows), shift_to(counts, rows))

    def log_odds(self, prepared: np.ndarray) -> np.ndarray:
        """Of each class but the first, against the first."""
        proba = self.classifier.proba(_inputs(self.recipe, self.preparation, self.checks, prepared))
        logs = np.log(np.maximum(proba, self.floor))
        return logs[:, 1:] - logs[:, :1] + self.shift
