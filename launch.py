"""Starts an MLproject entry point: python launch.py CALLERS_FOLDER COMMAND [ARGUMENT]...

MLflow caches an environment by the text of conda.yaml, so a copy of missfit installed there would go stale. This
puts the checkout's own code first instead.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "src"))


def as_typed(arguments: list[str]) -> list[str]:
    """Drop the parameters that were not set, and spell `-P cost_fp=1` as `--cost-fp=1`."""
    kept = []
    remaining = iter(arguments)
    for argument in remaining:
        if not argument.startswith("--") or argument in ("--help", "--version"):
            kept += [argument] if argument else []
            continue
        name, equals, value = argument.partition("=")
        name = name.replace("_", "-")
        if not equals:  # MLflow passes an undeclared parameter as two arguments, and the second may start with a dash
            value = next(remaining, "")
        # An unset `path` parameter arrives as an empty folder.
        empty_folder = (
            name in ("--train", "--test", "--events", "--data") and os.path.isdir(value) and not os.listdir(value)
        )
        if value and not empty_folder:
            kept.append(f"{name}={value}")
    return kept


if __name__ == "__main__":
    from missfit.cli import main

    os.chdir(sys.argv[1])  # so that relative paths mean what they meant to the caller
    sys.exit(main(as_typed(sys.argv[2:])))
