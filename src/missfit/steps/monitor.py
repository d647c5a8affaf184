"""Compare a new batch with what the model was trained on."""

import logging
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from missfit.data import cells
from missfit.data.files import write_json
from missfit.data.stream import Stream
from missfit.errors import listed
from missfit.metrics.confusion import confusion
from missfit.metrics.scores import decide
from missfit.models.baseline import Tally
from missfit.models.storage import ModelBundle
from missfit.monitoring.drift import Batch, findings, performance
from missfit.redaction import without_passwords
from missfit.report import drift_figures, pages
from missfit.report.canvas import save
from missfit.report.words import number, rate
from missfit.settings import FileSettings
from missfit.steps.outputs import OutFolder
from missfit.steps.predict import open_stream
from missfit.tracking.packaging import load_model
from missfit.tracking.runs import Tracker
from missfit.tracking.store import require_store

log = logging.getLogger(__name__)
DRIFT = 3
"""The exit status for drift that matters."""
MOST_MACHINES = 10**6
TOO_SMALL = "too small to judge, in rows or in machines, but no sensor that matters is dead"
UNKNOWN_LABELS_A_PART = 10
FINDINGS_SHOWN = 20


def _observe(bundle: ModelBundle, stream: Stream, file: str) -> Batch:
    model, baseline = bundle.model, bundle.baseline
    classes = len(model.labels.names)
    target = model.labels.target
    tally: Tally | None = None
    decisions = np.zeros(classes, int)
    table = np.zeros((classes, classes))
    machines: Counter[str] = Counter()
    heard: set[str] = set()
    unknown: set[str] = set()
    numbers = ~model.schema.categorical
    for frame, extra in stream:
        values = model.schema.encode(frame)
        decided = decide(model.proba_in_parallel(values), model.threshold)
        counted = Tally.of(model, values, baseline.edges)
        tally = tally + counted if tally else counted
        decisions += np.bincount(decided, minlength=classes)
        if target in extra:
            labels = cells.text(extra[target], model.schema.notation.for_labels)
            codes = model.labels.encode(labels, None)
            unknown.update(labels[codes < 0].dropna().unique()[:UNKNOWN_LABELS_A_PART])
            table += confusion(codes[codes >= 0], decided[codes >= 0], classes)
        if baseline.group in extra:
            names = cells.text(extra[baseline.group], model.schema.notation)
            if len(machines) >= MOST_MACHINES:
                names = names.where(names.map(machines.__contains__))
            machines.update(names.value_counts().to_dict())
            heard.update(names[~np.isnan(values[:, numbers]).all(axis=1)].dropna().unique())
    if unknown:
        strangers = listed(sorted(unknown))
        stream.notes.append(f"{file}: rows with a label that the model does not know count as unlabelled: {strangers}.")
    assert tally is not None
    silent = {name: rows for name, rows in machines.items() if name not in heard and numbers.any()}
    rows_a_group = tally.rows / len(machines) if machines else baseline.rows_a_group
    return Batch(tally, decisions, table, rows_a_group, tuple(stream.absent), silent)


def monitor(model_uri: str, file: str, experiment: str | None = None, out: str | None = None, **options: Any) -> int:
    """Check `file` for drift against the model at `model_uri`, and log a report, with a copy in the folder `out`.

    `options` say how to read the file. Returns the exit status: DRIFT if a finding matters, else 0.
    """
    if model_uri.startswith("models:"):
        require_store()
    with Tracker(experiment).command("monitor") as run, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        settings = FileSettings.checked(options)
        folder = Path(scratch)
        name = Path(file).name
        copy = OutFolder.prepared(out, ["monitor"], [file])
        bundle = load_model(model_uri)
        model, baseline = bundle.model, bundle.baseline
        shown_uri = without_passwords(model_uri)
        stream = open_stream(bundle, file, settings, [model.labels.target, *filter(None, [baseline.group])])
        batch = _observe(bundle, stream, name)
        found = findings(model, baseline, batch)
        scores = performance(model, batch)
        drifted = any(finding.matters for finding in found)
        facts = {"model_uri": shown_uri, "file": name, "rows": batch.tally.rows, "drift": drifted}
        facts["too_small"] = batch.too_small(baseline)
        facts |= {"findings": [asdict(finding) for finding in found], "performance": scores}
        write_json(facts, folder / "monitor.json")
        save(drift_figures.missing_shares(model.schema.names, baseline, batch), folder, "missing_shares")
        pages.monitor_report(folder / "report.html", [folder / "figures"], facts, bundle, batch)
        metrics: dict[str, float] = {"rows": batch.tally.rows, "drift": drifted, "findings": len(found)}
        metrics |= {"alarm_rate": batch.decided[1] / batch.tally.rows} if model.labels.binary else {}
        metrics |= {f"batch_{score}": value for score, value in scores.items()}
        run.log({"settings.model_uri": shown_uri, "settings.file": name}, metrics)
        for note in stream.notes:
            log.info("%s", note)
        calm = TOO_SMALL if facts["too_small"] else "no drift that matters"
        log.info("%s: %s rows; %s.", name, f"{batch.tally.rows:,}", "drift that matters" if drifted else calm)
        for finding in found[:FINDINGS_SHOWN]:
            subject = f"{finding.column}: " if finding.column else ""
            aside = "" if finding.matters else " (the model hardly uses it)"
            log.info("  %s: %s%s%s", finding.kind, subject, finding.detail, aside)
        if scores:
            shown = (number(scores["cost"]), rate(scores["recall"]), rate(scores["mcc"]))
            log.info("On labelled rows: cost %s, recall %s, MCC %s.", *shown)
        log.info("Report: report.html, among the artifacts of run %s", run.id)
        copy.publish(run, folder)
    return DRIFT if drifted else 0
