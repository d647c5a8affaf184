"""Read and split the table, and profile its gaps."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from missfit.analysis.leaks import shared_rows, telling_columns
from missfit.data import demo
from missfit.data.dataset import Split, read_split
from missfit.data.files import write_csv, write_json
from missfit.errors import InputError, listed
from missfit.missingness.profile import Profile, gap_agreement, profile
from missfit.report import data_figures
from missfit.report.canvas import save
from missfit.steps.job import Job
from missfit.tracking.runs import Run


def _read(job: Job, folder: Path) -> Split:
    train, test = job.files
    if train is None:
        job.note(demo.NOTE)
        train = folder / "demo_fleet.csv"
        write_csv(demo.demo_fleet(), train)
    return read_split(train, test, job.settings)


def _without_failed_ir_checks(split: Split, factor: float) -> Split:
    description = split.description
    checked = profile(description.training(split.train), {}).ir_check
    failed = list(checked["column"][checked["factor"] > factor])
    sensors = [name for name in description.roles.sensors if name not in failed]
    if not sensors:
        raise InputError(f"Every column's imbalance ratio is off by more than max_ir_factor, {factor}.")
    roles = replace(
        description.roles,
        sensors=sensors,
        left_out=description.roles.left_out | dict.fromkeys(failed, "failed the IR check"),
    )
    notes = description.notes + ([f"Left out of the model (failed the IR check): {listed(failed)}."] if failed else [])
    return replace(split, description=replace(description, roles=roles, notes=notes))


def _describe(job: Job, found: Profile) -> None:
    classes = listed(f"{count:,} '{label}'" for label, count in found.classes.items())
    sensors = f"{len(found.missing)} sensors, {found.missing.mean():.1%} of cells missing"
    job.note(f"{found.rows:,} training rows ({classes}), {sensors}.")
    if found.invariant:
        job.note(f"Left out of the model (constant or empty): {listed(found.invariant)}.")
    job.note(
        "Columns in each group: " + listed(f"{name} {len(columns)}" for name, columns in found.groups.items()) + "."
    )


def perform(job: Job, run: Run, folder: Path) -> None:
    split, settings = _read(job, folder), job.settings
    if settings.max_ir_factor:
        split = _without_failed_ir_checks(split, settings.max_ir_factor)
    job.split, description = split, split.description
    for note in description.notes:
        job.note(note)
    train = job.training
    found = profile(train, settings.cutoffs)
    tested = profile(description.encode(split.test, train.schema), settings.cutoffs)
    agreement = gap_agreement(found, tested)
    _describe(job, found)
    disagreeing = list(agreement["column"][~agreement["agree"]])
    if disagreeing:
        job.note(f"Training and test rows differ in their gaps: {listed(disagreeing)}.")
    extras = {
        "target": train.labels.target,
        "positive": train.labels.names[1] if train.labels.binary else None,
        "test_rows": tested.rows,
        "left_out": description.roles.left_out,
        "categorical": list(train.schema.categories),
        "non_finite": description.too_large,
        "gaps_disagree": disagreeing,
        "telling_columns": telling_columns(train),
        "shared_rows": shared_rows(split),
    }
    write_json(found.summary() | extras, folder / "profile.json")
    write_csv(found.ir_check, folder / "ir_check.csv")
    write_csv(tested.ir_check, folder / "ir_check_test.csv")
    write_csv(agreement, folder / "gap_agreement.csv")
    save(data_figures.sorted_missing(found, agreement, settings.cutoffs), folder, "sorted_missing")
    save(data_figures.gap_patterns(np.isnan(train.values), train.schema.names), folder, "gap_patterns")
    save(data_figures.ir_check(found), folder, "ir_check")
    split.save(folder / "data")
    run.log(
        metrics={
            "rows": found.rows,
            "sensors": len(found.missing),
            "imbalance_ratio": found.imbalance_ratio,
            "missing_share": found.missing.mean(),
        }
    )
