"""The reports: one self-contained page each, with no script and nothing to fetch."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from missfit.errors import listed
from missfit.metrics.confusion import table_scores
from missfit.report import words
from missfit.settings import Settings

if TYPE_CHECKING:
    from missfit.models.storage import ModelBundle
    from missfit.monitoring.drift import Batch

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("missfit.report"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {
    "number": words.number,
    "rate": words.rate,
    "listed": listed,
    "percent": words.percent,
    "damage": words.damage,
    "price": words.price,
}
SPARE_SHARE = 0.01
"""A sensor whose loss moves at most this share of the cost, and of the decisions, cannot be told from nothing."""
VITAL_SHARE, MOST_VITAL = 0.02, 3
"""Of the sensors whose loss adds more than this share of the cost, so many are named."""


def _write(path: Path, template: str, folders: Sequence[Path], **facts: Any) -> None:
    figures = {
        file.stem: base64.b64encode(file.read_bytes()).decode() for folder in folders for file in folder.glob("*.png")
    }
    path.write_text(_TEMPLATES.get_template(template).render(figures=figures, **facts), encoding="utf-8")


def run_report(path: Path, folders: Sequence[Path], profile: words.Facts, result: words.Facts, **facts: Any) -> None:
    """Write a run's page to `path`, with the charts in `folders`.

    `profile` describes the table and `result` the test; other `facts` go to the template as they are.
    """
    by_row, result = result, words.judged(result)
    events = result.get("events")
    single = [row for row in result["sensor_losses"] if row["sensors"] == 1]
    accounted_for = {*profile["invariant"], *(row["lost"] for row in single)}
    suspects = words.suspects(profile)
    sound = [row for row in single if row["lost"] not in suspects]
    spare = [
        row["lost"]
        for row in sorted(sound, key=lambda row: (row["decisions_changed"], abs(row["extra_cost"])))
        if row["extra_cost"] <= SPARE_SHARE * result["test"]["cost"] and row["decisions_changed"] <= SPARE_SHARE
    ]
    _write(
        path,
        "run.html",
        folders,
        profile=profile,
        result=result,
        by_row=by_row,
        horizon=events and words.length(events["horizon"], events["unit"]),
        verdict=words.verdict(result),
        worries=words.worries(profile, result),
        baseline=words.cheapest_baseline(result),
        outage_costs=words.outage_costs(result),
        vital=[row["lost"] for row in sound[:MOST_VITAL] if row["extra_cost"] > VITAL_SHARE * result["test"]["cost"]],
        suspects=list(suspects),
        too_few=words.too_few(result),
        spare=spare,
        unused=[name for name in profile["missing"] if name not in accounted_for],
        **facts,
    )


def study_report(
    path: Path,
    folders: Sequence[Path],
    results: pd.DataFrame,
    wins: pd.DataFrame,
    advice: pd.DataFrame,
    settings: Settings,
) -> None:
    """Write a study's page to `path`, with the charts in `folders`.

    `results` are its accuracies, `wins` their `dominance` and `advice` their `recommendations`.
    """
    level = results["missing_percent"].max()
    worst = results[results["missing_percent"] == level]
    means = worst.groupby(["scenario", "classifier", "treatment"], sort=False)["accuracy"].mean()
    leaders = {
        scenario: list(own.droplevel(0).sort_values(ascending=False).items())
        for scenario, own in means.groupby("scenario", sort=False)
    }
    spread = worst["accuracy_sd"].mean()
    facts = {"level": level, "leaders": leaders, "spread": spread, "tables": list(results["dataset"].unique())}
    _write(path, "study.html", folders, wins=wins, advice=advice, settings=settings, **facts)


def monitor_report(path: Path, folders: Sequence[Path], facts: words.Facts, bundle: ModelBundle, batch: Batch) -> None:
    """Write the page on `batch` to `path`, with the charts in `folders` and the `facts` of monitor.json."""
    expected = bundle.baseline.confusion
    shares = (expected.sum(axis=0) / expected.sum(), batch.decided / batch.tally.rows)
    rates = list(zip(bundle.model.labels.names, *shares, strict=True))
    scores = table_scores(expected, bundle.model.costs)
    _write(path, "monitor.html", folders, rates=rates, expected=scores, **facts)
