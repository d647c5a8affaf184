"""How far an answer can be trusted: what its row has lost, and what is left to go by."""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

from missfit.missingness.patterns import KnownPatterns
from missfit.models.reading_check import Checked

OK, DEGRADED, BLIND = QUALITIES = ("ok", "degraded", "blind")
MUCH_LOST = 0.15
"""The share of the sensors, weighted as for novelty, whose loss degrades an answer."""
TOO_LITTLE = 0.2
"""The share of the model's skill under which its decisions are hardly better than one fixed answer."""
FEW_LEFT, TOO_LITTLE_OF_FEW = 0.1, 0.5
"""With at most this share of the sensors left, nothing confirms a reading, so they must hold this much."""
SKILL_BINS = 10
CHANCE_DEVIATIONS = 2
SLIGHT = 0.1
"""An importance under this share of the highest may be chance."""


def _information(table: np.ndarray) -> float:
    """The mutual information, in nats, of a table of counts, less what chance may give by its chi-square."""
    total = table.sum()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(total, 1)
    freedom = max(np.count_nonzero(table.any(axis=1)) - 1, 0) * (table.shape[1] - 1)
    by_chance = (freedom + CHANCE_DEVIATIONS * np.sqrt(2 * freedom)) / 2
    return float((xlogy(table, table) - xlogy(table, expected)).sum() - by_chance) / max(total, 1)


def _table(column: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Bins x classes, of the rows that have a reading. Each class has its say in the edges, however rare it is."""
    present = ~np.isnan(column)
    column, codes = column[present], codes[present]
    classes = np.unique(codes)
    if not len(classes):
        return np.zeros((1, 1))
    levels = np.linspace(0, 1, max(2, SKILL_BINS // len(classes)) + 1)[:-1]
    edges = np.unique([np.quantile(column[codes == code], levels, method="nearest") for code in classes])
    bins = np.searchsorted(edges, column) * len(classes) + np.searchsorted(classes, codes)
    return np.bincount(bins, minlength=(len(edges) + 1) * len(classes)).reshape(-1, len(classes)).astype(float)


def sensor_skills(values: np.ndarray, codes: np.ndarray, importance: np.ndarray, skill: float) -> np.ndarray:
    """For each column of `values`, the share of a model's `skill` (in nats a row) that it holds.

    That is what it tells of the classes `codes` alone; or its share of `importance`, if it tells more in company.
    """
    alone = np.array([_information(_table(column, codes)) for column in values.T]).clip(0)
    importance = np.where(importance >= SLIGHT * importance.max(), importance, 0)
    together = importance / importance.sum() if importance.any() else np.full(len(alone), 1 / len(alone))
    return np.maximum(alone / max(skill, alone.max(), np.finfo(float).tiny), together)


def qualities(checked: Checked, changed: np.ndarray, known: KnownPatterns, skills: np.ndarray | None) -> np.ndarray:
    """Each row's place in QUALITIES. `changed` marks the rows whose decision the check has changed.

    Gaps that training often showed are no loss. Without `skills`, sensors count as they do for novelty.
    """
    shares = known.weights.astype(float) / known.weights.sum()
    gaps = np.isnan(checked.values)
    lost = known.novelty(gaps & ~checked.suspect)
    if known.rarely_missing is not None:
        lost = np.maximum(
            lost, (gaps & ~checked.suspect) @ (known.weights * known.rarely_missing) / known.weights.sum()
        )
    doubted = checked.suspect | checked.extreme
    rows = np.flatnonzero(doubted.any(axis=1))
    lost[rows] += doubted[rows] @ shares
    found = (changed | (lost >= MUCH_LOST)).astype(int)
    rows = np.flatnonzero((lost > known.familiar) | gaps.all(axis=1))
    left = ~gaps[rows]
    needed = np.where(left.mean(axis=1) <= FEW_LEFT, TOO_LITTLE_OF_FEW, TOO_LITTLE)
    found[rows[left @ (shares if skills is None else skills) < needed]] = QUALITIES.index(BLIND)
    return found
