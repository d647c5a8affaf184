"""The imbalance ratio (IR), and the check of whether a column's gaps depend on the class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

HIGH_RATIO = 9
MODERATE_RATIO = 1.5


def imbalance_ratio(counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Negatives over positives in `counts` (classes, or classes x columns).

    With more than two classes, it is the class that is largest in `overall` over the one that is smallest.
    """
    major, minor = (0, 1) if len(overall) == 2 else (overall.argmax(), overall.argmin())
    with np.errstate(divide="ignore", invalid="ignore"):
        return counts[major] / counts[minor]


def imbalance_level(ratio: float) -> str:
    """`high`, `moderate` or `low`, for an imbalance `ratio` either way round."""
    ratio = max(ratio, 1 / ratio)
    return "high" if ratio >= HIGH_RATIO else "moderate" if ratio >= MODERATE_RATIO else "low"


def chi_squares(present: np.ndarray, totals: np.ndarray) -> dict[str, np.ndarray]:
    """For each column, Pearson's and the likelihood-ratio statistic of side x present/absent, and their p-values.

    `present` is sides x columns, and `totals` counts each side's rows. There is no continuity correction.
    """
    observed = np.stack([present, totals[:, None] - present]).astype(float)
    expected = observed.sum(axis=1, keepdims=True) * totals[:, None] / totals.sum()
    expected[expected == 0] = 1e-300
    pearson = ((observed - expected) ** 2 / expected).sum(axis=(0, 1))
    likelihood = np.maximum(2 * xlogy(observed, observed / expected).sum(axis=(0, 1)), 0)
    freedom = max(np.count_nonzero(totals) - 1, 1)
    return {
        "pearson": pearson,
        "pearson_p": chdtrc(freedom, pearson),
        "likelihood_ratio": likelihood,
        "likelihood_ratio_p": chdtrc(freedom, likelihood),
    }


def ir_check(gaps: np.ndarray, codes: np.ndarray, names: Sequence[str], classes: int) -> pd.DataFrame:
    """A row for each column: the IR among the rows that have it, its factor off the overall IR, and `chi_squares`.

    `gaps` is rows x `names`, and `codes` gives each row one of `classes` classes.
    """
    totals = np.bincount(codes, minlength=classes)
    order = np.argsort(totals)
    absent = np.zeros((classes, len(names)), int)
    for code in order[:-1]:
        absent[code] = gaps[codes == code].sum(axis=0)
    absent[order[-1]] = np.count_nonzero(gaps, axis=0) - absent.sum(axis=0)
    present = totals[:, None] - absent
    ratio = imbalance_ratio(present, totals)
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = np.exp(np.abs(np.log(ratio / imbalance_ratio(totals, totals))))
    counts = {"negatives": present[0], "positives": present[1]} if classes == 2 else {}
    table = {"column": names, "present": present.sum(axis=0), **counts, "ir": ratio, "factor": factor}
    return pd.DataFrame(table | chi_squares(present, totals))
