"""Large values that can wait on disk."""

import pickle
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Generic, TypeVar

from evoloom_app.computing.pickling import dump

T = TypeVar("T")

_writer = ThreadPoolExecutor(1, "shelf")


class Shelvable(Generic[T]):
    """A value that leaves memory on `shelve`. If the disk is full, it stays."""

    def __init__(self, value: T) -> None:
        self._held: list[T] = [value]
        self._file: IO[bytes] | None = None
        self._lock, self._wanted = threading.Lock(), True

    def shelve(self) -> None:
        """Returns at once; the writing goes on in the background."""
        self._wanted = False
        _writer.submit(self._write)

    def _write(self) -> None:
        with self._lock, suppress(OSError):
            if self._held and not self._wanted:
                file = tempfile.TemporaryFile()  # noqa: SIM115  (it goes when this object does)
                dump(self._held[0], file)
                file.seek(0)
                self._held, self._file = [], file

    def get(self) -> T:
        self._wanted = True
        with self._lock:
            if self._file:
                with self._file as file:
                    self._held, self._file = [pickle.load(file)], None
            return self._held[0]
