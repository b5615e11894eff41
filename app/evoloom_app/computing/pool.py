"""The worker processes that are between tasks, for any lane to take."""

import threading
import time
from collections.abc import Hashable

from evoloom_app.computing.worker import Worker

IDLE_SECONDS = 60  # an idle worker gives its memory back after this long
MOST_MODELS = 6  # a worker keeps the code of all that it has run, so it is replaced after these
LEAST_SECONDS = 60  # of life, or a lab at many pages would spend its time on starting workers


class Pool:
    def __init__(self, yields: bool) -> None:
        self._yields, self._lock = yields, threading.Lock()
        self._idle: dict[Worker, float] = {}  # since when

    def take(self, model: Hashable) -> Worker:
        """The worker that rested last, so that those which are not needed reach their end."""
        self.prune()
        with self._lock:
            worker = self._idle.popitem()[0] if self._idle else None
        if worker and model not in worker.models and _is_worn(worker):
            worker.close()
            worker = None
        worker = worker or Worker(self._yields)
        worker.models.add(model)
        return worker

    def give_back(self, worker: Worker) -> None:
        with self._lock:
            self._idle[worker] = time.monotonic()
        self.prune()

    def prune(self) -> None:
        """Close the workers that have died or been idle for long."""
        with self._lock:
            limit = time.monotonic() - IDLE_SECONDS
            ended = [w for w, since in self._idle.items() if since <= limit or not w.alive]
            for worker in ended:
                del self._idle[worker]
        for worker in ended:
            worker.close()


def _is_worn(worker: Worker) -> bool:
    return len(worker.models) >= MOST_MODELS and time.monotonic() > worker.born + LEAST_SECONDS


YIELDING = Pool(yields=True)
URGENT = Pool(yields=False)
