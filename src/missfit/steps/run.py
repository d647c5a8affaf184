"""`run`, and each step on its own: a step's command is `run`, stopped after that step."""

from __future__ import annotations

import contextlib
import logging
import shlex
import tempfile
from pathlib import Path
from typing import Any

from missfit.data.files import read_json, write_json
from missfit.errors import InputError
from missfit.pipeline import resolve
from missfit.report.terminal import result_table
from missfit.settings import Settings
from missfit.steps.job import STEPS, Job
from missfit.steps.outputs import OutFolder
from missfit.tracking.registry import Registered
from missfit.tracking.runs import Run, Tracker
from missfit.tracking.store import database_file, tracking_uri
from missfit.tracking.studies import storage_url

log = logging.getLogger(__name__)


def log_settings(run: Run, values: dict[str, Any]) -> None:
    # Under `mlflow run`, the bare names are taken by the parameters as they were typed.
    run.log({f"settings.{name}": value for name, value in values.items() if value not in (None, [])})


def _earlier(tracker: Tracker, run_id: str, scratch: Path) -> tuple[dict[str, Any], dict[str, Run]]:
    run = tracker.existing(run_id)
    tags = run.stored.data.tags
    if "missfit.run.preprocess" not in tags or "settings.json" not in run.artifacts():
        raise InputError(f"The run {run_id} is not a finished missfit step. Use an id that a step printed.")
    steps = {}
    for step in STEPS:
        with contextlib.suppress(KeyError, InputError):  # a step that is gone runs again
            steps[step] = tracker.existing(tags[f"missfit.run.{step}"])
    return read_json(run.download("settings.json", scratch / "earlier")), steps


def _conclude(job: Job, folder: Path) -> list[str]:
    """Write summary.json, and return the closing lines."""
    done, name = list(job.runs), str(job.settings.model_name)
    database = database_file()
    store = "" if database == Path("mlflow.db").absolute() else f" --backend-store-uri {shlex.quote(tracking_uri())}"
    following = [f"mlflow ui{store}"] if database else []
    if len(done) < len(STEPS):
        following.append(f"missfit {list(STEPS)[len(done)]} --run-id {job.command.id}")
    lines: list[str] = []
    if "evaluate" in done:
        evaluation = read_json(folder / "evaluation.json")
        summary = {"run_id": job.command.id, "model_uri": None, **evaluation}
        metrics = job.runs["evaluate"].stored.data.metrics
        job.command.log(metrics={key: value for key, value in metrics.items() if key.startswith("test_")})
        lines += ["", *result_table(evaluation), ""]
        if "register" in done:
            registered = Registered(job.tracker.client, name)
            version = str(registered.version_from(job.runs["register"].id))
            aliases = sorted(alias for alias, holder in registered.aliases().items() if holder == version)
            summary |= {"model_uri": registered.uri(version), "aliases": aliases}
            uri = shlex.quote(f"models:/{name}@champion" if "champion" in aliases else registered.uri(version))
            lines.append(f"Model: {registered.uri(version)}" + (f" ({', '.join(aliases)})" if aliases else ""))
            following += [
                f"missfit predict {uri} NEW.csv --out predictions.csv",
                f"mlflow models serve -m {uri} --port 5001 --env-manager local",
            ]
        write_json(summary, folder / "summary.json")
        (folder / "evaluation.json").unlink()
        lines.append(f"Report: report.html, among the artifacts of run {job.command.id}")
    return [*lines, "Next:", *(f"  {command}" for command in following)]


def execute(command: str, pipeline: str | None, options: dict[str, Any]) -> int:
    tracker, run_id = Tracker(options.pop("experiment", None)), options.pop("run_id", None)
    wanted = list(STEPS)[: None if command == "run" else list(STEPS).index(command) + 1]
    with tracker.command(command) as run, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        earlier, given = _earlier(tracker, run_id, Path(scratch)) if run_id else (None, {})
        settings, before = resolve(pipeline, options, earlier), Settings.checked(earlier or {})
        run.name_it(f"{command} {settings.model_name}")
        out = OutFolder.prepared(settings.out, wanted, [pipeline, settings.train, settings.test])
        if "tune" in wanted:
            storage_url(settings.storage)  # a missing driver is told before any work
        if "train" in options or "test" in options:  # the file may have changed under its name
            given = {}
        job = Job(settings, tracker, run, Path(scratch))
        log_settings(run, {name: value for step in wanted for name, value in settings.section(STEPS[step]).items()})
        for step in wanted:
            # The given run's steps stand, up to the first whose settings an option has changed.
            unchanged = step in given and before.section(STEPS[step]) == settings.section(STEPS[step])
            if unchanged and job.is_whole(step, given[step]):
                job.adopt(step, given[step])
            else:
                given = {}
                job.perform(step)
        run.log(tags=job.tags)
        folder = job.gather()
        lines = _conclude(job, folder)
        out.publish(run, folder)
    log.info("%s", "\n".join(lines))
    return 0
