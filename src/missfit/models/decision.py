"""The one model object: columns, treatments, classifiers, calibration and threshold."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from missfit.data.labels import Labels
from missfit.data.schema import Schema
from missfit.metrics.confusion import Costs
from missfit.metrics.scores import decide
from missfit.missingness.patterns import KnownPatterns
from missfit.models.blend import Blend
from missfit.models.early_exit import EarlyExit
from missfit.models.gap_shifts import GapShifts
from missfit.models.member import Member
from missfit.models.quality import QUALITIES, qualities
from missfit.models.reading_check import Checked, ReadingCheck
from missfit.treatments import TREATMENTS

CELLS_A_CHUNK = 2**19
FEWEST_FOR_THREADS = 256
ANSWERS = ("prediction", "probability", "missing_sensors", "suspect_sensors", "quality")
BETWEEN_NAMES = ", "
R = TypeVar("R")


@functools.cache
def native_threads() -> ThreadpoolController:
    """The controller of BLAS and OpenMP threads. It is made once, since finding the libraries is slow."""
    return ThreadpoolController()


def _in_chunks(function: Callable[[np.ndarray], R], values: np.ndarray, n_jobs: int | None) -> list[R]:
    """`function` on each of some equal parts of `values` (rows x sensors), on `n_jobs` threads."""
    threads = effective_n_jobs(n_jobs) if len(values) >= FEWEST_FOR_THREADS else 1
    parts = np.array_split(values, threads * max(1, -(-values.size // (threads * CELLS_A_CHUNK))))
    if threads == 1:
        return list(map(function, parts))
    with native_threads().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, parts))


@dataclass(frozen=True)
class DecisionModel:
    """From rows to decisions: `check` sets false readings aside, `members` score, and `blend` gives probabilities."""

    schema: Schema
    """The sensors that it reads."""
    labels: Labels
    members: tuple[Member, ...]
    known: KnownPatterns
    blend: Blend
    threshold: float
    costs: Costs
    early_exit: EarlyExit | None
    check: ReadingCheck | None = None
    gap_shifts: GapShifts | None = None
    skills: np.ndarray | None = None
    """The share of the model's skill that each sensor holds."""

    @property
    def answers_every_row(self) -> bool:
        """Whether every row gets a probability, whatever its gaps."""
        return all(TREATMENTS[member.config.treatment].answers_every_row for member in self.members)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the columns that it reads."""
        return self.schema.names

    @property
    def row_model(self) -> "DecisionModel":
        """Itself. A log's model has one as its part."""
        return self

    def __str__(self) -> str:
        if len(self.members) == 1:
            return str(self.members[0].config)
        families = ", ".join(dict.fromkeys(member.config.classifier for member in self.members))
        return f"a blend of {len(self.members)} trials ({families})"

    def checked(self, values: np.ndarray) -> Checked:
        """Encoded `values` (rows x sensors), with their false readings set aside."""
        return self.check(values) if self.check else Checked.trusting(values)

    def proba(self, values: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        """Rows x classes for encoded `values` (rows x sensors), on `n_jobs` threads. NaN where there is no answer."""
        return np.concatenate(_in_chunks(lambda part: self._of_checked(self.checked(part)), values, n_jobs))

    def unchecked_proba(self, values: np.ndarray) -> np.ndarray:
        """As `proba`, but every reading is believed."""
        return np.concatenate(_in_chunks(lambda part: self._of_checked(Checked.trusting(part)), values, 1))

    def novelty(self, checked: Checked) -> np.ndarray:
        """How unlike training each of the `checked` rows is, in its gaps or by the doubt on it, from 0 to 1."""
        return np.maximum(self.known.novelty(np.isnan(checked.values)), checked.doubt)

    def of_checked(self, checked: Checked, n_jobs: int | None = 1) -> np.ndarray:
        """As `proba`, for rows that have been checked."""
        rows = np.arange(len(checked.values))
        return np.concatenate(_in_chunks(lambda part: self._of_checked(checked.take(part)), rows, n_jobs))

    def _of_checked(self, checked: Checked) -> np.ndarray:
        values = checked.values
        if not len(values):
            return np.empty((0, len(self.labels.names)))
        novelty = self.novelty(checked)
        proba = self._unshifted(values, novelty)
        return self.gap_shifts(proba, np.isnan(values), novelty) if self.gap_shifts else proba

    def _unshifted(self, values: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        if self.early_exit is None:
            return self._blended(values, novelty, {})
        lead = self.members[self.early_exit.member]
        scores = lead.log_odds(lead.preprocessor(values))
        proba = self.early_exit.proba(scores[:, 0])
        rest = ~self.early_exit.clears(scores[:, 0], novelty)
        if rest.any():
            proba[rest] = self._blended(values[rest], novelty[rest], {self.early_exit.member: scores[rest]})
        return proba

    def _blended(self, values: np.ndarray, novelty: np.ndarray, scored: dict[int, np.ndarray]) -> np.ndarray:
        prepared = {}
        scores = np.zeros((len(self.members), len(values), len(self.labels.names) - 1))
        # Members kept for outages often have no weight on familiar rows. A lone one may still withhold its answer.
        for at, counts in enumerate((self.blend.row_weights(novelty) > 0) | (len(self.members) == 1)):
            member = self.members[at]
            if at in scored:
                scores[at] = scored[at]
            elif counts.any():
                if (key := member.config.preprocessing) not in prepared:
                    prepared[key] = member.preprocessor(values)
                scores[at, counts] = member.log_odds(prepared[key] if counts.all() else prepared[key][counts])
        return self.blend.proba(scores, novelty)

    def _answer_columns(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        checked = self.checked(values)
        return self._columns_of(values, checked, self._of_checked(checked))

    def answers_of(self, values: np.ndarray, checked: Checked, proba: np.ndarray) -> pd.DataFrame:
        """As `answers`, for `values` that have been `checked`, and given `proba` by `of_checked`."""
        return pd.DataFrame(dict(zip(ANSWERS, self._columns_of(values, checked, proba), strict=True)))

    def _columns_of(self, values: np.ndarray, checked: Checked, proba: np.ndarray) -> tuple[np.ndarray, ...]:
        suspected = np.flatnonzero(checked.suspect.any(axis=1))
        decided = decide(proba, self.threshold)
        changed = np.zeros(len(values), bool)
        changed[suspected] = (
            decide(self._of_checked(Checked.trusting(values[suspected])), self.threshold) != decided[suspected]
        )
        chances = proba[:, 1] if self.labels.binary else proba[np.arange(len(proba)), decided]
        return self.answer_columns(
            values, decided, chances, checked, qualities(checked, changed, self.known, self.skills)
        )

    def answer_columns(
        self, values: np.ndarray, decided: np.ndarray, chances: np.ndarray, checked: Checked, quality: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The columns ANSWERS for the rows `values`, from the codes of their class and `quality`."""
        suspected = np.flatnonzero(checked.suspect.any(axis=1))
        names = np.array(self.schema.names, object)
        suspects = np.full(len(values), "", object)
        suspects[suspected] = [BETWEEN_NAMES.join(names[row]) for row in checked.suspect[suspected]]
        missing = np.isnan(values).sum(axis=1)
        return self.labels.values[decided], chances, missing, suspects, np.array(QUALITIES, object)[quality]

    def answers(self, values: np.ndarray, n_jobs: int | None = 1) -> pd.DataFrame:
        """The columns ANSWERS for encoded `values` (rows x sensors), on `n_jobs` threads.

        The probability is that of the positive class, or with more than two classes, of the predicted one.
        """
        columns = zip(*_in_chunks(self._answer_columns, values, n_jobs), strict=True)
        return pd.DataFrame(dict(zip(ANSWERS, map(np.concatenate, columns), strict=True)))

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The `answers` for the raw rows of `frame`, under its index. An absent column counts as a dead sensor."""
        return self.answers(self.schema.encode(frame), n_jobs=-1).set_axis(frame.index)
