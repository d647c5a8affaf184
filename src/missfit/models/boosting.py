"""Gradient-boosted trees, and the form in which all tree ensembles are stored and served."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from scipy.special import softmax

from missfit.treatments.base import Classifier
from missfit.treatments.matrix import Rows

BINS_IN_ALL, MOST_BINS = 4_096, 256
"""A tree's time goes by its bins over all columns. A narrow table gets its share of so many, for sharp class edges."""
TINY = 1e-300


class Trees:
    """An XGBoost model that is saved in XGBoost's own stable format, and predicts on the calling thread."""

    def __init__(self, saved: bytes) -> None:
        self.booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(saved))

    def __bytes__(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Trees, (bytes(self),)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Rows x outputs: the sums of the leaves that the rows of `values` reach, before any link function."""
        values = np.ascontiguousarray(values, np.float32)
        sums = self.booster.inplace_predict(values, predict_type="margin", validate_features=False)
        return sums.reshape(len(values), -1).astype(float)


@dataclass(repr=False, eq=False)
class BoostedTrees(Classifier):
    """XGBoost. Each tree sees `row_share` of the rows, and `column_share` of the columns or `least_columns`."""

    trees: int = 150
    learning_rate: float = 0.1
    max_depth: int = 5
    column_share: float = 0.3
    min_child_weight: float = 1.0
    l2: float = 2.0
    seed: int = 0
    row_share: float = 0.8
    least_columns: int = 16
    bins: int = 64
    fitted_bins: bool = False
    """Whether a narrow table gets more bins, and each class has an equal say in where they are cut."""

    def options(self, classes: int, width: int) -> dict[str, Any]:
        """XGBoost's parameters, for a table with so many classes and columns."""
        many = {"objective": "multi:softprob", "num_class": classes}
        return (many if classes > 2 else {"objective": "binary:logistic"}) | {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "colsample_bytree": min(1.0, max(self.column_share, self.least_columns / width)),
            "subsample": self.row_share,
            "min_child_weight": self.min_child_weight,
            "reg_lambda": self.l2,
            "max_bin": int(np.clip(BINS_IN_ALL // width, self.bins, MOST_BINS)) if self.fitted_bins else self.bins,
            "seed": self.seed,
            "nthread": 1,
        }

    def _fit(self, rows: Rows) -> None:
        options = self.options(rows.classes, rows.values.shape[1])
        weights = np.ones(len(rows.codes)) if rows.weights is None else rows.weights
        balanced = weights * len(weights) / rows.counts.clip(TINY)[rows.codes]  # fine bins where the failures lie
        say = balanced if self.fitted_bins else rows.weights
        matrix = xgboost.QuantileDMatrix(rows.values, rows.codes, weight=say, max_bin=options["max_bin"], nthread=1)
        matrix.set_weight(weights)
        self.trees_ = Trees(bytes(xgboost.train(options, matrix, self.trees).save_raw("ubj")))

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        margins = self.trees_.sums(values)
        margins = np.c_[np.zeros(len(margins)), margins] if len(self.classes_) <= 2 else margins
        return softmax(margins[:, : len(self.classes_)], axis=1)
