"""The rows on which a fold's pipelines are scored: those held out, and copies of them with each kind of damage."""

from dataclasses import dataclass

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.labels import outside_commonest
from missfit.data.sampling import thin, thin_by_risk
from missfit.data.splits import Fold
from missfit.missingness.damage import damage, uneven_cells
from missfit.missingness.faults import FALSE_SHARE, Falsifier
from missfit.search.defences import Defences

UNDAMAGED, LOST, FALSE, ONE_DEAD = range(4)
"""A copy has lost cells at random, holds false readings, or lacks one sensor."""
WEIGHTS = {LOST: 0.55, FALSE: 0.35, ONE_DEAD: 0.1}
"""A row's damaged copies together weigh what it does."""
DAMAGED_ROWS = {LOST: 6_000, FALSE: 3_000, ONE_DEAD: 3_000}
"""About so many copies are made over all folds. A larger table gives a sample that spares the rare classes."""
MOST_COPIES = 5
WIDE, SAVED_BY_RISK = 100, 2
"""From so many sensors, that sample may be so many times smaller."""


@dataclass(frozen=True)
class Validation:
    """One fold's rows, as the fold's check leaves them. Every field has one entry a row."""

    values: np.ndarray
    doubt: np.ndarray
    source: np.ndarray
    """The row of the table that it is, or is a copy of."""
    weights: np.ndarray
    """How many held-out rows it counts for."""
    damage: np.ndarray


def _damaged(kind: int, values: np.ndarray, data: Dataset, defences: Defences, rng: np.random.Generator) -> np.ndarray:
    if kind == LOST:
        return damage(values, uneven_cells, defences.outage, rng)
    if kind == FALSE:
        return Falsifier.of(values, ~data.schema.categorical)(values, FALSE_SHARE, rng)
    return defences.one_dead(values, rng)


def _copied(
    data: Dataset, held: np.ndarray, wanted: int, defences: Defences, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `thin`, among the rows `held`. A wide table's are dear to score, and fewer do if they are drawn by risk."""
    rare = outside_commonest(data.codes[held])
    fewer = wanted // SAVED_BY_RISK
    if defences.risks is None or len(held) <= wanted or data.values.shape[1] < WIDE or 2 * rare.sum() > fewer:
        return thin(data.codes[held], wanted, rng)
    return thin_by_risk(rare, defences.risks[held], fewer, rng)


def validation_rows(data: Dataset, folds: list[Fold], fold: int, defences: Defences, seed: int) -> Validation:
    """The rows of `data` that one of the `folds` holds out, and if the `defences` expect an outage, their copies."""
    held = folds[fold][1]
    rng = np.random.default_rng([seed, fold, 2])
    parts = [(data.values[held], held, np.ones(len(held)), np.full(len(held), UNDAMAGED))]
    for kind, weight in WEIGHTS.items() if defences.outage else ():
        wanted = DAMAGED_ROWS[kind] // len(folds)
        rows, stands_for = _copied(data, held, wanted, defences, rng)
        copies = int(np.clip(wanted // len(held), 1, MOST_COPIES))
        source = np.tile(held[rows], copies)
        values = _damaged(kind, data.values[source], data, defences, rng)
        parts.append((values, source, np.tile(stands_for, copies) * weight / copies, np.full(len(source), kind)))
    values, *others = map(np.concatenate, zip(*parts, strict=True))
    checked = defences.checked(values, fold)
    return Validation(checked.values, checked.doubt, *others)
