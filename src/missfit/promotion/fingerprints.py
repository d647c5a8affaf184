"""Knowing a model's training rows again in another table, from digests that hold none of them."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from missfit.data.cells import key, match_names
from missfit.data.copies import FEW, cell_hashes, joined_hashes, rarity, telling
from missfit.data.files import read_json, write_json
from missfit.data.horizon import ADDED, MOMENT
from missfit.data.machines import machine_names, may_name_machines
from missfit.data.roles import DATE, Roles
from missfit.data.sampling import sample_rows
from missfit.data.times import holds_dates, moments
from missfit.errors import InputError

TELLING_COLUMNS = 24
"""Rows are known by this many of their most varied sensors."""
PARTS = 8
FEWEST_COLUMNS = 3
SURVEYED_ROWS = 5_000


def _bands(columns: list[str]) -> list[list[str]]:
    """All the columns, all but each eighth of them, and each quarter: one of these outlives a few changed columns."""
    eighths_left_out = [[name for name in columns if name not in columns[part::PARTS]] for part in range(PARTS)]
    quarters = [columns[part :: PARTS // 2] for part in range(PARTS // 2)]
    smaller = [band for band in [*eighths_left_out, *quarters] if FEWEST_COLUMNS <= len(band) < len(columns)]
    return [columns, *smaller]


def _band_hashes(cells: dict[str, np.ndarray], band: list[str]) -> np.ndarray:
    return joined_hashes((cells[name] for name in band), len(cells[band[0]]))


def _name_hashes(column: pd.Series) -> np.ndarray:
    return cell_hashes(machine_names(column))


@dataclass(frozen=True)
class Fingerprints:
    """Digests of training rows and machines, in sorted order, and how far in time the rows reach."""

    bands: list[list[str]]
    rows: list[np.ndarray]
    """For each band of columns, the hashes of the rows that it singles out."""
    machines: dict[str, np.ndarray]
    """For each column that may name machines, the hashes of its values."""
    latest: dict[str, float]
    """For each column of times, the last. A log has that of its own clock too."""
    group: str | None
    """The column whose machines were kept out of the test."""

    @classmethod
    def of(cls, training: pd.DataFrame, roles: Roles) -> Fingerprints:
        """The fingerprints of `training`, the training side of a split, whose columns have these `roles`."""
        variety = training[roles.sensors].iloc[sample_rows(len(training), SURVEYED_ROWS)].nunique()
        columns = list(variety.sort_values(ascending=False, kind="stable").index[:TELLING_COLUMNS])
        cells = {name: cell_hashes(training[name]) for name in columns}
        bits = {name: rarity(hashes, hashes) for name, hashes in cells.items()}
        bands = _bands(columns)
        rows = []
        for band in bands:
            hashes = pd.Series(_band_hashes(cells, band))
            singled_out = telling(np.sum([bits[name] for name in band], axis=0), len(training))
            if band is columns:  # readings that many rows share are a coincidence
                singled_out |= hashes.map(hashes.value_counts()).to_numpy() <= FEW
            rows.append(np.unique(hashes[singled_out]))
        machines, latest = {}, {}
        if MOMENT in training:
            latest[MOMENT] = float(training[MOMENT].max())
        for name, column in training.drop(columns=list(ADDED), errors="ignore").items():
            if name == roles.time or (name in roles.left_out and holds_dates(column)):
                with contextlib.suppress(InputError):
                    latest[name] = float(moments(column).max())
            elif name == roles.group or (roles.left_out.get(name) != DATE and may_name_machines(column)):
                machines[name] = np.unique(_name_hashes(column.dropna().drop_duplicates()))
        return cls(bands, rows, machines, latest, roles.group if roles.by_machine else None)

    def save(self, folder: Path) -> None:
        """Write them to `folder`, which must not exist yet."""
        folder.mkdir()
        facts = {"bands": self.bands, "machines": list(self.machines), "latest": self.latest, "group": self.group}
        write_json(facts, folder / "columns.json")
        np.savez(folder / "digests.npz", *self.rows, *self.machines.values())

    @classmethod
    def load(cls, folder: Path) -> Fingerprints:
        """The fingerprints that `save` wrote to `folder`."""
        facts = read_json(folder / "columns.json")
        with np.load(folder / "digests.npz") as saved:
            arrays = [saved[f"arr_{at}"] for at in range(len(saved))]
        bands = facts["bands"]
        machines = dict(zip(facts["machines"], arrays[len(bands) :], strict=True))
        return cls(bands, arrays[: len(bands)], machines, facts["latest"], facts["group"])

    def same_rows(self, frame: pd.DataFrame) -> np.ndarray:
        """Whether each row is a training row, even with a few of its columns rescaled or dropped."""
        places = match_names(self.bands[0], list(frame.columns))
        cells = {name: cell_hashes(frame.iloc[:, at]) for name, at in places.items()}
        same = np.zeros(len(frame), bool)
        for band, known in zip(self.bands, self.rows, strict=True):
            if cells.keys() >= set(band):
                same |= pd.Series(_band_hashes(cells, band)).isin(known).to_numpy()
        return same

    def same_machines(self, frame: pd.DataFrame, group: str | None) -> np.ndarray:
        """Whether each row's value of `group` stands in the training rows."""
        places = match_names([group], list(frame.columns)) if group else {}
        known = [hashes for name, hashes in self.machines.items() if group and key(name) == key(group)]
        if not places or not known:
            return np.zeros(len(frame), bool)
        return np.isin(_name_hashes(frame.iloc[:, places[str(group)]]), known[0])
