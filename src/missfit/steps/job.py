"""One command's way through the steps. A step that has finished on the same data, settings and code is reused."""

from __future__ import annotations

import functools
import hashlib
import importlib
import importlib.metadata
import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from missfit import __version__
from missfit.data.aps import fetch_aps
from missfit.data.files import atomically, file_digest, read_json, readable, write_json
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
BULKY = ("data", "model")
"""Artifact folders that pass between steps, and are not copied to the command's run or to --out."""


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@functools.cache
def code_version() -> str:
    """Changes with any edit to the package, and with the libraries that fit the models."""
    files = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".html"))
    libraries = sorted(
        importlib.metadata.version(name) for name in ("numpy", "scikit-learn", "optuna", "imbalanced-learn")
    )
    return f"{__version__}+{digest([file_digest(path) for path in files], libraries)[:12]}"


def prepare_out(out: str | None) -> None:
    """Find out now, and not after the work, that the output folder cannot be written."""
    if out:
        try:
            Path(out).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=out).close()
        except (FileExistsError, NotADirectoryError, FileNotFoundError, PermissionError) as error:
            raise InputError(
                f"--out needs a folder that can be written to, and {out} is not: {error.strerror}."
            ) from None


def publish(run: Run, folder: Path, out: str | None) -> None:
    run.upload(folder)
    for path in folder.rglob("*") if out else ():
        if path.is_file():
            with atomically(Path(str(out)) / path.relative_to(folder)) as part:
                shutil.copyfile(path, part)
    if out:
        log.info("Files are in %s", out)


def workers_of(settings: PlaceSettings) -> Workers:
    from missfit.search.workers import Workers

    return Workers(settings.workers, settings.scheduler)


def load_split(run: Run, folder: Path) -> Split:
    from missfit.data.dataset import Split

    return Split.load(folder / "data" if (folder / "data").exists() else run.download("data", folder))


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
    def split(self) -> Split:
        return load_split(self.runs["preprocess"], self.scratch / "preprocess")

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
        self._key, self.tags["missfit.data"] = tags[KEY], tags["missfit.data"]
        self.tags[f"missfit.run.{step}"] = run.id
        for note in self.notes(step):
            log.info("  %s", note)

    def _step_key(self, step: str) -> str:
        section = self.settings.section(STEPS[step])
        if step == "preprocess":
            self.tags["missfit.data"] = digest([file_digest(path) for path in self.files if path] or "demo")
            section = {name: value for name, value in section.items() if name not in ("train", "test")}
        return digest(step, self._key, self.tags["missfit.data"], section, code_version())

    def perform(self, step: str) -> None:
        key = self._step_key(step)
        finished, unfinished = self.tracker.by_key(key)
        registered = Registered(self.tracker.client, str(self.settings.model_name))
        if finished and (step != "register" or registered.version_from(finished.id)):
            self.adopt(step, finished)
            return
        with self.tracker.start(step, {KEY: key, KIND: "step", **self.tags}, self.command, unfinished) as run:
            log.info("%s: %s run %s", step, "resuming" if unfinished else "starting", run.id)
            self.runs[step], self._key, self._notes = run, key, []
            self.tags[f"missfit.run.{step}"] = run.id
            run.log(tags=self.tags)
            folder = self.scratch / step
            folder.mkdir()
            importlib.import_module(f"missfit.steps.{step}").perform(self, run, folder)
            write_json(self._notes, folder / "notes.json")
            write_json(self.settings.recorded(), folder / "settings.json")
            run.upload(folder)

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
