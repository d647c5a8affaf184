"""The one runner of steps. A step that has finished on the same data, settings and code is reused."""

import importlib
import logging
from collections.abc import Mapping
from pathlib import Path

from missfit.data.files import digest, write_json
from missfit.redaction import without_passwords
from missfit.settings import DataSettings, EvaluationSettings, GridSettings, RegistrySettings, SearchSettings, Settings
from missfit.startup import quick_imports
from missfit.steps.code import code_version, drawing_version, results_version
from missfit.steps.context import CODE, DATA, NOTES, ROWS, SETTINGS, Output, Step
from missfit.steps.table import TableLoader
from missfit.tracking.fetching import has_files
from missfit.tracking.registry import Registered
from missfit.tracking.runs import KEY, KIND, Run, Tracker

log = logging.getLogger(__name__)
STEPS = {
    "preprocess": DataSettings.names(),
    "train": GridSettings.names(),
    "tune": SearchSettings.names(),
    "evaluate": EvaluationSettings.names(),
    "register": RegistrySettings.names(),
}
"""In order, with the settings that each depends on. Each is a function of that name, in a module of that name."""
RESULT = "missfit.result"
"""What a step hands on to the next one's key: its own key, less the code that only draws and the study's place."""
FILE_SETTINGS = ("train", "test", "events")
"""These count by their files' content, and not by their paths."""
FILES, RUN_OF = "missfit.files", "missfit.run."


def _is_whole(name: str, run: Run, settings: Settings) -> bool:
    """Whether all that a finished step made is still there."""
    made = set(run.stored.data.tags.get(FILES, SETTINGS).split())
    if name == "preprocess" and (settings.share_rows or run.keeps_files_locally):
        made.add(ROWS)
    if not made <= set(run.artifacts()):
        return False
    if name != "register":
        return True
    registered = Registered(run.client, str(settings.model_name))
    version = registered.version_from(run.id)
    return version is not None and has_files(registered.uri(version))


def _perform(name: str, step: Step) -> None:
    step.run.log(tags=step.tags)
    step.folder.mkdir()
    with quick_imports():
        module = importlib.import_module(f"missfit.steps.{name}")  # on use: most are slow to load
    getattr(module, name)(step)
    write_json(step.notes, step.folder / NOTES)
    write_json(step.settings.recorded(), step.folder / SETTINGS)
    step.run.upload(step.folder)
    step.run.log(tags={FILES: " ".join(sorted(path.name for path in step.folder.iterdir()))})


def run_steps(
    names: list[str], settings: Settings, given: Mapping[str, Run], tracker: Tracker, command: Run, scratch: Path
) -> dict[str, Output]:
    """Run these first steps under the run `command`, in the folder `scratch`, and return their outputs by name.

    The runs in `given` stand for their steps, up to the first that is not there or not whole.
    """
    outputs: dict[str, Output] = {}
    table = TableLoader(settings, outputs, scratch)
    tags = {CODE: code_version()}
    result = ""
    for name in names:
        if not ((run := given.get(name)) and _is_whole(name, run, settings)):
            given = {}
            tags[DATA] = tags.get(DATA) or table.digest
            deciding = settings.plain([each for each in STEPS[name] if each not in FILE_SETTINGS])
            result = digest(name, result, tags[DATA], deciding, results_version())
            key = digest(result, drawing_version(name), name == "tune" and without_passwords(settings.storage or ""))
            run, unfinished = tracker.by_key(key)
            if not (run and _is_whole(name, run, settings)):
                with tracker.start(name, {KEY: key, RESULT: result, KIND: "step", **tags}, command, unfinished) as run:
                    log.info("%s: %s run %s", name, "resuming" if unfinished else "starting", run.id)
                    tags[RUN_OF + name] = run.id
                    _perform(name, step := Step(run, scratch / name, settings, tracker, table, outputs, tags))
                outputs[name] = step
                continue
        log.info("%s: reusing run %s", name, run.id)
        outputs[name] = Output(run, scratch / name)
        stored = run.stored.data.tags
        tags |= {DATA: stored[DATA], RUN_OF + name: run.id}
        result = stored.get(RESULT, stored[KEY])
        for note in outputs[name].json(NOTES):
            log.info("  %s", note)
    command.log(tags=tags)
    return outputs
