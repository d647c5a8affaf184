"""From a log and the row model's pipelines to the finished model: its history, and its threshold by event."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from missfit.data.dataset import Dataset
from missfit.errors import InputError, listed
from missfit.metrics.alarms import Occasions
from missfit.metrics.confusion import Costs, table_scores
from missfit.metrics.objective import Objective
from missfit.metrics.ranking import Ranking
from missfit.metrics.scores import Outcome
from missfit.models.config import PipelineConfig
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.preprocessor import choose_columns
from missfit.models.steadiness import Steadiness
from missfit.models.tracing import Tracer
from missfit.models.trail import Trail
from missfit.models.trends import SCORES, Trends
from missfit.search.cross_validator import CrossValidator
from missfit.search.finishing import Finished, calibrated_on, finished
from missfit.search.history import KINDS, NONE, SCORE, SENSORS, Chosen, HistorySearch, Verdict
from missfit.search.operating import OperatingPoint, operating_points
from missfit.search.replay import WHOLE, health_index, replay
from missfit.search.selection import beats_chance
from missfit.search.workers import Workers
from missfit.settings import SearchSettings
from missfit.treatments import TREATMENTS

log = logging.getLogger(__name__)
REPLAYED_ROWS, FEWEST_REPLAYED = 150_000, 25
"""History and the threshold are learnt from whole lives with about so many rows, and so many that fail or do not."""
SURVEYED_ROWS, FEWEST_SURVEYED = 30_000, 4
MOST_TRENDS = 24
"""So many sensors' history is offered: those with a trend that best ranks the training rows."""


@dataclass(frozen=True)
class FittedLog:
    """A log's model, and what cross-validation says of it and of its part that judges `rows` alone."""

    model: LogModel
    rows: Finished
    metrics: dict[str, float]
    beats_fixed_answers: bool
    histories: list[Verdict]
    operating_points: list[OperatingPoint]


def check_log_settings(settings: SearchSettings) -> None:
    """Raise InputError if a treatment in `settings` would leave rows of a log without a score."""
    if barred := [
        name for name in settings.treatments or () if name in TREATMENTS and not TREATMENTS[name].answers_every_row
    ]:
        raise InputError(f"History needs a score for every row of a log, which the {listed(barred)} treatment lacks.")


def _followed_sensors(data: Dataset, seed: int) -> np.ndarray:
    assert data.lives
    numbers = np.flatnonzero(~data.schema.categorical)
    if len(numbers) <= MOST_TRENDS:
        return numbers
    sample = data.take(data.lives.sample(SURVEYED_ROWS, FEWEST_SURVEYED, np.random.default_rng(seed)) > 0)
    assert sample.lives
    telling = []
    for column in numbers:
        trends = Trends.of(sample.values, np.array([column]), sample.lives.horizon)
        features = trends(
            np.zeros((len(sample.codes), SCORES)),
            sample.values,
            np.ones(len(sample.codes)),
            Trail(sample.lives.timeline),
        )
        areas = [Ranking(sample.codes == 1, features[:, at]).areas()[0] for at in trends.places(0)[1::2]]
        telling.append(np.abs(np.array(areas) - 0.5).max())
    return np.sort(numbers[np.argsort(-np.array(telling), kind="stable")[:MOST_TRENDS]])


def _tracer(
    model: DecisionModel, validator: CrossValidator, sample: Dataset, kinds: Sequence[str], settings: SearchSettings
) -> Tracer:
    assert sample.lives and model.known.rarely_missing is not None
    if not settings.history:
        return Tracer(model)
    steadiness = Steadiness.of(sample.values, sample.lives, ~sample.schema.categorical, model.known.rarely_missing)
    columns = _followed_sensors(sample, settings.seed) if SENSORS in kinds else np.arange(0)
    if not kinds:
        return Tracer(model, steadiness)
    return Tracer(model, steadiness, Trends.of(sample.values, columns, sample.lives.horizon), health_index(validator))


def _with_trends_of(kind: str, tracer: Tracer, sample: Dataset) -> Tracer:
    """The score's features come first, so classifiers of those alone need no sensor's."""
    assert sample.lives
    if kind == SENSORS:
        return tracer
    if kind == SCORE:
        return replace(tracer, trends=Trends.of(sample.values, np.arange(0), sample.lives.horizon))
    return replace(tracer, trends=None, index=None)


def _row_costs(data: Dataset, costs: Costs) -> Costs:
    """What one row's error costs: an alarm or a miss is paid once for all the rows of a horizon."""
    assert data.lives
    rows = len(data.codes) / len(Occasions(data.lives).rows)
    return Costs(costs.false_alarm / rows, costs.miss / rows)


