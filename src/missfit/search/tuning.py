"""The Optuna study. It is the record of the search: a run that finds trials in it goes on from them."""

import contextlib
import functools
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from missfit.search.batches import Batches, BatchPruner, BatchSampler
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.evaluator import Evaluator
from missfit.search.space import Space, closest_to
from missfit.settings import SearchSettings

log = logging.getLogger(__name__)
TRIALS = 14
LARGE_TABLE_SAMPLED = 2
"""A large table gets its starts, and so many trials more. On training rows, further ones added nothing to the blend."""
LARGE_TABLE = 200_000
"""In cells."""
EARLY_STEP = 0
"""The step at which a trial reports its objective on the early folds."""
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(frozen=True)
class StudyPlace:
    """Where a study is kept. One name must always mean the same rows, settings and code."""

    storage: optuna.storages.BaseStorage = field(default_factory=optuna.storages.InMemoryStorage)
    name: str = "missfit"


def default_trials(space: Space) -> int:
    """How many trials to run in this space, unless the settings say: fewer on a large table."""
    return TRIALS if space.rows * space.width <= LARGE_TABLE else len(space.starts()) + LARGE_TABLE_SAMPLED


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggest(trial: optuna.Trial, name: str, values: BaseDistribution) -> Any:
    if isinstance(values, CategoricalDistribution):
        return trial.suggest_categorical(name, values.choices)
    if isinstance(values, IntDistribution):
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    assert isinstance(values, FloatDistribution)
    return trial.suggest_float(name, values.low, values.high, log=values.log)


class Tuning:
    """Runs the trials of the study at `place` through `evaluator`, batch by batch, and keeps them in `store`."""

    def __init__(self, space: Space, evaluator: Evaluator, store: CandidateStore, place: StudyPlace) -> None:
        self._space = space
        self._evaluator = evaluator
        self._store = store
        self._place = place
        self._batches = Batches(space.starts())
        self._open: dict[str, optuna.Trial] = {}
        """The trials that the study has yet to be told of, by name."""
        with _quietly():
            self.study = optuna.create_study(
                storage=place.storage,
                study_name=place.name,
                direction="minimize",
                sampler=BatchSampler(self._batches, space.settings.seed),
                pruner=BatchPruner(self._batches),
                load_if_exists=True,
            )

    def _stored(self, told: FrozenTrial) -> Candidate:
        """A trial that an earlier run finished. A complete one waits, since the store has its scores."""
        name = f"trial {told.number}"
        config = self._space.config(closest_to(told.params))
        if told.state == TrialState.COMPLETE:
            return Candidate(name, config)
        metrics = {"fit_seconds": told.user_attrs.get("fit_seconds", 0.0)}
        if told.state == TrialState.PRUNED:
            metrics["early_objective"] = told.intermediate_values[EARLY_STEP]
            return Candidate(name, config, "pruned", metrics)
        return Candidate(name, config, "failed", metrics, error=told.user_attrs.get("error", ""))

    def _ask(self, number: int) -> Candidate:
        stored = self.study.get_trials(deepcopy=False)
        if number >= len(stored) or stored[number].state == TrialState.WAITING:
            asked = self.study.ask()
        elif stored[number].state.is_finished():
            return self._stored(stored[number])
        else:  # left running by a crash: it keeps the parameters that it has
            storage = self._place.storage
            study_id = storage.get_study_id_from_name(self._place.name)
            asked = optuna.Trial(self.study, storage.get_trial_id_from_study_id_trial_number(study_id, number))
        trial = Candidate(f"trial {number}", self._space.config(functools.partial(_suggest, asked)))
        self._open[trial.name] = asked
        return trial

    def _report(self, asked: optuna.Trial, early_loss: float) -> None:
        if EARLY_STEP not in self.study.get_trials(deepcopy=False)[asked.number].intermediate_values:
            asked.report(early_loss, EARLY_STEP)

    def _hopeless(self, trial: Candidate, early_loss: float) -> bool:
        if trial.name not in self._open:
            return False
        self._report(self._open[trial.name], early_loss)
        return self._open[trial.name].should_prune()

    def _tell(self, trial: Candidate, reported: bool) -> None:
        asked = self._open.pop(trial.name)
        if trial.state == "complete" and self._evaluator.early_folds and not reported:
            self._report(asked, self._evaluator.early_loss(trial))
        facts = {"pipeline": str(trial.config), "fit_seconds": trial.metrics["fit_seconds"]}
        for name, value in (facts | {"mlflow_run_id": trial.run_id, "error": trial.error}).items():
            if value:
                asked.set_user_attr(name, value)
        self.study.tell(asked, trial.loss if trial.state == "complete" else None, STATES[trial.state])

    def run(self, settings: SearchSettings) -> list[Candidate]:
        """The study's first `trials` trials, finished. After the timeout, no batch with new ones begins."""
        began, total = time.monotonic(), settings.trials or default_trials(self._space)
        finished: list[Candidate] = []
        with _quietly():
            while len(finished) < total:
                numbers = range(len(finished), min(self._batches.around(len(finished)).stop, total))
                late = settings.timeout and time.monotonic() - began > settings.timeout
                new = numbers.stop > len(self.study.get_trials(deepcopy=False))
                if late and new and any(trial.state == "complete" for trial in finished):
                    log.info("  The timeout ended the search after %d trials.", len(finished))
                    break
                prunes = numbers.start >= len(self._batches.starts)
                batch = [self._ask(number) for number in numbers]
                for trial in self._evaluator.run(batch, self._store, self._hopeless if prunes else None):
                    if trial.name in self._open:
                        self._tell(trial, reported=prunes)
                    finished.append(trial)
                    trial.announce(f"{len(finished):2}/{total}", self._evaluator.calibrator.objective.name)
        return finished
