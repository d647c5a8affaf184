"""A small neural network. scikit-learn trains it; it is stored and served as plain arrays."""

from dataclasses import dataclass

import numpy as np

from missfit.data.sampling import sample_rows
from missfit.treatments.base import Classifier, margin_shares
from missfit.treatments.matrix import Rows

BATCH = 256
PASSES = 6.4
FEWEST_STEPS, MOST_STEPS = 300, 3_000
"""It sees each row about so many times, within these numbers of batches."""
ROUNDS, AVERAGED_ROUNDS = 10, 5
"""Training goes in rounds, and the weights after the last few are averaged. That does for a falling learning rate."""
MATCHED_ROWS, MATCHING_ROUNDS = 20_000, 15
TINY = 1e-9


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
        # Columns that come unscaled are tamed. Narrow ones, such as the marks of rare gaps, are not blown up.
        centre = rows.values.mean(axis=0, dtype=float)
        spread = np.maximum(rows.values.std(axis=0, dtype=float), 1)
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
            values = ((rows.values[drawn] - centre) / spread).astype(np.float32)
            network.partial_fit(values, codes[drawn], classes=np.arange(len(self.seen_)))
            kept.append([layer.astype(float) for layer in (*network.coefs_, *network.intercepts_)])
        means = [np.mean(layers, axis=0) for layers in zip(*kept[-AVERAGED_ROUNDS:], strict=True)]
        layers, intercepts = means[: len(network.coefs_)], means[len(network.coefs_) :]
        first = layers[0] / spread[:, None]  # the scale is folded into the first layer
        self.weights_ = (first, *layers[1:])
        self.intercepts_ = (intercepts[0] - centre @ first, *intercepts[1:])
        self._match_shares(rows.take(np.arange(len(codes))[sample_rows(len(codes), MATCHED_ROWS)]))

    def _match_shares(self, rows: Rows) -> None:
        """Move the last intercepts until the mean probabilities are the class shares of `rows`.

        The best intercepts have that property, but noisy steps stop near them, and each fit on another side.
        """
        proba = self._predict_proba(rows.values)[:, self.seen_]
        wanted = rows.prior[self.seen_] + TINY
        shifts = np.zeros(len(self.seen_))
        for _ in range(MATCHING_ROUNDS):
            odds = proba * np.exp(shifts)
            found = np.average(odds / odds.sum(axis=1, keepdims=True), axis=0, weights=rows.weights)
            shifts += np.log(wanted / (found + TINY))
        last = self.intercepts_[-1] + (shifts if len(shifts) > 2 else shifts[-1] - shifts[0])
        self.intercepts_ = (*self.intercepts_[:-1], last)

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        signals = values.astype(float)
        for weights, intercept in zip(self.weights_[:-1], self.intercepts_[:-1], strict=True):
            signals = np.maximum(signals @ weights + intercept, 0)
        margins = (signals @ self.weights_[-1] + self.intercepts_[-1]) / 2  # a margin is half the log-odds
        return margin_shares(margins, self.seen_, len(self.classes_))
