"""A log model's figures by event: failures warned and how early, false alarms, and the same for simpler policies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset
from missfit.data.horizon import label_log, lives_of
from missfit.data.timeline import Timeline
from missfit.errors import InputError
from missfit.evaluation.rules import RULE_ROWS, SensorRule, best_rule
from missfit.metrics.alarms import Occasions
from missfit.metrics.confusion import table_scores
from missfit.metrics.objective import Objective
from missfit.metrics.scores import ONE_SENSOR, Outcome, intervals, too_few_failures
from missfit.models.log_model import LogModel

NO_INSPECTION, ALL_INSPECTED = "inspect nothing", "inspect everything each horizon"
FEWEST_LIVES = 25
"""The rule is chosen on whole lives: at least so many that fail, and so many that do not."""
NAMES = {"tp": "warned", "fn": "missed", "fp": "false_alarms"}
NAMES |= {name: name for name in ("cost", "recall", "precision", "mcc")}
"""The figures of a confusion table that mean something for events, and what they are called there."""
FLAGGED = "<flagged>"
MOST_DRAWN = {"warned": 3, "missed": 2, "false alarm": 2, "quiet": 1}
"""Of the lives with each outcome, so many are drawn."""


class EventScorer:
    """Counts the alarms on the labelled `rows` of a log, at the costs and in the unit of `model`."""

    def __init__(self, model: LogModel, rows: Dataset) -> None:
        assert rows.lives and rows.groups is not None
        self._model = model
        self._machines = rows.groups
        self._lives = rows.lives
        self.occasions = Occasions(rows.lives)

    def figures(self, flagged: np.ndarray) -> dict[str, float]:
        """By name, the figures of flagging the rows under this mask. Lead times are in the horizon's unit."""
        occasions = self.occasions
        table = occasions.table(flagged)
        scores = table_scores(table, self._model.costs)
        leads = self._lives.remaining[occasions.warnings(flagged)] / self._model.columns.clock.unit_size
        healthy = np.setdiff1d(self._machines, self._machines[self._lives.failing])
        return {shown: scores[name] for name, shown in NAMES.items()} | {
            "failures": int(table[1].sum()),
            "median_lead_time": float(np.median(leads)) if len(leads) else np.nan,
            "shortest_lead_time": float(leads.min()) if len(leads) else np.nan,
            "false_alarms_per_machine_and_horizon": table[0, 1] / table[0].sum() if table[0].any() else np.nan,
            "healthy_machines": len(healthy),
            "healthy_machines_alarmed": int(np.isin(healthy, self._machines[flagged]).sum()),
        }


def _one_sensor_rule(training: Dataset, objective: Objective, seed: int) -> SensorRule | None:
    assert training.lives
    stands_for = training.lives.sample(RULE_ROWS, FEWEST_LIVES, np.random.default_rng(seed))
    drawn = stands_for > 0
    occasions = Occasions(training.lives.take(drawn))
    return best_rule(training.take(drawn), lambda flagged: occasions.table(flagged, stands_for[drawn]), objective)


def event_results(
    model: LogModel, training: Dataset, test: Dataset, flagged: np.ndarray, objective: Objective, seed: int
) -> dict[str, Any]:
    """What `model` achieves by flagging these rows of `test`, with intervals, beside the baselines.

    The one-sensor rule is the best for `objective` on `training`. Both datasets have the model's schema.
    """
    scorer = EventScorer(model, test)
    occasions = scorer.occasions
    outcome = Outcome(occasions.codes, np.eye(2)[occasions.decided(flagged)], 0.5, model.costs)
    units = test.take(occasions.rows).units
    bounds = intervals(outcome, units, seed, objective.fixed_answers)
    policies = {NO_INSPECTION: np.zeros(len(flagged), bool), ALL_INSPECTED: np.ones(len(flagged), bool)}
    if rule := _one_sensor_rule(training, objective, seed):
        policies[ONE_SENSOR] = rule.flags(test)
    return scorer.figures(flagged) | {
        "horizon": model.columns.clock.horizon / model.columns.clock.unit_size,
        "unit": model.columns.unit,
        "machines": len(np.unique(np.asarray(test.groups))),
        "intervals": {shown: bounds[name] for name, shown in (NAMES | {"saving": "saving"}).items()},
        "too_few_failures": too_few_failures(outcome.codes, units),
        "baselines": {name: scorer.figures(own) for name, own in policies.items()},
        "one_sensor_rule": rule and rule.words(model.schema),
        "confusion": outcome.table().astype(int),
    }


def marked_scores(model: LogModel, timeline: Timeline, flagged: np.ndarray) -> dict[str, float]:
    """By name, the scores of flagging these rows of a log, on the failures that its `timeline` marks; or none."""
    placed = ~timeline.unplaced
    if not timeline.failed[placed].any():
        return {}
    columns = model.columns
    rows = pd.DataFrame({columns.machine: 0, columns.time: 0, FLAGGED: flagged[placed]})
    try:
        rows = label_log(rows, timeline.take(placed), None, columns, model.labels).frame
    except InputError:  # times that give no order cannot be counted by event, but the sensors can still be checked
        return {}
    return table_scores(Occasions(lives_of(rows, columns)).table(rows[FLAGGED].to_numpy()), model.costs)


@dataclass(frozen=True)
class Course:
    """One life among the test rows, to be drawn."""

    rows: np.ndarray
    alarms: np.ndarray
    outcome: str
    """A key of MOST_DRAWN."""


def courses(occasions: Occasions, flagged: np.ndarray, seed: int) -> list[Course]:
    """Some lives of each outcome, drawn at random by `seed`, when the rows under the mask `flagged` are."""
    life, failing = occasions.lives.life, occasions.lives.failing
    alarms = occasions.alarms(flagged)
    warned = np.unique(life[occasions.warnings(flagged)])
    alarmed = np.setdiff1d(life[alarms], life[failing])
    kinds = (warned, np.setdiff1d(life[failing], warned), alarmed, np.setdiff1d(life, np.r_[life[failing], alarmed]))
    rng = np.random.default_rng(seed)
    return [
        Course(np.flatnonzero(life == each), alarms[life[alarms] == each], outcome)
        for (outcome, most), lives in zip(MOST_DRAWN.items(), kinds, strict=True)
        for each in rng.permutation(lives)[:most]
    ]
