"""Compare a new batch with what the model was trained on."""

import contextlib
import logging
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from missfit.data import cells
from missfit.data.files import write_json
from missfit.data.stream import Stream
from missfit.errors import InputError, listed
from missfit.metrics.confusion import Costs
from missfit.models.storage import ModelBundle
from missfit.monitoring.advice import Training, advice
from missfit.monitoring.batch import Batch, Observer
from missfit.monitoring.drift import performance
from missfit.monitoring.findings import findings
from missfit.redaction import without_passwords
from missfit.report import drift_figures, pages
from missfit.report.canvas import save
from missfit.report.terminal import monitor_lines
from missfit.settings import FileSettings
from missfit.steps.context import SETTINGS, Output
from missfit.steps.outputs import OutFolder
from missfit.steps.predict import open_stream
from missfit.tracking.packaging import load_model_and_run
from missfit.tracking.runs import Tracker
from missfit.tracking.store import require_store

log = logging.getLogger(__name__)
DRIFT = 3
"""The exit status for drift that matters."""
UNKNOWN_LABELS_A_PART = 10


def _observe(bundle: ModelBundle, stream: Stream, file: str) -> Batch:
    model, group = bundle.model, bundle.baseline.group
    target = model.labels.target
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
    if unknown:
        strangers = listed(sorted(unknown))
        stream.notes.append(f"{file}: rows with a label that the model does not know count as unlabelled: {strangers}.")
    return observer.batch(tuple(stream.absent))


def _training(tracker: Tracker, run_id: str | None) -> Training | None:
    """None unless this store has the run, with its settings."""
    with contextlib.suppress(InputError), tempfile.TemporaryDirectory() as scratch:
        if run_id and SETTINGS in (run := tracker.existing(run_id)).artifacts():
            return Training(run_id, Output(run, Path(scratch)).json(SETTINGS)["ignore"])
    return None


def _facts(bundle: ModelBundle, batch: Batch, training: Training | None) -> dict[str, Any]:
    """What monitor.json says of the batch."""
    found = findings(bundle.model, bundle.baseline, batch)
    remedy = advice(bundle.model, found.each, training)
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
        "performance": performance(bundle.model, batch),
    }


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
        bundle, made_by = load_model_and_run(model_uri)
        model, baseline = bundle.model, bundle.baseline
        shown_uri = without_passwords(model_uri)
        stream = open_stream(bundle, file, settings, [model.labels.target, *filter(None, [baseline.group])])
        batch = _observe(bundle, stream, name)
        facts: dict[str, Any] = {"model_uri": shown_uri, "file": name}
        facts |= _facts(bundle, batch, _training(tracker, made_by))
        write_json(facts, folder / "monitor.json")
        save(drift_figures.missing_shares(model.schema.names, baseline, batch), folder, "missing_shares")
        pages.monitor_report(folder / "report.html", [folder / "figures"], facts, bundle, batch)
        metrics = {key: facts[key] for key in ("rows", "drift", "extra_cost") if facts[key] is not None}
        metrics["findings"] = len(facts["findings"])
        metrics |= {"alarm_rate": batch.decided[1] / batch.tally.rows} if model.labels.binary else {}
        metrics |= {f"batch_{score}": value for score, value in facts["performance"].items()}
        run.log({"settings.model_uri": shown_uri, "settings.file": name}, metrics)
        copy.publish(run, folder)
    for line in [*stream.notes, *monitor_lines(facts, f"Report: report.html, among the artifacts of run {run.id}")]:
        log.info("%s", line)
    return DRIFT if facts["drift"] else 0
