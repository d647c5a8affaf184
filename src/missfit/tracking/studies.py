"""The database that holds the Optuna studies."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from missfit.errors import ServiceError
from missfit.tracking.runs import Run, Tracker
from missfit.tracking.store import database_file, database_url

if TYPE_CHECKING:
    from optuna.storages import RDBStorage

FILE = "optuna.db"


def storage_url(storage: str | None) -> str:
    """The studies' database URL: `storage`, if it is given.

    Else it names a file beside the MLflow store's, or in the working folder if that store is no file.
    """
    if storage:
        return database_url(storage)
    beside = database_file()
    path = beside.with_name(FILE) if beside else Path(FILE).absolute()
    return URL.create("sqlite", database=str(path)).render_as_string()


def open_storage(url: str, tracker: Tracker, run: Run) -> RDBStorage:
    """Optuna's storage at `url`. Raises ServiceError if it cannot be used.

    Two runs that create the tables at once would break each other, so `run` waits for its turn.
    """
    from optuna.storages import RDBStorage

    try:
        with tracker.turn(run, "the Optuna database"):
            return RDBStorage(url)
    except (SQLAlchemyError, RuntimeError) as error:
        raise ServiceError(f"The Optuna storage {url} cannot be used: {str(error).splitlines()[0]}") from None
