"""A table ready to learn from: its sensors, labels and the two sides of its split."""

import hashlib
import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from missfit.data import copies, splits
from missfit.data.cells import Notation
from missfit.data.clock import Clock
from missfit.data.dependence import choose_split
from missfit.data.files import read_json, write_json
from missfit.data.horizon import LIFE, MOMENT, lives_of
from missfit.data.labels import Labels, find_labels
from missfit.data.machines import derived_names, machine_codes, machine_names
from missfit.data.reading import Table, read_labelled
from missfit.data.roles import Roles, assign_roles, is_ignored, text_columns
from missfit.data.sampling import sample_rows
from missfit.data.schema import Schema
from missfit.data.timeline import ROUNDING, Lives, LogColumns
from missfit.data.times import moments
from missfit.errors import FEW_NAMES, InputError, listed
from missfit.settings import DataSettings

FEWEST_CLASS_ROWS = 5
"""Of more than two classes, a smaller one is noted as a likely mistake."""
COUNTED_STEPS, RISING, RESETS = 20_000, 0.2, 0.02
"""Of so many steps from row to row, a counter rises in over this share, and falls at most so often for each rise."""


@dataclass(frozen=True)
class Dataset:
    """Encoded rows: `values` is rows x columns, with categories as codes and gaps as NaN; `codes` are the classes."""

    values: np.ndarray
    codes: np.ndarray
    schema: Schema
    labels: Labels
    groups: np.ndarray | None = None
    """A number for each row's machine, or for the record of which it is a copy."""
    times: np.ndarray | None = None
    """Under a split by time, the rows' order."""
    weights: np.ndarray | None = None
    """The user's weights, with a mean of 1."""
    stands_for: np.ndarray | None = None
    """In a sample, how many of the table's rows each stands for."""
    lives: Lives | None = None
    log: LogColumns | None = None
    """For a log, where each row stands in its machine's life, and the columns that said so."""

    @property
    def table_weights(self) -> np.ndarray:
        """How much of the table's weight each row stands for."""
        given = [each for each in (self.weights, self.stands_for) if each is not None]
        return math.prod(given, start=np.ones(len(self.codes)))

    def take(self, rows: np.ndarray) -> Self:
        """The dataset of the `rows` at these places, or under this mask."""
        arrays = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **arrays, lives=self.lives and self.lives.take(rows))

    def folds(self, wanted: int, seed: int) -> list[splits.Fold]:
        """Up to `wanted` folds of the split's kind. A log's labels look one horizon ahead, so that lies between."""
        gap = self.lives.horizon * (1 + ROUNDING) if self.lives else 0
        return splits.make_folds(self.codes, self.groups, self.times, wanted, seed, gap)

    def select(self, names: tuple[str, ...]) -> Self:
        """The dataset with only the columns `names`, in that order."""
        columns = pd.Index(self.schema.names).get_indexer(list(names))
        return replace(self, values=self.values.take(columns, axis=1), schema=self.schema.select(columns))

    def content(self) -> str:
        """A digest of all that a fit can depend on."""
        total = hashlib.sha256(repr(self.values.shape).encode())
        for part in (self.values, self.codes, self.schema.categorical, self.groups, self.times):
            total.update(b"none" if part is None else np.ascontiguousarray(part).data)
        total.update(repr(self.lives.horizon).encode() if self.lives else b"")
        return total.hexdigest()

    @property
    def counters(self) -> np.ndarray:
        """Whether each sensor of a log is a running total, whose next readings will lie beyond all of these."""
        if self.lives is None or self.times is None:
            return np.zeros(self.values.shape[1], bool)
        rows = np.flatnonzero((np.diff(self.lives.life) == 0) & (np.diff(self.lives.times) > 0))
        rows = rows[sample_rows(len(rows), COUNTED_STEPS)]
        steps = self.values[rows + 1] - self.values[rows]
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        return (rises > RISING * len(rows)) & (falls <= RESETS * rises) & ~self.schema.categorical

    @property
    def units(self) -> np.ndarray | None:
        """Rows with the same number are not independent, and a bootstrap draws them together."""
        return splits.independent_units(self.groups, self.times)


