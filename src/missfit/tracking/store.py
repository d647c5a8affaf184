"""Opening the tracking store, and putting its failures into words."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.utils.uri import is_local_uri
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from missfit.errors import InputError, ServiceError

DRIVER_PACKAGES = {
    "MySQLdb": "mysqlclient",
    "azure": "azure-storage-blob azure-identity",
    "botocore": "boto3",
    "google": "google-cloud-storage",
}
"""What to install for a module, where the two names differ."""


def without_passwords(text: str) -> str:
    return re.sub(r"(://[^:/@\s]+):\S*@", r"\1:***@", text)


def tracking_uri() -> str:
    return without_passwords(mlflow.get_tracking_uri())


def _is_database(uri: str) -> bool:
    return re.split("[+:]", uri)[0] in ("postgres", *DATABASE_ENGINES)


def is_local() -> bool:
    """Whether this process writes to the store itself, and not through a tracking server."""
    uri = mlflow.get_tracking_uri()
    return _is_database(uri) or is_local_uri(uri)


def database_url(url: str) -> str:
    """`url`, with the driver of the extra `postgres` where it names none. Raises InputError if it cannot be opened."""
    url = re.sub("^postgres(?=[+:])", "postgresql", url)
    if importlib.util.find_spec("psycopg2"):  # SQLAlchemy's own default is another driver
        url = re.sub("^postgresql:", "postgresql+psycopg2:", url)
    try:
        make_url(url).get_dialect().import_dbapi()
    except (ArgumentError, ValueError):
        examples = "sqlite:///FILE or postgresql://USER@HOST/DATABASE"
        raise InputError(f"'{without_passwords(url)}' is not a database URL such as {examples}.") from None
    except ImportError as error:
        ours = url.startswith(("postgresql:", "postgresql+psycopg2:"))
        advice = 'In the checkout, run: pip install ".[postgres]"' if ours else f"Run: pip install {package_of(error)}"
        raise InputError(f"The database {without_passwords(url)} needs a driver that is missing. {advice}") from None
    return url


def package_of(error: ImportError) -> str:
    """The package that provides the driver which could not be imported."""
    module = str(error.name).partition(".")[0]
    return DRIVER_PACKAGES.get(module, module)


def database_file() -> Path | None:
    uri = mlflow.get_tracking_uri()
    return Path(uri.removeprefix("sqlite:///").partition("?")[0]).absolute() if uri.startswith("sqlite:///") else None


@contextlib.contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        reason = without_passwords(" ".join(str(error).split()))
        if "disk is full" in reason or "No space left" in reason:
            raise ServiceError(
                f"The disk that holds {tracking_uri()} is full. Free some space and run this again."
            ) from None
        if "Max retries exceeded" in reason:
            reason = "the server does not answer. Start it, or correct MLFLOW_TRACKING_URI"
        raise ServiceError(f"The MLflow store at {tracking_uri()} cannot be used: {reason[:400]}") from None


def require_store() -> None:
    """For commands that only read: in the wrong folder, MLflow would create an empty store and find nothing."""
    if (path := database_file()) and not path.exists():
        raise InputError(
            f"There is no MLflow store at {path}. Run this in the store's folder, or set MLFLOW_TRACKING_URI."
        )


def connect() -> MlflowClient:
    path = database_file()
    if path is None:
        return MlflowClient()
    # Two processes that create one database at once break each other's migration.
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        client = MlflowClient()
        client.search_registered_models(max_results=1)
    return client


def find_experiment(client: MlflowClient, name: str | None) -> str:
    """Under `mlflow run`, the prepared run's; else the one named, here or in the environment; else the default."""
    if prepared := os.environ.get("MLFLOW_RUN_ID"):
        return str(client.get_run(prepared).info.experiment_id)
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name:
        return os.environ.get("MLFLOW_EXPERIMENT_ID", "0")
    if client.get_experiment_by_name(name) is None:
        with contextlib.suppress(MlflowException):  # another run may have just created it
            client.create_experiment(name)
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment '{name}' is deleted or cannot be created. Choose another name.")
    return str(experiment.experiment_id)
