"""Gradient-boosted trees, and the form in which all tree ensembles are stored and served."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import xgboost
from scipy.special import softmax

from missfit.treatments.base import Classifier
from missfit.treatments.matrix import OneHot, Rows


class Trees:
    """An XGBoost model that is saved in XGBoost's own stable format, and predicts on the calling thread."""

    def __init__(self, saved: bytes) -> None:
        self.booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(saved))

    def __bytes__(self) -> bytes:
        return bytes(self.booster.save_raw("ubj"))

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {"saved": np.frombuffer(bytes(self), np.uint8)}

    def __setstate__(self, state: dict[str, np.ndarray]) -> None:
        self.booster = Trees(state["saved"].tobytes()).booster

    def sums(self, values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(values, np.float32)
        sums = self.booster.inplace_predict(values, predict_type="margin", validate_features=False)
        return sums.reshape(len(values), -1).astype(float)


class BoostedTrees(Classifier):
    def __init__(
        self,
        trees: int = 150,
        learning_rate: float = 0.1,
        max_depth: int = 5,
        column_share: float = 0.3,
        min_child_weight: float = 1.0,
        l2: float = 2.0,
        seed: int = 0,
        row_share: float = 0.8,
        least_columns: int = 16,
        bins: int = 64,
    ) -> None:
        self.trees = trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.column_share = column_share
        self.min_child_weight = min_child_weight
        self.l2 = l2
        self.seed = seed
        self.row_share = row_share
        self.least_columns = least_columns
        self.bins = bins

    def parameters(self, classes: int, width: int) -> dict[str, Any]:
        goal = (
            {"objective": "binary:logistic"} if classes <= 2 else {"objective": "multi:softprob", "num_class": classes}
        )
        return goal | {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            # A share of very few columns would starve each tree.
            "colsample_bytree": min(1.0, max(self.column_share, self.least_columns / width)),
            "subsample": self.row_share,
            "min_child_weight": self.min_child_weight,
            "reg_lambda": self.l2,
            "max_bin": self.bins,
            "seed": self.seed,
            "nthread": 1,
        }

    def learn(self, rows: Rows) -> Self:
        self.one_hot_, self.n_classes_ = OneHot.of(rows.values, rows.categorical), rows.classes
        values = self.one_hot_(rows.values)
        parameters = self.parameters(rows.classes, values.shape[1])
        matrix = xgboost.QuantileDMatrix(
            values, rows.codes, weight=rows.weights, max_bin=parameters["max_bin"], nthread=1
        )
        self.trees_ = Trees(bytes(xgboost.train(parameters, matrix, self.trees).save_raw("ubj")))
        return self

    def proba(self, values: np.ndarray) -> np.ndarray:
        margins = self.trees_.sums(self.one_hot_(values))
        margins = np.c_[np.zeros(len(margins)), margins] if self.n_classes_ <= 2 else margins
        return softmax(margins[:, : self.n_classes_], axis=1)


def column_importance(rows: Rows, seed: int) -> np.ndarray:
    """Each column's total gain in a small boosted model. Category codes pass as numbers, which is enough to rank."""
    as_numbers = rows.as_numbers(rows.values)
    booster = BoostedTrees(trees=30, learning_rate=0.2, max_depth=4, seed=seed).learn(as_numbers).trees_.booster
    gains = booster.get_score(importance_type="total_gain")
    return np.array([gains.get(f"f{at}", 0.0) for at in range(rows.values.shape[1])])
