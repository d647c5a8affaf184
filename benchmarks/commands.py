"""Running and timing commands, for the benchmarks."""

from __future__ import annotations

import contextlib
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import requests

from missfit.data.demo import demo_fleet

MISSFIT = (sys.executable, "-m", "missfit")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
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


def timed(*command: object, folder: Path, fine: tuple[int, ...] = (0,), source: Path | None = None) -> Usage:
    """Wall time, and the peak resident memory of the command's own process. `source` is another missfit's."""
    environment = ENVIRONMENT | ({"PYTHONPATH": str(source)} if source else {})
    start, peak = time.perf_counter(), 0.0
    with (folder / "output.log").open("a") as log:
        process = subprocess.Popen([str(part) for part in command], cwd=folder, env=environment, stdout=log, stderr=log)
        while True:
            try:
                process.wait(0.01)
                break
            except subprocess.TimeoutExpired:
                # The kernel's own high-water mark; ru_maxrss would start from this process's size.
                status = Path(f"/proc/{process.pid}/status")
                lines = status.read_text().splitlines() if status.exists() else []
                peak = max([peak, *(int(line.split()[1]) / 2**20 for line in lines if line.startswith("VmHWM"))])
    if process.returncode not in fine:
        sys.exit((folder / "output.log").read_text()[-3000:])
    return Usage(time.perf_counter() - start, peak)


def alternating(repeats: int, *works: Callable[[], object]) -> list[float]:
    """The median seconds of each of `works`, which take turns."""
    taken: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        for own, work in zip(taken, works, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in taken]


def aps_run(folder: Path, source: Path | None = None) -> float:
    """The seconds of the whole job on the APS subset."""
    files = ["--train", data_folder() / "aps/train.csv", "--test", data_folder() / "aps/test.csv"]
    return timed(*MISSFIT, "run", "aps", *files, folder=folder, source=source).seconds


@contextlib.contextmanager
def serving(uri: str, folder: Path) -> Iterator[Callable[[str], None]]:
    """MLflow's server for the model at `uri`, as a function that sends it a JSON body."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["mlflow", "models", "serve", "-m", uri, "--port", str(port), "--env-manager", "local"]
    process = psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    url, headers = f"http://127.0.0.1:{port}/invocations", {"Content-Type": "application/json"}
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        yield lambda body: requests.post(url, body, headers=headers).raise_for_status()
    finally:
        for each in [*process.children(recursive=True), process]:
            each.kill()


def records(rows: pd.DataFrame) -> str:
    """The body of a request for these rows."""
    return f'{{"dataframe_records": {rows.to_json(orient="records")}}}'


def write_fleet(path: Path, rows: int, sensors: int) -> Path:
    """A generated table of this many sensors and the label, as CSV."""
    table = pa.table(demo_fleet(rows, seed=11, extra_sensors=sensors - 22).drop(columns="truck"))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path
