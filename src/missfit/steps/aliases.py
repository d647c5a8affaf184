"""`promote` and `rollback`: moving the champion by hand."""

from __future__ import annotations

import logging

from missfit.errors import InputError
from missfit.tracking.registry import Registered
from missfit.tracking.store import connect, require_store

log = logging.getLogger(__name__)


def _registered(name: str) -> Registered:
    require_store()
    return Registered(connect(), name)


def promote(name: str, version: str | None = None) -> int:
    registered = _registered(name)
    version = version or registered.aliases().get("challenger")
    if version is None:
        raise InputError(f"The model '{name}' has no challenger. Name the version to promote.")
    registered.promote(version)
    registered.tag(version, "missfit.verdict", "promoted by hand")
    log.info("The champion of '%s' is now version %s.", name, version)
    return 0


def rollback(name: str) -> int:
    log.info("The champion of '%s' is version %s again.", name, _registered(name).roll_back())
    return 0
