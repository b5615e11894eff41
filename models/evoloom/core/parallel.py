"""Independent tasks shared among cores or a cluster, with the same numbers wherever they run."""

import os
import pickle
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from evoloom.core.arrays import Array
from evoloom.core.errors import InputError
from evoloom.core.progress import Progress, silent

T = TypeVar("T")
R = TypeVar("R")

WORTH_PROCESSES = 3.0  # seconds of work left at which it pays to start them
MEGABYTES = 1200  # that the tasks under way may hold in all
_PULSE = 0.1  # seconds between reports while threads work


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    scheduler: str | None = None
    processes: bool = True
    sent: list[int] = field(default_factory=list)  # the number of tasks in each lot for the cluster
    shared: list[int] = field(default_factory=list)  # and in each for this machine's cores


_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)
# Who hears of the running task, and then of each task that it is part of.
_listeners: ContextVar[tuple[Progress, ...]] = ContextVar("listeners", default=())


class Dealt(Sequence[T]):
    """Tasks that must be made in order, as from one generator: `count` of them, from `source`.

    Each is made when it is first wanted, so that the making runs beside the earlier tasks.
    """

    def __init__(self, source: Iterable[T], count: int) -> None:
        self._source, self._count, self._made, self._lock = iter(source), count, list[T](), Lock()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        index = range(self._count)[index]
        with self._lock:
            self._made.extend(islice(self._source, max(index + 1 - len(self._made), 0)))
        return self._made[index]


class Parcel(list[T]):
    """A list of things with many small arrays, which take NumPy and joblib long to pickle."""

    def __reduce__(self) -> tuple[Any, ...]:
        pickler = pickle.Pickler(packed := BytesIO(), 5)
        pickler.dispatch_table = {np.ndarray: _as_bytes}
        pickler.dump(list(self))
        return pickle.loads, (packed.getvalue(),)


def _as_bytes(array: Array) -> Any:
    if array.dtype.kind not in "biuf" or not array.flags.c_contiguous:
        return array.__reduce__()
    return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


