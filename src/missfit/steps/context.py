"""What a step is given, and what it leaves."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from missfit.data.files import read_json
from missfit.settings import Settings
from missfit.tracking.runs import Run, Tracker

if TYPE_CHECKING:
    from missfit.search.workers import Workers
    from missfit.steps.table import TableLoader

log = logging.getLogger(__name__)
CODE, DATA = "missfit.code", "missfit.data"
"""The tags that hold the digests of the code and of the files."""
NOTES, SETTINGS, ROWS, EXAMPLE = "notes.json", "settings.json", "data", "example.json"


@dataclass(frozen=True)
class Output:
    """A step's MLflow run, and the local folder that holds its files or gets them on first use."""

    run: Run
    folder: Path

    def file(self, name: str) -> Path:
        """The local path of this artifact."""
        path = self.folder / name
        return path if path.exists() else self.run.download(name, self.folder)

    def json(self, name: str) -> Any:
        """The content of this JSON artifact."""
        return read_json(self.file(name))


@dataclass(frozen=True)
class Step(Output):
    """The one argument of a step's function, which writes its files to `folder` and its figures to `run`."""

    settings: Settings
    tracker: Tracker
    table: TableLoader
    earlier: Mapping[str, Output]
    tags: Mapping[str, str]
    """For all that the step logs: the digests, and the ids of the steps' runs."""
    notes: list[str] = field(default_factory=list)

    @property
    def workers(self) -> Workers:
        """The workers that the settings ask for."""
        from missfit.search.workers import Workers  # slow to load, and a command that reuses every step needs none

        return Workers.of(self.settings)

    def note(self, text: str) -> None:
        """Tell the user `text`, now and whenever the step is reused."""
        self.notes.append(text)
        log.info("  %s", text)
