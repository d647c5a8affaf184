"""Runs that log in batches, can be found again by a key, and never stay "running" after their process has died."""

import contextlib
import hashlib
import logging
import os
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException
from mlflow.tracking.context.registry import resolve_tags
from mlflow.utils import get_results_from_paginated_fn
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from missfit.errors import InputError, ServiceError
from missfit.redaction import without_passwords
from missfit.tracking.store import connect, find_experiment, is_local, reason_of, redact_params, tracking_uri

log = logging.getLogger(__name__)
PARENT, KEY, KIND = "mlflow.parentRunId", "missfit.key", "missfit.kind"
PROCESS, HEARTBEAT = "missfit.process", "missfit.heartbeat"
SERIES, NUMBER, DESCRIPTION = "missfit.series", "missfit.number", "mlflow.note.content"
EXPERIMENT_KIND = "mlflow.experimentKind"
TURN = "missfit.turn."
"""The start of the tags that hold a run's ticket in the queue for a resource."""
CHOOSING = 0
"""The ticket of a run that is still picking its number. It sorts first, so every other run waits for it."""
BEAT_SECONDS = 10
SILENT_SECONDS = 600
"""A run on another machine is dead once its heartbeat is this old. Generous, since the two clocks may differ."""
PATIENCE_SECONDS = 60
"""A run loses its place in a queue once those behind it have seen no heartbeat for this long."""
POLL_SECONDS = 0.5
START_TOLERANCE_SECONDS = 5
"""A process's start time is derived from the boot time, which shifts when the clock is set."""
PARAM_LENGTH = 6000
TAG_LENGTH, DESCRIPTION_LENGTH = 5000, 8000
EXPERIMENTS_A_SEARCH = 100  # the most that Databricks takes
EXPERIMENTS_A_PAGE = 1_000
MOST_RUNS = 50_000
TURN_DIGITS = 16


def setting_params(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings' `values` that are set, as `settings.NAME`. `mlflow run` takes the bare names."""
    return {f"settings.{name}": value for name, value in values.items() if value not in (None, [])}


@dataclass(frozen=True)
class Run:
    """One MLflow run. No parameter or tag that is logged through it holds a password."""

    client: MlflowClient
    id: str

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, Any] | None = None,
        curves: Mapping[str, Mapping[int, float]] | None = None,
    ) -> None:
        """Log `params`, `metrics` and `tags` in one batch. `curves` are metrics with a value at each step."""
        now = int(time.time() * 1000)
        points = {name: {0: value} for name, value in (metrics or {}).items()} | dict(curves or {})
        self.client.log_batch(
            self.id,
            [Metric(name, float(value), now, int(step)) for name, own in points.items() for step, value in own.items()],
            [Param(name, without_passwords(str(value))[:PARAM_LENGTH]) for name, value in (params or {}).items()],
            [RunTag(name, without_passwords(str(value))[:TAG_LENGTH]) for name, value in (tags or {}).items()],
        )

    def log_settings(self, values: Mapping[str, Any]) -> None:
        """Log `values` as `setting_params`."""
        self.log(setting_params(values))

    def name_it(self, name: str) -> None:
        """Call the run `name`, with its number among those so called. A name that the user gave it stays."""
        info = self.stored.info
        if not re.fullmatch(r"missfit \w+|[a-z]+-[a-z]+-\d+", info.run_name):  # MLflow makes up `aged-panda-86`
            return
        series = hashlib.sha256(without_passwords(name).encode()).hexdigest()[:TURN_DIGITS]
        self.log(tags={SERIES: series})
        where = f"tags.`{SERIES}` = '{series}'"
        others = self.client.search_runs([info.experiment_id], where, ViewType.ALL, MOST_RUNS)
        named = [int(run.data.tags[NUMBER]) for run in others if NUMBER in run.data.tags]
        waiting = sorted(run.info.run_id for run in others if NUMBER not in run.data.tags)  # started at the same time
        number = max(named, default=0) + 1 + waiting.index(self.id)
        self.log(tags={NUMBER: number})
        self.client.update_run(self.id, name=f"{without_passwords(name)} #{number}")

    def describe(self, parts: Mapping[str, str]) -> None:
        """Set the run's description to these `parts` of Markdown, each under its name, as far as they fit."""
        text = ""
        for name, part in parts.items():
            if len(longer := f"{text}**{name}:** {part}\n\n") <= DESCRIPTION_LENGTH:
                text = longer
        self.client.set_tag(self.id, DESCRIPTION, without_passwords(text.strip()))

    @property
    def parent(self) -> str | None:
        """The id of the run under which it stands."""
        return self.stored.data.tags.get(PARENT)

    def upload(self, folder: Path) -> None:
        """Log the files in `folder` as the run's artifacts."""
        self.client.log_artifacts(self.id, str(folder))

    def download(self, name: str, folder: Path) -> Path:
        """Fetch the artifact `name` into `folder`, and return its path there."""
        folder.mkdir(parents=True, exist_ok=True)
        return Path(self.client.download_artifacts(self.id, name, str(folder)))

    def artifacts(self) -> list[str]:
        """The names of the run's files and folders, at the top level."""
        return [artifact.path for artifact in self.client.list_artifacts(self.id)]

    @property
    def stored(self) -> StoredRun:
        """The run as the store has it now. Each use asks the store."""
        return self.client.get_run(self.id)

    @property
    def keeps_files_locally(self) -> bool:
        """Whether what is uploaded to this run goes to a local folder, and through no server."""
        return is_local() and is_local_uri(self.stored.info.artifact_uri, is_tracking_or_registry_uri=False)


