"""The best single trial against a blend of trials.

Each is judged fold by fold. The trial or the members, their calibration and weights, the threshold and the early exit
are all chosen on the other folds, and then scored on the one that was left out.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from missfit.metrics.confusion import confusion
from missfit.metrics.scores import Outcome, decide, resamples
from missfit.models.families import FAMILIES
from missfit.search.calibration import Calibration, log_loss, with_early_exit
from missfit.search.candidate import Candidate
from missfit.search.evaluator import Evaluator
from missfit.search.out_of_fold import OutOfFold
from missfit.search.space import SMALL_TABLE
from missfit.search.workers import Pool
from missfit.treatments import TREATMENTS

NO_FOLD = -1
MOST_MEMBERS = 6
LEAST_WEIGHT = 0.05
DRAWS, CHANCE = 400, 0.025
"""A ranking is better than chance if at most this share of so many bootstrap draws give an AUC of one half or less."""


@dataclass(frozen=True)
class Pick:
    """Candidates with their calibration, and their objective on the rows on which they were picked."""

    members: tuple[Candidate, ...]
    calibration: Calibration
    loss: float


@dataclass(frozen=True)
class Finalist(Pick):
    """The pick made on all folds, and how such picks do on a fold that had no part in them."""

    nested_loss: float
    nested_log_loss: float
    by_fold: tuple[Pick, ...]
    """For each fold, the pick made without it."""


def _kind(candidate: Candidate) -> tuple[str, bool, bool]:
    return candidate.config.classifier, candidate.config.masked, candidate.config.cross_checks


def _is_quick(candidate: Candidate) -> bool:
    return TREATMENTS[candidate.config.treatment].passes_gaps and candidate.config.scaling == "none"


class Picker:
    """Picks among complete candidates, from the evaluator's rows outside the fold `without`."""

    def __init__(self, evaluator: Evaluator, without: int = NO_FOLD) -> None:
        self._evaluator = evaluator
        self._without = without
        self._singles: dict[str, Pick] = {}

    def _rows(self, members: Sequence[Candidate]) -> OutOfFold:
        rows = self._evaluator.out_of_fold(members)
        return rows.take(rows.fold != self._without)

    def _alone(self, candidate: Candidate) -> Pick:
        if candidate.name not in self._singles:
            self._singles[candidate.name] = self.together([candidate])
        return self._singles[candidate.name]

    def _log_loss(self, candidate: Candidate) -> float:
        rows = self._rows([candidate])
        rows = rows if candidate.config.masked else rows.take(~rows.damaged)
        return log_loss(rows, self._alone(candidate).calibration.proba(rows))

    def together(self, members: Sequence[Candidate]) -> Pick:
        """These very candidates, calibrated and blended."""
        rows, calibrator = self._rows(members), self._evaluator.calibrator
        alone = [self._alone(each).calibration for each in members] if len(members) > 1 else None
        quick = [at for at, each in enumerate(members) if _is_quick(each)]
        calibration = with_early_exit(calibrator.fit(rows, alone), rows, quick)
        return Pick(tuple(members), calibration, calibrator.loss(rows, calibration))

    def single(self, candidates: Sequence[Candidate]) -> Pick:
        """The candidate with the lowest objective."""
        return min(map(self._alone, candidates), key=lambda pick: pick.loss)

    def blend(self, candidates: Sequence[Candidate]) -> Pick:
        """The best candidate of each kind, less those that add little. Near-copies of one would outvote the rest."""
        kinds: dict[tuple[str, bool, bool], Candidate] = {}
        for candidate in sorted(candidates, key=self._log_loss):
            kinds.setdefault(_kind(candidate), candidate)
        members = list(kinds.values())
        while True:
            pick = self.together(members)
            weights = pick.calibration.blend.weights.max(axis=0)
            if len(members) <= 2 or (len(members) <= MOST_MEMBERS and weights.min() >= LEAST_WEIGHT):
                return pick
            del members[int(weights.argmin())]


