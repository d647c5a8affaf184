"""Pointing a SQLite store at its own files, once its folder has been renamed, moved or copied.

MLflow records where artifacts lie as absolute paths. Left alone, a copy would write into the original, and
`mlflow gc` in the copy would delete from it. MLflow has no call that changes them, so this edits its tables.
"""

import contextlib
import logging
import os
import shutil
import sqlite3
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlparse

from mlflow.utils.file_utils import local_file_uri_to_path

log = logging.getLogger(__name__)
ARTIFACTS = "mlruns"
BUSY_SECONDS = 60
LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class _Experiment:
    id: int
    created: int
    location: str
    contents: list[str]
    """The folders of its runs and models, relative to its own."""
    used: bool
    """Whether a run has ended in it. Until then, its folder may be one that is yet to be made."""

    @property
    def folder(self) -> Path:
        return Path(local_file_uri_to_path(self.location))

    def missing_from(self, folder: Path, source: Path) -> list[str]:
        """Its runs and models that `source` holds and `folder` lacks."""
        return [name for name in self.contents if os.path.exists(source / name) and not os.path.exists(folder / name)]


def opened(database: Path) -> contextlib.closing[sqlite3.Connection]:
    """A connection to `database` that waits for other writers, and is closed after the block."""
    return contextlib.closing(sqlite3.connect(database, timeout=BUSY_SECONDS))


def location_of(folder: Path) -> str:
    """`folder` as MLflow must be given it. It decodes `%20` even in a plain path, and takes `C:` for a scheme."""
    plain = folder.as_posix()
    return plain if plain.startswith("/") and not set(plain) & set("%?#:\\") else folder.as_uri()


def _experiments(connection: sqlite3.Connection) -> list[_Experiment]:
    """Those whose artifacts lie in a folder."""
    contents = (
        "select run_uuid from runs where experiment_id = :id "
        "union all select 'models/' || model_id from logged_models where experiment_id = :id"
    )
    experiments = (
        "select experiment_id, creation_time, artifact_location, "
        "experiment_id in (select experiment_id from runs where status != 'RUNNING') from experiments"
    )
    found = []
    for number, created, location, used in connection.execute(experiments).fetchall():
        if location and urlparse(location).scheme in ("", "file"):
            names = [name for (name,) in connection.execute(contents, {"id": number})]
            found.append(_Experiment(number, created, location, names, bool(used)))
    return found


def _is_original(other: Path, database: Path, experiment: _Experiment) -> bool:
    """Whether `other` is a second database that keeps this very experiment in the same place."""
    if not os.path.isfile(other) or other.samefile(database):
        return False
    query = "select 1 from experiments where experiment_id = ? and creation_time is ? and artifact_location = ?"
    with contextlib.suppress(sqlite3.DatabaseError), opened(other) as connection:  # it may be any kind of file
        return bool(connection.execute(query, (experiment.id, experiment.created, experiment.location)).fetchone())
    return False


def _new_folder(experiment: _Experiment, database: Path) -> Path | None:
    """Where the experiment's files belong, if that is not where the store says.

    Only evidence of a move counts, since artifacts may have been put far from the database on purpose.
    """
    old = experiment.folder
    beside = database.parent / ARTIFACTS / str(experiment.id)
    if os.path.realpath(old) == os.path.realpath(beside):
        return None
    if experiment.location.removeprefix("file://") == beside.as_posix():  # never moved, but its `%` was decoded
        return beside
    # MLflow puts artifacts in the working folder, which need not be the database's.
    for root in (database.parent, Path.cwd()):
        for old_root in old.parents:
            new = root / old.relative_to(old_root)
            if os.path.realpath(new) == os.path.realpath(old):
                continue
            moved = os.path.isdir(new) and experiment.missing_from(old, source=new)
            inside = database.is_relative_to(root) and (root == database.parent or os.path.isdir(new))
            if moved or (inside and _is_original(old_root / database.relative_to(root), database, experiment)):
                return new
    moved_without_files = old.parts[-2:] == beside.parts[-2:] and not os.path.exists(old.parents[1])
    return beside if moved_without_files and experiment.used else None


def _bring_along(experiment: _Experiment, new: Path) -> None:
    """Copy the runs and models that lie only in the old place, each whole or not at all."""
    for name in experiment.missing_from(new, source=experiment.folder):
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=new) as aside:
            Path(shutil.copytree(experiment.folder / name, Path(aside, "copy"))).rename(new / name)


def relocate(database: Path) -> None:
    """Make the store in the file `database` use the files that came with it. The old place is only ever read."""
    with opened(database) as connection:
        for experiment in _experiments(connection):
            new = _new_folder(experiment, database)
            if new is None:
                continue
            _bring_along(experiment, new)
            places = {"old": experiment.location.rstrip("/"), "new": location_of(new)}
            with connection:
                for table, column in LOCATION_COLUMNS:
                    connection.execute(
                        f"update {table} set {column} = :new || substr({column}, length(:old) + 1) "
                        f"where substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        places,
                    )
            if experiment.contents:
                log.info("The store has moved: it takes its files from %s, no longer from %s.", new, experiment.folder)
