"""Addresses in MLflow's UI. Those that begin with # work in a run's description, wherever the UI is served."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, urlsplit

from mlflow.utils.file_utils import local_file_uri_to_path

from missfit.tracking.runs import Run
from missfit.tracking.store import database_file, tracking_uri

LOCAL_UI = "http://127.0.0.1:5000"
"""Where `mlflow ui` listens by default."""
COMPARED = "missfit.compared"
"""The tag in which a step lists the runs of its finished cells or trials, best first."""
MOST_COMPARED = 60
"""More would not fit in a description."""
TRAINING_VIEW = "workflowType=machine_learning"
"""Without this, a first visit gets the menus for LLM traces."""


def run_page(run: Run, tab: str = "") -> str:
    """The page of `run`, or a `tab` of it such as artifacts/report.html."""
    return f"#/experiments/{run.stored.info.experiment_id}/runs/{run.id}{'/' if tab else ''}{tab}?{TRAINING_VIEW}"


def version_page(name: str, version: str) -> str:
    """The page of a `version` of the registered model `name`."""
    return f"#/models/{quote(name, safe='')}/versions/{version}?{TRAINING_VIEW}"


def comparison_page(runs: Sequence[str], experiment: str) -> str:
    """The page that compares the `runs` with these ids, which are of the `experiment` with this id."""
    ids, experiments = (quote(json.dumps(list(each), separators=(",", ":"))) for each in (runs, [experiment]))
    return f"#/compare-runs?runs={ids}&experiments={experiments}&{TRAINING_VIEW}"


def address(page: str) -> str | None:
    """The whole address of a `page`: on the tracking server, or else under `mlflow ui`. None for any other store."""
    parts = urlsplit(tracking_uri())
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/{page}"
    return f"{LOCAL_UI}/{page}" if database_file() or "sql" in parts.scheme else None


def report_place(run: Run, copied_to: Path | None) -> str:
    """Where to open the report of `run`: in the folder that it is `copied_to`, in a local store, or on the server."""
    if copied_to:
        return str(copied_to / "report.html")
    if run.keeps_files_locally:
        return str(Path(local_file_uri_to_path(run.stored.info.artifact_uri), "report.html"))
    return address(run_page(run, "artifacts/report.html")) or f"report.html, among the artifacts of run {run.id}"
