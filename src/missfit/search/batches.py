"""A sampler and a pruner under which a trial depends on its number and on earlier batches alone.

Optuna's own look at whatever has finished, which depends on the workers' speed and on where a run was stopped. These
hand them a view of the study that does not, so the same seed always gives the same trials.
"""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from missfit.models.config import PipelineConfig
from missfit.search.space import closest_to, wishes_for

BATCH = 4
RANDOM_TRIALS = 6
"""TPE draws at random until this many trials have finished."""


@dataclass(frozen=True)
class Batches:
    """The first trials are fixed pipelines, the starts. Those after them form batches of their own."""

    starts: Sequence[PipelineConfig]

    def around(self, number: int) -> range:
        """The numbers of the batch that holds the trial `number`."""
        count = len(self.starts)
        if number < count:
            first = number - number % BATCH
            return range(first, min(first + BATCH, count))
        first = number - (number - count) % BATCH
        return range(first, first + BATCH)

    def view(self, study: optuna.Study, number: int) -> optuna.Study:
        """The study as the trial `number` may see it: earlier batches finished, and its own batch still running."""
        first, trials = self.around(number).start, study.get_trials(deepcopy=False)
        view = optuna.create_study(direction="minimize")
        view.add_trials(trials[:first])
        for each in trials[first:number]:
            view.add_trial(
                optuna.create_trial(state=TrialState.RUNNING, params=each.params, distributions=each.distributions)
            )
        return view


class BatchSampler(optuna.samplers.BaseSampler):
    """The starts, and then TPE, seeded anew for each trial and parameter."""

    def __init__(self, batches: Batches, seed: int) -> None:
        self._batches, self._seed = batches, seed
        self._views: dict[int, optuna.Study] = {}

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Nothing: every parameter is sampled on its own."""
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Nothing, as there is no relative space."""
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """The value of one parameter of `trial`: its start's, or TPE's draw from `param_distribution`."""
        if trial.number < len(self._batches.starts):
            return closest_to(wishes_for(self._batches.starts[trial.number]))(param_name, param_distribution)
        if trial.number not in self._views:
            self._views = {trial.number: self._batches.view(study, trial.number)}
        seed = np.random.SeedSequence([self._seed, trial.number, zlib.crc32(param_name.encode())]).generate_state(1)[0]
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(seed=int(seed), n_startup_trials=RANDOM_TRIALS, multivariate=False)
        return sampler.sample_independent(self._views[trial.number], trial, param_name, param_distribution)


class BatchPruner(optuna.pruners.BasePruner):
    """Optuna's median pruner. It spares the starts, which are there for the blend."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        """Whether `trial` has reported a loss above the median of the earlier batches' complete trials."""
        if trial.number < len(self._batches.starts):
            return False
        return optuna.pruners.MedianPruner(n_startup_trials=1).prune(self._batches.view(study, trial.number), trial)
