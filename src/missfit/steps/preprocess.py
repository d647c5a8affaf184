"""Read and split the table, and profile its gaps."""

from dataclasses import asdict

import numpy as np

from missfit.data import demo, demo_log
from missfit.data.files import write_csv, write_json
from missfit.errors import listed
from missfit.evaluation.leaks import early_rows, shared_machines, shared_rows, suspects, telling_columns
from missfit.missingness.profile import Profile, gap_agreement, profile
from missfit.promotion.fingerprints import Fingerprints
from missfit.report import data_figures
from missfit.report.canvas import save
from missfit.steps.context import ROWS, Step
from missfit.steps.table import SPLIT, split_digest
from missfit.tracking.lineage import log_tables


def _describe(step: Step, found: Profile) -> None:
    classes = listed(f"{count:,} '{label}'" for label, count in found.classes.items())
    sensors = f"{len(found.missing)} sensors, {found.missing.mean():.1%} of cells missing"
    step.note(f"{found.rows:,} training rows ({classes}), {sensors}.")
    if found.invariant:
        step.note(f"Left out of the model (constant or empty): {listed(found.invariant)}.")
    sizes = listed(f"{name} {len(columns)}" for name, columns in found.groups.items())
    step.note(f"Columns in each group: {sizes}.")


def preprocess(step: Step) -> None:
    """Write the profile, the IR check, the fingerprints and, where the store may have them, the rows."""
    settings = step.settings
    split, train = step.table.split, step.table.training
    spec = split.spec
    if step.table.generated:
        step.note(demo.NOTE if settings.source == "demo" else demo_log.NOTE)
    for note in spec.notes + train.schema.notes:
        step.note(note)
    found = profile(train, settings.cutoffs)
    tested = profile(spec.encode(split.test, train.schema), settings.cutoffs)
    agreement = gap_agreement(found, tested)
    _describe(step, found)
    disagreeing = list(agreement["column"][~agreement["agree"]])
    if disagreeing:
        step.note(f"Training and test rows differ in their gaps: {listed(disagreeing)}.")
    telling = telling_columns(train)
    extras = {
        "target": train.labels.target,
        "positive": train.labels.names[1] if train.labels.binary else None,
        "test_rows": tested.rows,
        "left_out": spec.roles.left_out,
        "categorical": list(train.schema.categories),
        "non_finite": spec.too_large,
        "gaps_disagree": disagreeing,
        "telling_columns": telling,
        "suspects": suspects(train, telling),
        "shared_rows": shared_rows(split) if step.table.files[1] else 0,
        "early_rows": early_rows(split) if step.table.files[1] else 0,
        "shared_machines": shared_machines(split),
        "split": {"kind": spec.roles.split, "group": spec.roles.group, "time": spec.roles.time},
        "markers": train.schema.markers,
        "tables": [asdict(record) for record in step.table.records],
    }
    write_json(found.summary() | extras, step.folder / "profile.json")
    write_csv(found.ir_check, step.folder / "ir_check.csv")
    write_csv(tested.ir_check, step.folder / "ir_check_test.csv")
    write_csv(agreement, step.folder / "gap_agreement.csv")
    if found.missing.any() or tested.missing.any():
        save(data_figures.sorted_missing(found, agreement, settings.cutoffs), step.folder, "sorted_missing")
    if found.missing.any():
        save(data_figures.gap_patterns(np.isnan(train.values), train.schema.names), step.folder, "gap_patterns")
        save(data_figures.ir_check(found), step.folder, "ir_check")
    Fingerprints.of(split.train, spec.roles).save(step.folder / "fingerprints")
    if settings.share_rows or step.run.keeps_files_locally:
        split.save(step.folder / ROWS)
    log_tables(step.run, step.table.records)
    step.run.log(
        tags={SPLIT: split_digest(split)},
        metrics={
            "rows": found.rows,
            "sensors": len(found.missing),
            "imbalance_ratio": found.imbalance_ratio,
            "missing_share": found.missing.mean(),
        },
    )
