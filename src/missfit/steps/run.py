"""`run`, and each step on its own: a step's command is `run`, stopped after that step."""

import contextlib
import logging
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from missfit.data.files import write_json
from missfit.errors import InputError
from missfit.pipeline import resolve
from missfit.report.terminal import result_table
from missfit.settings import Settings
from missfit.steps.context import NOTES, ROWS, SETTINGS, Output
from missfit.steps.outputs import OutFolder
from missfit.steps.runner import RUN_OF, STEPS, run_steps
from missfit.tracking.registry import Registered
from missfit.tracking.runs import Run, Tracker
from missfit.tracking.store import database_file, tracking_uri
from missfit.tracking.studies import storage_url

log = logging.getLogger(__name__)
BETWEEN_STEPS = {ROWS, NOTES, SETTINGS, "fingerprints", "model", "evaluation.json"}
"""Artifacts that are not copied to the command's run or to --out."""


def _earlier(tracker: Tracker, run_id: str, scratch: Path) -> tuple[dict[str, Any], dict[str, Run]]:
    run = tracker.existing(run_id)
    tags = run.stored.data.tags
    if RUN_OF + "preprocess" not in tags or SETTINGS not in run.artifacts():
        raise InputError(f"The run {run_id} is not a finished missfit step. Use an id that a step printed.")
    steps = {}
    for name in STEPS:
        with contextlib.suppress(KeyError, InputError):  # a step that is gone runs again
            steps[name] = tracker.existing(tags[RUN_OF + name])
    return Output(run, scratch / "earlier").json(SETTINGS), steps


def _gather(outputs: dict[str, Output], folder: Path) -> None:
    for output in outputs.values():
        for path in map(output.file, set(output.run.artifacts()) - BETWEEN_STEPS):
            if path.is_dir():
                shutil.copytree(path, folder / path.name, dirs_exist_ok=True)
            else:
                shutil.copy(path, folder)


def _conclude(outputs: dict[str, Output], name: str, command: Run, folder: Path) -> list[str]:
    """Write summary.json, and return the closing lines."""
    database = database_file()
    store = "" if database == Path("mlflow.db").absolute() else f" --backend-store-uri {shlex.quote(tracking_uri())}"
    following = [f"mlflow ui{store}"] if database else []
    if len(outputs) < len(STEPS):
        following.append(f"missfit {list(STEPS)[len(outputs)]} --run-id {command.id}")
    lines: list[str] = []
    if "evaluate" in outputs:
        evaluation = outputs["evaluate"].json("evaluation.json")
        summary = {"run_id": command.id, "model_uri": None, **evaluation}
        metrics = outputs["evaluate"].run.stored.data.metrics
        command.log(metrics={key: value for key, value in metrics.items() if key.startswith(("test_", "event_"))})
        lines += ["", *result_table(evaluation), ""]
        if "register" in outputs:
            registered = Registered(command.client, name)
            version = str(registered.version_from(outputs["register"].run.id))
            aliases = sorted(alias for alias, holder in registered.aliases().items() if holder == version)
            summary |= {"model_uri": registered.uri(version), "aliases": aliases}
            uri = shlex.quote(f"models:/{name}@champion" if "champion" in aliases else registered.uri(version))
            lines.append(f"Model: {registered.uri(version)}" + (f" ({', '.join(aliases)})" if aliases else ""))
            scoring = (
                "RECENT.csv --latest --out today.csv" if "events" in evaluation else "NEW.csv --out predictions.csv"
            )
            following.append(f"missfit predict {uri} {scoring}")
            following.append(f"mlflow models serve -m {uri} --port 5001 --env-manager local")
        write_json(summary, folder / "summary.json")
        lines.append(f"Report: report.html, among the artifacts of run {command.id}")
    return [*lines, "Next:", *(f"  {each}" for each in following)]


def run(
    command: str, pipeline: str | None = None, experiment: str | None = None, run_id: str | None = None, **options: Any
) -> int:
    """Run the steps up to `command`, on the settings of `run_id`, `pipeline` and `options`. Returns 0."""
    tracker = Tracker(experiment)
    wanted = list(STEPS)[: None if command == "run" else list(STEPS).index(command) + 1]
    with tracker.command(command) as top, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        earlier, given = _earlier(tracker, run_id, Path(scratch)) if run_id else ({}, {})
        settings = resolve(pipeline, options, earlier)
        before = Settings.checked(earlier)
        top.name_it(f"{command} {settings.model_name}")
        out = OutFolder.prepared(settings.out, wanted, [pipeline, settings.train, settings.test, settings.events])
        if "tune" in wanted:
            storage_url(settings.storage)  # a missing driver is told before any work
        top.log_settings(settings.plain([name for step in wanted for name in STEPS[step]]))
        given = {step: own for step, own in given.items() if before.plain(STEPS[step]) == settings.plain(STEPS[step])}
        if options.keys() & {"train", "test", "events"}:  # the file may have changed under its name
            given = {}
        outputs = run_steps(wanted, settings, given, tracker, top, Path(scratch))
        folder = Path(tempfile.mkdtemp(dir=scratch))
        _gather(outputs, folder)
        write_json(settings.recorded(), folder / SETTINGS)
        lines = _conclude(outputs, str(settings.model_name), top, folder)
        out.publish(top, folder)
    log.info("%s", "\n".join(lines))
    return 0
