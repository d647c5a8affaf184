"""What all pipelines on a fold share against dead and lying sensors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from missfit.data.dataset import Dataset
from missfit.data.labels import outside_commonest
from missfit.data.sampling import sample_rows
from missfit.data.splits import Fold
from missfit.missingness.deaths import Deaths
from missfit.missingness.patterns import column_shares
from missfit.models.reading_check import Bars, Checked, ReadingCheck, validated_bars
from missfit.search.pilot import Pilot
from missfit.search.workers import Workers
from missfit.settings import GridSettings
from missfit.treatments import TREATMENTS

HARMLESS_PULL = 1.5
"""A gap is left as it is if its sensor's death moves no class's mean probability by more than this factor."""
MOST_TRIED = 40
"""So many telling gaps are tried on the pilot, and any others are bounded untried."""
BAR_ROWS = 6_000
"""Of each fold's held-out rows, so many set the bars."""


def _failing(data: Dataset) -> np.ndarray:
    return data.codes == 1 if data.labels.binary else outside_commonest(data.codes)


def _check(data: Dataset, rows: np.ndarray | slice, importance: np.ndarray) -> ReadingCheck | None:
    bounded = ~data.schema.categorical & ~data.counters
    return ReadingCheck.of(data.values[rows], _failing(data)[rows], bounded, importance)


def _deaths(data: Dataset, pilot: Pilot) -> Deaths:
    """Only where needed, since deaths cost data: a gap that tells what other sensors tell too has little pull."""
    deaths = Deaths.of(np.isnan(data.values), data.codes)
    tried = deaths.sets[:MOST_TRIED]
    return deaths.without([each for each, pull in zip(tried, pilot.pulls(tried), strict=True) if pull <= HARMLESS_PULL])


@dataclass(frozen=True)
class Defences:
    """The share of readings that an `outage` takes, each sensor's `importance`, and each fold's check of readings."""

    outage: float
    importance: np.ndarray
    deaths: Deaths | None = None
    """What bounds the evidence of gaps in training rows."""
    checks: tuple[ReadingCheck | None, ...] = ()
    bars: Bars | None = None
    """Those of all the checks; None if readings are not checked."""
    risks: np.ndarray | None = None
    """The pilot's probability of failure for each row; None if every row is to be learnt from."""

    @classmethod
    def none(cls, data: Dataset) -> Self:
        """For pipelines that are fitted on the rows of `data` as they are."""
        return cls(0.0, np.zeros(data.values.shape[1]))

    @classmethod
    def of(cls, data: Dataset, folds: list[Fold], settings: GridSettings, workers: Workers = Workers(1)) -> Self:
        """Each check is learnt from its fold's training rows, and their bars from all the held-out rows."""
        pilot = Pilot(data, settings.seed)
        importance = pilot.importance()
        deaths = _deaths(data, pilot) if settings.outage else None
        unchecked = cls(settings.outage, importance, deaths, risks=pilot.risks() if settings.thin else None)
        # Under such a treatment, a row would lose its answer with the reading.
        if not all(TREATMENTS[name].answers_every_row for name in settings.treatments or () if name in TREATMENTS):
            return unchecked
        with Workers(workers.count).sharing(data) as threads:
            checks = list(threads.map(_check, [(fit, importance) for fit, _ in folds]))
        held = [rows[sample_rows(len(rows), BAR_ROWS)] for _, rows in folds]
        failing = _failing(data)
        held_out = [
            (check, data.values[rows], failing[rows]) for check, rows in zip(checks, held, strict=True) if check
        ]
        if not held_out:
            return unchecked
        bars = validated_bars(held_out)
        return replace(unchecked, checks=tuple(check and replace(check, bars=bars) for check in checks), bars=bars)

    def check_for(self, data: Dataset, columns: np.ndarray) -> ReadingCheck | None:
        """The check of a model that reads these `columns`, learnt from all rows of `data`, with the folds' bars."""
        if self.bars is None:
            return None
        own = data.select(data.schema.select(columns).names)
        check = _check(own, slice(None), self.importance[columns])
        return check and replace(check, bars=self.bars)

    def for_all_rows(self, data: Dataset) -> Self:
        """The defences of the final fit, whose one fold is all of `data`."""
        risks = self.risks if self.risks is not None and len(self.risks) == len(data.codes) else None
        return replace(self, checks=(self.check_for(data, np.arange(data.values.shape[1])),), risks=risks)

    def one_dead(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A copy of `values` (rows x sensors) in which each row lacks one sensor, mostly an important one."""
        dead = rng.choice(values.shape[1], len(values), p=column_shares(self.importance))
        return np.where(np.arange(values.shape[1]) == dead[:, None], np.nan, values)

    def checked(self, values: np.ndarray, fold: int) -> Checked:
        """`values` (rows x sensors), as the fold's check leaves them."""
        check = self.checks[fold] if self.checks else None
        return check(values) if check else Checked.trusting(values)

    def misread(self, values: np.ndarray, false: np.ndarray, fold: int) -> np.ndarray:
        """What the fold's check leaves of the `false` copies of `values`, for a classifier to learn from.

        A false reading that passes for a failing machine's extreme is blanked too, or such extremes would be doubted.
        """
        checked = self.checked(false, fold)
        return np.where(checked.extreme & (false != values), np.nan, checked.values)
