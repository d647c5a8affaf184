"""Files as files: found, fingerprinted, and written whole and safe to open in a spreadsheet."""

import contextlib
import hashlib
import json
import math
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from missfit.errors import InputError

_FORMULA = r"^(?:[=@\t\r]|[+-].*[^\d.eE])"


def readable(path: str | Path) -> Path:
    """`path`, if it is a file. Raises InputError otherwise."""
    if not Path(path).is_file():
        problem = f"{path} is a folder, not a table." if Path(path).is_dir() else f"The file {path} does not exist."
        raise InputError(problem)
    return Path(path)


def file_digest(path: Path) -> str:
    """The SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(*parts: Any) -> str:
    """A name of 32 hexadecimal digits for `parts`, which are plain JSON values, by their content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield part
        os.replace(part, path)
    finally:
        part.unlink(missing_ok=True)


def write_csv(frame: pd.DataFrame, to: Path | IO[str], header: bool = True) -> None:
    """Write `frame` to the path or stream `to`, with its `header` or without.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = frame.copy(deep=False)
    for name, kind in frame.dtypes.items():
        if kind.kind == "O":
            text = frame[name].astype("str")
            if (formula := text.str.contains(_FORMULA, na=False)).any():
                safe[name] = text.mask(formula, "'" + text)
    safe.columns = [f"'{name}" if re.match(_FORMULA, str(name)) else name for name in frame.columns]
    safe.to_csv(to, index=False, header=header, lineterminator="\n")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(value: Any, path: Path) -> None:
    """Write `value`, which may hold arrays, to `path` as strict JSON: a figure that is not defined becomes null."""
    path.write_text(json.dumps(_plain(value), indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    """The value in the JSON file at `path`."""
    return json.loads(path.read_text(encoding="utf-8"))
