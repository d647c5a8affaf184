"""The table of one command: from the files, or from the store if an earlier `preprocess` left its rows there."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from missfit.data.aps import fetch_aps
from missfit.data.copies import row_hashes
from missfit.data.files import digest, file_digest, readable, write_csv
from missfit.data.sampling import sample_rows
from missfit.errors import InputError
from missfit.settings import Settings
from missfit.steps.context import DATA, ROWS, Output

if TYPE_CHECKING:
    from missfit.data.dataset import Dataset, Split

SPLIT = "missfit.split"
"""The tag that holds `split_digest`."""
DIGESTED_ROWS = 1_000


def split_digest(split: Split) -> str:
    """A digest of which rows are the test's, and of the columns' roles."""
    hashes = row_hashes(split.test.iloc[sample_rows(len(split.test), DIGESTED_ROWS)])
    return digest(asdict(split.spec.roles), len(split.train), hashes.tolist())


@dataclass
class TableLoader:
    """Reads each form of the table once, on first use. `outputs` are the steps that have finished so far."""

    settings: Settings
    outputs: Mapping[str, Output]
    scratch: Path

    @functools.cached_property
    def files(self) -> tuple[Path | None, Path | None]:
        """The paths of the training and test files. The demo has neither."""
        settings = self.settings
        if settings.train:
            return readable(settings.train), readable(settings.test) if settings.test else None
        if not settings.source or settings.test:
            raise InputError("Name the training table with --train.")
        return fetch_aps() if settings.source == "aps" else (None, None)

    @functools.cached_property
    def digest(self) -> str:
        """A digest of the files' content."""
        return digest([file_digest(path) for path in self.files if path] or "demo")

    def _from_files(self) -> Split:
        from missfit.data.dataset import read_split
        from missfit.data.demo import demo_fleet
        from missfit.missingness.profile import without_failed_ir_checks

        train, test = self.files
        if train is None:
            train = self.scratch / "preprocess" / "demo_fleet.csv"  # among that step's outputs
            train.parent.mkdir(exist_ok=True)
            write_csv(demo_fleet(), train)
        split = read_split(train, test, self.settings)
        factor = self.settings.max_ir_factor
        return without_failed_ir_checks(split, factor) if factor else split

    @functools.cached_property
    def split(self) -> Split:
        """The training and test rows. If they are read again for a finished `preprocess`, they must be the same."""
        from missfit.data.dataset import Split

        if (earlier := self.outputs.get("preprocess")) is None:
            return self._from_files()
        if ROWS in earlier.run.artifacts():
            return Split.load(earlier.file(ROWS))
        tags = earlier.run.stored.data.tags
        try:
            if self.digest != tags[DATA] or split_digest(split := self._from_files()) != tags.get(SPLIT):
                raise InputError("The file or missfit has changed since.")
        except InputError as error:
            lacks = f"The store holds only digests of the table of run {earlier.run.id}."
            advice = "Give the table with --train; with --share-rows, later steps need no files."
            raise InputError(f"{lacks} {error} {advice}") from None
        return split

    @functools.cached_property
    def training(self) -> Dataset:
        """The training rows, encoded."""
        return self.split.spec.training(self.split.train)
