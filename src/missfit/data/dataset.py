"""A table ready to learn from: its sensors, labels and the two sides of its split."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from missfit.data import splits
from missfit.data.cells import Notation
from missfit.data.files import read_json, write_json
from missfit.data.labels import Labels, find_labels
from missfit.data.reading import Table, read_labelled
from missfit.data.roles import Roles, assign_roles, is_ignored, text_columns, time_order
from missfit.data.schema import Schema
from missfit.errors import InputError, listed
from missfit.settings import DataSettings


@dataclass(frozen=True)
class Dataset:
    """Encoded rows. Categories and labels are codes, and gaps are NaN."""

    values: np.ndarray
    codes: np.ndarray
    schema: Schema
    labels: Labels
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Dataset:
        groups, times = (None if each is None else each[rows] for each in (self.groups, self.times))
        return replace(self, values=self.values[rows], codes=self.codes[rows], groups=groups, times=times)

    def select(self, names: tuple[str, ...]) -> Dataset:
        columns = pd.Index(self.schema.names).get_indexer(list(names))
        return replace(self, values=self.values.take(columns, axis=1), schema=self.schema.select(columns))


@dataclass(frozen=True)
class Description:
    """What a split's two frames mean."""

    labels: Labels
    roles: Roles
    notation: Notation
    notes: list[str]
    too_large: dict[str, int]

    def encode(self, frame: pd.DataFrame, schema: Schema, timed: bool = False, dtype: type = np.float32) -> Dataset:
        group, time = self.roles.group, self.roles.time
        return Dataset(
            schema.encode(frame, dtype),
            self.labels.encode(frame[self.labels.target], "The test table"),
            schema,
            self.labels,
            splits.group_codes(frame[group]) if group and group in frame else None,
            time_order(frame[time]) if time and timed else None,
        )

    def training(self, frame: pd.DataFrame, dtype: type = np.float32) -> Dataset:
        return self.encode(frame, Schema.of(frame[self.roles.sensors], self.notation), timed=True, dtype=dtype)

    def save(self, path: Path) -> None:
        write_json(asdict(self), path)

    @classmethod
    def load(cls, path: Path) -> Description:
        saved = read_json(path)
        labels = Labels(saved["labels"]["target"], tuple(saved["labels"]["names"]))
        gaps = saved["notation"]["gaps"]
        notation = Notation(None if gaps is None else tuple(gaps), saved["notation"]["decimal"])
        return cls(labels, Roles(**saved["roles"]), notation, saved["notes"], saved["too_large"])


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    test: pd.DataFrame
    description: Description

    def save(self, folder: Path) -> None:
        folder.mkdir()
        self.train.to_parquet(folder / "train.parquet", use_dictionary=False)
        self.test.to_parquet(folder / "test.parquet", use_dictionary=False)
        self.description.save(folder / "description.json")

    @classmethod
    def load(cls, folder: Path) -> Split:
        train, test = (pd.read_parquet(folder / f"{side}.parquet") for side in ("train", "test"))
        return cls(train, test, Description.load(folder / "description.json"))


def describe(table: Table, settings: DataSettings) -> Description:
    """Settle the labels and the columns' roles of a table whose last column is its target."""
    target = table.frame.columns[-1]
    labels = find_labels(table.frame[target], settings.positive)
    roles = assign_roles(table.frame.drop(columns=target), settings)
    notes = [*table.notes]
    counts = np.bincount(labels.encode(table.frame[target], None))
    if not labels.binary and (tiny := [name for name, count in zip(labels.names, counts, strict=True) if count < 5]):
        notes.append(
            f"These classes have under 5 rows, too few to learn well; check that they are meant: {listed(tiny)}."
        )
    for reason in dict.fromkeys(roles.left_out.values()):
        names = [name for name, why in roles.left_out.items() if why == reason]
        notes.append(f"Left out of the model ({reason}): {listed(names)}.")
    if roles.group:
        found = "" if settings.group else " It repeats; --group none turns this off."
        notes.append(f"Rows with the same '{roles.group}' stay on one side of every split.{found}")
    if roles.time:
        notes.append(f"Every split tests on the latest rows by '{roles.time}'.")
    if table.too_large:
        notes.append(f"Infinite or huge values count as gaps, in: {listed(table.too_large)}.")
    return Description(labels, roles, table.notation, notes, table.too_large)


def read_training(path: Path, settings: DataSettings) -> Table:
    notation = Notation(settings.gaps, settings.decimal)
    return read_labelled(
        path,
        settings.target,
        notation,
        text_columns(settings),
        lambda name: is_ignored(name, settings),
        encoding=settings.encoding,
    )


def _test_rows(frame: pd.DataFrame, description: Description, share: float) -> np.ndarray:
    roles = description.roles
    if roles.time:
        groups = splits.group_codes(frame[roles.group]) if roles.group else None
        return splits.hold_out_latest(time_order(frame[roles.time]), groups, share)
    name = roles.group or roles.identifier
    named = frame[name].notna().to_numpy() if name else np.zeros(len(frame), bool)
    hashes = splits.row_hashes(frame[[name]]) if name else np.zeros(len(frame), np.uint64)
    classes = description.labels.encode(frame[description.labels.target], "The table")
    if not named.all():
        hashes = np.where(named, hashes, splits.record_hashes(frame[roles.sensors], classes))
    return splits.hold_out(hashes, classes, share)


def read_split(train: Path, test: Path | None, settings: DataSettings) -> Split:
    if not settings.target:
        raise InputError("Name the label column with --target.")
    table = read_training(train, settings)
    description = describe(table, settings)
    frame, labels, notes = table.frame, description.labels, description.notes
    if labels.binary and settings.positive is None:
        notes.append(f"The positive label is '{labels.names[1]}', the rarer one; --positive changes that.")
    if test is None:
        held = _test_rows(frame, description, settings.test_share)
        notes.append(f"Held out {held.sum():,} of {len(frame):,} rows for the test.")
        return Split(frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True), description)
    kinds = {name: kind.kind == "f" for name, kind in frame.dtypes.items()}
    other = read_labelled(
        test,
        labels.target,
        description.notation,
        unused=lambda name: name not in description.roles.sensors,
        numeric=kinds,
        encoding=settings.encoding,
    )
    labels.encode(other.frame[labels.target], test.name)
    absent = [name for name in description.roles.sensors if name not in other.frame]
    if len(absent) == len(description.roles.sensors):
        raise InputError(f"{test.name} has none of the training file's sensor columns ({listed(absent, 4)}).")
    notes += other.notes
    if absent:
        notes.append(f"{test.name} lacks these columns, which count as dead sensors: {listed(absent)}.")
    return Split(frame, other.frame, description)
