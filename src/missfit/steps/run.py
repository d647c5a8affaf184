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
from missfit.report import words
from missfit.report.pages import CHARTS, name_version
from missfit.report.terminal import result_table
from missfit.settings import Settings
from missfit.steps.context import EXAMPLE, NOTES, ROWS, SETTINGS, Output
from missfit.steps.outputs import OutFolder
from missfit.steps.overview import describe
from missfit.steps.runner import FILE_SETTINGS, RUN_OF, STEPS, run_steps
from missfit.tracking import links
from missfit.tracking.registry import Registered
from missfit.tracking.runs import Run, Tracker
from missfit.tracking.store import database_file, explaining_failures, is_local, tracking_uri
from missfit.tracking.studies import storage_url

log = logging.getLogger(__name__)
BETWEEN_STEPS = {ROWS, NOTES, SETTINGS, EXAMPLE, CHARTS, "fingerprints", "model", "evaluation.json"}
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


def _summarise(
    outputs: dict[str, Output], registered: Registered, version: str | None, command: Run, folder: Path
) -> list[str]:
    """Write summary.json, name the version in the report, and return the lines on the result."""
    evaluation = outputs["evaluate"].json("evaluation.json")
    summary = {"run_id": command.id, "model_uri": None, **evaluation}
    headline = words.headline(outputs["preprocess"].json("profile.json"), words.judged(evaluation))
    lines = ["", *result_table(evaluation), "", f"{headline.title}.", ""]
    if version:
        aliases = sorted(alias for alias, holder in registered.aliases().items() if holder == version)
        summary |= {"model_uri": registered.uri(version), "aliases": aliases}
        lines.append(f"Model: {registered.uri(version)}" + (f" ({', '.join(aliases)})" if aliases else ""))
        name_version(folder / "report.html", version, "champion" in aliases)
    write_json(summary, folder / "summary.json")
    return lines


def _next_commands(outputs: dict[str, Output], registered: Registered, version: str | None, command: Run) -> list[str]:
    database = database_file()
    store = "" if database == Path("mlflow.db").absolute() else f" --backend-store-uri {shlex.quote(tracking_uri())}"
    following = [f"mlflow ui{store}"] if database else []
    if version is None:
        return [*following, f"missfit {list(STEPS)[len(outputs)]} --run-id {command.id}"]
    crowned = registered.aliases().get("champion") == version
    uri = shlex.quote(f"models:/{registered.name}@champion" if crowned else registered.uri(version))
    of_log = "events" in outputs["evaluate"].json("evaluation.json")
    scoring = "RECENT.csv --latest --out today.csv" if of_log else "NEW.csv --out predictions.csv"
    return [
        *following,
        f"missfit predict {uri} {scoring}",
        f"mlflow models serve -m {uri} --port 5001 --env-manager local",
    ]


def _conclude(outputs: dict[str, Output], name: str, command: Run, folder: Path, out: OutFolder) -> list[str]:
    """Describe the command's run, and return the closing lines."""
    registered = Registered(command.client, name)
    version = registered.version_from(outputs["register"].run.id) if "register" in outputs else None
    describe(command, outputs, registered, version)
    lines = []
    if "evaluate" in outputs:
        lines += _summarise(outputs, registered, version, command, folder)
        lines.append(f"Report: {links.report_place(command, out.path)}")
    if page := links.address(links.run_page(command)):
        lines.append(f"Run{', once mlflow ui is up' if page.startswith(links.LOCAL_UI) and is_local() else ''}: {page}")
    return [*lines, "Next:", *(f"  {each}" for each in _next_commands(outputs, registered, version, command))]


@explaining_failures()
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
        if options.keys() & FILE_SETTINGS:  # the file may have changed under its name
            given = {}
        outputs = run_steps(wanted, settings, given, tracker, top, Path(scratch))
        folder = Path(tempfile.mkdtemp(dir=scratch))
        _gather(outputs, folder)
        write_json(settings.recorded(), folder / SETTINGS)
        lines = _conclude(outputs, str(settings.model_name), top, folder, out)
        out.publish(top, folder)
    log.info("%s", "\n".join(lines))
    return 0
