"""A small neural network. scikit-learn trains it; only the weights are kept."""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.neural_network import MLPClassifier

from missfit.treatments.base import Classifier, OneHot, Rows

BATCH = 128
FEWEST_STEPS = 300


class Network(Classifier):
    def __init__(self, units: int = 64, l2: float = 0.01, epochs: int = 8, seed: int = 0) -> None:
        self.units, self.l2, self.epochs, self.seed = units, l2, epochs, seed

    def trainer(self, rows: int) -> MLPClassifier:
        epochs = max(self.epochs, FEWEST_STEPS * min(BATCH, rows) // rows)
        return MLPClassifier(
            (self.units,),
            alpha=self.l2 * BATCH / 10,
            batch_size=min(BATCH, rows),
            learning_rate_init=0.003,
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=self.seed,
        )

    def learn(self, rows: Rows) -> Self:
        self.one_hot_, self.n_classes_ = OneHot.of(rows.values, rows.categorical), rows.classes
        self.seen_, codes = np.unique(rows.codes, return_inverse=True)
        trained = self.trainer(len(codes)).fit(self.one_hot_(rows.values), codes, sample_weight=rows.weights)
        self.weights_, self.biases_ = trained.coefs_, trained.intercepts_
        return self

    def proba(self, values: np.ndarray) -> np.ndarray:
        hidden = np.maximum(self.one_hot_(values).astype(float) @ self.weights_[0] + self.biases_[0], 0)
        margins, proba = hidden @ self.weights_[1] + self.biases_[1], np.zeros((len(values), self.n_classes_))
        proba[:, self.seen_] = softmax(
            np.c_[np.zeros(len(values)), margins] if len(self.seen_) == 2 else margins, axis=1
        )
        return proba