@contextmanager
def using(
    jobs: int | None = None, scheduler: str | None = None, *, processes: bool = True
) -> Iterator[Workers]:
    """Say where the work inside this block may run.

    Parameters
    ----------
    jobs : int, optional
        Cores to use; by default all, where the work is worth it.
    scheduler : str, optional
        The address of a Dask scheduler, to run there instead.
    processes : bool
        False allows only threads.

    Examples
    --------
    >>> with using(jobs=1):
    ...     parallel_map(abs, [-1, 2])
    [1, 2]
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    token = _workers.set(workers := Workers(jobs, scheduler, processes))
    try:
        yield workers
    finally:
        _workers.reset(token)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def within_task(fraction: float, message: str = "", partial: Any = None) -> None:
    """The Progress for a long task to report to, so that it can be stopped before it ends."""
    listener, *outer = _listeners.get() or [silent]
    token = _listeners.set(tuple(outer))
    try:
        listener(fraction)
    finally:
        _listeners.reset(token)


def _alone(
    function: Callable[[T], R], index: int, item: T, progress: Progress = silent
) -> tuple[int, R]:
    token = _listeners.set((progress, *_listeners.get()))
    try:
        with using(jobs=1):
            return index, function(item)
    finally:
        _listeners.reset(token)


def _in_worker(
    function: Callable[[T], R], index: int, item: T, progress: Progress = silent
) -> tuple[int, R]:
    with _thread_pools().limit(limits=1):  # so that sums add up in one order wherever they run
        return _alone(function, index, item, progress)


def as_completed(
    function: Callable[[T], R],
    items: Sequence[T],
    *,
    threads: bool = False,
    portable: bool = False,
    or_threads: bool = False,
    lost: Callable[[T, BaseException], R] | None = None,
    under_way: Progress = silent,
    megabytes: float = 0.0,
) -> Generator[tuple[int, R], None, None]:
    """Each item's index and result, as they are done.

    With `threads` the tasks share this process, which suits those that spend their time in
    kernels. They then go to a cluster only if they are `portable`: they write to nothing that they
    share, and are worth the journey. Tasks that are partly Python gain more from processes, and
    with `or_threads` take threads where there may be none. `lost` makes the result of a task that a
    cluster lost. `under_way` hears the sum of what the unfinished tasks have told `within_task`.
    """
    workers = _workers.get() or Workers()
    if items and workers.scheduler and (portable or not threads):
        workers.sent.append(len(items))
        yield from _on_cluster(function, list(items), workers.scheduler, lost)
        return
    on_threads = threads or (or_threads and not workers.processes)
    jobs = (workers.jobs or _cores()) if on_threads or workers.processes else 1
    jobs = min(jobs, max(int(MEGABYTES / (megabytes + 1)), 1))
    if on_threads and min(jobs, len(items)) > 1:
        workers.shared.append(len(items))
        yield from _on_threads(function, items, jobs, under_way)
        return
    run, started = _in_worker if portable or not threads else _alone, time.monotonic()
    for done, item in enumerate(items):
        if done < 2:
            started = time.monotonic()  # the first task loads or compiles the kernels
        left = (time.monotonic() - started) / max(done - 1, 1) * (len(items) - done)
        if min(jobs, len(items) - done) > 1 and (workers.jobs or left >= WORTH_PROCESSES):
            import joblib

            workers.shared.append(len(items) - done)
            batch = "auto" if len(items) > 100 * jobs else 1  # batches end unevenly
            pool = joblib.Parallel(jobs, "loky", "generator_unordered", batch_size=batch)
            rest = islice(enumerate(items), done, None)
            yield from pool(joblib.delayed(_in_worker)(function, *task) for task in rest)
            return
        yield run(function, done, item, under_way)


def parallel_map(
    function: Callable[[T], R],
    items: Iterable[T],
    progress: Progress = silent,
    *,
    threads: bool = False,
    portable: bool = False,
    or_threads: bool = False,
    so_far: Callable[[list[R]], Any] | None = None,
    enough: int = 1,
    counting: str = "",
    megabytes: float = 0.0,
) -> list[R]:
    """`function` of each item, in order, on as many cores as `using` allows.

    Parameters
    ----------
    function : callable
        One task. If it can take long, have it report to `within_task`, where it can be stopped.
    items : iterable
        Some tens of them, each worth a millisecond or more (see `lots`). Give each random task a
        generator or seed of its own, and do not let their number depend on the cores. If they
        take long to make, see `Dealt`.
    progress : callable, optional
        Called in this thread, after each task and during those that report.
    threads, portable, or_threads : bool
        As in `as_completed`. Without `threads`, tasks go to other processes once that pays.
    so_far : callable, optional
        Makes the partial result for `progress` from the first results, once they are `enough`.
    counting : str, optional
        What one task is called in the messages: "replicate" gives "replicate 3 of 20".
    megabytes : float, optional
        The memory that one task needs, if that is so much that fewer should run at once.

    Examples
    --------
    >>> parallel_map(sum, lots(5, 2), threads=True)
    [1, 5, 4]
    """
    results: list[R] = []

    def report(fraction: float, message: str = "", partial: Any = None) -> None:
        partial = (lambda: so_far(results[:])) if so_far and len(results) >= enough else None
        progress(fraction, message, partial)

    where = {"threads": threads, "portable": portable, "or_threads": or_threads}
    for result in in_turn(function, items, report, counting=counting, megabytes=megabytes, **where):
        results.append(result)
    return results


def in_turn(
    function: Callable[[T], R],
    items: Iterable[T],
    progress: Progress = silent,
    *,
    counting: str = "",
    **options: Any,
) -> Iterator[R]:
    """As `parallel_map`, but each result comes when its turn does, and need not be kept."""
    tasks = items if isinstance(items, Dealt) else list(items)
    waiting, given = dict[int, R](), 0

    def report(fraction: float, message: str = "", partial: Any = None) -> None:
        done, count = given + len(waiting), len(tasks)
        message = counting and f"{counting} {min(done + 1, count):,} of {count:,}"
        progress(min((done + fraction) / count, 1.0), message)

    with closing(as_completed(function, tasks, under_way=report, **options)) as finished:
        for index, result in finished:
            waiting[index] = result
            while given in waiting:
                yield waiting.pop(given)
                given += 1
            report(0.0)


def lots(count: int, size: float) -> list[range]:
    """`range(count)` cut into pieces of `size`, or of 1 if that is less."""
    step = max(int(size), 1)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def map_in_lots(
    function: Callable[[T], R], items: Sequence[T], size: float, progress: Progress = silent
) -> list[R]:
    """As `parallel_map` with processes, for items so cheap that it takes `size` to make a task."""
    tasks = (Parcel(items[lot.start : lot.stop]) for lot in lots(len(items), size))
    found = parallel_map(lambda some: Parcel(map(function, some)), tasks, progress)
    return [result for results in found for result in results]


def seeded_lots(
    count: int, size: float, rng: np.random.Generator
) -> list[tuple[int, np.random.Generator]]:
    """The size of each of the `lots`, and its generator: `rng` for the first, then its children."""
    sizes = [*map(len, lots(count, size))]
    return [*zip(sizes, [rng, *rng.spawn(len(sizes[1:]))], strict=False)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _on_threads(
    function: Callable[[T], R], items: Sequence[T], jobs: int, under_way: Progress
) -> Iterator[tuple[int, R]]:
    """Joblib's threads would add 10 ms to each call, and could not be stopped inside a task."""
    shares, abandoned = dict[int, float](), False

    def run(index: int) -> tuple[int, R]:
        def note(fraction: float, message: str = "", partial: Any = None) -> None:
            if abandoned:
                raise CancelledError
            shares[index] = fraction

        return _alone(function, index, items[index], note)

    finished = SimpleQueue[Future[tuple[int, R]]]()
    with _thread_pools().limit(limits=1), ThreadPoolExecutor(jobs) as pool:
        try:
            for index in range(len(items)):
                pool.submit(run, index).add_done_callback(finished.put)
            left = len(items)
            while left:
                try:
                    index, result = finished.get(timeout=_PULSE).result()
                except Empty:
                    under_way(sum([*shares.values()]))
                    continue
                shares.pop(index, None)
                left -= 1
                yield index, result
        finally:
            abandoned = True
            pool.shutdown(cancel_futures=True)


def _on_cluster(
    function: Callable[[T], R],
    items: Sequence[T],
    scheduler: str,
    lost: Callable[[T, BaseException], R] | None,
) -> Iterator[tuple[int, R]]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "A cluster needs Dask. Install evoloom with its `cluster` extra."
        ) from None
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check it.") from error
    with client:
        [shared] = client.scatter([function], broadcast=True, hash=False)
        indices = range(len(items))
        futures = client.map(_in_worker, [shared] * len(items), indices, items, pure=False)
        index_of = dict(zip(futures, indices, strict=True))
        for future in distributed.as_completed(futures):
            index, failure = index_of[future], future.exception()
            yield (index, lost(items[index], failure)) if failure and lost else future.result()
