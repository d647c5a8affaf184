"""A model on disk: skops, which unlike pickle builds only the types listed here, beside a format version."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from missfit import __version__
from missfit.data.files import read_json, write_json
from missfit.errors import InputError, listed
from missfit.models.baseline import Baseline
from missfit.models.decision import DecisionModel

FORMAT = 1
"""The names and attributes of the stored classes are the format. Changing one needs a new number and a migration."""
_OWN_TYPES = ("missfit.models.", "missfit.treatments.", "missfit.data.", "missfit.metrics.", "missfit.missingness.")
_OTHER_TYPES = {"numpy.dtype", "collections.OrderedDict"}


@dataclass(frozen=True)
class Saved:
    model: DecisionModel
    baseline: Baseline


def save(saved: Saved, folder: Path) -> None:
    import skops.io

    folder.mkdir(parents=True, exist_ok=True)
    skops.io.dump(saved, folder / "model.skops", compression=8, compresslevel=1)
    write_json({"format": FORMAT, "missfit": __version__, "model": str(saved.model)}, folder / "format.json")


def _trusted(name: str) -> bool:
    return name in _OTHER_TYPES or (name.startswith(_OWN_TYPES) and name.rpartition(".")[2][0].isupper())


def load(folder: Path) -> Saved:
    import skops.io

    if not (folder / "format.json").is_file():
        raise InputError("This is not a missfit model: it has no format.json.")
    header = read_json(folder / "format.json")
    if header["format"] > FORMAT:
        raise InputError(
            f"This model has format {header['format']}, from missfit {header['missfit']}. Upgrade missfit."
        )
    types = skops.io.get_untrusted_types(file=folder / "model.skops")
    if foreign := [name for name in types if not _trusted(name)]:
        raise InputError(f"This model holds types that missfit does not store, so it is not loaded: {listed(foreign)}.")
    return skops.io.load(folder / "model.skops", trusted=types)
