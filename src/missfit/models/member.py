"""One fitted pipeline. A model is a blend of one or more."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.data.sampling import thin
from missfit.models.config import PipelineConfig
from missfit.models.cross_checks import Contrasts, Residuals
from missfit.models.families import FAMILIES
from missfit.models.preprocessor import ROWS_AT_ONCE, Preprocessor
from missfit.models.resampling import rebalanced
from missfit.models.shares import shift_to
from missfit.treatments import TREATMENTS
from missfit.treatments.base import Predictor, fitted
from missfit.treatments.matrix import Rows


def _inputs(
    config: PipelineConfig, preprocessor: Preprocessor, checks: Contrasts | Residuals | None, prepared: np.ndarray
) -> np.ndarray:
    own = prepared if config.indicators else prepared[:, : prepared.shape[1] - len(preprocessor.indicated)]
    if checks is None:
        return own
    result = np.empty((len(own), own.shape[1] + checks(prepared[:1]).shape[1]), own.dtype)
    for start in range(0, len(own), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        np.concatenate([own[part], checks(prepared[part])], axis=1, out=result[part])
    return result


@dataclass(frozen=True)
class Member:
    """One pipeline, fitted: its `preprocessor`, its cross-`checks` and its `classifier`."""

    config: PipelineConfig
    preprocessor: Preprocessor
    checks: Contrasts | Residuals | None
    classifier: Predictor
    shift: np.ndarray
    """Undoes, in log-odds, what sampling and weights did to the class shares."""
    floor: float = 1e-7
    """The least probability that the classifier is believed."""

    @classmethod
    def of(
        cls,
        config: PipelineConfig,
        preprocessor: Preprocessor,
        checks: Contrasts | Residuals | None,
        rows: Rows,
        counts: np.ndarray,
        seed: int,
        weight: float = 1.0,
    ) -> Member:
        """The pipeline `config`, fitted on `rows` that `preprocessor` has already prepared.

        `counts` are the classes' sizes in the table that the rows come from. Each row counts for `weight` against the
        classifier's penalty.
        """
        family = FAMILIES[config.classifier]
        if len(rows.codes) > family.most_rows:
            rows = rows.take(thin(rows.codes, family.most_rows, np.random.default_rng(seed))[0])
        rows = rebalanced(rows.holding(_inputs(config, preprocessor, checks, rows.values)), config.imbalance, seed)
        rows = rows if weight == 1 else rows.weighted(weight)
        classifier = family.build(seed=seed, **(family.defaults | config.hyperparameters))
        if not (treatment := TREATMENTS[config.treatment]).fills:
            classifier = treatment.estimator(classifier)
        return cls(config, preprocessor, checks, fitted(classifier, rows), shift_to(counts, rows))

    def log_odds(self, prepared: np.ndarray) -> np.ndarray:
        """Rows x (classes - 1) for prepared rows: each class's log-odds against the first, at the table's shares."""
        proba = self.classifier.predict_proba(_inputs(self.config, self.preprocessor, self.checks, prepared))
        logs = np.log(np.maximum(proba, self.floor))
        return logs[:, 1:] - logs[:, :1] + self.shift
