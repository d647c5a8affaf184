"""A small neural network. scikit-learn trains it; it is stored and served as plain arrays."""

from dataclasses import dataclass

import numpy as np

from missfit.treatments.base import Classifier, margin_shares
from missfit.treatments.matrix import Rows

BATCH = 256
PASSES = 6.4
FEWEST_STEPS, MOST_STEPS = 300, 3_000
"""It sees each row about so many times, within these numbers of batches."""
ROUNDS, AVERAGED_ROUNDS = 10, 5
"""Training goes in rounds, and the weights after the last few are averaged. That does for a falling learning rate."""


@dataclass(repr=False, eq=False)
class Network(Classifier):
    """Two hidden layers of ReLUs: `units`, and half as many. `l2` is set against the summed loss of all rows."""

    units: int = 64
    l2: float = 2.0
    learning_rate: float = 0.02
    seed: int = 0

    def _fit(self, rows: Rows) -> None:
        from sklearn.neural_network import MLPClassifier

        self.seen_, codes = np.unique(rows.codes, return_inverse=True)
        values = rows.values.astype(np.float32, copy=False)
        weights = np.ones(len(codes)) if rows.weights is None else rows.weights
        network = MLPClassifier(
            (self.units, max(1, self.units // 2)),
            alpha=self.l2 * BATCH / weights.sum(),
            batch_size=BATCH,
            learning_rate_init=self.learning_rate,
            shuffle=False,
            random_state=self.seed,
        )
        steps = int(np.clip(PASSES * len(codes) / BATCH, FEWEST_STEPS, MOST_STEPS))
        rng = np.random.default_rng(self.seed)
        kept = []
        for _ in range(ROUNDS):
            drawn = rng.choice(len(codes), steps // ROUNDS * BATCH, p=weights / weights.sum())
            network.partial_fit(values[drawn], codes[drawn], classes=np.arange(len(self.seen_)))
            kept.append([layer.astype(float) for layer in (*network.coefs_, *network.intercepts_)])
        means = [np.mean(layers, axis=0) for layers in zip(*kept[-AVERAGED_ROUNDS:], strict=True)]
        self.weights_ = tuple(means[: len(network.coefs_)])
        self.intercepts_ = tuple(means[len(network.coefs_) :])

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        signals = values.astype(float)
        for weights, intercept in zip(self.weights_[:-1], self.intercepts_[:-1], strict=True):
            signals = np.maximum(signals @ weights + intercept, 0)
        margins = (signals @ self.weights_[-1] + self.intercepts_[-1]) / 2  # a margin is half the log-odds
        return margin_shares(margins, self.seen_, len(self.classes_))
