"""Running pieces of work side by side: on threads, or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache, partial
from threading import Event, Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from exprkit.core.progress import progress
from exprkit.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
# Set inside a worker thread, to the event that tells it to give up.
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
_blas_lock = Lock()
_blas_limits = ExitStack()
_blas_holders = 0


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: all cores for None or -1, and one inside another parallel loop."""
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise InputError(f"n_jobs must be a positive whole number, or None or -1 for all cores; got {n_jobs!r}.")
    if _abandoned.get() is not None:
        return 1
    if n_jobs is None:
        return _cores()
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@lru_cache(maxsize=1)
def _blas_libraries(modules_loaded: int) -> list[Any]:
    """The BLAS libraries that are loaded.

    The search takes milliseconds, so it is repeated only after an import, which may have loaded another BLAS.
    """
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its threads would compete with ours, and their number could change the last bits."""
    global _blas_holders
    if _abandoned.get() is not None:
        yield
        return
    # The limit is the whole process's, and callers on several threads may overlap: the last to leave lifts it.
    with _blas_lock:
        _blas_holders += 1
        for library in _blas_libraries(len(sys.modules)):
            if (threads := library.get_num_threads()) not in (1, None):
                _blas_limits.callback(library.set_num_threads, threads)
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if not _blas_holders:
                _blas_limits.close()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A pool of so many threads.

    Threads are kept between calls, since some methods make thousands. A forked process gets its own.
    """
    return ThreadPoolExecutor(threads, "exprkit")


@contextmanager
def as_worker() -> Iterator[None]:
    """Run as one of many workers that somebody else schedules: inner loops and BLAS stay on this thread."""
    with single_threaded_blas():
        token = _abandoned.set(Event())
        try:
            yield
        finally:
            _abandoned.reset(token)


def thread_map(
    function: Callable[[T], R], items: Iterable[T], n_jobs: int | None = None, *, label: str | None = None
) -> list[R]:
    """``[function(item) for item in items]`` on threads, with a progress bar if there is a label.

    Items may write to shared arrays. Keep each under a second or so: Ctrl-C takes effect between items.
    """
    work = list(items)
    threads = thread_count(n_jobs)
    with progress(label, len(work)) as advance, single_threaded_blas():

        def run(item: T) -> R:
            if (event := _abandoned.get()) is not None and event.is_set():
                raise CancelledError
            result = function(item)
            advance(1)
            return result

        if threads == 1 or len(work) <= 1:
            return [run(item) for item in work]
        abandoned = Event()
        context = copy_context()
        context.run(_abandoned.set, abandoned)
        pool = _pool(threads, os.getpid())
        futures = [pool.submit(context.copy().run, run, item) for item in work]
        try:
            return [future.result() for future in futures]
        except BaseException:
            abandoned.set()
            wait(futures)
            raise


@contextmanager
def use_cluster(client: Any) -> Iterator[None]:
    """Run chunks, permutations, folds and comparison grids on a ``dask.distributed.Client`` inside this block."""
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)


def task_map(
    function: Callable[[T], R], items: Iterable[T], n_jobs: int | None = None, *, label: str | None = None
) -> list[R]:
    """`thread_map`, or the same on the cluster of `use_cluster`.

    The function must pickle (`functools.partial` of a module's function does), return all that it makes, and give
    the same answer when run twice.
    """
    work, client = list(items), _cluster.get()
    if client is None or len(work) <= 1 or _abandoned.get() is not None:
        return thread_map(function, work, n_jobs, label=label)
    from exprkit.core.cluster import cluster_map

    return cluster_map(client, partial(_on_worker, function), work, label)


def _on_worker(function: Callable[[T], R], item: T) -> R:
    with as_worker():
        return function(item)
