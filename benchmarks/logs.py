"""Machine logs, through the command: python benchmarks/logs.py [turbofan] [devices] [scale]

The first two need MISSFIT_DATA. docs/benchmarks.md has the protocol.
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from commands import MISSFIT, data_folder, timed
from scipy.stats import gmean

from missfit.data.demo_log import SENSORS, demo_log

EXPERT = {"FD001": 432, "FD002": 484}
"""XGBoost on the 14 useful sensors, standardised in each regime, with their trailing mean, drift and slope."""
LAST_TRAINING_ENGINE, CYCLES, MISS_COST = 60, 30, 10
DAYS, WIDTH = 500, 30
SIZES = (200_000, 2_000_000)
LOGGED_SHARE = 0.95


def turbofan(folder: Path) -> None:
    """Cost by row on engines that the job never saw, at the probability from which an alarm pays."""
    ratios: dict[str, list[float]] = {"--history": [], "--no-history": []}
    for name, expert in EXPERT.items():
        log = pd.read_csv(data_folder() / "fleet" / f"turbofan_{name}.csv.gz")
        log[log["unit"] <= LAST_TRAINING_ENGINE].to_csv(folder / "train.csv", index=False)
        test = log[log["unit"] > LAST_TRAINING_ENGINE]
        test.drop(columns="failed").to_csv(folder / "test.csv", index=False)
        failing = (test.groupby("unit")["cycle"].transform("max") - test["cycle"] <= CYCLES).to_numpy()
        for switch, own in ratios.items():
            options = f"--group unit --time cycle --target failed --horizon {CYCLES} --cost-fp 1 --cost-fn {MISS_COST}"
            model = f"{name}{switch}"
            arguments = ["--train", "train.csv", *options.split(), "--refit", switch, "--model-name", model]
            used = timed(*MISSFIT, "run", *arguments, folder=folder)
            timed(*MISSFIT, "predict", f"models:/{model}@champion", "test.csv", "--out", "p.csv", folder=folder)
            flagged = pd.read_csv(folder / "p.csv")["probability"].to_numpy() >= 1 / (1 + MISS_COST)
            cost = np.where(failing, MISS_COST * ~flagged, flagged).sum()
            own.append(cost / expert)
            print(f"{name} {switch}: cost {cost}, the expert's {expert}; {used.seconds:.0f} s", flush=True)
    for switch, own in ratios.items():
        print(f"{switch}, over the expert: {gmean(own):.2f}")


def devices(folder: Path) -> None:
    """Cost by event on the job's own test period. Each job has a store of its own, so that none reuses a step."""
    options = "--group device --time date --target failure --horizon 14d --cost-fp 50 --cost-fn 2000 --out out"
    for switch in ("--history", "--no-history"):
        own = Path(tempfile.mkdtemp(dir=folder))
        used = timed(
            *MISSFIT, "run", "--train", data_folder() / "fleet/devices.csv.gz", *options.split(), switch, folder=own
        )
        summary = json.loads((own / "out/summary.json").read_text(encoding="utf-8"))
        events = summary["events"]
        others = ", ".join(f"{name} {scores['cost']:,.0f}" for name, scores in events["baselines"].items())
        found = f"{events['warned']} of {events['failures']} warned, {events['false_alarms']} false alarms"
        print(f"devices {switch}: cost {events['cost']:,.0f} ({found}); {others}; {used.seconds:.0f} s")
        print(f"  {summary['model']}", flush=True)


def scale(folder: Path) -> None:
    """Time and memory on generated logs."""
    options = "--group pump --time date --target failure --horizon 14d --cost-fp 50 --cost-fn 2000"
    seconds = []
    for rows in SIZES:
        log = demo_log(int(rows / DAYS / LOGGED_SHARE) + 1, DAYS, seed=3, extra_sensors=WIDTH - len(SENSORS))
        pyarrow.csv.write_csv(pa.table(log), folder / "log.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
        size = f"{len(log):,} x {WIDTH}"
        del log
        used = timed(*MISSFIT, "run", "--train", "log.csv", *options.split(), "--model-name", rows, folder=folder)
        seconds.append(used.seconds)
        print(f"missfit run, {size}: {used.seconds:.0f} s, {used.gigabytes:.2f} GB", flush=True)
    print(f"The larger took {seconds[1] / seconds[0]:.1f} times as long.")
    for extra in ([], ["--latest"]):
        used = timed(
            *MISSFIT, "predict", f"models:/{rows}@champion", "log.csv", "--out", "p.csv", *extra, folder=folder
        )
        print(f"missfit predict {' '.join(extra)}, {size}: {used.seconds:.0f} s, {used.gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    for part in (turbofan, devices, scale):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))