def _machine() -> str:
    """Names the place in which a process id means one process. Containers may share a host name, but not this."""
    with contextlib.suppress(OSError):  # only Linux has these
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()}/{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()


def _process_tag(pid: int) -> str:
    return f"{_machine()} {pid} {psutil.Process(pid).create_time():.0f}"


def _abandoned(run: StoredRun) -> bool:
    machine, pid, started = run.data.tags[PROCESS].rsplit(" ", 2)
    if machine != _machine():
        return time.time() - float(run.data.tags[HEARTBEAT]) > SILENT_SECONDS
    try:
        process = psutil.Process(int(pid))
        is_another = abs(process.create_time() - float(started)) > START_TOLERANCE_SECONDS
        return bool(is_another or process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def _reach_artifacts(run: Run) -> None:
    location = run.stored.info.artifact_uri
    try:
        if run.keeps_files_locally:
            Path(local_file_uri_to_path(location)).mkdir(parents=True, exist_ok=True)
        run.artifacts()
    except (ImportError, MlflowException):
        raise  # `explaining_failures` has the words for these
    except Exception as error:  # each cloud's library has errors of its own
        raise ServiceError(f"The artifact store at {location} cannot be used: {reason_of(error)}") from None


class Tracker:
    """Starts and finds runs in one experiment: the one named, or else as `find_experiment` says."""

    def __init__(self, experiment: str | None) -> None:
        self.client = connect()
        self.experiment = find_experiment(self.client, experiment)
        if EXPERIMENT_KIND not in self.client.get_experiment(self.experiment).tags:  # else the UI opens on LLM traces
            with contextlib.suppress(MlflowException):  # a shared server may not let this user set it
                self.client.set_experiment_tag(self.experiment, EXPERIMENT_KIND, "custom_model_development")
        self._context = resolve_tags()
        self._open: set[str] = set()
        for run in self.search(f"attributes.status = 'RUNNING' and tags.`{PROCESS}` != ''"):
            if _abandoned(run):
                self.client.set_terminated(run.info.run_id, "KILLED")
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            for run_id in list(self._open):
                with contextlib.suppress(Exception):  # the run's own next call will report a store that is down
                    self.client.set_tag(run_id, HEARTBEAT, f"{time.time():.0f}")

    def search(self, where: str) -> list[StoredRun]:
        """The experiment's runs that match the MLflow filter `where`, newest first."""
        return list(self.client.search_runs([self.experiment], where, max_results=MOST_RUNS))

    def existing(self, run_id: str) -> Run:
        """The run with the id `run_id`. Raises InputError if there is none."""
        try:
            self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            raise InputError(f"There is no run '{run_id}' in {tracking_uri()}.") from None
        return Run(self.client, run_id)

    def by_key(self, key: str) -> tuple[Run | None, str | None]:
        """A finished run with this key, and the id of one that stopped early and can be taken up again."""
        runs = self.search(f"tags.`{KEY}` = '{key}'")
        finished = next((Run(self.client, run.info.run_id) for run in runs if run.info.status == "FINISHED"), None)
        return finished, next((run.info.run_id for run in runs if run.info.status in ("KILLED", "FAILED")), None)

    @contextlib.contextmanager
    def start(
        self,
        name: str,
        tags: Mapping[str, str],
        parent: Run | None = None,
        resume: str | None = None,
        ending: str = "FINISHED",
        seconds: float | None = None,
    ) -> Iterator[Run]:
        """A new run, or the one with the id `resume`. It ends as `ending`, or as FAILED or KILLED by an exception.

        With `seconds`, it stands for work that is already done and took so long.
        """
        taken = None if seconds is None else round(seconds * 1000)
        tags = {**tags, PROCESS: _process_tag(os.getpid()), HEARTBEAT: f"{time.time():.0f}"}
        tags |= {PARENT: parent.id} if parent else {}
        if resume:
            run = self._reopen(resume, tags)
        else:
            redacted = {tag: without_passwords(str(value)) for tag, value in (self._context | tags).items()}
            began = round(time.time() * 1000) - (taken or 0)
            stored = self.client.create_run(self.experiment, began, redacted, without_passwords(name))
            run = Run(self.client, stored.info.run_id)
        self._open.add(run.id)
        try:
            yield run
        except BaseException as error:
            with contextlib.suppress(Exception):  # the store itself may be what failed
                run.log(tags={"missfit.error": str(error)})
                self.client.set_terminated(run.id, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        finally:
            self._open.discard(run.id)
        self.client.set_terminated(run.id, ending, None if taken is None else run.stored.info.start_time + taken)

    def _reopen(self, run_id: str, tags: Mapping[str, str]) -> Run:
        run = Run(self.client, run_id)
        before = run.stored.data
        for tag in before.tags:
            if tag.startswith(TURN):
                self.client.delete_tag(run_id, tag)
        # `mlflow run` records the project's URL and its parameters as they were typed.
        exposed = {tag: value for tag, value in before.tags.items() if without_passwords(value) != value}
        run.log(tags={**exposed, **tags})
        redact_params(run_id, before.params)
        self.client.update_run(run_id, "RUNNING")
        return run

    @contextlib.contextmanager
    def turn(self, run: Run, resource: str) -> Iterator[None]:
        """Wait until no other live run in the store holds `resource`, and hold it for `run`, which must be open.

        MLflow has no lock, so this is Lamport's bakery on run tags: take a number above all others, and wait for
        those with lower ones. `resource` is shown as in "Waiting for the model 'pumps', which run ... is using."
        """
        tag = TURN + hashlib.sha256(resource.encode()).hexdigest()[:TURN_DIGITS]
        try:
            run.log(tags={tag: CHOOSING})
            ticket = 1 + max(self._queue(tag), default=(CHOOSING, ""))[0]
            run.log(tags={tag: ticket})
            self._wait((ticket, run.id), tag, resource)
            yield
        finally:
            with contextlib.suppress(MlflowException):  # the ticket lapses anyway when the run ends
                self.client.delete_tag(run.id, tag)

    def _queue(self, tag: str) -> dict[tuple[int, str], str]:
        """The live runs that hold a ticket, in any experiment, as {(ticket, run id): latest heartbeat}."""
        experiments = get_results_from_paginated_fn(
            lambda most, token: self.client.search_experiments(max_results=most, page_token=token), EXPERIMENTS_A_PAGE
        )
        ids = [experiment.experiment_id for experiment in experiments]
        where = f"attributes.status = 'RUNNING' and tags.`{tag}` != ''"
        return {
            (int(run.data.tags[tag]), run.info.run_id): run.data.tags[HEARTBEAT]
            for start in range(0, len(ids), EXPERIMENTS_A_SEARCH)
            for run in self.client.search_runs(ids[start : start + EXPERIMENTS_A_SEARCH], where)
            if tag in run.data.tags and not _abandoned(run)
        }

    def _wait(self, place: tuple[int, str], tag: str, resource: str) -> None:
        first_seen: dict[tuple[str, str], float] = {}
        announced = False
        while True:
            now = time.monotonic()
            ahead = sorted(
                (ticket, run_id)
                for (ticket, run_id), beat in self._queue(tag).items()
                if (ticket, run_id) < place and now - first_seen.setdefault((run_id, beat), now) < PATIENCE_SECONDS
            )
            if not ahead:
                return
            if not announced:
                log.info("  Waiting for %s, which run %s is using.", resource, ahead[0][1])
                announced = True
            time.sleep(POLL_SECONDS)

    @contextlib.contextmanager
    def command(self, name: str, uploads: bool = True) -> Iterator[Run]:
        """The top run of a command: the one that `mlflow run` prepared, if there is one.

        If the command `uploads` files, an artifact store that cannot be used is found here, before any work.
        """
        with self.start(f"missfit {name}", {KIND: "command"}, resume=os.environ.pop("MLFLOW_RUN_ID", None)) as run:
            if uploads:
                _reach_artifacts(run)
            yield run


class Children:
    """A run's child runs by name, so that a resumed step logs each of them once."""

    def __init__(self, tracker: Tracker, parent: Run) -> None:
        self._tracker, self._parent = tracker, parent
        self.known = {run.info.run_name: run for run in tracker.search(f"tags.`{PARENT}` = '{parent.id}'")}

    def start(self, name: str, kind: str, ending: str = "FINISHED") -> contextlib.AbstractContextManager[Run]:
        """The child run `name`, new or taken up again, tagged with its `kind`. It ends as in `Tracker.start`."""
        earlier = self.known[name].info.run_id if name in self.known else None
        return self._tracker.start(name, {KIND: kind}, self._parent, earlier, ending)
