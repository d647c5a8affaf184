"""The search for what history adds. It is offered in steps, and a step is kept only if it pays beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from missfit.models.log_model import History
from missfit.models.member import Member
from missfit.models.trends import Trends
from missfit.search.calibration import BLEND_SHRINKAGE
from missfit.search.cross_validator import CrossValidator
from missfit.search.defences import Defences
from missfit.search.replay import CUT, DAMAGED, WHOLE, Replay
from missfit.search.workers import Workers

NONE, SCORE, SENSORS = KINDS = ("none", "the score", "the score and the sensors")
"""Of what the history is used."""


def _logistic(c: float) -> PipelineConfig:
    return PipelineConfig("logistic", "median", scaling="standard", hyperparameters={"c": c})


def _booster(depth: int) -> PipelineConfig:
    chosen = {"trees": 200, "learning_rate": 0.05, "max_depth": depth, "column_share": 0.15}
    return PipelineConfig("xgboost", "native", scaling="none", hyperparameters=chosen)


OFFERS = (
    (SCORE, _logistic(1.0)),
    (SCORE, _booster(2)),
    (SENSORS, _logistic(0.1)),
    (SENSORS, _logistic(0.003)),
    (SENSORS, _booster(3)),
)
"""The classifiers that each step adds to the blend."""
WAY_SHARES = {WHOLE: 0.6, CUT: 0.2, DAMAGED: 0.2}
LEARNT_ROWS = 30_000
ROWS_A_FAILURE = 30
"""The rows before one failure are much alike, so against a penalty they weigh as at most so many."""
SPANS = np.array([0.0, 0.5, 2.0])
"""In horizons: the spans of history at which the blend's weights are fitted."""
STANDARD_ERRORS = 2.0
"""By so many, counted over machines, a step must lower the log loss."""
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


