"""Compare a new batch with what the model was trained on."""

from __future__ import annotations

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
MOST_MACHINES = 10**6
TOO_SMALL = "too small to judge, in rows or in machines, but no sensor that matters is dead"


def _observe(bundle: ModelBundle, stream: Stream, file: str) -> Batch:
    model, baseline = bundle.model, bundle.baseline
    classes, target, tally = len(model.labels.names), model.labels.target, None
    decisions, table = np.zeros(classes, int), np.zeros((classes, classes))
    machines: Counter[str] = Counter()
    heard: set[str] = set()
    unknown: set[str] = set()
    numbers = ~model.schema.categorical
    for frame, extra in stream:
        values = model.schema.encode(frame)
        decided = decide(model.proba_in_parallel(values), model.threshold)
        counted = Tally.of(model, values, baseline.edges)
        tally, decisions = tally + counted if tally else counted, decisions + np.bincount(decided, minlength=classes)
        if target in extra:
            labels = cells.text(extra[target], model.schema.notation.for_labels)
            codes = model.labels.encode(labels, None)
            unknown.update(labels[codes < 0].dropna().unique()[:10])
            table += confusion(codes[codes >= 0], decided[codes >= 0], classes)
        if baseline.group in extra:
            names = cells.text(extra[baseline.group], model.schema.notation)
            if len(machines) >= MOST_MACHINES:
                names = names.where(names.map(machines.__contains__))
            machines.update(names.value_counts().to_dict())
            heard.update(names[~np.isnan(values[:, numbers]).all(axis=1)].dropna().unique())
    if unknown:
        stream.notes.append(
            f"{file}: rows with a label that the model does not know count as unlabelled: {listed(sorted(unknown))}."
        )
    assert tally is not None
    silent = {name: rows for name, rows in machines.items() if name not in heard and numbers.any()}
    rows_a_group = tally.rows / len(machines) if machines else baseline.rows_a_group
    return Batch(tally, decisions, table, rows_a_group, tuple(stream.absent), silent)


def monitor(model_uri: str, file: str, experiment: str | None = None, out: str | None = None, **options: Any) -> int:
    if model_uri.startswith("models:"):
        require_store()
    with Tracker(experiment).command("monitor") as run, tempfile.TemporaryDirectory(prefix="missfit-") as scratch:
        settings, folder, name = FileSettings.checked(options), Path(scratch), Path(file).name
        copy = OutFolder.prepared(out, ["monitor"], [file])
        bundle = load_model(model_uri)
        model, baseline, shown_uri = bundle.model, bundle.baseline, without_passwords(model_uri)
        stream = open_stream(bundle, file, settings, [model.labels.target, *filter(None, [baseline.group])])
        batch = _observe(bundle, stream, name)
        found, scores = findings(model, baseline, batch), performance(model, batch)
        drifted = any(finding.matters for finding in found)
        facts = {"model_uri": shown_uri, "file": name, "rows": batch.tally.rows, "drift": drifted}
        facts["too_small"] = batch.too_small(baseline)
        facts |= {"findings": [asdict(finding) for finding in found], "performance": scores}
        write_json(facts, folder / "monitor.json")
        save(drift_figures.missing_shares(model.schema.names, baseline, batch), folder, "missing_shares")
        pages.monitor_report(folder / "report.html", [folder / "figures"], facts, bundle, batch)
        metrics = {"rows": batch.tally.rows, "drift": drifted, "findings": len(found)}
        metrics |= {"alarm_rate": batch.decided[1] / batch.tally.rows} if model.labels.binary else {}
        run.log(
            {"settings.model_uri": shown_uri, "settings.file": name},
            metrics | {f"batch_{k}": v for k, v in scores.items()},
        )
        for note in stream.notes:
            log.info("%s", note)
        log.info(
            "%s: %s rows; %s.",
            name,
            f"{batch.tally.rows:,}",
            "drift that matters" if drifted else TOO_SMALL if facts["too_small"] else "no drift that matters",
        )
        for finding in found[:20]:
            subject = f"{finding.column}: " if finding.column else ""
            log.info(
                "  %s: %s%s%s",
                finding.kind,
                subject,
                finding.detail,
                "" if finding.matters else " (the model hardly uses it)",
            )
        if scores:
            log.info(
                "On labelled rows: cost %s, recall %s, MCC %s.",
                number(scores["cost"]),
                rate(scores["recall"]),
                rate(scores["mcc"]),
            )
        log.info("Report: report.html, among the artifacts of run %s", run.id)
        copy.publish(run, folder)
    return DRIFT if drifted else 0
