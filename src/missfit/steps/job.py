"""One command's way through the steps. A step that has finished on the same data, settings and code is reused."""

from __future__ import annotations

import functools
import importlib
import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from missfit.data.aps import fetch_aps
from missfit.data.files import digest, file_digest, read_json, readable, write_json
from missfit.errors import InputError
from missfit.settings import (
    DataSettings,
    EvaluationSettings,
    GridSettings,
    PlaceSettings,
    RegistrySettings,
    SearchSettings,
    Section,
    Settings,
)
from missfit.steps.code import code_version, drawing_version, fitting_version, results_version
from missfit.tracking.packaging import has_files
from missfit.tracking.registry import Registered
from missfit.tracking.runs import KEY, KIND, Run, Tracker

if TYPE_CHECKING:
    from missfit.data.dataset import Dataset, Split
    from missfit.search.workers import Workers

log = logging.getLogger(__name__)
STEPS: dict[str, type[Section]] = {
    "preprocess": DataSettings,
    "train": GridSettings,
    "tune": SearchSettings,
    "evaluate": EvaluationSettings,
    "register": RegistrySettings,
}
ROWS = "data"
"""The folder of preprocess that holds the table's rows."""
BULKY = (ROWS, "fingerprints", "model")
"""Artifact folders that pass between steps, and are not copied to the command's run or to --out."""
RESULT = "missfit.result"
"""What a step hands on to the next one's key: its own key, less the code that only draws."""
FILES = "missfit.files"


def workers_of(settings: PlaceSettings) -> Workers:
    from missfit.search.workers import Workers

    return Workers(settings.workers, settings.scheduler)


def load_split(run: Run, folder: Path) -> Split:
    from missfit.data.dataset import Split

    return Split.load(folder / ROWS if (folder / ROWS).exists() else run.download(ROWS, folder))


class Job:
    def __init__(self, settings: Settings, tracker: Tracker, command: Run, scratch: Path) -> None:
        self.settings, self.tracker, self.command, self.scratch = settings, tracker, command, scratch
        self.runs: dict[str, Run] = {}
        self.tags = {"missfit.code": code_version()}
        self._key = ""
        self._notes: list[str] = []

    @property
    def workers(self) -> Workers:
        return workers_of(self.settings)

    @functools.cached_property
    def files(self) -> tuple[Path | None, Path | None]:
        """Training and test. The demo has neither."""
        settings = self.settings
        if settings.train:
            return readable(settings.train), readable(settings.test) if settings.test else None
        if not settings.source or settings.test:
            raise InputError("Name the training table with --train.")
        return fetch_aps() if settings.source == "aps" else (None, None)

    @functools.cached_property
    def data_digest(self) -> str:
        """Of the files' content."""
        return digest([file_digest(path) for path in self.files if path] or "demo")

    def keeps_rows(self, run: Run) -> bool:
        """The table goes to a server only on request."""
        return self.settings.share_rows or run.keeps_files_locally

    @functools.cached_property
    def split(self) -> Split:
        """From the store, or where that was not given the rows, from the files again."""
        from missfit.steps.preprocess import read_again

        run = self.runs["preprocess"]
        return load_split(run, self.scratch / "preprocess") if ROWS in run.artifacts() else read_again(self, run)

    @functools.cached_property
    def folds_digest(self) -> str:
        """Of all but the recipe that decides a trial's scores."""
        return digest(self.training.content(), self.settings.section(GridSettings), fitting_version())

    @functools.cached_property
    def training(self) -> Dataset:
        return self.split.description.training(self.split.train)

    def output(self, step: str, name: str) -> Path:
        path = self.scratch / step / name
        return path if path.exists() else self.runs[step].download(name, self.scratch / step)

    def note(self, text: str) -> None:
        """Something that the user must know. It is said again whenever the step is reused."""
        self._notes.append(text)
        log.info("  %s", text)

    def notes(self, step: str) -> list[str]:
        return list(read_json(self.output(step, "notes.json")))

    def adopt(self, step: str, run: Run) -> None:
        """Take a finished run as this step's."""
        log.info("%s: reusing run %s", step, run.id)
        self.runs[step], tags = run, run.stored.data.tags
        self._key, self.tags["missfit.data"] = tags.get(RESULT, tags[KEY]), tags["missfit.data"]
        self.tags[f"missfit.run.{step}"] = run.id
        for note in self.notes(step):
            log.info("  %s", note)

    def is_whole(self, step: str, run: Run) -> bool:
        """Whether all that a finished step made is still there."""
        made = set(run.stored.data.tags.get(FILES, "settings.json").split())
        if step == "preprocess" and self.keeps_rows(run):
            made.add(ROWS)
        if not made <= set(run.artifacts()):
            return False
        if step != "register":
            return True
        registered = Registered(self.tracker.client, str(self.settings.model_name))
        version = registered.version_from(run.id)
        return version is not None and has_files(registered.uri(version))

    def _result_key(self, step: str) -> str:
        section = self.settings.section(STEPS[step])
        if step == "preprocess":
            self.tags["missfit.data"] = self.data_digest
            section = {name: value for name, value in section.items() if name not in ("train", "test")}
        return digest(step, self._key, self.tags["missfit.data"], section, results_version())

    def perform(self, step: str) -> None:
        """Run the step, unless a run with the same content has finished it."""
        result = self._result_key(step)
        key = digest(result, drawing_version(step))
        finished, unfinished = self.tracker.by_key(key)
        if finished and self.is_whole(step, finished):
            self.adopt(step, finished)
            return
        tags = {KEY: key, RESULT: result, KIND: "step", **self.tags}
        with self.tracker.start(step, tags, self.command, unfinished) as run:
            log.info("%s: %s run %s", step, "resuming" if unfinished else "starting", run.id)
            self.runs[step], self._key, self._notes = run, result, []
            self.tags[f"missfit.run.{step}"] = run.id
            run.log(tags=self.tags)
            folder = self.scratch / step
            folder.mkdir()
            importlib.import_module(f"missfit.steps.{step}").perform(self, run, folder)
            write_json(self._notes, folder / "notes.json")
            write_json(self.settings.recorded(), folder / "settings.json")
            run.upload(folder)
            run.log(tags={FILES: " ".join(sorted(path.name for path in folder.iterdir()))})

    def gather(self) -> Path:
        """The steps' outputs in one folder."""
        folder = self.scratch / "outputs"
        for step, run in self.runs.items():
            for name in run.artifacts():
                if name not in (*BULKY, "notes.json", "settings.json"):
                    path = self.output(step, name)
                    folder.mkdir(exist_ok=True)
                    (functools.partial(shutil.copytree, dirs_exist_ok=True) if path.is_dir() else shutil.copyfile)(
                        path, folder / name
                    )
        write_json(self.settings.recorded(), folder / "settings.json")
        return folder
