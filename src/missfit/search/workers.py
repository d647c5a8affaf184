"""Where tasks run: threads, processes or a Dask cluster. Each takes one thread, so the result is the same on all."""

from __future__ import annotations

import contextlib
import functools
import logging
import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from sklearn.exceptions import ConvergenceWarning

from missfit.errors import InputError, ServiceError
from missfit.models.decision import cores, native_threads

R = TypeVar("R")
Submit = Callable[..., Any]
CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long a Dask cluster may be without any worker."""
_in_this_process: Any = None


def _on_one_thread(function: Callable[..., R], shared: Any, *task: Any) -> R:
    # For worker processes, which do nothing else, so neither setting is undone.
    native_threads().limit(limits=1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    return function(shared, *task)


def _start_process(shared: Any) -> None:
    global _in_this_process
    _in_this_process = shared

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _in_process(function: Callable[..., R], *task: Any) -> R:
    return _on_one_thread(function, _in_this_process, *task)


@dataclass(frozen=True)
class Pool:
    """Runs `function(shared, *task)`, where `shared` has reached each worker once."""

    submit: Submit
    ahead: int

    def map(self, function: Callable[..., R], tasks: Iterable[tuple[Any, ...]]) -> Iterator[R]:
        """Results in order. Tasks are drawn only a little ahead of them, so a stream stays bounded."""
        waiting = []
        for task in tasks:
            waiting.append(self.submit(function, *task))
            if len(waiting) > self.ahead:
                yield waiting.pop(0).result()
        while waiting:
            yield waiting.pop(0).result()


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    scheduler: str | None = None

    @contextlib.contextmanager
    def sharing(self, shared: Any, processes: bool = False, streaming: bool = False) -> Iterator[Pool]:
        """Threads suit tasks that spend their time in native code; `processes` suits those that spend it in Python."""
        count = self.count or cores()
        ahead = count + 1 if streaming else 10**9
        with native_threads().limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if self.scheduler:
                with self._cluster(shared) as to_cluster:
                    yield Pool(to_cluster, ahead)
                return
            pool: ProcessPoolExecutor | ThreadPoolExecutor
            if processes and count > 1:
                pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_process, (shared,))
                submit: Submit = functools.partial(pool.submit, cast(Submit, _in_process))
            else:
                # OpenMP's limit belongs to each thread.
                pool = ThreadPoolExecutor(
                    count, initializer=lambda: native_threads().limit(limits=1, user_api="openmp")
                )
                submit = lambda function, *task: pool.submit(function, shared, *task)  # noqa: E731
            try:
                yield Pool(submit, ahead)
            finally:
                pool.shutdown(cancel_futures=True)

    @contextlib.contextmanager
    def _cluster(self, shared: Any) -> Iterator[Submit]:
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
        with client:
            # As a task, which the scheduler can run again. Scattered data is gone with the one worker that keeps it.
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # it advises to scatter
                sent = client.submit(functools.partial(_unchanged, shared), pure=False)
            # Tasks travel inside a partial, where Dask does not search them for keys of its own.
            try:
                yield lambda function, *task: _DaskResult(
                    client.submit(functools.partial(_on_dask, function, task), sent, pure=False)
                )
            except (CancelledError, KilledWorker) as error:
                advice = "Start it again; the same command then goes on from here."
                raise ServiceError(
                    f"The Dask cluster lost its workers or scheduler ({type(error).__name__}). {advice}"
                ) from None


@dataclass(frozen=True)
class _DaskResult:
    """Dask's own future would wait for ever in a cluster that has lost every worker."""

    future: Any

    def result(self) -> Any:
        while not self.future.done():
            with contextlib.suppress(TimeoutError):
                return self.future.result(timeout=CONNECT_SECONDS)
            try:
                self.future.client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except OSError:  # a timeout is one
                raise CancelledError from None
        return self.future.result()


def _unchanged(shared: R) -> R:
    return shared


def _on_dask(function: Callable[..., R], task: tuple[Any, ...], shared: Any) -> R:
    return _on_one_thread(function, shared, *task)
