"""A model on disk: a folder with `format.json`, which gives the format's number, and one archive in that format."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from missfit import __version__
from missfit.data.files import atomically, read_json, write_json
from missfit.errors import InputError
from missfit.models import format_1, manifest
from missfit.models.baseline import Baseline
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel

FORMAT = 2
"""`kinds` says which changes need a new number, and with it a migration."""
HEADER = "format.json"
ARCHIVE = "model.zip"
_READERS = {1: ("model.skops", format_1.read), FORMAT: (ARCHIVE, manifest.read)}
_DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError)
"""What zipfile, JSON, NumPy, XGBoost and the parts' constructors raise on bytes that missfit did not write."""


@dataclass(frozen=True)
class ModelBundle:
    """A model, with what `monitor` compares new rows against."""

    model: DecisionModel | LogModel
    baseline: Baseline


def save(bundle: ModelBundle, folder: Path) -> None:
    """Write `bundle` to `folder` in the current format. A part that cannot be stored is an InputError."""
    with atomically(folder / ARCHIVE) as part, ZipFile(part, "w") as archive:
        manifest.write({"model": bundle.model, "baseline": bundle.baseline}, archive)
    write_json({"format": FORMAT, "missfit": __version__, "model": str(bundle.model)}, folder / HEADER)


def _read(folder: Path) -> ModelBundle:
    header = read_json(folder / HEADER)
    if header["format"] > FORMAT:
        raise InputError(
            f"This model has format {header['format']}, from missfit {header['missfit']}. Upgrade missfit."
        )
    name, read = _READERS[header["format"]]
    with ZipFile(folder / name) as archive:
        return ModelBundle(**read(archive))


def load(folder: Path) -> ModelBundle:
    """The model in `folder`, of any released format. Files that are damaged, or not missfit's, are an InputError."""
    if not (folder / HEADER).is_file():
        raise InputError(f"This is not a missfit model: it has no {HEADER}.")
    try:
        return _read(folder)
    except InputError:
        raise
    except _DAMAGE as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(f"The model's files are damaged ({reason}). Restore them, or train it again.") from None
