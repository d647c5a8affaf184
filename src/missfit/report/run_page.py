"""The page of a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from missfit.errors import listed
from missfit.report import words
from missfit.report.numbers import length
from missfit.report.pages import write_page
from missfit.report.sensor_advice import sensor_advice
from missfit.report.words import Facts

INTERVAL = 1.96
"""In standard errors."""


def _ranking(losses: Sequence[Facts]) -> list[Facts]:
    """With each loss's interval, and the length of its bar in percent."""
    longest = max(row["extra_cost"] for row in losses)
    return [
        {
            **row,
            "low": row["extra_cost"] - INTERVAL * row["standard_error"],
            "high": row["extra_cost"] + INTERVAL * row["standard_error"],
            "bar": 100 * max(row["extra_cost"], 0) / longest if longest > 0 else 0,
        }
        for row in losses
    ]


def _by_class(result: Facts) -> list[Facts]:
    table = np.array(result["confusion"])
    mistakes = table - np.diag(table.diagonal())
    return [
        {
            "label": label,
            "rows": table[at].sum(),
            "found": table[at, at],
            "recall": table[at, at] / table[at].sum() if table[at].any() else None,
            "precision": table[at, at] / table[:, at].sum() if table[:, at].any() else None,
            "mistaken_for": f"{result['labels'][wrong.argmax()]} ({wrong.max()})" if wrong.any() else "",
        }
        for at, (label, wrong) in enumerate(zip(result["labels"], mistakes, strict=True))
    ]


def _groups(profile: Facts, cutoffs: dict[str, float]) -> str:
    """What CTRL and the other groups of the grid are."""
    limits = listed((f"{name} under {cutoff:.0%}" for name, cutoff in cutoffs.items()), len(cutoffs))
    meaning = (
        f"The grid tries each classifier on groups of sensors, chosen by their share of gaps in training: {limits}."
    )
    if not any(profile["missing"].values()):
        return f"{meaning} The training rows have no gaps, so the groups are all the same."
    return f"{meaning} The names are those of the sorted-missing-percentage paper." if "CTRL" in cutoffs else meaning


def run_report(
    path: Path, folders: Sequence[Path], profile: Facts, result: Facts, cutoffs: dict[str, float], **facts: Any
) -> None:
    """Write a run's page to `path`, with the charts in `folders`.

    `profile` describes the table, `result` the test and `cutoffs` the grid; other `facts` go to the template.
    """
    by_row, result = result, words.judged(result)
    events = result.get("events")
    losses = result["sensor_losses"]
    accounted_for = {*profile["invariant"], *result["sensors"]}
    suspects = words.suspects(profile)
    write_page(
        path,
        "run.html",
        folders,
        profile=profile,
        result=result,
        by_row=by_row,
        horizon=events and length(events["horizon"], events["unit"]),
        headline=words.headline(profile, result),
        verdict=words.verdict(result),
        worries=words.worries(profile, result),
        baseline=words.cheapest_baseline(result),
        outage_costs=words.outage_costs(result),
        too_few=words.too_few(result),
        classes=_by_class(by_row),
        ranking=_ranking(losses),
        advice=sensor_advice(losses, result["test"]["cost"], suspects),
        suspects=list(suspects),
        groups=_groups(profile, cutoffs),
        unused=[name for name in profile["missing"] if name not in accounted_for],
        **facts,
    )
