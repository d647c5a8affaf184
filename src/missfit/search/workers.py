"""Where tasks run: threads, processes or a Dask cluster. Each takes one thread, so the result is the same on all."""

import contextlib
import functools
import itertools
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from sklearn.exceptions import ConvergenceWarning

from missfit.errors import InputError, ServiceError
from missfit.models.decision import native_threads
from missfit.settings import PlaceSettings

R = TypeVar("R")
Task = tuple[Any, ...]
CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long a Dask cluster may be without any worker."""
STREAMED_TASKS = 4
"""Of a stream, this many tasks for each worker are in memory at once."""


def _on_one_thread(function: Callable[..., R], task: Task, shared: Any) -> R:
    # A worker does nothing else, so neither setting is undone here. OpenMP's limit belongs to each thread.
    native_threads().limit(limits=1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    return function(shared, *task)


@dataclass(frozen=True)
class Pool:
    """Runs tasks on workers that share one value."""

    run: Callable[[Callable[..., Any], Iterable[Task]], Iterable[Any]]
    size: int

    def map(self, function: Callable[..., R], tasks: Iterable[Task]) -> Iterator[R]:
        """`function(shared, *task)` for each task, in order."""
        return iter(self.run(function, tasks))

    def stream(self, function: Callable[..., R], tasks: Iterator[Task]) -> Iterator[R]:
        """As `map`, but tasks are drawn only a little ahead of the results, so that memory stays bounded."""
        for first in tasks:
            yield from self.run(function, itertools.chain([first], itertools.islice(tasks, STREAMED_TASKS * self.size)))


@dataclass(frozen=True)
class Workers:
    """`count` local workers, read as scikit-learn reads `n_jobs`; or the Dask cluster at `scheduler`."""

    count: int | None = -1
    scheduler: str | None = None

    @classmethod
    def of(cls, settings: PlaceSettings) -> Self:
        """Those that the settings ask for; by default, one for each core."""
        return cls(settings.workers or -1, settings.scheduler)

    @contextlib.contextmanager
    def sharing(self, shared: Any, processes: bool = False) -> Iterator[Pool]:
        """A pool whose tasks all get `shared`. Threads suit native code, and `processes` suit Python."""
        count = effective_n_jobs(self.count)

        def run(function: Callable[..., R], tasks: Iterable[Task]) -> Iterable[R]:
            parallel = Parallel(count, backend="loky" if processes else "threading", return_as="generator")
            return parallel(delayed(_on_one_thread)(function, task, shared) for task in tasks)

        runs = self._cluster(shared) if self.scheduler else contextlib.nullcontext(run)
        quiet = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with native_threads().limit(limits=1), quiet, runs as runner:
            yield Pool(runner, count)

    @contextlib.contextmanager
    def _cluster(self, shared: Any) -> Iterator[Callable[..., Iterable[Any]]]:
        """joblib's Dask backend scatters shared data, which is then gone with the one worker that keeps it."""
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from None
        if "@" in str(self.scheduler):
            raise InputError("--scheduler takes an address such as tcp://HOST:8786. Dask knows no user or password.")
        logging.getLogger("distributed").setLevel(logging.ERROR)
        try:
            client = Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise ServiceError(f"No Dask workers could be reached through {self.scheduler}: {error}") from None

        def run(function: Callable[..., R], tasks: Iterable[Task]) -> Iterator[R]:
            # Tasks travel inside a partial, where Dask does not search them for keys of its own.
            futures = [client.submit(functools.partial(_on_one_thread, function, t), sent, pure=False) for t in tasks]
            return map(_result, futures)

        with client:
            # As a task, which the scheduler can run again.
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # it advises to scatter
                sent = client.submit(functools.partial(_unchanged, shared), pure=False)
            try:
                yield run
            except (CancelledError, KilledWorker) as error:
                lost = f"The Dask cluster lost its workers or scheduler ({type(error).__name__})."
                raise ServiceError(f"{lost} Start it again; the same command then goes on from here.") from None


def _result(future: Any) -> Any:
    """Dask's own `result` would wait for ever in a cluster that has lost every worker."""
    while not future.done():
        with contextlib.suppress(TimeoutError):
            return future.result(timeout=CONNECT_SECONDS)
        try:
            future.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except OSError:  # a timeout is one
            raise CancelledError from None
    return future.result()


def _unchanged(shared: R) -> R:
    return shared
