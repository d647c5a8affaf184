"""Read and split the table, and profile its gaps."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from missfit.analysis.leaks import shared_machines, shared_rows, suspects, telling_columns
from missfit.analysis.overlap import Fingerprints
from missfit.data import demo
from missfit.data.copies import row_hashes
from missfit.data.dataset import Split, read_split
from missfit.data.files import digest, write_csv, write_json
from missfit.data.sampling import sample_rows
from missfit.errors import InputError, listed
from missfit.missingness.profile import Profile, gap_agreement, profile
from missfit.report import data_figures
from missfit.report.canvas import save
from missfit.steps.job import ROWS, Job
from missfit.tracking.runs import Run

SPLIT = "missfit.split"
"""A digest of which rows are the test's, and of the columns' roles."""


def _read(job: Job, folder: Path) -> Split:
    train, test = job.files
    if train is None:
        train = folder / "demo_fleet.csv"
        write_csv(demo.demo_fleet(), train)
    split, factor = read_split(train, test, job.settings), job.settings.max_ir_factor
    return _without_failed_ir_checks(split, factor) if factor else split


def _split_digest(split: Split) -> str:
    hashes = row_hashes(split.test.iloc[sample_rows(len(split.test), 1000)])
    return digest(asdict(split.description.roles), len(split.train), hashes.tolist())


def read_again(job: Job, run: Run) -> Split:
    """The split of a finished run that was not given the rows, from the files that it read."""
    lacks = f"The store holds only digests of the table of run {run.id}"
    advice = "Give the table with --train; with --share-rows, later steps need no files."
    tags = run.stored.data.tags
    try:
        changed = job.data_digest != tags["missfit.data"]
    except InputError as error:
        raise InputError(f"{lacks}. {error} {advice}") from None
    if changed or _split_digest(split := _read(job, job.scratch)) != tags.get(SPLIT):
        raise InputError(f"{lacks}, and the file or missfit has changed since. {advice}")
    return split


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
    job.split, description = split, split.description
    train = job.training
    if job.files[0] is None:
        job.note(demo.NOTE)
    for note in description.notes + train.schema.notes:
        job.note(note)
    found = profile(train, settings.cutoffs)
    tested = profile(description.encode(split.test, train.schema), settings.cutoffs)
    agreement = gap_agreement(found, tested)
    _describe(job, found)
    disagreeing = list(agreement["column"][~agreement["agree"]])
    if disagreeing:
        job.note(f"Training and test rows differ in their gaps: {listed(disagreeing)}.")
    telling = telling_columns(train)
    extras = {
        "target": train.labels.target,
        "positive": train.labels.names[1] if train.labels.binary else None,
        "test_rows": tested.rows,
        "left_out": description.roles.left_out,
        "categorical": list(train.schema.categories),
        "non_finite": description.too_large,
        "gaps_disagree": disagreeing,
        "telling_columns": telling,
        "suspects": suspects(train, telling),
        "shared_rows": shared_rows(split) if job.files[1] else 0,
        "shared_machines": shared_machines(split),
        "split": {"kind": description.roles.split, "group": description.roles.group, "time": description.roles.time},
        "markers": train.schema.markers,
    }
    write_json(found.summary() | extras, folder / "profile.json")
    write_csv(found.ir_check, folder / "ir_check.csv")
    write_csv(tested.ir_check, folder / "ir_check_test.csv")
    write_csv(agreement, folder / "gap_agreement.csv")
    save(data_figures.sorted_missing(found, agreement, settings.cutoffs), folder, "sorted_missing")
    save(data_figures.gap_patterns(np.isnan(train.values), train.schema.names), folder, "gap_patterns")
    save(data_figures.ir_check(found), folder, "ir_check")
    Fingerprints.of(split.train, description.roles).save(folder / "fingerprints")
    if job.keeps_rows(run):
        split.save(folder / ROWS)
    run.log(
        tags={SPLIT: _split_digest(split)},
        metrics={
            "rows": found.rows,
            "sensors": len(found.missing),
            "imbalance_ratio": found.imbalance_ratio,
            "missing_share": found.missing.mean(),
        },
    )
