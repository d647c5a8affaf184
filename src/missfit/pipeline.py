"""From a pipeline file and command-line options to settings."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from missfit.errors import InputError, listed
from missfit.settings import Settings

# A wheel carries the named pipelines inside the package; a checkout has them at its top level.
_PACKAGE = Path(__file__).parent
NAMED = _PACKAGE / "pipelines" if (_PACKAGE / "pipelines").is_dir() else _PACKAGE.parents[1] / "pipelines"


def _located(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    def locate(path: Any) -> str:
        return str((folder / Path(str(path)).expanduser()).absolute())

    found: dict[str, Any] = {key: locate(values[key]) for key in ("train", "test", "out") if values.get(key)}
    if data := values.get("data"):
        found["data"] = [locate(path) for path in (data if isinstance(data, list) else [data])]
    return values | found


def read_pipeline(pipeline: str) -> dict[str, Any]:
    """A pipeline's values. Its relative paths start from its own folder."""
    path = Path(pipeline) if Path(pipeline).is_file() else NAMED / f"{pipeline.removesuffix('.yaml')}.yaml"
    if not path.is_file():
        names = listed(sorted(file.stem for file in NAMED.glob("*.yaml")))
        raise InputError(f"The pipeline '{pipeline}' is neither a file nor one of: {names}.")
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path.name} must hold settings as `key: value` lines. A table goes after --train.")
    return _located({str(key).replace("-", "_"): value for key, value in values.items()}, path.parent)


def resolve(pipeline: str | None, options: dict[str, Any], earlier: dict[str, Any] | None = None) -> Settings:
    """Options override the pipeline, which overrides an earlier run's settings."""
    if not pipeline and not earlier and "train" not in options and "data" not in options:
        pipeline = "demo"
    values = (earlier or {}) | (read_pipeline(pipeline) if pipeline else {})
    own_table = "train" in options
    if own_table and values.pop("source", None) == "demo":
        pipeline = None  # so that a user's model never takes the demo's name
    if own_table:
        values.pop("test", None)
    values |= _located(options, Path.cwd())
    if not values.get("model_name"):
        name = Path(pipeline).stem if pipeline else f"{table_name(values.get('train') or '')}-{values.get('target')}"
        values["model_name"] = re.sub(r"[^\w.-]+", "_", name)
    return Settings.checked(values)


def table_name(path: str) -> str:
    return Path(re.sub(r"\.(gz|zip)$", "", path, flags=re.IGNORECASE)).stem
