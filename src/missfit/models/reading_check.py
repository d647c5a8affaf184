"""The check that finds false readings in a row, from that row alone, so that the model can treat them as gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from missfit.data.sampling import thin
from missfit.missingness.columns import varies
from missfit.models.agreement import Agreement
from missfit.models.bins import COUNT
from missfit.models.ranges import EXTREME, NO_EVIDENCE, STEP, Ranges

LEARNT_ROWS = 8_000
"""A larger table gives a sample of this size that spares the failures, and the rows with each sensor's extremes."""
MOST_COMPARED = 48
"""So many sensors are set against each other: the most important of those that are usually present."""
FALSE_BY_RANGE, FALSE_TOGETHER = (0.0013, 0.03), (0.004, 0.01)
"""For each bar, the shares of sound held-out rows, and of the failures among them, that may pass it."""
LEAST_RANGE_BAR, LEAST_BAR = 7.0, 4.0
"""However tidy the held-out rows are, less evidence than this sets nothing aside."""
HIGHEST_RANGE_BAR = 25.0
"""However wild they are, this much does."""
DOUBTED_ROWS = (0.03, 0.005)
"""The shares of sound held-out rows that are doubted at all, and fully."""
FULL_DOUBT = 0.1
"""The novelty that a fully doubted row has at least."""
ROUNDS = 6
MARGIN = 2.0
"""In a row with a false reading, the log-odds from which a further one is set aside."""


@dataclass(frozen=True)
class Checked:
    """Rows after the check. The masks are rows x sensors."""

    values: np.ndarray
    """With a gap for each reading that is set aside."""
    suspect: np.ndarray
    extreme: np.ndarray
    """Readings beyond all training that are believed, since they lie near enough on the side that means failure."""
    doubt: np.ndarray
    """For each row, the least novelty that it gets. Its readings may be at odds though none can be singled out."""

    @classmethod
    def trusting(cls, values: np.ndarray) -> Checked:
        """The `values` as they are."""
        nothing = np.zeros(values.shape, bool)
        return cls(values, nothing, nothing, np.zeros(len(values)))

    def take(self, rows: np.ndarray) -> Checked:
        """The rows at these places, or under this mask."""
        return Checked(*(each[rows] for each in vars(self).values()))


@dataclass(frozen=True)
class Bars:
    """The evidence over which a reading is set aside: by its `range` alone, and with the other sensors' `together`."""

    range: float = np.inf
    together: float = np.inf
    doubt: tuple[float, float] = (np.inf, np.inf)
    """The sums of a row's evidence at which doubt begins, and is full."""


