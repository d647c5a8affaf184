"""A log's held-out rows as history finds them: traced by the row model of a fold that did not learn from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from missfit.data.sampling import thin
from missfit.data.timeline import Lives, Timeline
from missfit.missingness.damage import uneven_cells
from missfit.missingness.faults import FALSE_SHARE, Falsifier
from missfit.missingness.patterns import KnownPatterns
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.models.log_model import FULL_SPAN
from missfit.models.member import Member
from missfit.models.shares import shift_to
from missfit.models.tracing import Tracer
from missfit.search.cross_validator import CrossValidator
from missfit.search.defences import Defences
from missfit.search.workers import Workers
from missfit.treatments.matrix import Rows

WHOLE, CUT, DAMAGED = range(3)
"""A life is replayed as it was; in pieces, as a file of recent rows shows it; and with sensors that die or lie."""
INDEX = PipelineConfig("logistic", "regression", scaling="standard", cross_checks=True, hyperparameters={"c": 0.01})
"""Cross-checks take out what moves all sensors at once, such as the load."""
INDEX_ROWS, INDEX_FLOOR = 20_000, 1e-30
SHORTEST_PIECE, LONGEST_PIECE = 1 / 8, FULL_SPAN
"""In horizons. Each life is cut into pieces of one length, drawn from this range on a log scale."""
LYING_LIVES = 0.25
"""This share of the damaged lives has false readings. Half of the others lose cells, and half lose sensors."""


@dataclass(frozen=True)
class Replay:
    """Held-out rows, once for each way in which they were replayed. Every field has one entry a row."""

    source: np.ndarray
    """The training row that it is."""
    fold: np.ndarray
    way: np.ndarray
    scores: np.ndarray
    features: np.ndarray
    span: np.ndarray
    strain: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these places, or under this mask."""
        return replace(self, **{name: each[rows] for name, each in vars(self).items()})

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The rows of all `parts`, way by way, and in each in the log's order."""
        order = np.lexsort([np.concatenate([vars(part)[name] for part in parts]) for name in ("source", "way")])
        places = np.split(np.argsort(order), np.cumsum([len(part.source) for part in parts[:-1]]))
        rows = {name: np.empty((len(order), *each.shape[1:]), each.dtype) for name, each in vars(parts[0]).items()}
        for part, own in zip(parts, places, strict=True):  # in place, since the features are large
            for name, each in vars(part).items():
                rows[name][own] = each
        return cls(**rows)


def health_index(validator: CrossValidator, fold: int | None = None) -> Member:
    """The health index of a `fold` of the validator's rows, or of them all."""
    data = validator.data
    rows = np.arange(len(data.codes)) if fold is None else validator.folds[fold][0]
    sample = data.take(rows[thin(data.codes[rows], INDEX_ROWS, np.random.default_rng(validator.seed))[0]])
    member = CrossValidator.of_all_rows(sample, Defences.none(sample), validator.seed).fit_to_keep(INDEX)
    # Every fold's is on the scale of even classes, whatever its share of failures.
    return replace(
        member, shift=shift_to(np.ones(2), Rows(sample.values, sample.codes, 2, sample.weights)), floor=INDEX_FLOOR
    )


def _fold_model(validator: CrossValidator, fold: int, final: DecisionModel) -> DecisionModel:
    defences = validator.defences
    gaps = np.isnan(validator.data.values[validator.folds[fold][0]])
    return replace(
        final,
        members=tuple(validator.member(member.config, fold) for member in final.members),
        known=KnownPatterns.of(gaps, defences.importance),
        check=defences.checks[fold] if defences.checks else None,
    )


def _in_pieces(lives: Lives, rng: np.random.Generator) -> Timeline:
    life = np.unique(lives.life, return_inverse=True)[1]
    lengths = lives.horizon * np.exp(rng.uniform(np.log(SHORTEST_PIECE), np.log(LONGEST_PIECE), life.max() + 1))
    piece = np.floor(lives.times / lengths[life] + rng.random(len(lengths))[life])
    return replace(
        lives.timeline, machines=np.cumsum((np.diff(life, prepend=-1) != 0) | (np.diff(piece, prepend=0) != 0))
    )


def _damaged(
    values: np.ndarray, lives: Lives, numeric: np.ndarray, outage: float, rng: np.random.Generator
) -> np.ndarray:
    """A sensor that dies does so before the life begins, or at a moment in it, with equal chances."""
    _, first, life, sizes = np.unique(lives.life, return_index=True, return_inverse=True, return_counts=True)
    kind = rng.random(len(sizes))[life, None]
    dies = uneven_cells(np.empty((len(sizes), values.shape[1])), outage, rng)
    from_row = first[:, None] + sizes[:, None] * rng.uniform(-1, 1, dies.shape)
    dead = dies[life] & (np.arange(len(values))[:, None] >= from_row[life])
    lost = np.where(kind < (1 + LYING_LIVES) / 2, uneven_cells(values, outage, rng), dead)
    false = Falsifier.of(values, numeric)(values, FALSE_SHARE, rng)
    return np.where(kind < LYING_LIVES, false, np.where(lost, np.nan, values))


def _replayed(validator: CrossValidator, fold: int, way: int, tracer: Tracer, drawn: np.ndarray) -> Replay | None:
    data = validator.data
    assert data.lives
    held = validator.folds[fold][1]
    if not len(held := held[drawn[held]]):
        return None
    # In a split by time, the history of a held-out row reaches back among the rows that the fold learnt from.
    rows = np.flatnonzero(
        np.isin(data.lives.life, data.lives.life[held]) & (data.lives.times <= data.lives.times[held].max())
    )
    values, lives = data.values[rows], data.lives.take(rows)
    rng = np.random.default_rng([validator.seed, fold, way, 5])
    if way == DAMAGED:
        values = _damaged(values, lives, ~data.schema.categorical, validator.defences.outage, rng)
    timeline = _in_pieces(lives, rng) if way == CUT else lives.timeline
    is_held = np.isin(rows, held)
    parts = []
    index = tracer.index and health_index(validator, fold)
    tracer = replace(tracer, model=_fold_model(validator, fold, tracer.model), index=index)
    for places, trace in tracer(values, timeline):
        folds, ways = np.full(len(places), fold), np.full(len(places), way)
        found = Replay(rows[places], folds, ways, trace.scores, trace.features, trace.span, trace.strain)
        parts.append(found.take(is_held[places]))
    return Replay.joined(parts)


def replay(validator: CrossValidator, tracer: Tracer, drawn: np.ndarray, workers: Workers) -> Replay:
    """The held-out rows under the mask `drawn`, traced as `tracer` would if its row model were each fold's.

    Without trends they are only replayed whole, and without an outage they are not damaged.
    """
    ways = [WHOLE, CUT, DAMAGED][: 1 if tracer.trends is None else 3 if validator.defences.outage else 2]
    tasks = [(fold, way, tracer, drawn) for way in ways for fold in range(len(validator.folds))]
    with workers.sharing(validator) as pool:
        return Replay.joined(list(filter(None, pool.map(_replayed, tasks))))
