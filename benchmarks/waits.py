"""The five things that users wait for most, each beside its baseline in the same run.

MISSFIT_DATA=FOLDER python benchmarks/waits.py COMMIT

COMMIT is the earlier missfit that is the baseline of the job and of `predict`.
"""

from __future__ import annotations

import functools
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import missfit.tracking  # noqa: F401 (turns telemetry off before MLflow is imported)

# isort: split
import mlflow
import numpy as np
import pandas as pd
from commands import MISSFIT, alternating, aps_run, data_folder, records, serving, timed
from mlflow.models import infer_signature
from xgboost import XGBClassifier

sys.path.append(str(Path(__file__).with_name("outage")))
from run import source_at

MODEL = "models:/aps@champion"
JOBS, COMMANDS, REQUESTS = 2, 3, 200
"""How many times each is timed. The median counts."""
WIDE_ROWS, WIDTHS = 300, (5, 500, 5_000)
"""The job on the first width stands for the start-up."""
LONG_COPIES = 20


@dataclass(frozen=True)
class Wait:
    """The seconds of a `baseline` and `ours` for some `work`, and the most that ours may be over it."""

    work: str
    baseline: float
    ours: float
    most: float

    def __str__(self) -> str:
        ratio = self.ours / self.baseline
        verdict = "holds" if ratio <= self.most else "missed"
        return f"| {self.work} | {self.baseline:.3g} s | {self.ours:.3g} s | {ratio:.2f} | {self.most:.2g}, {verdict} |"


def new_folder(under: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=under))


def job(scratch: Path, earlier: Path, theirs: Path, ours: Path) -> Wait:
    """The last job of each side leaves its model in that side's folder."""
    their_folders = iter([*(new_folder(scratch) for _ in range(JOBS - 1)), theirs])
    our_folders = iter([*(new_folder(scratch) for _ in range(JOBS - 1)), ours])
    seconds = alternating(JOBS, lambda: aps_run(next(their_folders), earlier), lambda: aps_run(next(our_folders)))
    return Wait("`missfit run` on the APS subset", *seconds, 1 / 1.5)


def predict(folder: Path, file: Path, *options: str, source: Path | None = None) -> None:
    timed(*MISSFIT, "predict", MODEL, file, "--out", "scored.csv", *options, folder=folder, source=source)


def scoring(earlier: Path, theirs: Path, ours: Path) -> Iterator[Wait]:
    test = data_folder() / "aps/test.csv"
    header, *lines = test.read_text().splitlines(keepends=True)
    one, long = ours / "one.csv", ours / "long.csv"
    one.write_text(header + lines[0])
    long.write_text(header + "".join(lines) * LONG_COPIES)
    plain = functools.partial(predict, ours)
    before, short, explained, start_up, long_plain, long_explained = alternating(
        COMMANDS,
        lambda: predict(theirs, test, source=earlier),
        lambda: plain(test),
        lambda: plain(test, "--reasons=3"),
        lambda: plain(one),
        lambda: plain(long),
        lambda: plain(long, "--reasons=3"),
    )
    yield Wait(f"`missfit predict`, {len(lines):,} rows", before, short, 1 / 1.5)
    yield Wait(f"`--reasons 3` over none, {len(lines):,} rows", short, explained, 3)
    work = f"The same on {LONG_COPIES * len(lines):,} rows, start-up aside"
    yield Wait(work, long_plain - start_up, long_explained - start_up, 3)


def http(folder: Path) -> Wait:
    train, test = (pd.read_csv(data_folder() / f"aps/{side}.csv", na_values="na") for side in ("train", "test"))
    sensors = train.drop(columns="class").astype(float)
    bare = XGBClassifier(n_jobs=1).fit(sensors, train["class"] == "pos")
    signature = infer_signature(sensors, bare.predict(sensors))
    mlflow.xgboost.save_model(bare, folder / "bare", signature=signature, pip_requirements=[])
    bodies = [records(test[at : at + 1].drop(columns="class")) for at in range(REQUESTS)]
    their_bodies, our_bodies = iter(bodies), iter(bodies)
    with serving(str(folder / "bare"), folder) as theirs, serving(MODEL, folder) as ours:
        seconds = alternating(REQUESTS, lambda: theirs(next(their_bodies)), lambda: ours(next(our_bodies)))
    return Wait("One APS row over HTTP, over bare XGBoost with an inferred signature", *seconds, 1 / 1.5)


def wide_job(scratch: Path, width: int) -> float:
    """The seconds of one logistic trial, on one worker, on a generated table in which three sensors tell the label."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(WIDE_ROWS, width)).round(4)
    labels = np.where(values[:, :3].sum(axis=1) + rng.normal(size=WIDE_ROWS) > 1.5, "fail", "ok")
    values[rng.random(values.shape) < 0.05] = np.nan
    folder = new_folder(scratch)
    pd.DataFrame(values).add_prefix("s").assign(state=labels).to_csv(folder / "wide.csv", index=False)
    options = "--train wide.csv --target state --classifiers logistic --trials 1 --workers 1"
    return timed(*MISSFIT, "run", *options.split(), folder=folder).seconds


def wide(scratch: Path) -> Iterator[Wait]:
    start_up, narrower, wider = (wide_job(scratch, width) for width in WIDTHS)
    yield Wait(f"{WIDTHS[2]:,} columns over {WIDTHS[1]}", narrower, wider, 12)
    yield Wait(f"The same, less the job on {WIDTHS[0]} columns", narrower - start_up, wider - start_up, 12)


def main(commit: str) -> None:
    earlier = source_at(commit)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        theirs, ours = new_folder(scratch), new_folder(scratch)
        print("| Work | Baseline | missfit | Ratio | At most |\n|---|--:|--:|--:|---|")
        print(job(scratch, earlier, theirs, ours), flush=True)
        print(*scoring(earlier, theirs, ours), sep="\n", flush=True)
        print(http(ours), flush=True)
        print(*wide(scratch), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
