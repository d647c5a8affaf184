"""Compare a new batch with what the model was trained on."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from missfit.data import cells
from missfit.data.files import write_json
from missfit.data.stream import Stream
from missfit.data.timeline import Timeline
from missfit.errors import InputError, plain
from missfit.evaluation.events import marked_scores
from missfit.metrics.confusion import Costs
from missfit.models.log_model import LogModel
from missfit.models.storage import ModelBundle
from missfit.monitoring.advice import Training, advice
from missfit.monitoring.batch import Batch, Observer
from missfit.monitoring.drift import performance
from missfit.monitoring.findings import findings
from missfit.redaction import without_passwords
from missfit.report.monitor_page import monitor_report
from missfit.report.terminal import monitor_lines
from missfit.settings import FileSettings
from missfit.steps.context import SETTINGS, Output
from missfit.steps.log_scoring import LogRows, LogScorer, in_order_or_whole
from missfit.steps.outputs import OutFolder
from missfit.steps.scoring import open_stream, tell_absent
from missfit.tracking import links
from missfit.tracking.lineage import log_as_input
from missfit.tracking.packaging import load_model_and_run
from missfit.tracking.registry import ModelVersion, version_at
from missfit.tracking.runs import Run, Tracker
from missfit.tracking.store import explaining_failures, require_store

log = logging.getLogger(__name__)
DRIFT = 3
"""The exit status for drift that matters."""
UNKNOWN_LABELS_A_PART = 10


def _observe(bundle: ModelBundle, stream: Stream) -> tuple[Batch, list[str]]:
    """The batch in `stream`, and some of its labels that the model does not know."""
    model, group = bundle.model, bundle.baseline.group
    # A log's target marks failures, and is no label of the rows.
    target = None if isinstance(model, LogModel) else model.labels.target
    observer = Observer(bundle)
    unknown: set[str] = set()
    for frame, extra in stream:
        codes = None
        if target in extra:
            labels = cells.text(extra[target], model.schema.notation.for_labels)
            codes = model.labels.encode(labels, None)
            unknown.update(labels[codes < 0].dropna().unique()[:UNKNOWN_LABELS_A_PART])
        machines = cells.text(extra[group], model.schema.notation) if group in extra else None
        observer.add(model.schema.encode(frame), codes, machines)
    return observer.batch(tuple(stream.absent)), sorted(unknown)


def _coverage(bundle: ModelBundle, stream: Stream, batch: Batch, unknown: list[str]) -> dict[str, Any]:
    """Which of the file's columns and labels the checks could use."""
    labels = bundle.model.labels
    read = cells.match_names([*bundle.model.inputs, labels.target, bundle.baseline.group or ""], stream.names)
    counts = batch.confusion.sum(axis=1).astype(int).tolist()
    return {
        "unchecked": [name for at, name in enumerate(stream.names) if name and at not in read.values()],
        "labels": {
            "column": labels.target,
            "present": labels.target in read,
            "known": labels.names,
            "counts": counts,
            "rows": sum(counts),
            "unknown": unknown,
        },
    }


def _training(tracker: Tracker, run_id: str | None) -> Training | None:
    """None unless this store has the run, with its settings."""
    with contextlib.suppress(InputError), tempfile.TemporaryDirectory() as scratch:
        if run_id and SETTINGS in (run := tracker.existing(run_id)).artifacts():
            return Training(run_id, Output(run, Path(scratch)).json(SETTINGS)["ignore"])
    return None


def _by_event(bundle: ModelBundle, stream: Stream) -> dict[str, float]:
    """The scores of a log's model on the failures that `stream` marks. Empty if it marks none."""
    model = bundle.model
    assert isinstance(model, LogModel)
    if len(cells.match_names(model.columns.names, stream.names)) < len(model.columns.names):
        return {}

    def flags(batches: Iterator[LogRows]) -> list[tuple[Timeline, pd.Series]]:
        scored = LogScorer(bundle, None, 0, -1).every_row(batches)
        return [(rows.timeline, answers["probability"] >= model.threshold) for rows, answers in scored]

    timelines, flagged = zip(*in_order_or_whole(stream, model, (), flags), strict=True)
    return marked_scores(model, Timeline.joined(timelines), np.concatenate(flagged))


