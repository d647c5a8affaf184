"""The baseline for the grid and the trials: what one would write with scikit-learn pipelines and MLflow alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import mlflow
import numpy as np
from imblearn import FunctionSampler
from imblearn.pipeline import make_pipeline
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from missfit.data.sampling import thin
from missfit.data.splits import Fold
from missfit.models.config import PipelineConfig
from missfit.models.families import FAMILIES

METRICS = ["accuracy", "precision", "recall", "f1", "matthews_corrcoef", "roc_auc", "average_precision"]


class UnderCutoff(TransformerMixin, BaseEstimator):
    def __init__(self, cutoff: float | None) -> None:
        self.cutoff = cutoff

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.kept_ = (np.isnan(X).mean(axis=0) < (self.cutoff or 2)) & (np.nanmin(X, axis=0) < np.nanmax(X, axis=0))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.kept_]


def sampled(X: np.ndarray, y: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    rows = thin(y, most, np.random.default_rng(0))[0]
    return X[rows], y[rows]


def fading(distances: np.ndarray) -> np.ndarray:
    return np.exp(distances[:, :1] - distances)


def classifier(config: PipelineConfig, rows: int, width: int) -> Any:
    """The library's own estimator, with the settings that missfit gives it."""
    chosen = config.hyperparameters
    ours: Any = FAMILIES[config.classifier].build(seed=0, **chosen)
    if config.classifier == "logistic":
        return LogisticRegression(**ours.estimator.get_params())
    if config.classifier == "svm":
        return ours.machine(width)
    if config.classifier == "knn":
        return KNeighborsClassifier(chosen["k"], weights=fading)
    if config.classifier == "xgboost":
        return XGBClassifier(n_estimators=chosen["trees"], **ours.options(2, width))
    return ours.grower(rows, width)


def run(values: np.ndarray, labels: np.ndarray, folds: list[Fold], configs: Sequence[PipelineConfig]) -> list[float]:
    """Each config's mean AUC."""
    found = []
    with mlflow.start_run():
        for config in configs:
            most, rows = FAMILIES[config.classifier].most_rows, len(folds[0][0])
            steps = [UnderCutoff(config.cutoff), *[StandardScaler()] * (config.scaling != "none")]
            steps += [
                SimpleImputer(strategy=config.treatment),
                *[FunctionSampler(func=sampled, kw_args={"most": most})] * (rows > most),
            ]
            width = int(UnderCutoff(config.cutoff).fit(values).kept_.sum())
            scores = cross_validate(
                make_pipeline(*steps, classifier(config, rows, width)),
                values,
                labels,
                cv=folds,
                scoring=METRICS,
                n_jobs=2,
            )
            with mlflow.start_run(nested=True):
                mlflow.log_params(config.params())
                mlflow.log_metrics({name: scores[f"test_{name}"].mean() for name in METRICS})
            found.append(scores["test_roc_auc"].mean())
    return found
