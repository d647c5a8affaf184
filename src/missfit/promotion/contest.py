"""A challenger and a champion on the same held-out rows: undamaged, under outage and under false readings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.cells import match_names
from missfit.data.timeline import Timeline
from missfit.metrics.alarms import Occasions
from missfit.metrics.confusion import confusion
from missfit.metrics.objective import Objective
from missfit.metrics.scores import decide, resamples
from missfit.missingness.faults import FALSE_SHARE, Falsifier

CONFIDENCE = 0.9
OUTAGE_SHARE, OUTAGE_MASKS, OUTAGE_ROWS = 0.3, 6, 20_000
"""The outage that both models meet: this share of readings is lost, in so many draws, on at most so many rows."""
OUTAGE_SLACK = 0.05
"""Under it, and under false readings, the challenger may be worse by this share."""


@dataclass(frozen=True)
class Ruling:
    """Whether the challenger takes the alias, and why."""

    promote: bool
    reason: str


@dataclass(frozen=True)
class Contest:
    """The challenger and the champion on the same rows."""

    models: tuple[Any, Any]
    rows: pd.DataFrame
    codes: np.ndarray
    units: np.ndarray | None
    objective: Objective
    seed: int

    @property
    def _extent(self) -> str:
        return f"On {len(self.rows):,} rows new to both"

    @property
    def _measure(self) -> str:
        return self.objective.name

    @property
    def _to_damage(self) -> pd.DataFrame:
        return self.rows.iloc[:OUTAGE_ROWS]

    def _decisions(self, model: Any, rows: pd.DataFrame) -> np.ndarray:
        """In the challenger's class codes."""
        decided = decide(model.proba(model.schema.encode(rows), n_jobs=-1), model.threshold)
        return self.models[0].labels.encode(pd.Series(model.labels.names), "The champion")[decided]

    def _tables(self, decided: list[np.ndarray], weights: np.ndarray | None = None) -> list[np.ndarray]:
        classes = len(self.models[0].labels.names)
        return [confusion(self.codes[: len(each)], each, classes, weights) for each in decided]

    def _compare(self, decided: list[np.ndarray], measure: Callable[[np.ndarray], float]) -> tuple[float, float, float]:
        """The challenger's figure, the champion's, and the lower bound on how much lower the first is."""
        draws = resamples(self.codes, self.units, self.seed)
        gains = [np.diff([measure(table) for table in self._tables(decided, weights)])[0] for weights in draws]
        new, old = map(measure, self._tables(decided))
        return new, old, float(np.quantile(gains, 1 - CONFIDENCE))

    def _with_gaps(self, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        """Scattered cells and dead columns in turn."""
        rows = self._to_damage
        for mask in range(OUTAGE_MASKS):
            lost = rng.random((1 if mask % 2 else len(rows), rows.shape[1])) < OUTAGE_SHARE
            yield rows.mask(np.broadcast_to(lost, rows.shape))

    def _with_false_readings(self, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        rows = self._to_damage
        categories = [name for model in self.models for name in model.schema.categories]
        named = rows.columns[list(match_names(categories, list(rows.columns)).values())]
        numbers = rows.drop(columns=named).select_dtypes(float)
        falsifier = Falsifier.of(numbers.to_numpy(float), np.ones(numbers.shape[1], bool))
        for _ in range(OUTAGE_MASKS):
            false = rows.copy()
            false[numbers.columns] = falsifier(numbers.to_numpy(float), FALSE_SHARE, rng)
            yield false

    def _losses(self, damaged: Iterator[pd.DataFrame]) -> list[float]:
        """The objective of each model over the same `damaged` copies of the rows."""
        tables = [self._tables([self._decisions(model, rows) for model in self.models]) for rows in damaged]
        return [self.objective.loss(table) for table in np.sum(tables, axis=0)]

    def _by_limits(self, decided: list[np.ndarray], rows: str) -> Ruling | None:
        if not any(map(self.objective.breach, self._tables(decided))):
            return None
        new, old, gain = self._compare(decided, self.objective.breach)
        facts = f"{rows}, it misses the limits on recall and alarm rate by {new:.3g}, and the champion by {old:.3g}."
        if not new or gain > 0:
            return Ruling(True, facts)
        # Where both miss them and neither clearly by less, the objective decides.
        return Ruling(False, facts) if not old or self._compare(decided[::-1], self.objective.breach)[2] > 0 else None

    def ruling(self) -> Ruling:
        """Limits count first, then the objective, then the objective under outage and under false readings."""
        decided = [self._decisions(model, self.rows) for model in self.models]
        rows = self._extent
        if ruling := self._by_limits(decided, rows):
            return ruling
        new, old, gain = self._compare(decided, self.objective.loss)
        facts = f"{rows}, {self._measure} is {new:.4g} against the champion's {old:.4g}"
        facts += f"; the {CONFIDENCE:.0%} lower bound on the gain is {gain:.3g}"
        if gain <= 0:
            return Ruling(False, f"{facts}, so it is not clearly better.")
        rng = np.random.default_rng(self.seed)
        for name, damaged in {"outage": self._with_gaps(rng), "false readings": self._with_false_readings(rng)}.items():
            new, old = self._losses(damaged)
            facts += f". Under {name} it is {new:.4g} against {old:.4g}"
            if new > old * (1 + OUTAGE_SLACK):
                return Ruling(False, f"{facts}, over {OUTAGE_SLACK:.0%} worse.")
        return Ruling(True, f"{facts}.")


@dataclass(frozen=True)
class LogContest(Contest):
    """By event. The rows are whole lives with this `timeline`, and `codes` are the `occasions` of the `tested` ones."""

    timeline: Timeline
    tested: np.ndarray
    occasions: Occasions

    @property
    def _extent(self) -> str:
        return f"By event, on {self.tested.sum():,} rows new to both"

    @property
    def _measure(self) -> str:
        return self.objective.name.replace("row", "machine and horizon")

    @property
    def _to_damage(self) -> pd.DataFrame:
        return self.rows

    def _decisions(self, model: Any, rows: pd.DataFrame) -> np.ndarray:
        proba = model.proba(model.schema.encode(rows), self.timeline, n_jobs=-1)
        return self.occasions.decided(proba[self.tested, 1] >= model.threshold)
