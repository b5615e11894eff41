"""Pickles of objects that other threads are reading."""

import io
import pickle
from collections.abc import Callable
from functools import cache, cached_property
from typing import IO, Any

import cloudpickle
import numpy as np

PIECE = 10_000  # of an array of names; between two pieces, another thread can have the GIL


@cache
def _fills_itself_in(kind: type) -> bool:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return any(isinstance(member, cached_property) for member in members)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is np.ndarray and obj.dtype.kind in "OT" and obj.ndim and len(obj) > PIECE:
            return np.concatenate, (np.split(obj, range(PIECE, len(obj), PIECE)),)
        if not _fills_itself_in(type(obj)):  # type: ignore[arg-type]
            return super().reducer_override(obj)
        # A reader can add a cached property at any moment, so walk a copy of the attributes.
        parts = obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return tuple(part.copy() if type(part) is dict else part for part in parts)


OnBuffer = Callable[[pickle.PickleBuffer], None]


def dump(value: Any, file: IO[bytes], on_buffer: OnBuffer | None = None) -> None:
    """With `on_buffer`, the contents of arrays go to it instead of into the pickle."""
    _Pickler(file, pickle.HIGHEST_PROTOCOL, on_buffer).dump(value)


def dumps(value: Any, on_buffer: OnBuffer | None = None) -> bytes:
    with io.BytesIO() as file:
        dump(value, file, on_buffer)
        return file.getvalue()
