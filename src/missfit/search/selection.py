"""The best single trial against a blend of trials, each judged on folds that played no part in choosing it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from missfit.errors import InputError
from missfit.models.blend import SHRINK, Blend
from missfit.models.families import FAMILIES
from missfit.models.recipe import Recipe
from missfit.search.judge import Judge, Verdict
from missfit.search.space import SMALL_TABLE
from missfit.search.trials import Trial

MOST_MEMBERS = 6


@dataclass(frozen=True)
class Candidate:
    trials: tuple[Trial, ...]
    verdict: Verdict
    nested_loss: float
    """The objective when the choice of trial, or of weights, is made without the fold that is scored."""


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


def _nested_loss(judge: Judge, by_fold: list[Verdict]) -> float:
    folds = [judge.fold == fold for fold in range(len(by_fold))]
    losses = [judge.loss(verdict.proba, verdict.threshold, rows) for verdict, rows in zip(by_fold, folds, strict=True)]
    return float(np.average(losses, weights=[judge.weights[rows].sum() for rows in folds]))


def _other_folds(judge: Judge) -> list[np.ndarray]:
    count = len(judge.bench.folds)
    return [judge.fold != fold if count > 1 else judge.everything for fold in range(count)]


def _best_single(judge: Judge, trials: list[Trial], alone: dict[str, Verdict]) -> Candidate:
    verdicts = [alone[trial.name] for trial in trials]
    by_fold = [min(verdicts, key=lambda v: judge.loss(v.proba, v.threshold, rows)) for rows in _other_folds(judge)]
    best = min(trials, key=lambda trial: alone[trial.name].loss)
    return Candidate((best,), alone[best.name], _nested_loss(judge, by_fold))


def _best_blend(judge: Judge, trials: list[Trial], alone: dict[str, Verdict]) -> Candidate | None:
    def log_loss(trial: Trial) -> float:
        return judge.log_loss(alone[trial.name].proba, judge.everything if trial.recipe.masked else judge.undamaged)

    def together(members: list[Trial], rows: np.ndarray) -> Verdict:
        return fit_together(judge, members, [alone[trial.name] for trial in members], rows)

    small = judge.bench.data.values.size <= SMALL_TABLE
    kinds: dict[tuple[str, bool, bool], Trial] = {}  # near-copies of one trial would outvote the rest
    for trial in sorted(trials, key=log_loss):
        recipe = trial.recipe
        slow = FAMILIES[recipe.classifier].slow_to_score or recipe.treatment in ("nearest", "reduced")
        if recipe.treatment != "complete" and (small or not slow):
            kinds.setdefault((recipe.classifier, recipe.masked, recipe.cross_checks), trial)
    members = list(kinds.values())
    if len(members) < 2:
        return None
    verdict = together(members, judge.everything)
    while len(members) > MOST_MEMBERS or (len(members) > 2 and verdict.blend.weights.max(axis=0).min() < 0.05):
        del members[int(verdict.blend.weights.max(axis=0).argmin())]
        verdict = together(members, judge.everything)
    return Candidate(
        tuple(members), verdict, _nested_loss(judge, [together(members, rows) for rows in _other_folds(judge)])
    )


def candidates(judge: Judge, trials: list[Trial], blend: bool) -> tuple[Candidate, Candidate | None]:
    complete = [trial for trial in trials if trial.state == "complete"]
    if not complete:
        raise InputError(f"Every trial failed. The first said: {trials[0].error}")
    alone = {trial.name: judge.calibrated(trial.out_of_fold, trial.recipe.cutoff) for trial in complete}
    return _best_single(judge, complete, alone), _best_blend(judge, complete, alone) if blend else None