def _facts(bundle: ModelBundle, batch: Batch, training: Training | None) -> dict[str, Any]:
    """What monitor.json says of the batch. In a log, sensors are judged by the row model."""
    model = bundle.model.row_model
    found = findings(model, bundle.baseline, batch)
    remedy = advice(model, found.each, training)
    return {
        "rows": batch.tally.rows,
        "drift": any(finding.matters for finding in found.each),
        "too_small": batch.too_small,
        "findings": [asdict(finding) for finding in found.each],
        "cost_unit": "errors" if bundle.model.costs == Costs() else "cost",
        "extra_cost": found.prices.extra,
        "expected_cost": found.prices.total,
        "advice": remedy.steps,
        "retrain": remedy.command or None,
        "performance": performance(model, batch),
        "log": isinstance(bundle.model, LogModel),
    }


def _tie(run: Run, version: ModelVersion | None, facts: dict[str, Any]) -> None:
    """Name and tag `run` after the `version` that it checked, link the two, and say what its `facts` come to."""
    file = facts["file"]
    parts = {"Report": f"[report.html]({links.run_page(run, 'artifacts/report.html')})"}
    parts["Verdict"] = plain(monitor_lines(facts, "")[0])
    if version is None:
        run.name_it(f"monitor {file}")
        run.describe(parts)
        return
    run.name_it(f"monitor {version.name} v{version.version}")
    run.log(tags={"missfit.model": f"models:/{version.name}/{version.version}"})
    page = links.version_page(version.name, version.version)
    run.describe(
        {"Checked": f"{plain(file)}, against [{plain(version.name)}, version {version.version}]({page})"} | parts
    )
    if (source := str(version.source)).startswith("models:/m-"):
        log_as_input(run, source.removeprefix("models:/"))


@explaining_failures()
def monitor(model_uri: str, file: str, experiment: str | None = None, out: str | None = None, **options: Any) -> int:
    """Check `file` for drift against the model at `model_uri`, and log a report, with a copy in the folder `out`.

    `options` say how to read the file. Returns the exit status: DRIFT if a finding matters, else 0.
    """
    if model_uri.startswith("models:"):
        require_store()
    tracker = Tracker(experiment)
    with tracker.command("monitor") as run, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        settings = FileSettings.checked(options)
        folder = Path(scratch)
        name = Path(file).name
        copy = OutFolder.prepared(out, ["monitor"], [file])
        version = version_at(tracker.client, model_uri)  # once, since an alias may move
        checked = f"models:/{version.name}/{version.version}" if version else model_uri
        bundle, made_by = load_model_and_run(checked)
        model, baseline = bundle.model, bundle.baseline
        shown_uri = without_passwords(model_uri)
        extra = model.columns.names if isinstance(model, LogModel) else (model.labels.target, baseline.group)
        stream = open_stream(bundle, file, settings, [*filter(None, extra)])
        tell_absent(stream)
        batch, unknown = _observe(bundle, stream)
        facts: dict[str, Any] = {"model_uri": shown_uri, "version": version and str(version.version), "file": name}
        facts |= _facts(bundle, batch, _training(tracker, made_by)) | _coverage(bundle, stream, batch, unknown)
        if facts["log"]:
            facts["performance"] = _by_event(bundle, stream)
        _tie(run, version, facts)
        write_json(facts, folder / "monitor.json")
        monitor_report(folder / "report.html", facts, bundle, batch)
        metrics = {key: facts[key] for key in ("rows", "drift", "extra_cost") if facts[key] is not None}
        metrics["findings"] = len(facts["findings"])
        metrics |= {"alarm_rate": batch.decided[1] / batch.tally.rows} if model.labels.binary else {}
        metrics |= {f"batch_{score}": value for score, value in facts["performance"].items()}
        run.log({"settings.model_uri": shown_uri, "settings.file": name}, metrics)
        copy.publish(run, folder)
    for line in [*stream.notes, *monitor_lines(facts, f"Report: {links.report_place(run, copy.path)}")]:
        log.info("%s", line)
    return DRIFT if facts["drift"] else 0
