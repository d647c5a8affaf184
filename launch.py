"""Starts an MLproject entry point: python launch.py CALLERS_FOLDER COMMAND [ARGUMENT]...

MLflow caches an environment by the text of conda.yaml, so a copy of missfit installed there would go stale. This
puts the checkout's own code first instead.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "src"))


def as_typed(arguments: list[str]) -> list[str]:
    """Drop the parameters that were not set, and spell `-P cost_fp` as `--cost-fp`."""
    kept = []
    for argument in arguments:
        name, equals, value = argument.partition("=")
        # An unset `path` parameter arrives as an empty folder.
        empty_folder = name in ("--train", "--test", "--data") and os.path.isdir(value) and not os.listdir(value)
        if not name.startswith("--"):
            kept += [argument] if argument else []
        elif not equals or (value and not empty_folder):
            kept.append(name.replace("_", "-") + equals + value)
    return kept


if __name__ == "__main__":
    from missfit.cli import main

    os.chdir(sys.argv[1])  # so that relative paths mean what they meant to the caller
    sys.exit(main(as_typed(sys.argv[2:])))
