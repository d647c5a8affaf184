"""Opening the tracking store, and putting its failures into words."""

import contextlib
import importlib.util
import logging
import os
import re
import shlex
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.utils.file_utils import path_to_local_sqlite_uri
from mlflow.utils.uri import is_local_uri
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from missfit.errors import InputError, ServiceError
from missfit.redaction import with_escaped_password, without_passwords
from missfit.tracking.relocation import ARTIFACTS, location_of, opened, relocate

log = logging.getLogger(__name__)
DEFAULT_EXPERIMENT_ID = "0"
SPARE_EXPERIMENT = "missfit"
"""Takes the runs when MLflow's Default is deleted. To restore that would bring back every run in it."""
REASON_LENGTH = 400
ARTIFACT_DRIVERS = {
    "azure": "azure-storage-blob azure-storage-file-datalake azure-identity",
    "boto3": "boto3",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "paramiko": "pysftp",
    "pysftp": "pysftp",
}
"""The modules that MLflow imports for remote artifacts, and what to install for each."""
DATABASE_DRIVERS = {"MySQLdb": "mysqlclient", "mysql": "mysql-connector-python"}
"""What to install for a driver's module, where the two names differ."""


def tracking_uri() -> str:
    """The store's URI, fit to be shown."""
    return without_passwords(mlflow.get_tracking_uri())


def _is_database(uri: str) -> bool:
    return re.split("[+:]", uri)[0] in ("postgres", *DATABASE_ENGINES)


def is_local() -> bool:
    """Whether this process writes to the store itself, and not through a tracking server."""
    uri = mlflow.get_tracking_uri()
    return _is_database(uri) or is_local_uri(uri)


def _missing_module(error: ImportError) -> str:
    return str(error.name).partition(".")[0]


def database_url(url: str) -> str:
    """`url`, with the driver of the extra `postgres` where it names none. Raises InputError if it cannot be opened."""
    if not url.startswith("sqlite"):
        url = with_escaped_password(re.sub("^postgres(?=[+:])", "postgresql", url))
    if importlib.util.find_spec("psycopg2"):  # SQLAlchemy's own default is another driver
        url = re.sub("^postgresql:", "postgresql+psycopg2:", url)
    shown = without_passwords(url)
    try:
        make_url(url).get_dialect().import_dbapi()
    except (ArgumentError, ValueError):
        examples = "sqlite:///FILE or postgresql://USER@HOST/DATABASE"
        raise InputError(f"'{shown}' is not a database URL such as {examples}.") from None
    except ImportError as error:
        module = _missing_module(error)
        advice = f"Run: pip install {DATABASE_DRIVERS.get(module, module)}"
        if url.startswith(("postgresql:", "postgresql+psycopg2:")):
            advice = 'In the checkout, run: pip install ".[postgres]"'
        raise InputError(f"The database {shown} needs a driver that is missing. {advice}") from None
    return url


def database_file() -> Path | None:
    """The store's file, if it is a SQLite database."""
    uri = mlflow.get_tracking_uri()
    name = make_url(database_url(uri)).database if uri.startswith("sqlite") else None
    return Path(os.path.abspath(name)) if name and name != ":memory:" else None


def reason_of(error: BaseException) -> str:
    """The message of a library's `error`, on one short line and without passwords."""
    return " ".join(without_passwords(str(error)).split())[:REASON_LENGTH]


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__


@contextlib.contextmanager
def explaining_failures() -> Iterator[None]:
    """Turn a failure of the store into one message."""
    try:
        yield
    except ImportError as error:
        if package := ARTIFACT_DRIVERS.get(_missing_module(error)):
            raise InputError(
                f"The artifacts of {tracking_uri()} need a driver that is missing. Run: pip install {package}"
            ) from None
        raise
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        # SQLAlchemy's own clean-up may fail in its turn, and so hide what happened first.
        causes = list(_with_causes(error))
        if any(isinstance(cause, KeyboardInterrupt) for cause in causes):
            raise KeyboardInterrupt from None
        reason = reason_of(error)
        if any("disk is full" in str(cause) or "No space left" in str(cause) for cause in causes):
            raise ServiceError(
                f"The disk that holds {tracking_uri()} is full. Free some space and run this again."
            ) from None
        if refusals := re.search(r"too many (\d+) error responses", str(error)):
            reason = f"the server keeps answering with status {refusals[1]}. Run this again later"
        elif "Max retries exceeded" in str(error):
            reason = "the server does not answer. Start it, or correct MLFLOW_TRACKING_URI"
        raise ServiceError(f"The MLflow store at {tracking_uri()} cannot be used: {reason}") from None


