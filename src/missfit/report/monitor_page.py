"""The page of a checked batch."""

from pathlib import Path

import numpy as np

from missfit.metrics.confusion import table_scores
from missfit.models.storage import ModelBundle
from missfit.monitoring.batch import Batch
from missfit.report.labelling import labelling
from missfit.report.pages import write_page
from missfit.report.words import Facts

MOST_SENSORS = 15


def monitor_report(path: Path, facts: Facts, bundle: ModelBundle, batch: Batch) -> None:
    """Write the page on `batch` to `path`, with the `facts` of monitor.json."""
    model, baseline = bundle.model.row_model, bundle.baseline
    usual = baseline.confusion
    shares = (usual.sum(axis=0) / usual.sum(), batch.decided / batch.tally.rows)
    labelled = batch.confusion.sum(axis=1)
    expected = usual / np.maximum(usual.sum(axis=1, keepdims=True), np.finfo(float).tiny) * labelled[:, None]
    then, now = (tally.missing / tally.rows for tally in (baseline.tally, batch.tally))
    moved = [at for at in np.argsort(-np.abs(now - then), kind="stable").tolist() if then[at] or now[at]]
    write_page(
        path,
        "monitor.html",
        [],
        sensors=len(model.schema.names),
        rates=list(zip(model.labels.names, *shares, strict=True)),
        expected=table_scores(expected, model.costs),
        fixed_cost=min(float(model.costs.of(np.outer(labelled, answer))) for answer in np.eye(len(labelled))),
        labelling=labelling(facts),
        gaps=[(model.schema.names[at], then[at], now[at]) for at in moved[:MOST_SENSORS]],
        **facts,
    )
