"""The one choice of split.

Shuffling rows is right only where they are independent. So a quick model is scored on shuffled rows and under each
stricter split that the table allows, and where one of those is clearly worse, it is the one that tells the truth.
"""

import contextlib
import functools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from missfit.data.cells import Notation, key
from missfit.data.copies import originals
from missfit.data.labels import outside_commonest
from missfit.data.machines import SPARSE, counts_up, derived_names, likenesses, machine_codes, may_name_machines
from missfit.data.quick_model import Drop, out_of_fold
from missfit.data.roles import DATE, GROUP, TIME, Roles
from missfit.data.sampling import SAMPLE_SEED, sample_rows, thin
from missfit.data.schema import Schema
from missfit.data.splits import Fold, hold_out_latest, make_folds, shuffled_folds, within_class
from missfit.data.times import holds_dates, moments, ticks
from missfit.errors import InputError
from missfit.settings import DataSettings

FOLDS = 5
MOST_ROWS, MOST_COLUMNS = 6_000, 100
FEWEST_FAILURES = 2 * FOLDS
STRETCHES = 500
"""A long table is sampled in this many stretches, so that neighbours stay in the sample together."""
FEWEST_UNITS = 50
"""A sample draws at least this many machines or stretches, where there are so many."""
ROUND_STEP = 5
"""Multiples of this are round numbers, as settings are."""
RUNS_A_MACHINE = 1.5
"""Machines come one after another if, in order of time, the name changes less often than this for each."""
MOST_TRIED = 2
"""Of the columns that may name machines, and of those that hold dates."""
FINGERPRINT = 0.15
"""The likeness of sensors from which a model may know a machine by its readings."""
ONE_LABEL, MANY_NAMES, FAILING_NAMES = 0.9, 10, 3
"""Without that, a column names machines only if its many values each have about one label, and several fail."""
SETTING_DROP = 0.15
"""A column that looks like a setting needs that likeness of labels, and a drop in AUC of this size."""
LEAST_HELD = 1 / 3
"""A class must have this part of its fair share among the latest rows, and at most this much more."""
SMOOTH = 0.1
"""A column whose own AUC is this far from one half tells the label by its level, as a sensor does."""


