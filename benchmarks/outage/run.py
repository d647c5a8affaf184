"""missfit against its peers, undamaged, under outage and under false readings. docs/benchmarks.md has the protocol.

MISSFIT_DATA=FOLDER python benchmarks/outage/run.py [--again] [--no-flaml] [--beside COMMIT]...

Every system's scores are cached in benchmarks/.cache, so a run that was stopped goes on where it was.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

from protocol import CACHE, TABLES, Split, load_split
from tables import OURS, PEERS, report

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[1]


def peers_python() -> Path:
    """The Python of the peers' environment, which is made on first use."""
    folder = CACHE / "peers"
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer-requirements.txt"], check=True)
    return python


def source_at(commit: str) -> Path:
    """A folder with missfit's source as it was at this commit."""
    folder = CACHE / commit
    if not folder.exists():
        archive = subprocess.run(
            ["git", "archive", commit, "src", "pipelines"], cwd=REPOSITORY, check=True, capture_output=True
        )
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / "src"


def fit(system: str, split: Split) -> None:
    """Fit a peer, missfit, or missfit at a commit, in a process of its own."""
    print(f"{system} on {split.table}", file=sys.stderr)
    if system in PEERS:
        subprocess.run([peers_python(), HERE / "peers.py", system, split.table], check=True)
        return
    source = REPOSITORY / "src" if system == OURS else source_at(system)
    environment = os.environ | {"PYTHONPATH": str(source)}
    subprocess.run([sys.executable, HERE / "ours.py", system, split.table], check=True, env=environment)


def main() -> None:
    """Fit what is not cached, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", action="store_true", help="fit missfit anew")
    parser.add_argument("--beside", action="append", default=[], metavar="COMMIT", help="compare with that missfit too")
    parser.add_argument("--no-flaml", action="store_true", help="leave out the peer that no target names")
    options = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    splits = [load_split(table) for table in TABLES]
    others = [*(peer for peer in PEERS if peer != "flaml" or not options.no_flaml), *options.beside]
    for system in (*others, OURS):
        for split in splits:
            if not split.cache(system).exists() or (options.again and system == OURS):
                fit(system, split)
    report(splits, others)


if __name__ == "__main__":
    main()