def blendable(evaluator: Evaluator, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The candidates that may join a blend; none if they are all of one kind."""
    small, found = evaluator.validator.data.values.size <= SMALL_TABLE, []
    for each in candidates:
        treatment = TREATMENTS[each.config.treatment]
        slow = FAMILIES[each.config.classifier].slow_to_score or treatment.slow_to_score
        if treatment.answers_every_row and (small or not slow):
            found.append(each)
    return found if len(set(map(_kind, found))) > 1 else []


def _held_out(evaluator: Evaluator, pick: Pick, fold: int) -> OutOfFold:
    rows = evaluator.out_of_fold(pick.members)
    return rows.take(rows.fold == fold)


def finalists(evaluator: Evaluator, candidates: Sequence[Candidate], blend: bool, threads: Pool) -> list[Finalist]:
    """The best single one of these complete candidates, and then, with `blend`, their blend if they allow one.

    `threads` share the evaluator.
    """
    members = blendable(evaluator, candidates) if blend else []

    def picks(shared: Evaluator, without: int) -> list[Pick]:
        picker = Picker(shared, without)
        return [picker.single(candidates), picker.blend(members)] if members else [picker.single(candidates)]

    folds = len(evaluator.validator.folds)
    left_out = range(folds) if folds > 1 else [NO_FOLD]  # a lone fold must serve to pick and to score
    found = []
    for overall, *by_fold in zip(*threads.map(picks, [(fold,) for fold in (NO_FOLD, *left_out)]), strict=True):
        held = [_held_out(evaluator, pick, fold) for fold, pick in enumerate(by_fold)]
        losses = [evaluator.calibrator.loss(rows, pick.calibration) for rows, pick in zip(held, by_fold, strict=True)]
        log_losses = [log_loss(rows, pick.calibration.proba(rows)) for rows, pick in zip(held, by_fold, strict=True)]
        sizes = [rows.weights.sum() for rows in held]
        nested_loss, nested_log_loss = np.average([losses, log_losses], axis=1, weights=sizes).tolist()
        found.append(
            Finalist(**vars(overall), nested_loss=nested_loss, nested_log_loss=nested_log_loss, by_fold=tuple(by_fold))
        )
    return found


def winner_of(single: Finalist, blend: Finalist | None = None) -> Finalist:
    """The `blend`, if it beats the `single` trial in the objective or in log loss.

    With few failures, one of many trials often has the lower objective by luck. Log loss counts every row, so luck
    seldom gives it both.
    """
    if blend and (blend.nested_loss < single.nested_loss or blend.nested_log_loss < single.nested_log_loss):
        return blend
    return single


def beats_chance(outcome: Outcome, weights: np.ndarray, units: np.ndarray | None, seed: int) -> bool:
    """Whether `outcome` ranks rows with these `weights` better than chance, by a bootstrap of their `units`."""
    draws = itertools.islice(resamples(outcome.codes, units, seed), DRAWS)
    areas = np.array([outcome.areas(weights * draw)[0] for draw in draws])
    return bool(np.mean(areas[np.isfinite(areas)] <= 0.5) <= CHANCE)


def beats_fixed_answers(evaluator: Evaluator, finalist: Finalist) -> bool:
    """Whether, on folds that had no part in it, it ranks better than chance and decides better than one answer does."""
    chances, decisions = [], []
    for fold, pick in enumerate(finalist.by_fold):
        held = _held_out(evaluator, pick, fold)
        chances.append(pick.calibration.proba(held.take(~held.damaged)))
        decisions.append(decide(chances[-1], pick.calibration.threshold))
    rows, objective = evaluator.out_of_fold(finalist.members), evaluator.calibrator.objective
    rows, proba = rows.take(~rows.damaged), np.concatenate(chances)
    classes = proba.shape[1]
    fixed = [confusion(rows.codes, np.full(len(proba), code), classes, rows.weights) for code in range(classes)]
    bar = min((objective.loss(table) for table in fixed if not objective.breach(table)), default=np.inf)
    if objective.loss(confusion(rows.codes, np.concatenate(decisions), classes, rows.weights)) >= bar:
        return False
    outcome = Outcome(rows.codes, proba, finalist.calibration.threshold, objective.costs)
    return beats_chance(
        outcome, rows.weights, evaluator.validator.data.take(rows.source).units, evaluator.validator.seed
    )