@dataclass(frozen=True)
class ReadingCheck:
    """Sets aside the readings that `ranges` and `agreement` give enough evidence against."""

    columns: np.ndarray
    """The places of the sensors that it checks: numbers that varied in training."""
    ranges: Ranges
    compared: np.ndarray
    """Among those, the places of the sensors in `agreement`."""
    scores: np.ndarray
    """Compared sensors x bins: normal scores."""
    agreement: Agreement
    bars: Bars = Bars()
    rounds: int = ROUNDS
    margin: float = MARGIN
    full_doubt: float = FULL_DOUBT

    @classmethod
    def of(
        cls, values: np.ndarray, failing: np.ndarray, numeric: np.ndarray, importance: np.ndarray, bars: Bars = Bars()
    ) -> ReadingCheck | None:
        """Learnt from `values` (rows x sensors), where `failing` marks rows and `numeric` sensors.

        None if no number varies.
        """
        rows = thin(failing.astype(int), LEARNT_ROWS, np.random.default_rng(0))[0]
        if len(rows) < len(values):
            ends = [(values == end.reduce(values)).argmax(axis=0) for end in (np.fmin, np.fmax)]
            rows = np.unique(np.r_[rows, *ends])
        columns = np.flatnonzero(numeric & varies(values[rows]))
        if not len(columns):
            return None
        values, failing = values[rows].take(columns, axis=1), failing[rows]
        ranges, scores = Ranges.of(values, failing)
        present = np.mean(~np.isnan(values), axis=0)
        compared = np.sort(np.lexsort([-present, -importance[columns] * present**2])[:MOST_COMPARED])
        agreement = Agreement.of(scores.take(ranges.bins(values)[:, compared]), failing)
        return cls(columns, ranges, compared, scores[compared], agreement, bars)

    def _by_range(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What is false by range; the stored evidence against the rest; and the compared sensors' normal scores."""
        values = values if len(self.columns) == values.shape[1] else values.take(self.columns, axis=1)
        places = self.ranges.bins(values)
        stored = self.ranges.evidence.take(places)
        false = (stored > int(min(self.bars.range / STEP, np.iinfo(stored.dtype).max))) | self.ranges.marked(values)
        scores = self.scores.take(places[:, self.compared] - (self.compared - np.arange(len(self.compared))) * COUNT)
        if false.any():
            stored[false] = NO_EVIDENCE
            scores[false[:, self.compared]] = np.nan
        return false, stored, scores

    def _row_evidence(self, stored: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In each row, the strongest evidence against one reading, and the sum of that against the compared ones."""
        evidence = self.agreement(scores)
        evidence += STEP * stored[:, self.compared]
        strongest = evidence.max(axis=1)
        if len(self.compared) < len(self.columns):
            strongest = np.maximum(strongest, STEP * np.delete(stored, self.compared, axis=1).max(axis=1))
        return strongest, np.maximum(evidence, 0, out=evidence).sum(axis=1)

    def _worst_first(self, stored: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The false readings in rows that have at least one.

        A false reading casts doubt on its neighbours, so the row is judged again once the worst is out. One that has
        lied may have more, so a further reading faces only the odds that the share found so far gives.
        """
        false = np.zeros(stored.shape, bool)
        width = stored.shape[1]
        rows = np.arange(len(stored))
        for round_ in range(self.rounds):
            evidence = STEP * np.where(false[rows], NO_EVIDENCE, stored[rows])
            evidence[:, self.compared] += self.agreement(np.where(false[rows][:, self.compared], np.nan, scores[rows]))
            worst = evidence.max(axis=1, keepdims=True)
            found = evidence == worst
            if round_:
                found &= evidence > np.log(width / (1 + false[rows].sum(axis=1, keepdims=True))) + self.margin
            false[rows] |= found
            if not len(rows := rows[found.any(axis=1)]):
                break
        return false

    def __call__(self, values: np.ndarray) -> Checked:
        """The encoded `values` (rows x sensors), checked. What is false by range alone is from then on just a gap."""
        false, stored, scores = self._by_range(values)
        strongest, total = self._row_evidence(stored, scores)
        if (rows := strongest > self.bars.together).any():
            found = self._worst_first(stored[rows], scores[rows])
            false[rows] |= found
            left = np.where(found, NO_EVIDENCE, stored[rows]), np.where(found[:, self.compared], np.nan, scores[rows])
            total[rows] = self._row_evidence(*left)[1]
        suspect, extreme = (self._widened(mask, values.shape[1]) for mask in (false, stored == EXTREME))
        doubt = np.interp(total, self.bars.doubt, (0, self.full_doubt), left=0)
        return Checked(np.where(suspect, np.nan, values) if false.any() else values, suspect, extreme, doubt)

    def _widened(self, mask: np.ndarray, width: int) -> np.ndarray:
        if mask.shape[1] == width:
            return mask
        whole = np.zeros((len(mask), width), bool)
        if mask.any():
            whole[:, self.columns] = mask
        return whole


def validated_bars(held_out: Sequence[tuple[ReadingCheck, np.ndarray, np.ndarray]]) -> Bars:
    """The lowest bars that few sound rows pass, from each fold's check, held-out rows and mask of failures."""
    failing = np.concatenate([failing for *_, failing in held_out])

    def bar(evidence: np.ndarray, shares: tuple[float, float]) -> float:
        return max(map(_passed_by, (evidence, evidence[failing]), shares))

    by_range = np.concatenate([STEP * check._by_range(values)[1].max(axis=1) for check, values, _ in held_out])
    bars = Bars(min(max(bar(by_range, FALSE_BY_RANGE), LEAST_RANGE_BAR), HIGHEST_RANGE_BAR))
    checks = [(replace(check, bars=bars), values) for check, values, _ in held_out]
    strongest, total = np.hstack([check._row_evidence(*check._by_range(values)[1:]) for check, values in checks])
    begins, full = (_passed_by(total, share) for share in DOUBTED_ROWS)
    together = max(bar(strongest, FALSE_TOGETHER), LEAST_BAR)
    return replace(bars, together=together, doubt=(begins, max(full, begins + LEAST_BAR)))


def _passed_by(evidence: np.ndarray, share: float) -> float:
    return float(np.quantile(evidence, 1 - share, method="higher")) if len(evidence) else 0.0
