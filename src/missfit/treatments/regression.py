"""Regression imputation for every gap pattern, from one covariance matrix.

The least-squares fit of the absent columns on the present ones is the conditional mean of a Gaussian. With precision
P, absent columns m and present columns o, it solves P[m, m] x = -P[m, o] z[o]. So no pattern needs a fit of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from missfit.data.sampling import sample_rows
from missfit.missingness.patterns import distinct_patterns
from missfit.treatments.base import Imputer
from missfit.treatments.matrix import OneHot, filled, typical

EXACT_UP_TO = 56
"""Rows with more gaps than this are solved by conjugate gradients, which is several times quicker there."""
GRADIENT_STEPS = 12
WELL_CONDITIONED = 0.01
"""The ridge from which those few steps are enough."""
FIT_CELLS = 2_000_000
"""A larger table is sampled down to this many cells."""
PADDING = 4
"""Systems are padded to a multiple of this size, so that more of them are solved at once."""
CELLS_AT_ONCE = 2**19
ROWS_AT_ONCE = 256
"""Few enough for conjugate gradients to stay in the processor's cache."""
CONVERGED = 1e-4
"""Expectation-maximisation ends when no covariance of the scaled columns moves by this much."""
LEAST_RIDGE = 1e-9


def _systems(precision: np.ndarray, gaps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows with about as many gaps, their absent columns, and P[m, m]. Short lists are padded with dummy columns."""
    width, counts = len(precision), gaps.sum(axis=1)
    sizes = np.where(counts <= 2, counts, -(-counts // PADDING) * PADDING)
    padded = np.eye(width + PADDING)
    padded[:width, :width] = precision
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * size**2 // CELLS_AT_ONCE)):
            wanted = np.hstack([gaps[rows], np.arange(PADDING) < (size - counts[rows])[:, None]])
            columns = np.nonzero(wanted)[1].reshape(len(rows), size)
            yield rows, columns, padded.take(columns[:, :, None] * (width + PADDING) + columns[:, None, :])


def _by_gradients(precision: np.ndarray, gaps: np.ndarray, residual: np.ndarray, steps: int) -> np.ndarray:
    mask = gaps.astype(float)
    residual = residual * mask
    solution, direction = np.zeros_like(residual), residual.copy()
    size = np.einsum("ij,ij->i", residual, residual)
    for _ in range(steps):
        image = direction @ precision
        image *= mask
        step = (size / (np.einsum("ij,ij->i", direction, image) + 1e-300))[:, None]
        solution += step * direction
        image *= step
        residual -= image
        before = size
        size = np.einsum("ij,ij->i", residual, residual)
        direction *= (size / (before + 1e-300))[:, None]
        direction += residual
    return solution


def conditional_means(precision: np.ndarray, centred: np.ndarray, exact_up_to: int, steps: int) -> np.ndarray:
    """`centred` (rows x columns) with each gap at its Gaussian mean, given `precision` (columns x columns).

    Rows with more than `exact_up_to` gaps are solved by so many `steps` of conjugate gradients.
    """
    gaps = np.isnan(centred)
    result = np.zeros((len(centred), len(precision) + PADDING))
    known = result[:, :-PADDING]
    np.copyto(known, centred, where=~gaps)
    target = np.zeros_like(result)
    np.matmul(known, -precision, out=target[:, :-PADDING])
    many = gaps.sum(axis=1) > exact_up_to
    for rows, columns, matrices in _systems(precision, gaps & ~many[:, None]):
        place = (rows[:, None], columns)
        result[place] = np.linalg.solve(matrices, target[place][..., None])[..., 0]
    for start in range(0, many.sum(), ROWS_AT_ONCE):
        rows = np.flatnonzero(many)[start : start + ROWS_AT_ONCE]
        known[rows] += _by_gradients(precision, gaps[rows], target[rows, :-PADDING], steps)
    return known


def _uncertainty(precision: np.ndarray, patterns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The summed covariance of the filled values about the true ones. Without it, filling inflates correlations."""
    width = len(precision) + PADDING
    total = np.zeros(width**2)
    for rows, columns, matrices in _systems(precision, patterns):
        cells = columns[:, :, None] * width + columns[:, None, :]
        total += np.bincount(cells.ravel(), (np.linalg.inv(matrices) * counts[rows, None, None]).ravel(), width**2)
    return total.reshape(width, width)[:-PADDING, :-PADDING]


@dataclass(repr=False, eq=False)
class RegressionImputer(Imputer):
    """Fills gaps by a linear fit of each absent column on the columns that the row has.

    On complete training rows this is least squares. Incomplete ones count too, through expectation-maximisation.
    A category gets the value whose 0/1 column is predicted highest.

    Parameters
    ----------
    add_indicator : bool, default=False
        Whether a 0/1 column follows for each column that had a gap in training.
    ridge : float, default=1e-6
        Added to the correlation matrix's diagonal. From 0.01, rows with very many gaps are solved approximately.
    max_iter : int, default=20
        The most rounds of expectation-maximisation.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (width,)
        The centre and spread of each column, with categories as 0/1 columns.
    precision_ : ndarray of shape (width, width)
        The inverse of the scaled columns' covariance, with the ridge.
    n_iter_ : int
        The rounds that were run, plus one for the first estimate.
    indicated_ : ndarray
        The places of the columns that get an indicator.
    categories_ : dict
        The values of each categorical column, commonest first, by its place.
    n_features_in_ : int
        The number of columns seen in `fit`.
    """

    ridge: float = 1e-6
    max_iter: int = 20

    def _fit(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.one_hot_ = OneHot.of(values, categorical, both_of_two=True)
        values = self.one_hot_(values[sample_rows(len(values), FIT_CELLS // values.shape[1])]).astype(float)
        rows, width = values.shape
        self.exact_up_to_ = EXACT_UP_TO if self.ridge >= WELL_CONDITIONED else width
        self.gradient_steps_ = GRADIENT_STEPS
        mean = typical(values)
        patterns, _, counts = distinct_patterns(np.isnan(values))
        spread = np.sqrt(((filled(values, mean) - mean) ** 2).sum(axis=0) / np.maximum(counts @ ~patterns, 1))
        self.scale_ = np.where(spread > 1e-12 * np.abs(mean), spread, 1)
        standard = (values - mean) / self.scale_
        centre, complete = np.zeros(width), np.nan_to_num(standard)
        covariance = complete.T @ complete / rows + np.diag(counts @ patterns / rows)
        self.n_iter_ = 1
        while patterns.any() and self.n_iter_ <= self.max_iter:
            precision = self._inverse(covariance)
            complete = conditional_means(precision, standard - centre, self.exact_up_to_, self.gradient_steps_)
            shift, before = complete.mean(axis=0), covariance
            products = complete.T @ complete + _uncertainty(precision, patterns, counts)
            covariance = products / rows - np.outer(shift, shift)
            centre += shift
            self.n_iter_ += 1
            if np.abs(covariance - before).max() < CONVERGED:
                break
        self.mean_ = mean + centre * self.scale_
        self.precision_ = self._inverse(covariance)

    def _inverse(self, covariance: np.ndarray) -> np.ndarray:
        return np.linalg.inv(covariance + max(self.ridge, LEAST_RIDGE) * np.eye(len(covariance)))

    def _transform(self, values: np.ndarray) -> np.ndarray:
        one_hot = self.one_hot_
        standard = (one_hot(values) - self.mean_) / self.scale_
        means = conditional_means(self.precision_, standard, self.exact_up_to_, self.gradient_steps_)
        guess = means * self.scale_ + self.mean_
        if not len(one_hot.sources):
            return filled(values, guess)
        fills = np.empty(values.shape)
        fills[:, one_hot.numeric], votes = np.hsplit(guess, [len(one_hot.numeric)])
        for column in np.unique(one_hot.sources):
            own = one_hot.sources == column
            fills[:, column] = one_hot.levels[own][votes[:, own].argmax(axis=1)]
        return filled(values, fills)
