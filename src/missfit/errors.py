"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
import re
from collections.abc import Iterable

FEW_NAMES = 4
"""As many names as it takes to recognise a table by."""


class MissfitError(Exception):
    """The base of missfit's errors. The command ends with its `exit_status`."""

    exit_status = 1


class InputError(MissfitError, ValueError):
    """A file, option or setting is at fault."""

    exit_status = 2


class ModelGoneError(InputError):
    """A model is named in the store, but its files no longer exist."""


class ServiceError(MissfitError):
    """A store, server or cluster cannot be used."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first `most` of `names`, joined by commas, and how many more there are."""
    items = [str(name) for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def plain(text: str) -> str:
    """`text` on one line, and escaped so that it stays text where MLflow renders Markdown."""
    return re.sub(r"([\\`*_\[\]<>|~&])", r"\\\1", " ".join(text.split()))


def nearest_names(name: str, names: Iterable[str]) -> str:
    """A sentence that lists the three of `names` that are most like `name`."""
    return "The nearest names are: " + listed(difflib.get_close_matches(name, list(names), n=3, cutoff=0)) + "."
