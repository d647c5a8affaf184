"""The search for what history adds. It is offered in steps, and a step is kept only if it pays beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from missfit.data.cells import Notation
from missfit.data.dataset import Dataset
from missfit.data.sampling import thin
from missfit.data.schema import Schema
from missfit.metrics.alarms import Occasions
from missfit.metrics.objective import Objective
from missfit.metrics.scores import log_odds
from missfit.models.blend import Blend, fit_blend
from missfit.models.config import PipelineConfig
from missfit.models.log_model import FULL_SPAN, History, weakness
from missfit.models.member import Member
from missfit.models.trends import Trends
from missfit.search.calibration import BLEND_SHRINKAGE
from missfit.search.cross_validator import CrossValidator
from missfit.search.defences import Defences
from missfit.search.replay import WHOLE, Replay
from missfit.search.workers import Workers

NONE, SCORE, SENSORS = KINDS = ("none", "the score", "the score and the sensors")
"""Of what the history is used."""


def _logistic(c: float) -> PipelineConfig:
    return PipelineConfig("logistic", "median", scaling="standard", hyperparameters={"c": c})


def _booster(depth: int) -> PipelineConfig:
    chosen = {"trees": 200, "learning_rate": 0.05, "max_depth": depth, "column_share": 0.15}
    return PipelineConfig("xgboost", "native", scaling="none", hyperparameters=chosen)


@dataclass(frozen=True)
class Offer:
    """A classifier that one of KINDS adds to the blend. A `hardened` one learns from cut and damaged lives too."""

    kind: str
    config: PipelineConfig
    hardened: bool = False


OFFERS = (
    Offer(SCORE, _logistic(1.0)),
    Offer(SCORE, _booster(2)),
    Offer(SCORE, _logistic(1.0), hardened=True),
    Offer(SCORE, _booster(3), hardened=True),
    Offer(SENSORS, _logistic(0.05)),
    Offer(SENSORS, _booster(3)),
    Offer(SENSORS, _logistic(0.01), hardened=True),
)
WAY_SHARES = np.array([0.6, 0.2, 0.2])
"""What each way of replaying a life counts for in the blend."""
LEARNT_ROWS = 20_000
ROWS_A_FAILURE = 30
"""The rows before one failure are much alike, so against a penalty they weigh as at most so many."""
KNOTS = np.array([0.0, 0.3, 1.0])
"""The weaknesses of history at which the blend's weights are fitted."""
STANDARD_ERRORS = {NONE: 2.0, SCORE: 1.0}
"""By so many, counted over machines, a step from each kind must lower the log loss. Nor may it clearly cost more."""
FEWEST_FAILURES = 8
"""Out of fold. With fewer, history is not tried."""


@dataclass(frozen=True)
class Verdict:
    """How one of KINDS did out of fold, on the rows that all of them scored."""

    kind: str
    log_loss: float
    objective: float
    """By event, at its best threshold."""
    kept: bool = False


@dataclass(frozen=True)
class Chosen:
    """The history that pays, if any, and the probabilities that the model then gives to training rows out of fold."""

    kind: str
    history: History | None
    rows: np.ndarray
    chances: np.ndarray
    verdicts: list[Verdict]
    alone: np.ndarray | None = None
    """With history, the same rows' probabilities without it."""


@dataclass(frozen=True)
class _Lessons:
    """For each kind and hardening, a validator on some replayed rows, with a last fold of all, and their weight."""

    validators: dict[tuple[str, bool], tuple[CrossValidator, float]]
    replay: Replay

    def member(self, offer: Offer, fold: int = -1) -> Member:
        validator, weight = self.validators[offer.kind, offer.hardened]
        member: Any = validator.fit(offer.config, fold % len(validator.folds), weight)
        return replace(member, classifier=member.classifier.compact())

    def scores(self, offer: Offer, fold: int) -> np.ndarray:
        member = self.member(offer, fold)
        return member.log_odds(member.preprocessor(self.replay.features[self.replay.fold == fold]))[:, 0]

    def can_learn(self, fold: int) -> bool:
        """In a split by time, the earlier folds may not have left both classes."""
        return all(len(np.unique(each.data.codes[each.folds[fold][0]])) == 2 for each, _ in self.validators.values())


