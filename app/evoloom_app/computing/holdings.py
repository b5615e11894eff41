"""One limit on the memory that all open pages hold."""

import threading
from collections.abc import Callable, Collection
from typing import Any

from evoloom import Output
from evoloom_app.computing.tasks import bytes_held

Shelve = Callable[[], None]  # makes a page put what it holds on disk, and so names that page


class Holdings:
    def __init__(self, megabytes: int) -> None:
        self._limit, self._lock = megabytes * 10**6, threading.Lock()
        self._pages: dict[Shelve, tuple[Collection[Output[Any]], int]] = {}  # the idlest first

    @property
    def total(self) -> int:
        """Bytes. An output that several pages hold counts once."""
        outputs = {output for held, _ in self._pages.values() for output in held}
        return sum(map(bytes_held, outputs)) + sum(own for _, own in self._pages.values())

    def note(self, page: Shelve, outputs: Collection[Output[Any]], own: int) -> None:
        """A page in use holds these outputs, and `own` bytes besides. Idler ones make room."""
        idlest = []
        with self._lock:
            before = self._pages.pop(page, None)
            self._pages[page] = outputs, own
            while before != (outputs, own) and len(self._pages) > 1 and self.total > self._limit:
                idlest.append(next(iter(self._pages)))
                del self._pages[idlest[-1]]
        for shelve in idlest:
            shelve()

    def forget(self, page: Shelve) -> None:
        with self._lock:
            self._pages.pop(page, None)