def _row_model(
    data: Dataset, configs: Sequence[PipelineConfig], settings: SearchSettings, workers: Workers
) -> tuple[Finished, CrossValidator]:
    """Fitted on just the columns that it reads, so that each fold's members can stand in for the final ones."""
    read = np.unique(np.concatenate([choose_columns(data.values, config.cutoff) for config in configs]))
    data = data.select(data.schema.select(read).names) if len(read) < data.values.shape[1] else data
    by_row = replace(settings, min_recall=None, max_alarm_rate=None)
    evaluator, pick = calibrated_on(data, data.folds(settings.folds, settings.seed), configs, by_row, workers)
    # Low scores have trends too, and an early exit gives them only roughly.
    pick = replace(pick, calibration=replace(pick.calibration, early_exit=None))
    rows = finished(data, evaluator, pick, workers)
    return replace(rows, model=replace(rows.model, costs=_row_costs(data, rows.model.costs))), evaluator.validator


def _figures(
    data: Dataset, chosen: Chosen, weights: np.ndarray, settings: SearchSettings
) -> tuple[float, dict[str, float], bool, list[OperatingPoint]]:
    """The threshold by event, its figures out of fold, whether they beat one fixed answer, and other thresholds."""
    held, weights = data.take(chosen.rows), weights[chosen.rows]
    assert held.lives
    objective, occasions = Objective.of(settings), Occasions(held.lives)
    threshold, loss = occasions.threshold(chosen.chances, weights, objective, chosen.alone)
    threshold = threshold if settings.calibrate else 0.5
    table = occasions.table(chosen.chances >= threshold, weights)
    outcome = Outcome(held.codes, np.c_[1 - chosen.chances, chosen.chances], threshold, objective.costs)
    by_event = table_scores(table, objective.costs) | {"objective": loss}
    names = ("objective", "cost", "recall", "precision", "mcc")
    metrics = {f"cv_event_{name}": by_event[name] for name in names} | {"threshold": threshold}
    metrics["cv_log_auc"] = outcome.areas(weights)[0]
    fixed = [occasions.table(np.full(len(weights), flagged), weights) for flagged in (False, True)]
    bar = min((objective.loss(each) for each in fixed if not objective.breach(each)), default=np.inf)
    useful = objective.loss(table) < bar and beats_chance(outcome, weights, held.units, settings.seed)
    points = operating_points(
        objective, lambda limited: occasions.threshold(chosen.chances, weights, limited, chosen.alone)[0], table
    )
    return threshold, metrics, useful, points if settings.calibrate else []


def fit_log(
    data: Dataset,
    configs: Sequence[PipelineConfig],
    settings: SearchSettings,
    workers: Workers,
    kind: str | None = None,
) -> FittedLog:
    """The model of the log `data` whose row model blends `configs`. Its history is of this `kind`, or the best."""
    rows, validator = _row_model(data, configs, settings, workers)
    data = validator.data
    assert data.lives and data.log
    stands_for = data.lives.sample(REPLAYED_ROWS, FEWEST_REPLAYED, np.random.default_rng(settings.seed))
    weights, sample = stands_for * data.table_weights, data.take(stands_for > 0)
    widest = kind or (SCORE if data.schema.categorical.all() else SENSORS)
    kinds = KINDS[1 : 1 + KINDS.index(widest)] if settings.history else ()
    tracer = _tracer(rows.model, validator, sample, kinds, settings)
    log.info("  Replaying %s rows, machine by machine.", f"{len(sample.codes):,}")
    replayed = replay(validator, tracer, stands_for > 0, workers)
    chosen = None
    if tracer.trends:
        search = HistorySearch(validator, replayed, weights, tracer.trends, Objective.of(settings))
        chosen = search.run(kinds, kind is not None, workers)
    if chosen is None or chosen.history is None:
        whole = replayed.way == WHOLE
        chosen = Chosen(
            NONE, None, replayed.source[whole], expit(replayed.scores[whole]), chosen.verdicts if chosen else []
        )
    threshold, metrics, useful, points = _figures(data, chosen, weights, settings)
    tracer = _with_trends_of(chosen.kind, tracer, sample)
    model = LogModel(data.log, tracer, chosen.history, threshold, Objective.of(settings).costs)
    return FittedLog(model, rows, metrics, useful, chosen.verdicts, points)


def refitted(model: LogModel, data: Dataset, settings: SearchSettings, workers: Workers) -> FittedLog:
    """The pipelines and the kind of history of `model`, fitted, calibrated and given a threshold on the log `data`."""
    trends = model.tracer.trends
    kind = NONE if trends is None else SENSORS if len(trends.columns) else SCORE
    return fit_log(data, [member.config for member in model.row_model.members], settings, workers, kind)
