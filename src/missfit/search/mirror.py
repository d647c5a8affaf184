"""A copy of the study in the team's Optuna storage, for its dashboard and its API."""

from __future__ import annotations

from collections.abc import Callable

import optuna
from optuna.trial import FrozenTrial
from sqlalchemy.exc import SQLAlchemyError

from missfit.errors import ServiceError


def mirror(storage: str | None, name: str) -> Callable[[FrozenTrial], None]:
    """Only finished trials are written, each once, so a crash leaves none running."""
    if not storage:
        return lambda trial: None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(storage=storage, study_name=name, direction="minimize", load_if_exists=True)
    except (SQLAlchemyError, ImportError) as error:
        raise ServiceError(f"The Optuna storage cannot be used: {str(error).splitlines()[0]}") from None
    stored = len(study.trials)
    return lambda trial: study.add_trial(trial) if trial.number >= stored else None