def require_store() -> None:
    """`connect`, for commands that only read: in the wrong folder, it would create an empty store and find nothing."""
    if (path := database_file()) and not path.exists():
        raise InputError(
            f"There is no MLflow store at {path}. Run this in the store's folder, or set MLFLOW_TRACKING_URI."
        )
    connect()


def _is_unbuilt(path: Path) -> bool:
    """Whether the file is absent, empty, or MLflow's tables half made. A whole store holds at least one experiment."""
    if not path.exists():
        return True
    with opened(path) as connection:
        tables = {name for (name,) in connection.execute("select name from sqlite_master where type = 'table'")}
        if tables and not tables & {"experiments", "runs"}:  # not MLflow's
            return False
        filled_by_migrations = {"alembic_version", "workspaces"}
        return not any(
            connection.execute(f'select 1 from "{table}"').fetchone() for table in tables - filled_by_migrations
        )


def _build(path: Path) -> None:
    """Create the store aside, since MLflow's migrations cannot go on from the middle, and put it in place at once."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore  # slow, and of no use with a server

    with tempfile.TemporaryDirectory(prefix="missfit-", ignore_cleanup_errors=True) as scratch:
        aside = Path(scratch, "mlflow.db")
        SqlAlchemyStore(path_to_local_sqlite_uri(aside), location_of(Path.cwd() / ARTIFACTS)).engine.dispose()
        # One transaction, which unlike a rename also holds for a process that has the file open.
        with opened(aside) as built, opened(path) as target:
            built.backup(target)


def _client() -> MlflowClient:
    from alembic.util import CommandError  # slow, and MLflow loads it at this point anyway

    try:
        return MlflowClient()
    except (MlflowException, CommandError) as error:
        if isinstance(error, MlflowException) and "mlflow db upgrade" not in error.message:
            raise
        raise ServiceError(
            f"The store was made by another MLflow than this one, {mlflow.__version__}. If by a newer one, upgrade "
            f"MLflow. If by an older one, back the store up and run: mlflow db upgrade {shlex.quote(tracking_uri())}"
        ) from None


def connect() -> MlflowClient:
    """A client of the store. A SQLite one is created if there is none, and follows its folder if that has moved."""
    # In the environment, since MLflow's own functions look there whatever client we hold.
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        if _is_database(uri := os.environ.get(variable, "")):
            os.environ[variable] = database_url(uri)
        elif uri.startswith("http"):
            os.environ[variable] = with_escaped_password(uri)
    path = database_file()
    if path is None or (path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))):
        return _client()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Two processes that create one database at once break each other's migration.
    with FileLock(f"{path}.lock"):
        if _is_unbuilt(path):
            _build(path)
        client = _client()
        client.search_registered_models(max_results=1)
        relocate(path)
    return client


def redact_params(run_id: str, params: Mapping[str, str]) -> None:
    """Take passwords out of the parameters that `mlflow run` logged as they were typed. MLflow's API cannot."""
    changed = {name: shown for name, value in params.items() if (shown := without_passwords(value)) != value}
    if not changed:
        return
    path = database_file()
    if path is None:
        log.info("`mlflow run` has stored the password in -P %s. Change it, and use ~/.pgpass.", ", ".join(changed))
        return
    with opened(path) as connection, connection:
        connection.execute("pragma secure_delete = on")
        connection.executemany(
            "update params set value = ? where run_uuid = ? and key = ?",
            [(shown, run_id, name) for name, shown in changed.items()],
        )


def find_experiment(client: MlflowClient, name: str | None) -> str:
    """The id of the experiment to log to, which is created if need be.

    Under `mlflow run` it is the prepared run's; else the one with this `name`, or named in the environment; else the
    default.
    """
    if prepared := os.environ.get("MLFLOW_RUN_ID"):
        return str(client.get_run(prepared).info.experiment_id)
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name:
        unnamed = client.get_experiment(os.environ.get("MLFLOW_EXPERIMENT_ID", DEFAULT_EXPERIMENT_ID))
        if unnamed.lifecycle_stage == "active":
            return str(unnamed.experiment_id)
        name = unnamed.name
        if unnamed.experiment_id == DEFAULT_EXPERIMENT_ID:
            log.info("The experiment '%s' is deleted, so this run goes to '%s'.", name, SPARE_EXPERIMENT)
            name = SPARE_EXPERIMENT
    if client.get_experiment_by_name(name) is None:
        with contextlib.suppress(MlflowException):  # another run may have just created it
            client.create_experiment(name)
        connect()  # the new experiment's folder may need a spelling that MLflow reads back right
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment '{name}' is deleted or cannot be created. Name another with --experiment.")
    return str(experiment.experiment_id)