@dataclass(frozen=True)
class _Lessons:
    """For each of SCORE and SENSORS, a validator on a sample of the replayed rows. Its last fold holds nothing out."""

    validators: dict[str, CrossValidator]
    replay: Replay
    weight: float

    def member(self, kind: str, config: PipelineConfig, fold: int = -1) -> Member:
        validator = self.validators[kind]
        member = validator.fit(config, fold % len(validator.folds), self.weight)
        return replace(member, classifier=member.classifier.compact())  # type: ignore[attr-defined]

    def scores(self, kind: str, config: PipelineConfig, fold: int) -> np.ndarray:
        member = self.member(kind, config, fold)
        return member.log_odds(member.preprocessor(self.replay.features[self.replay.fold == fold]))[:, 0]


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
        shares = np.array(list(WAY_SHARES.values()))
        self._way_shares = shares / shares[np.unique(replay.way)].sum()
        self._lessons = self._lessons_of(validator, trends)

    def _failures(self, rows: np.ndarray) -> int:
        return len(np.unique(self._lives.life[rows[self._data.codes[rows] == 1]]))

    def _lessons_of(self, validator: CrossValidator, trends: Trends) -> _Lessons:
        replay = self._replay
        rng = np.random.default_rng([validator.seed, 6])
        kept = np.flatnonzero(
            (replay.span > 0) & (rng.random(len(replay.way)) < self._way_shares[replay.way] / self._way_shares.max())
        )
        places, stands_for = thin(self._codes[kept], LEARNT_ROWS, rng) if len(kept) else (kept, np.zeros(0))
        sample = replay.take(kept[places])
        codes, weights = self._data.codes[sample.source], self._weights[sample.source]
        folds = [(np.flatnonzero(np.isin(sample.source, fit)), np.arange(0)) for fit, _ in validator.folds]
        folds.append((np.arange(len(codes)), np.arange(0)))
        validators = {}
        for kind, width in ((SCORE, trends.places(0)[-1] + 1), (SENSORS, sample.features.shape[1])):
            schema = Schema(tuple(map(str, range(width))), {}, Notation())
            data = Dataset(sample.features[:, :width], codes, schema, self._data.labels, stands_for=stands_for)
            data = replace(data, weights=weights / weights.mean() if len(weights) and np.ptp(weights) else None)
            validators[kind] = CrossValidator(data, folds, Defences.none(data), validator.seed)
        return _Lessons(
            validators, replay, min(1.0, ROWS_A_FAILURE * self._failures(sample.source) / max(codes.sum(), 1))
        )

    def _usable_folds(self) -> list[int]:
        """Those that hold rows out, and whose earlier folds left both classes to learn from."""
        validator = self._lessons.validators[SCORE]
        classes = [len(np.unique(validator.data.codes[fit])) for fit, _ in validator.folds]
        return [fold for fold in np.unique(self._replay.fold).tolist() if classes[fold] == 2]

    def _blend(self, scores: np.ndarray, among: np.ndarray) -> Blend:
        """Of the `scores` (members x replayed rows), fitted on the rows under the mask `among`."""
        replay = self._replay
        rows = among & (replay.span > 0)
        equal = np.full((len(SPANS), len(scores)), 1 / len(scores))
        prior = Blend(equal, np.zeros((len(SPANS), 1)), SPANS * self._lives.horizon)
        if len(np.unique(self._codes[rows])) < 2:
            return prior
        weights = self._weights[replay.source[rows]] * self._way_shares[replay.way[rows]]
        weights *= min(1.0, ROWS_A_FAILURE * self._failures(replay.source[rows]) / (weights @ self._codes[rows]))
        return fit_blend(scores[:, rows, None], replay.span[rows], self._codes[rows], weights, prior, BLEND_SHRINKAGE)

    def _nested_chances(self, scores: np.ndarray, scored: np.ndarray) -> np.ndarray:
        """For the whole lives' rows that were `scored`: each fold's, from a blend that was fitted on the others."""
        replay = self._replay
        chances = expit(replay.scores)
        folds = np.unique(replay.fold[scored])
        for fold in folds if len(scores) > 1 else ():
            rows = (replay.fold == fold) & (replay.span > 0)
            blend = self._blend(scores, scored & (replay.fold != fold))
            chances[rows] = blend.proba(scores[:, rows, None], replay.span[rows])[:, 1]
        return chances[scored & (replay.way == WHOLE)]

    def _pays(self, gains: np.ndarray, rows: np.ndarray) -> bool:
        """Whether the `gains` in log loss on these training `rows` are beyond chance."""
        units = np.unique(self._data.take(rows).units, return_inverse=True)[1]  # type: ignore[call-overload]
        by_unit = np.bincount(units, gains * self._weights[rows])
        return len(by_unit) > 1 and by_unit.mean() > STANDARD_ERRORS * by_unit.std(ddof=1) / np.sqrt(len(by_unit))

    def _history(self, offers: Sequence[tuple[str, PipelineConfig]], blend: Blend, workers: Workers) -> History:
        counts = np.flatnonzero(blend.weights[:, 1:].max(axis=0) > 0)
        with workers.sharing(self._lessons) as pool:
            members = tuple(pool.map(_Lessons.member, [offers[at] for at in counts.tolist()]))
        return History(members, replace(blend, weights=blend.weights[:, np.r_[0, counts + 1]]))

    def run(self, kinds: Sequence[str], settled: bool, workers: Workers) -> Chosen | None:
        """The best of NONE and these `kinds`; if it is `settled`, the last. None if too few failures can judge them."""
        replay, folds = self._replay, self._usable_folds()
        scored = np.isin(replay.fold, folds)
        rows = replay.source[scored & (replay.way == WHOLE)]
        if self._failures(rows) < FEWEST_FAILURES:
            return None
        offers = [offer for offer in OFFERS if offer[0] in kinds]
        scores = np.tile(replay.scores, (1 + len(offers), 1))
        tasks = [(member, fold) for member in range(len(offers)) for fold in folds]
        with workers.sharing(self._lessons) as pool:
            found = pool.map(_Lessons.scores, [(*offers[member], fold) for member, fold in tasks])
            for (member, fold), own in zip(tasks, found, strict=True):
                scores[1 + member, replay.fold == fold] = own
        occasions, weights = Occasions(self._lives.take(rows)), self._weights[rows]
        sizes = {kind: 1 + sum(KINDS.index(own) <= KINDS.index(kind) for own, _ in offers) for kind in (NONE, *kinds)}
        chances = {kind: self._nested_chances(scores[:size], scored) for kind, size in sizes.items()}
        signs = 1 - 2 * self._data.codes[rows]
        losses = {kind: np.logaddexp(0, signs * log_odds(own)) for kind, own in chances.items()}
        objectives = {kind: occasions.threshold(own, weights, self._objective)[1] for kind, own in chances.items()}
        best = NONE
        for kind in kinds:
            if settled or (self._pays(losses[best] - losses[kind], rows) and objectives[kind] <= objectives[NONE]):
                best = kind
        means = {kind: float(np.average(own, weights=weights)) for kind, own in losses.items()}
        verdicts = [Verdict(kind, means[kind], objectives[kind], kind == best) for kind in sizes]
        history = None if best == NONE else self._history(offers, self._blend(scores[: sizes[best]], scored), workers)
        return Chosen(best, history, rows, chances[best], verdicts)
