"""Queues of work. Visitors who ask for the same thing share one job."""

import logging
import threading
import time
from bisect import insort
from collections import deque
from collections.abc import Callable, Hashable
from statistics import fmean
from typing import Any

from cachetools import LRUCache, TTLCache

from evoloom import QUICK, InputError, Output, using
from evoloom.core.compiler import NotCompiled, without_compiling
from evoloom.core.errors import Setback
from evoloom_app import limits
from evoloom_app.computing.pool import IDLE_SECONDS, URGENT, YIELDING, Pool
from evoloom_app.computing.shelf import Shelvable
from evoloom_app.computing.tasks import CACHE, Task
from evoloom_app.computing.worker import Worker

Listener = Callable[[], None]
Kind = tuple[Hashable, ...]  # what work is known by; its model, if it has one, comes first
OVERRUN = 2 * QUICK  # CPU seconds, after which work that was to be quick must make way
STUCK_THREADS = 4  # that a lane replaces, when they overrun and cannot be stopped

_lock = threading.RLock()
_jobs: dict[str, "Job"] = {}
_seconds: LRUCache[Kind, float] = LRUCache(10_000)  # of CPU, that a kind of work last took
_dragging: TTLCache[int, None] = TTLCache(1000, ttl=5)  # the pages with a slider in use


class _Cancelled(BaseException):
    pass


class _Overrun(BaseException):
    pass


