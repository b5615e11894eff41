"""From a path, an upload or a published name to bytes and text."""

import gzip
import io
import math
import os
import zlib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from evoloom.core.errors import InputError, check_limit
from evoloom.core.sources import Published, Upload
from evoloom.io import published

FileLike = str | os.PathLike[str] | Upload
MAX_BYTES = 256_000_000


def is_file(source: object) -> bool:
    """Whether `source` names a file, as opposed to holding data in memory."""
    return isinstance(source, str | os.PathLike | Upload)


def source_name(source: object) -> str:
    """What to call `source` in messages and legends. Never a full path."""
    if isinstance(source, Upload):
        return source.name
    return Path(source).name if isinstance(source, str | os.PathLike) else "data"


def locate(source: FileLike) -> Path:
    """The local file behind `source`. A published data set is downloaded if need be."""
    if isinstance(source, Upload):
        return source.path
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a file name, not a {type(source).__name__}.")
    if not isinstance(source, Published) and os.path.isfile(os.path.expanduser(source)):
        return Path(source).expanduser()
    if source in published.register():
        return published.fetch(str(source))
    raise InputError(
        f"There is no file or published data set named {str(source)[:200]!r}. "
        "Check the name; `evoloom data list` shows the published ones."
    )


def read_bytes(source: FileLike) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    name, path = source_name(source), locate(source)
    try:
        check_limit(path.stat().st_size, MAX_BYTES, f"Bytes in {name}", "Use a smaller file.")
        raw = path.read_bytes()
        if raw.startswith(b"\x1f\x8b"):
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read: {cause}. Save or upload it again.") from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"{name} unpacks to more than {MAX_BYTES:,} bytes. Use a smaller file.")
    return raw


def decode(raw: bytes, name: str) -> str:
    """Text with Unix line ends, from UTF-8, UTF-16 or Windows bytes."""
    # Names are not prose: scored as language, UTF-8's "β2" loses to Windows' reading, "Î²2".
    unscored: dict[str, Any] = {"threshold": math.inf, "steps": 1, "chunk_size": 1}
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], **unscored).best()
    text = "\0" if match is None else str(match)
    if "\0" in text:
        raise InputError(f"{name} is not a text file. Save it as plain text (UTF-8).")
    if not text.strip():
        raise InputError(f"{name} is empty. Choose a file that holds data.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(source: FileLike) -> str:
    """The file's content as text."""
    return decode(read_bytes(source), source_name(source))
