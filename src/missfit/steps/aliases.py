"""`promote` and `rollback`: moving the champion by hand."""

import contextlib
import logging
from collections.abc import Iterator

from missfit.errors import InputError, plain
from missfit.tracking.links import version_page
from missfit.tracking.registry import Registered
from missfit.tracking.runs import Tracker
from missfit.tracking.store import explaining_failures, require_store

log = logging.getLogger(__name__)


@contextlib.contextmanager
def _holding(command: str, name: str, experiment: str | None) -> Iterator[Registered]:
    """The registered model, while no other run can move its aliases."""
    require_store()
    tracker = Tracker(experiment)
    registered = Registered(tracker.client, name)
    with tracker.command(command, uploads=False) as run, tracker.turn(run, registered.resource):
        run.name_it(f"{command} {name}")
        yield registered
        version = registered.aliases()["champion"]
        run.log(tags={"missfit.model": registered.uri(version)})
        run.describe({"The champion became": f"[{plain(name)}, version {version}]({version_page(name, version)})"})


@explaining_failures()
def promote(name: str, version: str | None = None, experiment: str | None = None) -> int:
    """Make `version`, or else the challenger, the champion. Returns the exit status."""
    with _holding("promote", name, experiment) as registered:
        version = version or registered.aliases().get("challenger")
        if version is None:
            raise InputError(f"The model '{name}' has no challenger. Name the version to promote.")
        registered.promote(version)
    log.info("The champion of '%s' is now version %s.", name, version)
    return 0


@explaining_failures()
def rollback(name: str, experiment: str | None = None) -> int:
    """Give the alias back to the previous champion. Returns the exit status."""
    with _holding("rollback", name, experiment) as registered:
        version = registered.roll_back()
    log.info("The champion of '%s' is version %s again.", name, version)
    return 0