class HistorySearch:
    """Learns from the `replay` of the folds of `validator`, in which each training row has one of `weights`."""

    def __init__(
        self, validator: CrossValidator, replay: Replay, weights: np.ndarray, trends: Trends, objective: Objective
    ) -> None:
        data = validator.data
        assert data.lives
        self._data = data
        self._lives = data.lives
        self._replay = replay
        self._weights = weights
        self._objective = objective
        self._codes = data.codes[replay.source]
        self._weakness = weakness(replay.span, replay.strain, FULL_SPAN * data.lives.horizon)
        widths = {SCORE: trends.places(0)[0], SENSORS: replay.features.shape[1]}
        lessons = {
            (kind, hardened): self._lesson(validator, width, hardened)
            for kind, width in widths.items()
            for hardened in (False, True)
        }
        self._lessons = _Lessons(lessons, replay)

    def _failures(self, rows: np.ndarray) -> int:
        return len(np.unique(self._lives.life[rows[self._data.codes[rows] == 1]]))

    def _lesson(self, validator: CrossValidator, width: int, hardened: bool) -> tuple[CrossValidator, float]:
        """A validator on the first so many features of a sample of the replayed rows, and what each weighs."""
        replay = self._replay
        rows = np.flatnonzero((replay.span > 0) & (hardened | (replay.way == WHOLE)))
        places, stands_for = thin(self._codes[rows], LEARNT_ROWS, np.random.default_rng([validator.seed, 6]))
        rows, source = rows[places], replay.source[rows[places]]
        schema = Schema(tuple(map(str, range(width))), {}, Notation())
        data = Dataset(
            replay.features[rows, :width], self._codes[rows], schema, self._data.labels, stands_for=stands_for
        )
        if len(np.unique(weights := self._weights[source])) > 1:
            data = replace(data, weights=weights / weights.mean())
        fits = [*(np.flatnonzero(np.isin(source, fit)) for fit, _ in validator.folds), np.arange(len(rows))]
        lesson = CrossValidator(data, [(fit, np.arange(0)) for fit in fits], Defences.none(data), validator.seed)
        return lesson, min(1.0, ROWS_A_FAILURE * self._failures(source) / max(data.codes.sum(), 1))

    def _blend(self, scores: np.ndarray, among: np.ndarray) -> Blend:
        """Of the `scores` (members x replayed rows), fitted on the rows under the mask `among`."""
        replay = self._replay
        rows = among & (replay.span > 0)
        prior = Blend(np.full((len(KNOTS), len(scores)), 1 / len(scores)), np.zeros((len(KNOTS), 1)), KNOTS)
        if len(np.unique(self._codes[rows])) < 2:
            return prior
        weights = self._weights[replay.source[rows]] * WAY_SHARES[replay.way[rows]]
        weights *= min(1.0, ROWS_A_FAILURE * self._failures(replay.source[rows]) / (weights @ self._codes[rows]))
        return fit_blend(
            scores[:, rows, None], self._weakness[rows], self._codes[rows], weights, prior, BLEND_SHRINKAGE
        )

    def _nested_chances(self, scores: np.ndarray, scored: np.ndarray) -> np.ndarray:
        """For the whole lives' rows that were `scored`: each fold's, from a blend that was fitted on the others."""
        replay = self._replay
        chances = expit(replay.scores)
        folds = np.unique(replay.fold[scored])
        for fold in folds if len(scores) > 1 else ():
            rows = (replay.fold == fold) & (replay.span > 0)
            blend = self._blend(scores, scored & (replay.fold != fold))
            chances[rows] = blend.proba(scores[:, rows, None], self._weakness[rows])[:, 1]
        return chances[scored & (replay.way == WHOLE)]

    def _standard_errors(self, gains: np.ndarray, rows: np.ndarray) -> float:
        """By how many the `gains` on these training `rows` lie above zero, when machines are what is drawn."""
        units = np.unique(np.asarray(self._data.take(rows).units), return_inverse=True)[1]
        by_unit = np.bincount(units, gains * self._weights[rows])
        return float(by_unit.mean() / by_unit.std(ddof=1) * np.sqrt(len(by_unit))) if np.ptp(by_unit) else 0.0

    def _event_costs(self, occasions: Occasions, flagged: np.ndarray) -> np.ndarray:
        costs = self._objective.costs
        return (occasions.decided(flagged) != occasions.codes) * np.where(
            occasions.codes, costs.miss, costs.false_alarm
        )

    def _history(self, offers: Sequence[Offer], blend: Blend, workers: Workers) -> History:
        counts = np.flatnonzero(blend.weights[:, 1:].max(axis=0) > 0)
        with workers.sharing(self._lessons) as pool:
            members = tuple(pool.map(_Lessons.member, [(offers[at],) for at in counts.tolist()]))
        return History(
            members, replace(blend, weights=blend.weights[:, np.r_[0, counts + 1]]), FULL_SPAN * self._lives.horizon
        )

    def run(self, kinds: Sequence[str], settled: bool, workers: Workers) -> Chosen | None:
        """The best of NONE and these `kinds`; if it is `settled`, the last. None if too few failures can judge them."""
        replay = self._replay
        folds = list(filter(self._lessons.can_learn, np.unique(replay.fold).tolist()))
        scored = np.isin(replay.fold, folds)
        rows = replay.source[scored & (replay.way == WHOLE)]
        if self._failures(rows) < FEWEST_FAILURES:
            return None
        offers = [offer for offer in OFFERS if offer.kind in kinds]
        scores = np.tile(replay.scores, (1 + len(offers), 1))
        tasks = [(member, fold) for member in range(len(offers)) for fold in folds]
        with workers.sharing(self._lessons) as pool:
            found = pool.map(_Lessons.scores, [(offers[member], fold) for member, fold in tasks])
            for (member, fold), own in zip(tasks, found, strict=True):
                scores[1 + member, replay.fold == fold] = own
        occasions, weights = Occasions(self._lives.take(rows)), self._weights[rows]
        sizes = {kind: 1 + sum(KINDS.index(own.kind) <= KINDS.index(kind) for own in offers) for kind in (NONE, *kinds)}
        chances = {kind: self._nested_chances(scores[:size], scored) for kind, size in sizes.items()}
        signs = 1 - 2 * self._data.codes[rows]
        losses = {kind: np.logaddexp(0, signs * log_odds(own)) for kind, own in chances.items()}
        best_cuts = {kind: occasions.threshold(own, weights, self._objective) for kind, own in chances.items()}
        costs = {kind: self._event_costs(occasions, chances[kind] >= cut) for kind, (cut, _) in best_cuts.items()}
        best = NONE
        for kind in kinds:
            pays = self._standard_errors(losses[best] - losses[kind], rows) > STANDARD_ERRORS[best]
            harms = self._standard_errors(costs[kind] - costs[best], rows[occasions.rows]) > STANDARD_ERRORS[NONE]
            best = kind if settled or (pays and not harms) else best
        means = {kind: float(np.average(own, weights=weights)) for kind, own in losses.items()}
        verdicts = [Verdict(kind, means[kind], best_cuts[kind][1], kind == best) for kind in sizes]
        history = None if best == NONE else self._history(offers, self._blend(scores[: sizes[best]], scored), workers)
        return Chosen(best, history, rows, chances[best], verdicts, chances[NONE] if history else None)
