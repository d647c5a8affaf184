"""The one rule for promotion: whether a challenger may be the champion, and whether it should replace one."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from missfit.data.cells import key, match_names
from missfit.data.dataset import Split
from missfit.data.roles import is_ignored
from missfit.data.times import moments
from missfit.errors import InputError, listed
from missfit.metrics.confusion import confusion
from missfit.metrics.objective import Objective
from missfit.metrics.scores import FEWEST_FAILURES, decide, resamples
from missfit.missingness.faults import FALSE_SHARE, Falsifier
from missfit.models.decision import DecisionModel
from missfit.promotion.fingerprints import Fingerprints
from missfit.settings import Settings

FEWEST_ROWS = 30
CONFIDENCE = 0.9
OUTAGE_SHARE, OUTAGE_MASKS, OUTAGE_ROWS = 0.3, 6, 20_000
"""The outage that both models meet: this share of readings is lost, in so many draws, on at most so many rows."""
OUTAGE_SLACK = 0.05
"""Under it, and under false readings, the challenger may be worse by this share."""
MOST_LISTED = 20
INTERLEAVED = 0.2
"""A stretch of time is not new to a model that trained on this share of its rows."""


@dataclass(frozen=True)
class Ruling:
    """Whether the challenger takes the alias, and why."""

    promote: bool
    reason: str


@dataclass(frozen=True)
class Entrant:
    """A model, and what is known of the rows that it learnt from."""

    model: DecisionModel
    fingerprints: Fingerprints
    suspects: Collection[str] = ()
    """Columns that may leak the label."""


def objection(model: DecisionModel, beats_fixed_answers: bool) -> Ruling | None:
    """The ruling against a `model` that cannot be the champion even of a name that has none; else None."""
    if not model.answers_every_row:
        return Ruling(False, "It scores complete cases only, and a champion must answer every row.")
    if not beats_fixed_answers:
        return Ruling(False, "Out of fold, it is no better than one fixed answer for every row.")
    return None


def _incomparable(why: str) -> Ruling:
    return Ruling(False, f"The two cannot be compared: {why}.")


def _among_its_times(champion: Fingerprints, challenger: Fingerprints, split: Split, same: np.ndarray) -> np.ndarray:
    """Test rows that lie between the champion's training rows in time, where the challenger's end before them."""
    spec, rows = split.spec, split.test
    time = spec.roles.time
    among = np.zeros(len(rows), bool)
    with contextlib.suppress(InputError):  # a test file's times need not be readable
        if time in rows and champion.latest.get(str(time), -np.inf) > challenger.latest.get(str(time), np.inf):
            among |= moments(rows[time]) <= champion.latest[str(time)]
        times = spec.times(rows)
        assert times is not None
        order = np.argsort(times, kind="stable")
        dense = same[order] & (np.cumsum(same[order]) >= INTERLEAVED * np.arange(1, len(order) + 1))
        if dense.any():
            among |= times <= times[order][dense].max()
    return among


def _new_to_both(challenger: Entrant, champion: Entrant, split: Split) -> np.ndarray:
    """The test rows that neither learnt from, by the stricter of the two splits."""
    rows, roles = split.test, split.spec.roles
    ours, theirs = challenger.fingerprints, champion.fingerprints
    same = theirs.same_rows(rows)
    seen = same | ours.same_rows(rows) | theirs.same_machines(rows, theirs.group)
    if roles.by_machine:
        seen |= ours.same_machines(rows, roles.group) | theirs.same_machines(rows, roles.group)
    if roles.by_time:
        seen |= _among_its_times(theirs, ours, split, same)
    return ~seen


def _decisions(model: DecisionModel, rows: pd.DataFrame, like: DecisionModel) -> np.ndarray:
    """In the class codes of `like`."""
    decided = decide(model.proba(model.schema.encode(rows), n_jobs=-1), model.threshold)
    return like.labels.encode(pd.Series(model.labels.names), "The champion")[decided]


@dataclass(frozen=True)
class _Contest:
    """The challenger and the champion on the same rows."""

    models: tuple[DecisionModel, DecisionModel]
    rows: pd.DataFrame
    codes: np.ndarray
    units: np.ndarray | None
    objective: Objective
    seed: int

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
        rows = self.rows.iloc[:OUTAGE_ROWS]
        for mask in range(OUTAGE_MASKS):
            lost = rng.random((1 if mask % 2 else len(rows), rows.shape[1])) < OUTAGE_SHARE
            yield rows.mask(np.broadcast_to(lost, rows.shape))

    def _with_false_readings(self, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        rows = self.rows.iloc[:OUTAGE_ROWS]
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
        tables = [self._tables([_decisions(model, rows, self.models[0]) for model in self.models]) for rows in damaged]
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
        decided = [_decisions(model, self.rows, self.models[0]) for model in self.models]
        rows = f"On {len(self.rows):,} rows new to both"
        if ruling := self._by_limits(decided, rows):
            return ruling
        new, old, gain = self._compare(decided, self.objective.loss)
        facts = f"{rows}, {self.objective.name} is {new:.4g} against the champion's {old:.4g}"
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


def rule(challenger: Entrant, champion: Entrant, split: Split, settings: Settings) -> Ruling:
    """Whether `challenger` replaces `champion`, by the objective in `settings`.

    They are compared on the test rows of the challenger's `split`, less any that either learnt from.
    """
    models = (challenger.model, champion.model)
    if len({frozenset(map(key, model.labels.names)) for model in models}) > 1:
        return _incomparable(f"the champion's labels are {listed(champion.model.labels.names)}")
    known = {key(name) for name in champion.suspects}
    if suspects := [name for name in challenger.suspects if name in models[0].schema.names and key(name) not in known]:
        names = listed(suspects, MOST_LISTED)
        return Ruling(False, f"It uses columns that are newly suspected of leaking the label: {names}.")
    wanted = champion.model.schema.names
    dropped = [name for name in wanted if is_ignored(name, settings)]
    present = match_names(wanted, list(split.test.columns))
    if lacking := [name for name in wanted if name not in present and name not in dropped]:
        return _incomparable(f"the table lacks the champion's columns {listed(lacking, MOST_LISTED)}")
    new = _new_to_both(challenger, champion, split)
    test = split.spec.encode(split.test, challenger.model.schema).take(np.flatnonzero(new))
    rare = len(test.codes) - np.bincount(test.codes, minlength=1).max()
    if len(test.codes) < FEWEST_ROWS or rare < FEWEST_FAILURES:
        found = f"only {len(test.codes)} held-out rows, {rare} of them failures, are new to both"
        return _incomparable(f"{found}; it takes {FEWEST_ROWS} and {FEWEST_FAILURES}")
    rows = split.test[new].copy()
    for name in dropped:
        rows[rows.columns[present[name]] if name in present else name] = np.nan
    try:
        ruling = _Contest(models, rows, test.codes, test.units, Objective.of(settings), settings.seed).ruling()
    except InputError as error:
        return _incomparable(f"the champion cannot read these rows. {str(error).rstrip('.')}")
    without = f" The champion was judged without the ignored {listed(dropped)}." if dropped else ""
    return replace(ruling, reason=ruling.reason + without)
