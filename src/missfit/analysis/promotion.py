"""Whether a challenger should replace the champion."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from missfit.analysis.overlap import seen_in
from missfit.data.cells import key
from missfit.data.dataset import Split
from missfit.data.splits import group_codes
from missfit.errors import InputError, listed
from missfit.metrics.confusion import confusion
from missfit.metrics.objective import Objective
from missfit.metrics.scores import decide, resamples
from missfit.models.decision import DecisionModel

FEWEST_ROWS, FEWEST_FAILURES = 30, 5
CONFIDENCE = 0.9
OUTAGE_SHARE, OUTAGE_MASKS, OUTAGE_SLACK = 0.3, 6, 0.05


@dataclass(frozen=True)
class Ruling:
    promote: bool
    reason: str


def _decisions(model: DecisionModel, rows: pd.DataFrame, like: DecisionModel) -> np.ndarray:
    """In the class codes of `like`."""
    decided = decide(model.proba_on_all_cores(model.schema.encode(rows)), model.threshold)
    return like.labels.encode(pd.Series(model.labels.names), "The champion")[decided]


def _outage_losses(
    models: list[DecisionModel], rows: pd.DataFrame, codes: np.ndarray, objective: Objective, seed: int
) -> list[float]:
    """Both models lose the same readings: scattered cells and dead columns in turn."""
    rng, classes = np.random.default_rng(seed), len(models[0].labels.names)
    tables = np.zeros((len(models), classes, classes))
    for mask in range(OUTAGE_MASKS):
        lost = np.broadcast_to(rng.random((1 if mask % 2 else len(rows), rows.shape[1])) < OUTAGE_SHARE, rows.shape)
        damaged = rows.mask(lost)
        tables += [confusion(codes, _decisions(model, damaged, models[0]), classes) for model in models]
    return [objective.loss(table) for table in tables]


def rule(
    challenger: DecisionModel, split: Split, champion: DecisionModel, its_split: Split, objective: Objective, seed: int
) -> Ruling:
    """The two are compared on the challenger's held-out rows, less any that either trained on, by its objective."""
    labels = [[key(name) for name in model.labels.names] for model in (challenger, champion)]
    if sorted(labels[0]) != sorted(labels[1]):
        return Ruling(False, f"The two cannot be compared: the champion's labels are {listed(champion.labels.names)}.")
    rows = split.test
    for each in (split, its_split):
        rows = rows[~seen_in(rows, each.train, each.description.roles)]
    codes = challenger.labels.encode(rows[challenger.labels.target], "The test table")
    rare = len(codes) - np.bincount(codes, minlength=1).max()
    if len(rows) < FEWEST_ROWS or rare < FEWEST_FAILURES:
        found = f"only {len(rows)} held-out rows, {rare} of them failures, are new to both"
        return Ruling(False, f"The two cannot be compared: {found}; it takes {FEWEST_ROWS} and {FEWEST_FAILURES}.")
    models, classes, group = [challenger, champion], len(labels[0]), split.description.roles.group
    try:
        decided = [_decisions(model, rows, challenger) for model in models]
    except InputError as error:
        return Ruling(False, f"The two cannot be compared: the champion cannot read these rows. {error}")

    def losses(weights: np.ndarray | None) -> list[float]:
        return [objective.loss(confusion(codes, each, classes, weights)) for each in decided]

    groups = group_codes(rows[group]) if group and group in rows else None
    gain = np.quantile([np.diff(losses(weights))[0] for weights in resamples(codes, groups, seed)], 1 - CONFIDENCE)
    new, old = losses(None)
    facts = f"On {len(rows):,} rows new to both, {objective.name} is {new:.4g} against the champion's {old:.4g}"
    ruling = Ruling(False, f"{facts}; the 90% lower bound on the gain is {gain:.3g}")
    if gain <= 0:
        return replace(ruling, reason=f"{ruling.reason}, so it is not clearly better.")
    new, old = _outage_losses(models, rows.iloc[:20_000], codes[:20_000], objective, seed)
    holds = bool(new <= old * (1 + OUTAGE_SLACK))
    return Ruling(
        holds, f"{ruling.reason}. Under outage it is {new:.4g} against {old:.4g}{'' if holds else ', over 5% worse'}."
    )
