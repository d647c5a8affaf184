"""The one rule for promotion: whether a challenger may be the champion, and whether it should replace one."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from missfit.data.cells import key, match_names
from missfit.data.dataset import Split
from missfit.data.horizon import MOMENT
from missfit.data.roles import is_ignored
from missfit.data.times import moments
from missfit.errors import InputError, listed
from missfit.metrics.alarms import Occasions
from missfit.metrics.objective import Objective
from missfit.metrics.scores import FEWEST_FAILURES
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.promotion.contest import Contest, LogContest, Ruling
from missfit.promotion.fingerprints import Fingerprints
from missfit.settings import Settings

FEWEST_ROWS = 30
MOST_LISTED = 20
INTERLEAVED = 0.2
"""A stretch of time is not new to a model that trained on this share of its rows."""


@dataclass(frozen=True)
class Entrant:
    """A model, and what is known of the rows that it learnt from."""

    model: DecisionModel | LogModel
    fingerprints: Fingerprints
    suspects: Collection[str] = ()
    """Columns that may leak the label."""


def objection(model: DecisionModel | LogModel, beats_fixed_answers: bool) -> Ruling | None:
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
    if roles.by_time and split.spec.log:  # the champion's last labels looked one horizon further
        seen |= rows[MOMENT].to_numpy() <= theirs.latest[MOMENT] + split.spec.log.clock.horizon
    elif roles.by_time:
        seen |= _among_its_times(theirs, ours, split, same)
    return ~seen


def _horizon(model: DecisionModel | LogModel) -> tuple[float, bool] | None:
    return (model.columns.clock.horizon, model.columns.clock.unit is None) if isinstance(model, LogModel) else None


def _contest(models: tuple[Any, Any], split: Split, new: np.ndarray, dead: list[str], settings: Settings) -> Contest:
    """On the test rows under the mask `new`, in which the columns `dead` are blank."""
    rows, tested = split.with_history() if split.spec.log else (split.test[new], np.ones(new.sum(), bool))
    data = split.spec.encode(rows, models[0].schema)
    present = match_names(dead, list(rows.columns))
    rows = rows.assign(**{rows.columns[present[name]] if name in present else name: np.nan for name in dead})
    objective = Objective.of(settings)
    if data.lives is None:
        return Contest(models, rows, data.codes, data.units, objective, settings.seed)
    tested[np.flatnonzero(tested)[~new]] = False
    occasions = Occasions(data.lives.take(tested))
    units = data.take(np.flatnonzero(tested)[occasions.rows]).units
    timeline = data.lives.timeline
    return LogContest(models, rows, occasions.codes, units, objective, settings.seed, timeline, tested, occasions)


def rule(challenger: Entrant, champion: Entrant, split: Split, settings: Settings) -> Ruling:
    """Whether `challenger` replaces `champion`, by the objective in `settings`.

    They are compared on the test rows of the challenger's `split`, less any that either learnt from.
    """
    models = (challenger.model, champion.model)
    if _horizon(models[0]) != _horizon(models[1]):
        return _incomparable("they do not have the same horizon")
    if not split.spec.log and len({frozenset(map(key, model.labels.names)) for model in models}) > 1:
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
    contest = _contest(models, split, new, dropped, settings) if new.any() else None
    codes = contest.codes if contest else np.arange(0)
    rare = int(codes.sum()) if split.spec.log else len(codes) - np.bincount(codes, minlength=1).max()
    if contest is None or new.sum() < FEWEST_ROWS or rare < FEWEST_FAILURES:
        failures = f"with {rare} failures" if split.spec.log else f"{rare} of them failures"
        found = f"only {new.sum()} held-out rows, {failures}, are new to both"
        return _incomparable(f"{found}; it takes {FEWEST_ROWS} and {FEWEST_FAILURES}")
    try:
        ruling = contest.ruling()
    except InputError as error:
        return _incomparable(f"the champion cannot read these rows. {str(error).rstrip('.')}")
    without = f" The champion was judged without the ignored {listed(dropped)}." if dropped else ""
    return replace(ruling, reason=ruling.reason + without)
