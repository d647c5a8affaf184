"""The study on the nine UCI tables: MISSFIT_DATA=FOLDER python benchmarks/study.py [weka] [whole] [hybrid]

`weka` needs Java, Debian's weka package, and a folder `reference` beside MISSFIT_DATA that holds WekaTestOnly.java.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import pandas as pd
from commands import MISSFIT, data_folder, timed

NAMES = {"J48": "c45", "IBk": "1nn", "BayesNet": "bayesnet"}
CELL = ["classifier", "treatment", "missing_percent"]


def study(folder: Path, options: str) -> pd.DataFrame:
    used = timed(*MISSFIT, "study", "--data", data_folder() / "uci", *options.split(), "--out", "out", folder=folder)
    print(f"missfit study {options}: {used.seconds:.1f} s")
    return pd.read_csv(folder / "out/results.csv")


def weka(folder: Path) -> None:
    reference = data_folder().parent / "reference"
    (folder / "arff").symlink_to(reference / "arff")
    used = timed("java", "-cp", "/usr/share/java/weka.jar", reference / "WekaTestOnly.java", folder=folder)
    print(f"Weka: {used.seconds:.1f} s")
    ours = (
        study(folder, "--scenarios test-only --treatments mean,reduced --levels 10,20,30,40,50")
        .groupby(CELL)["accuracy"]
        .mean()
    )
    theirs = pd.read_csv(reference / "weka_test_only.csv").replace(NAMES).groupby(CELL)["accuracy"].mean()
    print(ours.unstack().round(2), "\nLess Weka's:", (ours - theirs).unstack().round(2), sep="\n")


def whole(folder: Path) -> None:
    results = study(folder, "")
    print(results.pivot_table("accuracy", ["scenario", "treatment"], "missing_percent").round(1))
    print(
        results.query("missing_percent == 50").pivot_table("accuracy", ["scenario", "treatment"], "classifier").round(1)
    )
    print(pd.read_csv(folder / "out/dominance.csv"))


def hybrid(folder: Path) -> None:
    results = study(folder, "--scenarios test-only --classifiers missfit,c45 --treatments reduced --repeats 1")
    print(results.query("missing_percent == 50").pivot_table("accuracy", "dataset", "classifier").round(1))
    print(results.pivot_table("accuracy", "classifier", "missing_percent").round(2))


if __name__ == "__main__":
    parts = {"weka": weka, "whole": whole, "hybrid": hybrid}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
