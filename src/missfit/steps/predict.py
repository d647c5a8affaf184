"""The `predict` command. Most of its time on a small file goes to loading libraries, so it loads two sets at once."""

import os
import tempfile
from pathlib import Path
from typing import Any

from missfit.errors import InputError
from missfit.settings import PredictSettings
from missfit.startup import in_background, quick_imports

UNWRITTEN_SUFFIXES = (".xlsx", ".zip", ".json", ".arff")


def _fetch(model_uri: str, scratch: str) -> tuple[Path, Path | None]:
    """The folder of the stored model, and the file of the MLflow store, if it is one."""
    with quick_imports():
        from missfit.tracking.fetching import STORED, model_folder
        from missfit.tracking.store import database_file, explaining_failures

        with explaining_failures():
            return model_folder(model_uri, scratch) / STORED, database_file()


def _out_file(settings: PredictSettings) -> Path:
    if not settings.out:
        raise InputError("Name the file to write with --out.")
    out = Path(settings.out).absolute()
    if out.is_dir():
        raise InputError(f"--out must name a new file, and {out} is a folder.")
    if out.suffix.lower() in UNWRITTEN_SUFFIXES:
        raise InputError(f"Predictions are written as .csv, .csv.gz or .parquet, not as {out.suffix}.")
    return out


def predict(model_uri: str, file: str, **options: Any) -> int:
    """Score `file` with the model at `model_uri`, and write the answers where `options` say.

    Returns the exit status of `score_file`.
    """
    settings = PredictSettings.checked(options)
    out = _out_file(settings)
    with tempfile.TemporaryDirectory() as scratch, in_background(lambda: _fetch(model_uri, scratch)) as fetched:
        with quick_imports():
            from missfit.steps.outputs import protect
            from missfit.steps.scoring import score_file
        stored, database = fetched()
        model_files = Path(model_uri).rglob("*") if os.path.isdir(model_uri) else ()
        protect([file, settings.events, database, *model_files], [out])
        return score_file(stored, file, settings, out)