@dataclass(frozen=True)
class TableSpec:
    """What a split's two frames mean."""

    labels: Labels
    roles: Roles
    notation: Notation
    notes: list[str]
    too_large: dict[str, int]
    find_markers: bool = True
    log: LogColumns | None = None

    def classes(self, frame: pd.DataFrame) -> np.ndarray:
        """The class code of each row of `frame`. Raises InputError for a label that training did not have."""
        return self.labels.encode(frame[self.labels.target], "The test table")

    def machines(self, frame: pd.DataFrame) -> pd.Series | None:
        """The machine of each row of `frame`; None unless the split knows machines and the frame names them."""
        group = self.roles.group
        return None if group is None else frame[group] if group in frame else derived_names(frame).get(group)

    def originals(self, frame: pd.DataFrame) -> np.ndarray:
        """For each row of `frame`, the place of the first copy of its record."""
        return copies.originals(frame[[name for name in self.roles.sensors if name in frame]], self.classes(frame))

    def groups(self, frame: pd.DataFrame) -> np.ndarray | None:
        """A number for the machine of each row of `frame`; without machines, for its record; None without copies."""
        if (machines := self.machines(frame)) is not None:
            return machine_codes(machines)
        first = self.originals(frame)
        return None if self.roles.by_time or (first == np.arange(len(frame))).all() else first

    def times(self, frame: pd.DataFrame) -> np.ndarray | None:
        """A number for each row of `frame`, in whose order a split by time takes them; None under other splits."""
        if not self.roles.by_time:
            return None
        if self.log:
            return frame[MOMENT].to_numpy()
        times = moments(frame[self.roles.time]) if self.roles.time in frame else self.originals(frame)
        if self.roles.split == "time in each class":
            return splits.within_class(times, self.classes(frame))
        if self.roles.split == "machines in time" and (names := self.machines(frame)) is not None:
            machines = machine_codes(names)
            last = pd.Series(times).groupby(machines).transform("max").rank(method="dense").to_numpy()
            return last * (machines.max() + 1) + machines
        return times

    def training(self, frame: pd.DataFrame, dtype: type = np.float32) -> Dataset:
        """The training rows `frame` as a matrix of `dtype`, under the schema that they give."""
        codes = self.classes(frame)
        schema = Schema.of(frame[self.roles.sensors], codes, self.notation, self.find_markers)
        values = schema.encode(frame, dtype)
        return self._placed(Dataset(values, codes, schema, self.labels, self.groups(frame), self.times(frame)), frame)

    def _placed(self, data: Dataset, frame: pd.DataFrame) -> Dataset:
        return replace(data, lives=lives_of(frame, self.log), log=self.log) if self.log else data

    def encode(self, frame: pd.DataFrame, schema: Schema) -> Dataset:
        """The test rows `frame`, encoded under a model's `schema`.

        Their times serve only the bootstrap, so the file's order can stand in.
        """
        try:
            times = self.times(frame)
        except InputError:
            times = np.arange(len(frame))
        data = Dataset(schema.encode(frame), self.classes(frame), schema, self.labels, self.groups(frame), times)
        return self._placed(data, frame)

    def save(self, path: Path) -> None:
        """Write the spec to `path`, as JSON."""
        write_json(asdict(self), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """The spec that `save` wrote to `path`."""
        saved = read_json(path)
        labels = Labels(saved["labels"]["target"], tuple(saved["labels"]["names"]))
        gaps = saved["notation"]["gaps"]
        notation = Notation(None if gaps is None else tuple(gaps), saved["notation"]["decimal"])
        roles = saved["roles"]
        # Runs stored with model format 1 name no split: it followed from the group and the time.
        by_time = "machines in time" if roles["group"] else "time"
        roles.setdefault("split", by_time if roles["time"] else "machines" if roles["group"] else "rows")
        find_markers = saved.get("find_markers", True)
        if log := saved.get("log"):
            log = LogColumns(
                **log | {"marks": tuple(log["marks"]), "healthy": tuple(log["healthy"]), "clock": Clock(**log["clock"])}
            )
        return cls(labels, Roles(**roles), notation, saved["notes"], saved["too_large"], find_markers, log)


@dataclass(frozen=True)
class Split:
    """A table's training rows and test rows, and what their columns mean."""

    train: pd.DataFrame
    test: pd.DataFrame
    spec: TableSpec
    between: pd.DataFrame | None = None
    """A log's labelled rows that are on neither side."""

    def _joined(self, *frames: pd.DataFrame | None) -> pd.DataFrame:
        return pd.concat(frames, ignore_index=True).sort_values([LIFE, MOMENT], kind="stable")

    def with_history(self) -> tuple[pd.DataFrame, np.ndarray]:
        """A log's test rows, each after all the earlier rows of its life, and the mask of the test rows among those."""
        assert self.between is not None
        earlier = [frame[frame[LIFE].isin(self.test[LIFE])] for frame in (self.train, self.between)]
        rows = self._joined(self.test, *filter(len, earlier))
        return rows.reset_index(drop=True), np.asarray(rows.index < len(self.test))

    def whole(self) -> pd.DataFrame:
        """All the labelled rows of a log, life by life."""
        return self._joined(self.train, self.between, self.test).reset_index(drop=True)

    def save(self, folder: Path) -> None:
        """Make `folder`, and write both sides and the spec into it."""
        folder.mkdir()
        self.train.to_parquet(folder / "train.parquet", use_dictionary=False)
        self.test.to_parquet(folder / "test.parquet", use_dictionary=False)
        if self.between is not None:
            self.between.to_parquet(folder / "between.parquet", use_dictionary=False)
        self.spec.save(folder / "description.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The split that `save` wrote to `folder`."""
        train, test = (pd.read_parquet(folder / f"{side}.parquet") for side in ("train", "test"))
        spec = TableSpec.load(folder / "description.json")
        return cls(train, test, spec, pd.read_parquet(folder / "between.parquet") if spec.log else None)


def role_notes(roles: Roles, table: Table) -> list[str]:
    """What the user should know of the columns that `roles` leave out, and of the huge values in `table`."""
    notes = []
    for reason in dict.fromkeys(roles.left_out.values()):
        names = [name for name, why in roles.left_out.items() if why == reason]
        notes.append(f"Left out of the model ({reason}): {listed(names)}.")
    if table.too_large:
        notes.append(f"Infinite or huge values count as gaps, in: {listed(table.too_large)}.")
    return notes


def absent_sensors(frame: pd.DataFrame, spec: TableSpec, where: str) -> list[str]:
    """A note, if the test rows `frame` of the file `where` lack sensors. Raises InputError if they lack all."""
    absent = [name for name in spec.roles.sensors if name not in frame]
    if len(absent) == len(spec.roles.sensors):
        raise InputError(f"{where} has none of the training file's sensor columns ({listed(absent, FEW_NAMES)}).")
    return [f"{where} lacks these columns, which count as dead sensors: {listed(absent)}."] if absent else []


def describe(table: Table, settings: DataSettings) -> TableSpec:
    """The spec of a `table` whose last column is its target: its labels, roles and split under `settings`."""
    target = table.frame.columns[-1]
    labels = find_labels(table.frame[target], settings.positive)
    columns = table.frame.drop(columns=target)
    classes = labels.encode(table.frame[target], None)
    roles, split_note = choose_split(columns, classes, assign_roles(columns, settings), settings)
    notes = [*table.notes]
    tiny = [name for name, count in zip(labels.names, np.bincount(classes), strict=True) if count < FEWEST_CLASS_ROWS]
    if tiny and not labels.binary:
        problem = f"These classes have under {FEWEST_CLASS_ROWS} rows, too few to learn well"
        notes.append(f"{problem}; check that they are meant: {listed(tiny)}.")
    notes += [*role_notes(roles, table), split_note]
    return TableSpec(labels, roles, table.notation, notes, table.too_large, settings.find_markers)


def read_training(path: Path, settings: DataSettings) -> Table:
    """The labelled rows of the file at `path`, read as `settings` say."""
    notation = Notation(settings.gaps, settings.decimal)
    text = text_columns(settings)
    ignored = partial(is_ignored, settings=settings)
    asked = [settings.time] if settings.time else []
    return read_labelled(path, settings.target, notation, text, ignored, encoding=settings.encoding, asked=asked)


def held_out_rows(frame: pd.DataFrame, spec: TableSpec, share: float) -> np.ndarray:
    """The mask of about `share` of the rows of `frame`, which the split in `spec` holds out for the test."""
    classes = spec.classes(frame)
    if (times := spec.times(frame)) is not None:
        return splits.hold_out_latest(times, share)
    name = spec.roles.group or spec.roles.identifier
    named = frame[name].notna().to_numpy() if name else np.zeros(len(frame), bool)
    hashes = copies.row_hashes(machine_names(frame[name]).to_frame()) if name else np.zeros(len(frame), np.uint64)
    if not named.all():
        hashes = np.where(named, hashes, copies.record_hashes(frame[spec.roles.sensors], classes))
    if not spec.roles.group:
        hashes = hashes[spec.originals(frame)]
    return splits.hold_out(hashes, classes, share)


def read_split(train: Path, test: Path | None, settings: DataSettings) -> Split:
    """The split of the files `train` and `test`, read as `settings` say. Without `test`, rows are held out.

    Raises InputError if no target is named, or if `test` has an unknown label or none of the sensors.
    """
    if not settings.target:
        raise InputError("Name the label column with --target.")
    table = read_training(train, settings)
    spec = describe(table, settings)
    frame = table.frame
    if spec.labels.binary and settings.positive is None:
        spec.notes.append(f"The positive label is '{spec.labels.names[1]}', the rarer one; --positive changes that.")
    if (machines := spec.machines(frame)) is not None and machines.name not in frame:
        frame = pd.concat([frame, machines], axis=1)
    if test is None:
        held = held_out_rows(frame, spec, settings.test_share)
        spec.notes.append(f"Held out {held.sum():,} of {len(frame):,} rows for the test.")
        return Split(frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True), spec)
    kinds = {name: kind.kind == "f" for name, kind in frame.dtypes.items()}
    other = read_labelled(
        test,
        spec.labels.target,
        spec.notation,
        unused=lambda name: name not in spec.roles.sensors,
        numeric=kinds,
        encoding=settings.encoding,
    )
    spec.labels.encode(other.frame[spec.labels.target], test.name)
    spec.notes.extend([*other.notes, *absent_sensors(other.frame, spec, test.name)])
    return Split(frame, other.frame, spec)
