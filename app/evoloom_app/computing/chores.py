"""A page's own work on files, done in turn and away from the thread that answers sliders."""

import secrets
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

from evoloom import Output
from evoloom.core.progress import Progress
from evoloom_app.computing.jobs import Job, Lane, Listener

T = TypeVar("T")
Work = Callable[[], T]


class _Chore(NamedTuple):
    label: str
    lane: Lane
    work: Work[Any]
    then: Callable[[Any], None]


def _perform(work: Work[T], progress: Progress) -> Output[T]:
    return Output(work())


def _conclude(job: Job, then: Callable[[Any], None]) -> None:
    if job.error:
        raise job.error
    then(job.output and job.output.value)


class Chores:
    def __init__(self, owner: str, wake: Listener) -> None:
        self._owner, self._wake = owner, wake
        self._due: deque[_Chore] = deque()
        self._job: Job | None = None

    def add(self, label: str, lane: Lane, work: Work[T], then: Callable[[T], None]) -> None:
        self._due.append(_Chore(label, lane, work, then))

    @property
    def waiting(self) -> dict[str, Job]:
        return {self._due[0].label: self._job} if self._job else {}

    def finished(self) -> Iterator[Callable[[], None]]:
        """What is left to do for each chore that has ended: its `then`, or to raise its error."""
        while self._due:
            _, lane, work, then = self._due[0]
            if not self._job:
                key, task = secrets.token_hex(), partial(_perform, work)
                self._job = lane.submit(key, task, self._owner, self._wake, cached=False)
            job = self._job
            if not (job.output or job.error):
                return
            self._due.popleft()
            self._leave()
            yield partial(_conclude, job, then)

    def cancel(self) -> None:
        self._due.clear()
        self._leave()

    def _leave(self) -> None:
        if self._job:
            self._job.leave(self._wake)
            self._job = None
