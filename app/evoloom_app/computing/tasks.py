"""Units of work, named by the content of their inputs, and the cache that visitors share."""

import hashlib
import os
import pickle
import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from evoloom import InputError, Model, Output
from evoloom.core.progress import Progress
from evoloom.core.sources import Published, Upload
from evoloom.io.published import register
from evoloom_app import limits
from evoloom_app.computing.pickling import dumps

Task = Callable[[Progress], Output[Any]]


def read_data(model: type[Model], name: str, value: Any, progress: Progress) -> Output[Any]:
    return model.read_one(name, value)


def run_stage(
    model: type[Model],
    name: str,
    values: Mapping[str, Any],
    earlier: Mapping[str, Any],
    progress: Progress,
) -> Output[Any]:
    stage = model.stages()[name]
    return stage.run(stage.inputs(model, values), earlier, progress)


def digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@lru_cache(256)
def _file_digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def identify(source: Any) -> tuple[str, int]:
    """A data source's identity by content, and its size in bytes."""
    if isinstance(source, Upload):
        if not source.path.is_file():
            raise InputError(
                "This link names an upload that is not here. Uploads are private to one browser "
                f"and expire after {limits.UPLOAD_DAYS} days. Upload the file again."
            )
        return source.id, source.path.stat().st_size
    if not isinstance(source, str | os.PathLike):
        import joblib

        return joblib.hash(source), 0
    if not isinstance(source, Published) and (path := Path(source).expanduser()).is_file():
        status = path.stat()
        return path.name + _file_digest(path, status.st_size, status.st_mtime_ns), status.st_size
    if source not in register():
        raise InputError(
            f"There is no data set named {str(source)[:80]!r}. Choose a published one, or upload "
            "your file."
        )
    return str(source), register()[str(source)].size


def _bytes_held(output: Output[Any]) -> int:
    buffers: list[pickle.PickleBuffer] = []
    size = len(dumps(output, buffers.append))
    return 4000 + 3 * size + sum(memoryview(buffer).nbytes for buffer in buffers)


class SharedCache:
    """The most recently used outputs, in bounded memory."""

    def __init__(self, megabytes: int) -> None:
        self._lock = threading.Lock()
        self._outputs: Any = LRUCache(megabytes * 10**6, getsizeof=lambda entry: entry[1])

    def get(self, key: str) -> Output[Any] | None:
        with self._lock:
            return self._outputs.get(key, (None,))[0]

    def put(self, key: str, output: Output[Any]) -> None:
        size = _bytes_held(output)
        with self._lock:
            if size <= self._outputs.maxsize:
                self._outputs[key] = output, size

    def clear(self) -> None:
        with self._lock:
            self._outputs.clear()


CACHE = SharedCache(limits.CACHE_MEGABYTES)
