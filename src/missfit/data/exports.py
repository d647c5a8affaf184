"""A log that comes as one file, or as a folder of exports with one header."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from missfit.data.cells import match_names
from missfit.data.files import readable
from missfit.data.limits import check_limit
from missfit.data.reading import Table
from missfit.errors import InputError, listed

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".pq", ".xlsx", ".arff", ".gz", ".zip")
_NOT_TABLES = (".", "~$", "_", "readme", "licen")
Read = Callable[[Path, Mapping[str, bool] | None], Table]
"""Reads one file; with a mapping, under its names and with numbers where it says so."""


def export_files(path: str | Path, but: str | Path | None = None) -> list[Path]:
    """The file at `path`, or the tables in and under that folder, `but` one. Raises InputError if there is none."""
    folder = Path(path)
    if not folder.is_dir():
        return [readable(path)]
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and file.suffix.lower() in TABLE_ENDINGS
        and not any(part.lower().startswith(_NOT_TABLES) for part in file.relative_to(folder).parts)
        and not (but and file.samefile(but))
    ]
    if not files:
        raise InputError(f"The folder {path} holds no table: no file ends in {listed(TABLE_ENDINGS, 10)}.")
    return files


def _under_names(table: Table, names: list[str], file: Path, first: Path) -> pd.DataFrame:
    own = list(table.frame.columns)
    places = match_names(names, own)
    lacking = [name for name in names if name not in places]
    extra = [name for at, name in enumerate(own) if at not in places.values()]
    if lacking or extra:
        faults = [f"{verb} {listed(each)}" for verb, each in (("lacks", lacking), ("adds", extra)) if each]
        raise InputError(f"The exports must have one header. Beside {first.name}, {file.name} {' and '.join(faults)}.")
    return table.frame.iloc[:, [places[name] for name in names]].set_axis(names, axis=1)


def read_exports(files: Sequence[Path], read: Read, numeric: Mapping[str, bool] | None = None) -> Table:
    """The rows of all `files`, as one table. A column holds numbers if `numeric` says so, or most of its cells do."""
    tables = [read(file, numeric) for file in files]
    if len(tables) == 1:
        return tables[0]
    names = list(tables[0].frame.columns)
    frames = [_under_names(table, names, file, files[0]) for table, file in zip(tables, files, strict=True)]
    check_limit(files[0].parent.name, "cells", sum(frame.size for frame in frames))
    votes = sum(frame.count() * [1 if kind.kind == "f" else -1 for kind in frame.dtypes] for frame in frames)
    kinds = dict(zip(names, (pd.Series(votes) >= 0).tolist(), strict=True))
    for at, file in enumerate(files):
        if [kind.kind == "f" for kind in frames[at].dtypes] != list(kinds.values()):
            frames[at] = _under_names(read(file, kinds), names, file, files[0])
    too_large = sum((Counter(table.too_large) for table in tables), Counter[str]())
    notes = [f"Joined {len(files)} exports.", *(note for table in tables for note in table.notes)]
    return Table(pd.concat(frames, ignore_index=True), dict(too_large), notes, tables[0].notation)
