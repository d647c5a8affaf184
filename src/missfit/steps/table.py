"""The table of one command: from the files, or from the store if an earlier `preprocess` left its rows there."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from missfit.data.aps import fetch_aps
from missfit.data.copies import row_hashes
from missfit.data.files import digest, file_digest, readable, write_csv
from missfit.data.sampling import sample_rows
from missfit.errors import InputError
from missfit.settings import DEMOS, Settings
from missfit.steps.context import DATA, ROWS, Output
from missfit.tracking.lineage import TableRecord

if TYPE_CHECKING:
    from missfit.data.dataset import Dataset, Split
    from missfit.search.cross_validator import CrossValidator

SPLIT = "missfit.split"
"""The tag that holds `split_digest`."""
DIGESTED_ROWS = 1_000


def split_digest(split: Split) -> str:
    """A digest of which rows are the test's, and of the columns' roles."""
    hashes = row_hashes(split.test.iloc[sample_rows(len(split.test), DIGESTED_ROWS)])
    return digest(asdict(split.spec.roles), len(split.train), hashes.tolist())


def table_records(profile: Mapping[str, Any]) -> list[TableRecord]:
    """The two sides of the split that `profile` describes. One that is stored with model format 1 lists none."""
    return [TableRecord(**each) for each in profile.get("tables", ())]


@dataclass
class TableLoader:
    """Reads each form of the table once, on first use. `outputs` are the steps that have finished so far."""

    settings: Settings
    outputs: Mapping[str, Output]
    scratch: Path

    @property
    def generated(self) -> bool:
        """Whether the table is one of the demos."""
        return self.settings.source in DEMOS and not self.settings.train

    @functools.cached_property
    def files(self) -> tuple[list[Path], list[Path]]:
        """The training files and the test files. Only a log may have several of a kind, and a demo has none."""
        settings = self.settings
        if settings.train:
            return self._at(settings.train), self._at(settings.test) if settings.test else []
        if not settings.source or settings.test:
            raise InputError("Name the training table with --train.")
        if self.generated:
            return [], []
        train, test = fetch_aps()
        return [train], [test]

    @functools.cached_property
    def events(self) -> Path | None:
        """The file that lists a log's failures."""
        return readable(self.settings.events) if self.settings.events else None

    def _at(self, path: str) -> list[Path]:
        from missfit.data.exports import export_files

        return [readable(path)] if self.settings.horizon is None else export_files(path, but=self.events)

    @functools.cached_property
    def digest(self) -> str:
        """A digest of the files' content."""
        train, test = self.files
        contents: list[object] = [file_digest(path) for path in (*train, *test)]
        if self.settings.horizon is not None:
            contents += [len(train), self.events and file_digest(self.events)]
        return digest(contents or "demo")

    @property
    def names(self) -> list[str]:
        """Those of the training file or source, and of any test file."""
        settings = self.settings
        source = f"{settings.source} (generated)" if self.generated else str(settings.source)
        return [Path(path).name for path in (settings.train or source, settings.test) if path]

    @property
    def records(self) -> list[TableRecord]:
        """The training rows and the test rows, named after their files, with digests of those and of the split."""
        split = self.split
        names = [*self.names, f"{self.names[0]}, held out"][:2]
        sides = zip(names, (split.train, split.test), ("training", "test"), strict=True)
        content = digest(self.digest, split_digest(split))
        return [TableRecord(name, digest(content, context), len(rows), context) for name, rows, context in sides]

    def _demo_file(self) -> Path:
        from missfit.data.demo import demo_fleet
        from missfit.data.demo_log import demo_log

        make = demo_fleet if self.settings.source == "demo" else demo_log
        path = self.scratch / "preprocess" / f"{make.__name__}.csv"  # among that step's outputs
        path.parent.mkdir(exist_ok=True)
        write_csv(make(), path)
        return path

    def _from_files(self) -> Split:
        from missfit.data.dataset import read_split
        from missfit.data.logs import read_log_split
        from missfit.missingness.profile import without_failed_ir_checks

        train, test = self.files
        train = train or [self._demo_file()]
        if self.settings.horizon is None:
            split = read_split(train[0], next(iter(test), None), self.settings)
        else:
            split = read_log_split(train, test, self.events, self.settings)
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

    @functools.cached_property
    def validator(self) -> CrossValidator:
        """Their folds and defences, which the grid and the search share."""
        from missfit.search.evaluator import cross_validator
        from missfit.search.workers import Workers

        return cross_validator(self.training, self.settings, Workers.of(self.settings))
