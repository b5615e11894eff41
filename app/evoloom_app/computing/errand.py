"""One piece of work that a page waits for, outside its model's stages."""

from typing import Any

from evoloom import InputError, Output
from evoloom_app.computing.jobs import Job, Lane, Listener
from evoloom_app.computing.tasks import CACHE, Task


class Errand:
    def __init__(self, owner: str, wake: Listener) -> None:
        self._owner, self._wake = owner, lambda: wake()  # a listener of its own, to leave by
        self._key = ""
        self.job: Job | None = None
        self.output: Output[Any] | None = None
        self.error: InputError | None = None

    def follow(self, key: str) -> None:
        """Bring `output`, `error` and `job` up to date for the work named `key`."""
        if key != self._key:
            self.cancel()
            self._key, self.output, self.error = key, None, None
        if self.job and (self.job.output or self.job.error):
            self.output, self.error = self.job.output, self.job.error
            self.cancel()
        self.output = self.output or CACHE.get(key)

    def start(self, lane: Lane, task: Task) -> None:
        if not self.output and not self.job:
            self.error, self.job = None, lane.submit(self._key, task, self._owner, self._wake)

    def cancel(self, grace: float = 0) -> None:
        if self.job:
            self.job.leave(self._wake, grace)
            self.job = None
