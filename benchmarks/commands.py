"""Running and timing commands, for the benchmarks."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from missfit.data.demo import demo_fleet

MISSFIT = (sys.executable, "-m", "missfit")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
ENVIRONMENT |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float


def data_folder() -> Path:
    if "MISSFIT_DATA" not in os.environ:
        sys.exit("Set MISSFIT_DATA to the folder of public tables; docs/benchmarks.md lists them.")
    return Path(os.environ["MISSFIT_DATA"]).resolve()


def timed(*command: object, folder: Path, fine: tuple[int, ...] = (0,)) -> Usage:
    """Wall time, and the peak resident memory of the command's own process."""
    start, peak = time.perf_counter(), 0.0
    with (folder / "output.log").open("a") as log:
        process = subprocess.Popen([str(part) for part in command], cwd=folder, env=ENVIRONMENT, stdout=log, stderr=log)
        while True:
            try:
                process.wait(0.2)
                break
            except subprocess.TimeoutExpired:
                # The kernel's own high-water mark; ru_maxrss would start from this process's size.
                status = Path(f"/proc/{process.pid}/status")
                lines = status.read_text().splitlines() if status.exists() else []
                peak = max([peak, *(int(line.split()[1]) / 2**20 for line in lines if line.startswith("VmHWM"))])
    if process.returncode not in fine:
        sys.exit((folder / "output.log").read_text()[-3000:])
    return Usage(time.perf_counter() - start, peak)


def write_fleet(path: Path, rows: int, sensors: int) -> Path:
    """A generated table of this many sensors and the label, as CSV."""
    table = pa.table(demo_fleet(rows, seed=11, extra_sensors=sensors - 22).drop(columns="truck"))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path
