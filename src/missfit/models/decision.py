"""The one model object: columns, treatments, classifiers, calibration and threshold."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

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
from missfit.models.member import Member
from missfit.treatments import TREATMENTS

CELLS_A_CHUNK = 2**19
FEWEST_FOR_THREADS = 256


@functools.cache
def native_threads() -> ThreadpoolController:
    """The controller of BLAS and OpenMP threads. It is made once, since finding the libraries is slow."""
    return ThreadpoolController()


@dataclass(frozen=True)
class DecisionModel:
    """From a table's rows to decisions: `members` score them, `blend` gives probabilities, `threshold` decides."""

    schema: Schema
    """The sensors that it reads."""
    labels: Labels
    members: tuple[Member, ...]
    known: KnownPatterns
    blend: Blend
    threshold: float
    costs: Costs
    early_exit: EarlyExit | None

    @property
    def answers_every_row(self) -> bool:
        """Whether every row gets a probability, whatever its gaps."""
        return all(TREATMENTS[member.config.treatment].answers_every_row for member in self.members)

    def __str__(self) -> str:
        if len(self.members) == 1:
            return str(self.members[0].config)
        families = ", ".join(dict.fromkeys(member.config.classifier for member in self.members))
        return f"a blend of {len(self.members)} trials ({families})"

    def proba(self, values: np.ndarray) -> np.ndarray:
        """Rows x classes for encoded `values` (rows x sensors), on the calling thread. NaN where there is no answer."""
        step = max(1, CELLS_A_CHUNK // values.shape[1])
        if len(values) > step:
            return np.concatenate([self.proba(values[start : start + step]) for start in range(0, len(values), step)])
        if not len(values):
            return np.empty((0, len(self.labels.names)))
        novelty = self.known.novelty(np.isnan(values))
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

    def proba_in_parallel(self, values: np.ndarray, n_jobs: int | None = -1) -> np.ndarray:
        """Rows x classes for encoded `values`, as `proba` gives them, on `n_jobs` threads."""
        if len(values) < FEWEST_FOR_THREADS:
            return self.proba(values)
        threads = effective_n_jobs(n_jobs)
        with native_threads().limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(self.proba, np.array_split(values, threads))))

    def answers(self, values: np.ndarray, proba: np.ndarray) -> pd.DataFrame:
        """The `prediction`, `probability` and `missing_sensors` of encoded `values`, given their `proba`.

        The probability is that of the positive class, or with more than two classes, of the predicted one.
        """
        decided = decide(proba, self.threshold)
        return pd.DataFrame(
            {
                "prediction": self.labels.values[decided],
                "probability": proba[:, 1] if self.labels.binary else proba[np.arange(len(proba)), decided],
                "missing_sensors": np.isnan(values).sum(axis=1),
            }
        )

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The `answers` for the raw rows of `frame`, under its index. An absent column counts as a dead sensor."""
        values = self.schema.encode(frame)
        return self.answers(values, self.proba_in_parallel(values)).set_axis(frame.index)
