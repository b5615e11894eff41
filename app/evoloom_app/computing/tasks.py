"""Units of work, named by the content of their inputs, and the cache that visitors share."""

import hashlib
import os
import pickle
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import LRUCache

from evoloom import InputError, Model, Output
from evoloom.core.progress import Progress
from evoloom.core.sources import Bundle, Published, Upload
from evoloom.io.published import register
from evoloom_app import limits
from evoloom_app.computing.pickling import dumps
from evoloom_app.misplaced import naming_misplaced

Task = Callable[[Progress], Output[Any]]

_sizes: WeakKeyDictionary[Output[Any], int] = WeakKeyDictionary()


def read_data(model: type[Model], name: str, value: Any, progress: Progress) -> Output[Any]:
    with naming_misplaced(model, {name: value}):
        return model.read_one(name, value)


def run_stage(
    model: type[Model],
    name: str,
    values: Mapping[str, Any],
    earlier: Mapping[str, Any],
    progress: Progress,
) -> Output[Any]:
    stage = model.stages()[name]
    with naming_misplaced(model, values):
        return stage.run(stage.inputs(model, values), earlier, progress)


def digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@lru_cache(256)
def _file_digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns)


def upload_id(content_digest: str, name: str) -> str:
    return hashlib.sha256(f"{content_digest}{name!r}".encode()).hexdigest()[:20]


def _identify_all(paths: Iterable[Any]) -> tuple[str, int]:
    found = [identify(path) for path in paths]
    return digest(found), sum(size for _, size in found)


def identify(source: Any) -> tuple[str, int]:
    """A data source's identity by content, and its size in bytes."""
    if isinstance(source, Upload):
        if not source.path.is_file():
            raise InputError(
                "This link names an upload that is not here. Uploads are private to one browser "
                f"and expire after {limits.UPLOAD_DAYS} days. Upload the file again."
            )
        if upload_id(file_digest(source.path), source.name) != source.id:
            raise InputError("This upload has been damaged on the server. Upload the file again.")
        return source.id, source.path.stat().st_size
    if isinstance(source, Bundle):
        return _identify_all(source.paths)
    if not isinstance(source, str | os.PathLike):
        import joblib

        return joblib.hash(source), 0
    if not isinstance(source, Published) and (path := Path(source).expanduser()).is_file():
        return path.name + file_digest(path), path.stat().st_size
    if source not in register():
        if not isinstance(source, Published) and path.is_dir():
            within, size = _identify_all(sorted(path.iterdir()))
            return path.name + within, size
        raise InputError(
            f"There is no data set named {str(source)[:80]!r}. Choose a published one, or upload "
            "your file."
        )
    return str(source), register()[str(source)].size


def bytes_held(output: Output[Any]) -> int:
    """About how much memory an output takes. What it shares with another counts in both."""
    if output not in _sizes:
        buffers: list[pickle.PickleBuffer] = []
        size = len(dumps(output, buffers.append))
        _sizes[output] = 4000 + 3 * size + sum(memoryview(buffer).nbytes for buffer in buffers)
    return _sizes[output]


class SharedCache:
    """The most recently used outputs, in bounded memory, and any that a page still holds."""

    def __init__(self, megabytes: int) -> None:
        self._lock = threading.Lock()
        self._outputs: Any = LRUCache(megabytes * 10**6, getsizeof=bytes_held)
        self._held: WeakValueDictionary[str, Output[Any]] = WeakValueDictionary()

    def get(self, key: str) -> Output[Any] | None:
        with self._lock:
            return self._outputs.get(key) or self._held.get(key)

    def put(self, key: str, output: Output[Any]) -> None:
        size = bytes_held(output)
        with self._lock:
            self._held[key] = output
            if size <= self._outputs.maxsize:
                self._outputs[key] = output

    def clear(self) -> None:
        with self._lock:
            self._outputs.clear()
            self._held.clear()


CACHE = SharedCache(limits.CACHE_MEGABYTES)