@dataclass(frozen=True)
class _Probe:
    """The table as the quick model sees it: its commonest class against the others."""

    frame: pd.DataFrame
    sensors: list[str]
    classes: np.ndarray
    units: np.ndarray
    """Rows with one number stay together even in the loose split."""

    @functools.cached_property
    def failed(self) -> np.ndarray:
        """Whether each row is outside the commonest class."""
        return outside_commonest(self.classes)

    def _sample(self, units: np.ndarray) -> np.ndarray:
        """Whole units first, those with failures foremost, and then rows of those."""
        rng = np.random.default_rng(SAMPLE_SEED)
        units = pd.factorize(units)[0]
        failing = np.bincount(units, self.failed) > 0
        wanted = max(FEWEST_UNITS, 2 * MOST_ROWS * len(failing) // len(units))
        rows = np.flatnonzero(np.isin(units, thin(failing.astype(int), wanted, rng)[0]))
        return rows[thin(self.failed[rows].astype(int), MOST_ROWS, rng)[0]]

    def _drop(self, rows: np.ndarray, without: list[str], strict: list[Fold], by_fold: bool) -> Drop | None:
        """The drop from the loose split to `strict`; None if there is too little to measure."""
        sensors = np.array([name for name in self.sensors if name not in without], object)
        frame = self.frame[list(sensors[sample_rows(len(sensors), MOST_COLUMNS)])].iloc[rows]
        failed = self.failed[rows]
        if not len(sensors) or min(failed.sum(), (~failed).sum()) < FEWEST_FAILURES:
            return None
        values = Schema.of(frame, self.classes[rows], Notation()).encode(frame)
        loose = shuffled_folds(failed.astype(int), self.units[rows], FOLDS, SAMPLE_SEED)
        parts = [held for _, held in strict] if by_fold else [np.arange(len(rows))]
        return Drop.of(out_of_fold(values, failed, loose), out_of_fold(values, failed, strict), failed, parts)

    def by_machine(self, name: str, with_column: bool) -> Drop | None:
        """The drop when each value of a column is held out whole, if it is a clear one."""
        machines = machine_codes(self.frame[name])
        rows = self._sample(machines)
        folds = shuffled_folds(self.failed[rows].astype(int), machines[rows], FOLDS, SAMPLE_SEED)
        drop = self._drop(rows, [] if with_column else [name], folds, by_fold=False)
        return drop if drop and drop.clear else None

    def _sorted_sensors(self, order: np.ndarray) -> list[str]:
        """Sensors by which the rows are merely sorted. Cutting them in that order would cut their range."""
        found, failed = [], self.failed[order]
        for name in self.sensors:
            column = self.frame[name].iloc[order]
            if column.dtype.kind == "f" and _is_sorted(column[failed]) and _is_sorted(column[~failed]):
                auc = (column.rank(pct=True)[failed].mean() - 0.5) / (1 - failed.mean()) + 0.5
                found += [name] if abs(auc - 0.5) >= SMOOTH else []
        return found

    def by_time(self, times: np.ndarray, column: str | None = None) -> Drop | None:
        """The drop, if clear, when each class is cut in order: a file that is only sorted by its label is no series.

        Rows sorted by their risk drop under that cut too, but not when both classes are cut at the same places.
        A `column` of numbers that gives the times may be a sensor, so it takes no part, and both must be clear.
        """
        rows = self._sample(np.floor(within_class(times, self.classes) * STRETCHES))
        times, failed = times[rows], self.failed[rows]
        each_class = _stretch_folds(within_class(times, self.classes[rows]))
        if len(each_class) < 2 or not all(0 < failed[held].mean() < 1 for _, held in each_class):
            return None
        sorted_by = self._sorted_sensors(rows[np.argsort(times, kind="stable")])
        doubtful = column in self.sensors
        sorted_by += [str(column)] if doubtful else []
        drop = self._drop(rows, sorted_by, each_class, by_fold=True)
        if not drop or not drop.clear:
            return None
        together = _stretch_folds(within_class(times, np.zeros(len(rows))))
        if not all(0 < failed[fit].mean() < 1 for fit, _ in together):
            return None if doubtful else drop
        again = self._drop(rows, sorted_by, together, by_fold=False)
        return drop if again and (again.clear if doubtful else again.likely) else None


def _is_sorted(column: pd.Series) -> bool:
    present = column.dropna()
    return bool(present.is_monotonic_increasing or present.is_monotonic_decreasing)


def _stretch_folds(progress: np.ndarray) -> list[Fold]:
    stretch = np.floor(progress * FOLDS)
    return [(np.flatnonzero(stretch != at), np.flatnonzero(stretch == at)) for at in np.unique(stretch)]


def _evidence(drop: Drop, strictly: str) -> str:
    return f"A quick model's AUC falls from {drop.loose:.2f} to {drop.strict:.2f} {strictly}."


def _looks_like_a_setting(column: pd.Series) -> bool:
    """A type or an operating point: fractions or round numbers, or few values that come in no order."""
    values = column.dropna().unique()
    if not counts_up(column):
        return bool(len(values) < MANY_NAMES or (values % 1).any() or np.mean(values % ROUND_STEP == 0) > 0.5)
    in_runs = (column == column.shift()).mean() > 0.5
    return len(values) < MANY_NAMES and not in_runs and np.ptp(column.value_counts().to_numpy()) > 1


def _find_machines(
    probe: _Probe, roles: Roles, settings: DataSettings, among: list[str] | None = None
) -> tuple[str | None, str]:
    """The column that names machines, and how that is known. It takes a measurement to overrule an identifier."""
    frame, categorical = probe.frame, {key(name) for name in settings.categorical}
    columns = [
        name
        for name in (frame.columns if among is None else among)
        if name not in (roles.time, roles.group)
        and key(name) not in categorical
        and may_name_machines(frame[name])
        and (frame[name].dtype.kind == "f" or not (holds_dates(frame[name]) or roles.left_out.get(name) == DATE))
    ]
    if roles.group and frame[roles.group].nunique() <= len(frame) / 2:
        probe = replace(probe, units=machine_codes(frame[roles.group]))
        # What never changes on a machine, such as its model, is a fact about that machine.
        columns = [name for name in columns if frame[name].groupby(probe.units).nunique().mean() > SPARSE]
    alike = likenesses(frame, columns, probe.sensors, probe.failed)
    alike = [each for each in alike if each.of_sensors >= FINGERPRINT or each.of_label >= ONE_LABEL]
    alike = [each for each in alike if each.of_label >= ONE_LABEL or not _looks_like_a_setting(frame[each.column])]
    for each in alike[:MOST_TRIED]:
        column = frame[each.column]
        drop = probe.by_machine(each.column, with_column=False) if each.of_sensors >= FINGERPRINT else None
        many = column.nunique() >= MANY_NAMES and column[probe.failed].nunique() >= FAILING_NAMES
        # A pair with a leaking column in it has one label too, so derived names must show in the sensors.
        if drop is None and many and each.of_label >= ONE_LABEL and among is None:
            drop = probe.by_machine(each.column, with_column=True)
        if drop and (drop.loose - drop.strict >= SETTING_DROP or not _looks_like_a_setting(column)):
            return each.column, _evidence(drop, "on machines that it has not seen")
    return roles.group, "It is an identifier that repeats."


def _find_dates(probe: _Probe, but: str | None) -> tuple[str, np.ndarray, Drop] | None:
    columns = {name: column for name, column in probe.frame.items() if column.notna().mean() > 0.5 and name != but}
    dated = [name for name, column in columns.items() if holds_dates(column) and column.nunique() > FOLDS]
    others = [name for name in columns if name not in dated]
    dated += [name for name in others if not _is_sorted(columns[name]) and ticks(columns[name])]
    for name in sorted(dated, key=lambda name: name in probe.sensors)[:MOST_TRIED]:
        with contextlib.suppress(InputError):  # dates that cannot be read order nothing
            times = moments(probe.frame[name])
            if drop := probe.by_time(times, name):
                return name, times, drop
    return None


def _one_after_another(machines: np.ndarray, times: np.ndarray) -> bool:
    """Whether the machines are really stretches of time, as the experiments on one rig are."""
    changes = np.count_nonzero(np.diff(machines[np.argsort(times, kind="stable")]))
    return bool(changes < RUNS_A_MACHINE * len(np.unique(machines)))


def _spread_in_time(times: np.ndarray, classes: np.ndarray, share: float) -> bool:
    """Whether the latest rows, and the folds before them, each get a fair part of the two largest classes.

    A fair part for the test is over a third of `share`, and under `share` plus a third.
    """
    try:
        test = hold_out_latest(times, share)
        folds = make_folds(classes[~test], None, times[~test], FOLDS, SAMPLE_SEED)
    except InputError:
        return False
    held = np.array([test[classes == code].mean() for code in np.argsort(-np.bincount(classes))[:2]])
    return len(folds) >= FOLDS - 1 and bool(((held > LEAST_HELD * share) & (held < LEAST_HELD + share)).all())


def _measured(probe: _Probe, roles: Roles, settings: DataSettings) -> tuple[Roles, str]:
    if settings.group is not None and settings.time is not None:
        return replace(roles, group=None, split="time" if roles.time else "rows"), ""
    machine, why = _find_machines(probe, roles, settings)
    if machine is None:
        probe = replace(probe, frame=pd.concat([probe.frame, derived := derived_names(probe.frame)], axis=1))
        machine, why = _find_machines(probe, roles, settings, list(derived))
    group = machine if settings.group is None else None
    if roles.time:
        return replace(roles, group=group, split="time"), ""
    plain = replace(roles, group=group, split="machines" if group else "rows"), why if group else ""
    if settings.time is not None:
        return plain
    if dates := _find_dates(probe, but=machine):
        time, times, drop = dates
        if group:
            machines = machine_codes(probe.frame[group])
            if _one_after_another(machines, times) and _spread_in_time(times, probe.classes, settings.test_share):
                return replace(roles, group=group, time=time, split="machines in time"), why
            if not (stricter := replace(probe, units=machines).by_time(times, time)):
                return plain
            drop = stricter
    else:
        time, times = None, probe.units
        # A file that is sorted by machine needs no second explanation, even where --group none overrules the first.
        if (machine and probe.frame[machine].nunique() <= len(times) / 2) or not (in_order := probe.by_time(times)):
            return plain
        drop = in_order
    spread = _spread_in_time(times, probe.classes, settings.test_share)
    chosen = replace(roles, group=group, time=time, split="time" if spread else "time in each class")
    return chosen, _evidence(drop, "on stretches that it has not seen")


def _in_words(roles: Roles, why: str) -> str:
    order = f"by '{roles.time}'" if roles.time else "in the file's order"
    what = {
        "rows": "Split by row.",
        "machines": f"Split by machine: rows with the same '{roles.group}' stay on one side of every split.",
        "time": f"Split by time: every split tests on the latest rows {order}.",
        "time in each class": f"Split by time: every split tests on each class's latest rows {order}.",
        "machines in time": f"Split by time: every split tests on the latest '{roles.group}' values {order}, whole.",
    }[roles.split]
    if roles.group and not roles.by_machine:
        what += f" Intervals count machines, by '{roles.group}'."
    if not why or roles.split == "rows":
        return f"{what} {why}".strip()
    off = [option for option, used in (("--group none", roles.by_machine), ("--time none", roles.by_time)) if used]
    return f"{what} {why} {' with '.join(off)} turns this off."


def choose_split(frame: pd.DataFrame, classes: np.ndarray, roles: Roles, settings: DataSettings) -> tuple[Roles, str]:
    """The roles with their split, group and time settled, and a sentence on which split it is and why.

    `frame` holds every column but the target, and `classes` the rows' class codes.
    """
    why = ""
    if roles.time and (gaps := frame[roles.time].isna().sum()):
        raise InputError(f"The time column '{roles.time}' has {gaps} gap(s). Every row needs a time.")
    if roles.group and roles.left_out[roles.group] == GROUP:
        # A machine's age orders its own rows, but not the fleet's: the latest rows would be the survivors'.
        roles = replace(roles, split="time" if roles.time and holds_dates(frame[roles.time]) else "machines")
    else:
        units = originals(frame[roles.sensors], classes)
        roles, why = _measured(_Probe(frame, roles.sensors, classes, units), roles, settings)
        if roles.split == "rows":
            if len(classes) - np.bincount(classes).max() < FEWEST_FAILURES:
                why = "There are too few failures to measure whether rows depend on a machine or on time."
            elif settings.group is None and settings.time is None:
                why = "A quick model found no machine or order that rows depend on. If you know one, name it."
            if copies := len(units) - len(np.unique(units)):
                why += f" {copies:,} row(s) are copies of others, and stay with them."
    taken = {name: role for name, role in ((roles.group, GROUP), (roles.time, TIME)) if name and name in roles.sensors}
    sensors = [name for name in roles.sensors if name not in taken]
    if not sensors:
        raise InputError(f"No column is left to learn from. {_in_words(roles, why)}")
    return replace(roles, sensors=sensors, left_out=roles.left_out | taken), _in_words(roles, why.strip())
