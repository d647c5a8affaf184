"""Time and memory on large generated tables: python benchmarks/scale.py"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from commands import MISSFIT, timed, write_fleet


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (60_000, 600_000):
            table = write_fleet(folder / f"{rows}.csv", rows, 170)
            options = ["--target", "status", "--cost-fp", 10, "--cost-fn", 200, "--model-name", f"fleet{rows}"]
            used = timed(*MISSFIT, "run", "--train", table, *options, folder=folder)
            print(f"missfit run, {rows:,} x 170: {used.seconds:.0f} s, {used.gigabytes:.2f} GB", flush=True)
        with (folder / "many.csv").open("wb") as many:
            for copy in range(84):
                with (folder / "60000.csv").open("rb") as part:
                    header = part.readline()
                    many.write(b"" if copy else header)
                    shutil.copyfileobj(part, many)
        used = timed(
            *MISSFIT, "predict", "models:/fleet600000@champion", "many.csv", "--out", "scored.parquet", folder=folder
        )
        print(f"missfit predict, 5,040,000 x 170 from CSV: {used.seconds:.0f} s, {used.gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
