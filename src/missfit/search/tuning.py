"""The Optuna study.

Trials are asked and told in fixed batches, each seeded by its number and pruned against finished batches only. So
the study is a function of its history: a resumed run replays the journal and arrives at the same trials.
"""

from __future__ import annotations

import logging
import time
import warnings
from collections.abc import Callable

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from missfit.search.space import Point, Space
from missfit.search.trials import Journal, Trial, Validation, announce
from missfit.settings import SearchSettings

log = logging.getLogger(__name__)
BATCH = 4


def default_trials(space: Space) -> int:
    cells = space.rows * space.width
    return 24 if cells <= 200_000 else 16


def _ask(study: optuna.Study, space: Space, lowest_cutoff: float, seed: int) -> tuple[optuna.Trial, Trial]:
    number = len(
        study.get_trials(deepcopy=False, states=[state for state in TrialState if state != TrialState.WAITING])
    )
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    # Optuna warns of experimental options, and of a grid cutoff below the searched range.
    with warnings.catch_warnings(action="ignore"):
        study.sampler = optuna.samplers.TPESampler(seed=own_seed, n_startup_trials=6, multivariate=False)
        asked = study.ask()
        return asked, Trial(f"trial {number}", space.recipe(space.suggest(asked, lowest_cutoff)))


def _tell(study: optuna.Study, asked: optuna.Trial, trial: Trial) -> FrozenTrial:
    if trial.state == "complete":
        return study.tell(asked, trial.loss)
    if trial.state == "pruned":
        asked.report(trial.metrics["early_objective"], 0)
    return study.tell(asked, state=TrialState.PRUNED if trial.state == "pruned" else TrialState.FAIL)


def run_study(
    validation: Validation,
    space: Space,
    settings: SearchSettings,
    first: list[Point],
    journal: Journal,
    told: Callable[[FrozenTrial], None],
) -> list[Trial]:
    """`first` and the space's own starts are never pruned. After the timeout, no further batch begins."""
    began, total = time.monotonic(), settings.trials or default_trials(space)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="minimize")
    optuna.logging.set_verbosity(verbosity)
    starts = list({repr(space.recipe(point)): point for point in [*first, *space.starts()]}.values())[:total]
    for point in starts:
        study.enqueue_trial(point)
    lowest_cutoff = space.lowest_cutoff()
    finished: list[Trial] = []
    early: dict[str, float] = {}
    while len(finished) < total:
        complete = [trial for trial in finished if trial.state == "complete"]
        if complete and settings.timeout and time.monotonic() - began > settings.timeout:
            log.info("  The timeout ended the search after %d trials.", len(finished))
            break
        starting = len(finished) < len(starts)
        bar = None
        if complete and not starting and len(validation.judge.bench.folds) > 1:
            early |= {trial.name: validation.early_loss(trial) for trial in complete if trial.name not in early}
            bar = float(np.median(list(early.values())))
        size = min(BATCH, (len(starts) if starting else total) - len(finished))
        batch = [_ask(study, space, lowest_cutoff, settings.seed) for _ in range(size)]
        for (asked, _), trial in zip(batch, validation.run([trial for _, trial in batch], journal, bar), strict=True):
            told(_tell(study, asked, trial))
            finished.append(trial)
            announce(trial, f"{len(finished):2}/{total}", validation.judge.objective.name)
    return finished
