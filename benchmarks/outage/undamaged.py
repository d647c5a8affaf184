"""missfit against an earlier missfit on undamaged rows, over several splits. One split cannot tell 1.02 from 1.05.

MISSFIT_DATA=FOLDER python benchmarks/outage/undamaged.py COMMIT [--again]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from protocol import CACHE, TABLES, load_split
from run import REPOSITORY, source_at
from sklearn.metrics import log_loss
from tables import CUSHION, OURS, figure

from missfit import MissfitClassifier

SPLITS = 5
"""The first is that of run.py. APS keeps its own split, so there only the search's seed changes."""


def cache(system: str, seed: int) -> Path:
    """The file with the system's cost and log loss on each table, under this seed."""
    return CACHE / f"undamaged-{system}-{seed}.npy"


def measure(system: str, seed: int) -> None:
    """Fit the missfit on PYTHONPATH on every table, and cache its figures under the name `system`."""
    figures = []
    for table in TABLES:
        split = load_split(table, seed)
        model = MissfitClassifier(cost_fp=1, cost_fn=split.miss_cost, random_state=seed)
        chances = model.fit(split.train, split.train_labels).predict_proba(split.test)[:, 1]
        figures.append((split.cost(chances >= model.threshold_), log_loss(split.test_labels, chances)))
    np.save(cache(system, seed), figures)


def report(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Print the comparison of two systems' figures, each splits x tables x (cost, log loss)."""
    ratios = (ours[..., 0] + CUSHION) / (theirs[..., 0] + CUSHION)
    print("| | cost | before | by split | log loss over before |\n|---|--:|--:|---|--:|")
    for at, table in enumerate(TABLES):
        (cost, loss), (their_cost, their_loss) = ours[:, at].mean(axis=0), theirs[:, at].mean(axis=0)
        by_split = ", ".join(f"{ratio:.2f}" for ratio in ratios[:, at])
        print(f"| {table} | {cost:.0f} | {their_cost:.0f} | {by_split} | {loss / their_loss:.2f} |")
    by_split = ", ".join(f"{figure(each):.3f}" for each in ratios)
    overall = figure((ours[..., 0].mean(axis=0) + CUSHION) / (theirs[..., 0].mean(axis=0) + CUSHION))
    print(f"\nThe figure of the mean costs is {overall:.3f}. By split: {by_split}.")


def main() -> None:
    """Fit what is not cached, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--again", action="store_true", help="fit missfit anew")
    parser.add_argument("--seed", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.seed is not None:
        measure(options.commit, options.seed)
        return
    CACHE.mkdir(exist_ok=True)
    sources = {OURS: REPOSITORY / "src", options.commit: source_at(options.commit)}
    for seed in range(SPLITS):
        for system, source in sources.items():
            if not cache(system, seed).exists() or (options.again and system == OURS):
                command = [sys.executable, __file__, system, f"--seed={seed}"]
                subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(source)})
    report(*(np.array([np.load(cache(system, seed)) for seed in range(SPLITS)]) for system in sources))


if __name__ == "__main__":
    main()
