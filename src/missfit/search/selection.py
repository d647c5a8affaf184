"""The best single trial against a blend of trials.

Each is judged fold by fold. The trial or the members, their calibration and weights, and the threshold are all chosen
on the other folds, and then scored on the one that was left out.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from missfit.errors import InputError
from missfit.metrics.confusion import confusion
from missfit.metrics.scores import Outcome, decide, resamples
from missfit.models.blend import SHRINK, Blend
from missfit.models.families import FAMILIES
from missfit.models.recipe import Recipe
from missfit.search.judge import Judge, Verdict
from missfit.search.space import SMALL_TABLE
from missfit.search.trials import Trial

MOST_MEMBERS = 6
LEAST_WEIGHT = 0.05
DRAWS, CHANCE = 400, 0.025
"""A ranking is better than chance if at most this share of so many bootstrap draws give an AUC of one half or less."""


@dataclass(frozen=True)
class Pick:
    """Trials, with their calibration and threshold."""

    trials: tuple[Trial, ...]
    verdict: Verdict


@dataclass(frozen=True)
class Candidate(Pick):
    """The pick made on all folds, and how such picks do on a fold that had no part in them."""

    nested_loss: float
    by_fold: tuple[Verdict, ...]
    """For each fold, the verdict reached without it."""


def widest_cutoff(recipes: list[Recipe]) -> float | None:
    cutoffs = [recipe.cutoff for recipe in recipes if recipe.cutoff is not None]
    return max(cutoffs) if len(cutoffs) == len(recipes) else None


def fit_together(judge: Judge, trials: list[Trial], alone: list[Verdict], rows: np.ndarray) -> Verdict:
    """Weights start from, and are drawn toward, the plain mean of the calibrated trials."""
    if len(trials) == 1:
        return alone[0]
    prior = Blend(
        np.hstack([each.blend.weights for each in alone]) / len(alone),
        np.mean([each.blend.bias for each in alone], axis=0),
    )
    scores = np.array([trial.out_of_fold for trial in trials])
    novelty = judge.novelty(widest_cutoff([trial.recipe for trial in trials]))
    blend = judge.fit(scores, novelty, rows, prior, SHRINK)
    return judge.verdict(blend, blend.proba(scores, novelty), rows)


def complete_trials(trials: list[Trial]) -> list[Trial]:
    """Those that were scored on every fold, of which there must be one."""
    complete = [trial for trial in trials if trial.state == "complete"]
    if not complete:
        raise InputError(f"Every trial failed. The first said: {trials[0].error}")
    return complete


class Picker:
    """Picks among complete trials, from some of the judge's rows alone."""

    def __init__(self, judge: Judge, rows: np.ndarray) -> None:
        self._judge, self._rows = judge, rows
        self._calibrated: dict[str, Verdict] = {}

    def _alone(self, trial: Trial) -> Verdict:
        if trial.name not in self._calibrated:
            self._calibrated[trial.name] = self._judge.calibrated(trial.out_of_fold, trial.recipe.cutoff, self._rows)
        return self._calibrated[trial.name]

    def _log_loss(self, trial: Trial) -> float:
        rows = self._rows if trial.recipe.masked else self._rows & self._judge.undamaged
        return self._judge.log_loss(self._alone(trial).proba, rows)

    def together(self, members: list[Trial]) -> Pick:
        """These very trials, blended."""
        return Pick(tuple(members), fit_together(self._judge, members, list(map(self._alone, members)), self._rows))

    def single(self, trials: list[Trial]) -> Pick:
        """The trial with the lowest objective."""
        return self.together([min(trials, key=lambda trial: self._alone(trial).loss)])

    def blend(self, trials: list[Trial]) -> Pick:
        """The best trial of each kind, less those that add little. Near-copies of one trial would outvote the rest."""
        kinds: dict[tuple[str, bool, bool], Trial] = {}
        for trial in sorted(trials, key=self._log_loss):
            kinds.setdefault(_kind(trial), trial)
        members = list(kinds.values())
        while True:
            pick = self.together(members)
            weights = pick.verdict.blend.weights.max(axis=0)
            if len(members) <= 2 or (len(members) <= MOST_MEMBERS and weights.min() >= LEAST_WEIGHT):
                return pick
            del members[int(weights.argmin())]


def _kind(trial: Trial) -> tuple[str, bool, bool]:
    return trial.recipe.classifier, trial.recipe.masked, trial.recipe.cross_checks


def blendable(judge: Judge, trials: list[Trial]) -> list[Trial]:
    """The trials that may join a blend; none if they are all of one kind."""

    def slow(recipe: Recipe) -> bool:
        return FAMILIES[recipe.classifier].slow_to_score or recipe.treatment in ("nearest", "reduced")

    small = judge.bench.data.values.size <= SMALL_TABLE
    found = [each for each in trials if each.recipe.treatment != "complete" and (small or not slow(each.recipe))]
    return found if len(set(map(_kind, found))) > 1 else []


def candidates(judge: Judge, trials: list[Trial], blend: bool) -> tuple[Candidate, Candidate | None]:
    """The best single one of these complete trials, and their blend. A lone fold must serve to pick and to score."""
    held = [judge.fold == fold for fold in range(len(judge.bench.folds))]
    overall = Picker(judge, judge.everything)
    without = [Picker(judge, ~rows) for rows in held] if len(held) > 1 else [overall]

    def candidate(pick: Callable[[Picker, list[Trial]], Pick], among: list[Trial]) -> Candidate:
        by_fold = tuple(pick(picker, among).verdict for picker in without)
        losses = [judge.loss(each.proba, each.threshold, rows) for each, rows in zip(by_fold, held, strict=True)]
        nested_loss = float(np.average(losses, weights=[judge.weights[rows].sum() for rows in held]))
        final = pick(overall, among)
        return Candidate(final.trials, final.verdict, nested_loss, by_fold)

    members = blendable(judge, trials) if blend else []
    return candidate(Picker.single, trials), candidate(Picker.blend, members) if members else None


def beats_fixed_answers(judge: Judge, candidate: Candidate) -> bool:
    """Whether, on folds that had no part in it, it ranks better than chance and decides better than one answer does."""
    rows = np.flatnonzero(judge.undamaged)
    proba = np.empty((len(rows), candidate.verdict.proba.shape[1]))
    decided = np.empty(len(rows), int)
    for fold, verdict in enumerate(candidate.by_fold):
        own = judge.fold[rows] == fold
        proba[own] = verdict.proba[rows[own]]
        decided[own] = decide(proba[own], verdict.threshold)
    codes, weights, classes, objective = judge.codes[rows], judge.weights[rows], proba.shape[1], judge.objective
    fixed = [confusion(codes, np.full(len(rows), code), classes, weights) for code in range(classes)]
    bar = min((objective.loss(table) for table in fixed if not objective.breach(table)), default=np.inf)
    if objective.loss(confusion(codes, decided, classes, weights)) >= bar:
        return False
    outcome = Outcome(codes, proba, candidate.verdict.threshold, objective.costs)
    draws = itertools.islice(
        resamples(codes, judge.bench.data.take(judge.sources[rows]).units, judge.bench.seed), DRAWS
    )
    areas = np.array([outcome.areas(weights * draw)[0] for draw in draws])
    return bool(np.mean(areas[np.isfinite(areas)] <= 0.5) <= CHANCE)