def _later(seconds: float, action: Callable[[], None]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()


def explain(error: Exception) -> InputError:
    """What to tell a visitor. Only an InputError's own words are meant for them."""
    if isinstance(error, InputError):
        return error.detached()
    logging.getLogger("evoloom").error("Unexpected error", exc_info=error)
    return InputError(
        "Something went wrong in evoloom with these settings. The server's log has the details."
    )


class Job:
    def __init__(
        self, key: str, task: Task, lane: "Lane", owner: str, kind: Kind, cached: bool
    ) -> None:
        self.key, self.lane, self.owner = key, lane, owner
        self._kind, self._cached = kind, cached
        self.task = Shelvable(task)  # with its inputs
        self.listeners: list[Listener] = []
        self.fraction, self.message = 0.0, ""
        self.partial: Output[Any] | None = None
        self.output: Output[Any] | None = None
        self.error: InputError | None = None
        self.worker: Worker | None = None
        self.since = self.turn = 0.0
        self._departures, self._ousted = 0, False
        self.in_view = False  # until someone is looking at what it gives, it lets others pass
        self._reported = self._began = time.monotonic()
        self._cpu_before = 0.0

    @property
    def long(self) -> bool:
        return self.lane is LONG

    @property
    def place(self) -> int:
        """Its place in the queue, or 0 once it runs."""
        with _lock:
            return self.lane.waiting.index(self) + 1 if self in self.lane.waiting else 0

    @property
    def wait(self) -> int | None:
        """Seconds until a long job's turn, judging by those before it. None if nothing tells."""
        return LONG.wait_at(self.place) if self.long else None

    @property
    def expected(self) -> float | None:
        """A running job's whole time, from its progress."""
        return (self._reported - self._began) / self.fraction if self.fraction else None

    @property
    def overruns(self) -> bool:
        """Only a thread's own code can read its CPU time, so the clock has to do for one."""
        if time.monotonic() < self._began + OVERRUN:
            return False
        return not self.worker or self.worker.seconds_so_far() > OVERRUN

    def oust(self, worker: Worker) -> None:
        """Stop it, to start again among the long jobs."""
        self._ousted = True
        worker.kill()

    def leave(self, listener: Listener, grace: float = 0) -> None:
        """Stop listening. A job ends once its last listener has left: a long one, `grace` seconds
        later, unless someone has come back for it."""
        with _lock:
            self.listeners.remove(listener)
            self._departures += 1
            departures = self._departures
        if grace and self.long:
            _later(grace, lambda: self._end_if_deserted(departures))
        else:
            self._end_if_deserted(departures)

    def _end_if_deserted(self, departures: int) -> None:
        with _lock:
            if self.listeners or self._departures != departures or _jobs.get(self.key) is not self:
                return
            del _jobs[self.key]
            if self in self.lane.waiting:
                self.lane.waiting.remove(self)
            elif self.worker and not self.output and not self._nearly_done():
                self.worker.kill()
        self.lane.announce_places()

    def _nearly_done(self) -> bool:
        """To let a quick job finish costs less than to restart its process."""
        return self.lane is CROWDED and time.monotonic() < self._began + OVERRUN

    def notify(self) -> None:
        for listener in list(self.listeners):
            listener()

    def progress(self, fraction: float, message: str = "", partial: Any = None) -> None:
        if not self.listeners and not self.worker:
            raise _Cancelled
        if self.lane is THREADS and time.thread_time() > self._cpu_before + OVERRUN:
            raise _Overrun
        if time.monotonic() > self._reported + 0.2:
            self.fraction, self.message, self._reported = fraction, message, time.monotonic()
            self.partial = partial() if partial else self.partial
            self.notify()

    def _attempt(self) -> Output[Any]:
        task = self.task.get()
        if self.worker:
            output = self.worker.run(task, self.progress)
            if self.lane is not PREPARE:  # where the time went on compiling
                note_seconds(self._kind, self.worker.seconds)
        else:
            with without_compiling(), using(jobs=1):
                output = task(self.progress)
            note_seconds(self._kind, time.thread_time() - self._cpu_before)
        return output

    def begin(self, pool: Pool | None) -> None:
        self.worker = pool.take(self._kind[:1]) if pool else None
        self._began, self._cpu_before = time.monotonic(), time.thread_time()

    def run(self) -> tuple["Lane", str] | None:
        """If it has to start again elsewhere: the lane, and what to say meanwhile."""
        try:
            output = self._attempt()
            self.lane.recent.append(time.monotonic() - self._began)
            if self._cached:
                CACHE.put(self.key, output)
            self.output = output
        except NotCompiled:
            return PREPARE, "compiling, the first time only"
        except _Overrun:
            return APART, ""
        except _Cancelled:
            pass
        except Exception as error:
            if self._ousted:
                return LONG, ""
            self.error = explain(error)
        return None

    def conclude(self, move: tuple["Lane", str] | None) -> None:
        with _lock:
            self.worker, self._ousted = None, False
            if _jobs.get(self.key) is self:
                if move:
                    self.fraction, self.message = 0.0, move[1]
                    move[0].add(self)
                else:
                    del _jobs[self.key]
        self.notify()


class Lane:
    """A queue that a few threads serve, each by itself or through a worker from `pool`.

    In a `brisk` lane, a job that overruns loses its place as soon as someone is kept waiting.
    """

    def __init__(self, threads: int, pool: Pool | None = None, brisk: bool = False) -> None:
        self.waiting: list[Job] = []
        self.size, self._pool, self._brisk = threads, pool, brisk
        self.recent: deque[float] = deque(maxlen=10)  # the seconds that its last jobs took
        self._running: set[Job] = set()
        self._stuck: set[Job] = set()  # still running, in threads that have been replaced
        self._spare, self._idle, self._watched = threads, 0, False
        self._arrival = threading.Condition(_lock)

    def submit(
        self,
        key: str,
        task: Task,
        owner: str,
        listener: Listener,
        in_view: bool = True,
        kind: Kind = (),
        cached: bool = True,
        since: float | None = None,
    ) -> Job:
        """`last_seconds(kind)` will say how long it took. Its page has waited `since` then."""
        with _lock:
            if key not in _jobs:
                if self is LONG and len(self.waiting) >= limits.QUEUED_JOBS:
                    raise Setback("The server's queue is full. Please try again in a minute.")
                _jobs[key] = Job(key, task, self, owner, kind, cached)
                _jobs[key].since = since or time.monotonic()
                self.add(_jobs[key])
            _jobs[key].listeners.append(listener)
            _jobs[key].in_view |= in_view
            return _jobs[key]

    def add(self, job: Job) -> None:
        # Everyone's first long job comes before anyone's second. Quick ones serve a page at a time,
        # since pages that took turns would all end as late as the last.
        earlier = sum(other.owner == job.owner for other in self.waiting)
        job.lane, job.turn = self, earlier if self is LONG else job.since
        insort(self.waiting, job, key=lambda queued: queued.turn)
        self._arrival.notify()
        self._staff()

    def _staff(self) -> None:
        """Start a thread for a job that has none, or else look again shortly."""
        if len(self.waiting) <= self._idle:
            return
        if self._spare:
            self._spare -= 1
            threading.Thread(target=self._serve, daemon=True).start()
        if self._brisk and not self._watched:
            self._watched = True
            _later(OVERRUN / 6, self._make_way)

    def _make_way(self) -> None:
        with _lock:
            self._watched = False
            is_awaited = len(self._running) >= self.size and any(j.in_view for j in self.waiting)
            if is_awaited and (job := next((j for j in self._running if j.overruns), None)):
                if job.worker:
                    job.oust(job.worker)
                elif len(self._stuck) < STUCK_THREADS:
                    self._running.remove(job)
                    self._stuck.add(job)
                    self._spare += 1
            self._staff()

    def wait_at(self, place: int) -> int | None:
        with _lock:
            lengths = [*self.recent, *filter(None, (job.expected for job in self._running))]
        return round(place * fmean(lengths) / self.size) if place and lengths else None

    def announce_places(self) -> None:
        for job in list(self.waiting) if self is LONG else ():
            job.notify()

    def _next(self) -> Job | None:
        with _lock:
            self._idle += 1
            self._arrival.wait_for(lambda: self.waiting, IDLE_SECONDS)
            self._idle -= 1
            if not self.waiting:
                self._spare += 1
                return None
            job = next((job for job in self.waiting if job.in_view), self.waiting[0])
            self.waiting.remove(job)
            self._running.add(job)
            job.begin(self._pool)
            return job

    def _serve(self) -> None:
        while job := self._next():
            worker = job.worker
            if self is LONG:
                job.notify()
                self.announce_places()
            move = job.run()
            with _lock:
                is_replaced = job in self._stuck
                (self._stuck if is_replaced else self._running).remove(job)
            job.conclude(move)
            del job  # or its output would stay while this thread waits
            if is_replaced:
                return
            if self._pool and worker:
                self._pool.give_back(worker)
        if self._pool:
            self._pool.prune()


THREADS = Lane(2, brisk=True)
PREPARE = Lane(3, URGENT)  # compiling and the reading of large files, which hold the GIL
FILES = Lane(4, brisk=True)  # fetching and writing, which wait for hosts and disks
APART = Lane(3, YIELDING, brisk=True)  # work whose cost nobody knows
CROWDED = Lane(limits.WORKERS, YIELDING, brisk=True)
LONG = Lane(limits.WORKERS, YIELDING)


def note_seconds(kind: Kind, seconds: float) -> None:
    with _lock:
        _seconds[kind] = seconds


def last_seconds(kind: Kind, unknown: float) -> float:
    with _lock:
        return _seconds.get(kind, unknown)


def note_drag(page: int) -> None:
    with _lock:
        _dragging[page] = None


def crowded() -> bool:
    """Whether several visitors are moving sliders just now."""
    with _lock:
        return len(_dragging) > 3


def quick_lane() -> Lane:
    """A thread answers soonest, but it shares the GIL with every slider. So in a crowd, quick
    stages go to a process of low priority."""
    return CROWDED if crowded() else THREADS
