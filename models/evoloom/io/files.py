"""From a path, a folder, an upload or a published name to bytes and text."""

import gzip
import io
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from charset_normalizer import from_bytes

from evoloom.core.errors import InputError, check_limit
from evoloom.core.sources import Bundle, Published, Upload
from evoloom.io import published

MAX_BYTES = 256_000_000
MAX_MEMBERS = 200_000


@dataclass(frozen=True)
class Member:
    """One file of a folder or a zip. Its name is its path within that."""

    name: str
    size: int
    load: Callable[[], bytes]


FileLike = str | os.PathLike[str] | Upload | Bundle | Member


def is_file(source: object) -> bool:
    """Whether `source` names a file or several, as opposed to holding data in memory."""
    return isinstance(source, str | os.PathLike | Bundle | Member)


def source_name(source: object) -> str:
    """What to call `source` in messages and legends. Never a full path."""
    if isinstance(source, Upload | Member):
        return source.name
    if isinstance(source, Bundle):
        return "The set of files"
    return Path(source).name if isinstance(source, str | os.PathLike) else "data"


member_name = source_name


def published_as(source: object) -> published.Dataset | None:
    """The published data set that `source` names, unless a file of that name hides it."""
    if not isinstance(source, str) or (
        not isinstance(source, Published) and os.path.isfile(source)
    ):
        return None
    return published.register().get(source)


def locate(source: FileLike) -> Path:
    """The local file or folder behind `source`. A published data set is downloaded if need be."""
    if isinstance(source, Upload):
        return source.path
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a file name, not a {type(source).__name__}.")
    if dataset := published_as(source):
        return published.fetch(dataset.name)
    path = os.path.expanduser(source)
    if not isinstance(source, Published) and (os.path.isfile(path) or os.path.isdir(path)):
        return Path(path)
    raise InputError(
        f"There is no file or published data set named {str(source)[:200]!r}. "
        "Check the name; `evoloom data list` shows the published ones."
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for a password, and for a compression that it does not know.
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read: {cause}. Save or upload it again.") from error


def _on_disk(name: str, path: Path) -> Member:
    return Member(name, path.stat().st_size, path.read_bytes)


def _contents(source: FileLike) -> list[Member] | None:
    """The files within `source`, or None if it is one file."""
    if isinstance(source, Member):
        return None
    if isinstance(source, Bundle):
        paths = [Path(os.path.abspath(locate(path))) for path in source.paths]
        root = Path(os.path.commonpath([path.parent for path in paths]))
    elif (root := locate(source)).is_dir():
        paths = [root]
    elif zipfile.is_zipfile(root):
        check_limit(root.stat().st_size, MAX_BYTES, "Bytes in the zip", "Use a smaller file.")
        archive = zipfile.ZipFile(io.BytesIO(root.read_bytes()))
        if "[Content_Types].xml" in archive.namelist():
            return None  # a workbook
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        unpacked = sum(entry.file_size for entry in entries)
        check_limit(unpacked, 8 * MAX_BYTES, "Bytes in the zip once unpacked", "Zip fewer files.")
        return [
            Member(entry.filename.replace("\\", "/"), entry.file_size, partial(archive.read, entry))
            for entry in entries
        ]
    else:
        return None
    found = []
    for path in paths:
        for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
            found.append(_on_disk(file.relative_to(root).as_posix(), file))
            check_limit(len(found), MAX_MEMBERS, "Files in the folder", "Name a folder within it.")
    return found


def _is_clutter(member: Member) -> bool:
    """What file managers leave in folders."""
    parts = PurePosixPath(member.name).parts
    return any(p.startswith(".") or p in ("__MACOSX", "Thumbs.db", "desktop.ini") for p in parts)


def members(source: Any) -> list[Any]:
    """The files of a folder, a zip or a bundle, sorted by name. Anything else is its own member."""
    if not is_file(source):
        return [source]
    with _reading(source_name(source)):
        found = _contents(source)
    if found is None:
        return [source]
    if not (found := [member for member in found if not _is_clutter(member)]):
        raise InputError(f"{source_name(source)} holds no files. Choose one that holds data.")
    return sorted(found, key=lambda member: member.name)


def read_bytes(source: FileLike) -> bytes:
    """The file's content, unpacked if it is gzipped or is alone in a zip."""
    name, (only, *others) = source_name(source), members(source)
    if others:
        raise InputError(
            f"{name} holds {len(others) + 1:,} files, such as {only.name} and {others[0].name}, "
            "but one is needed here. Choose that one."
        )
    with _reading(name):
        file = only if isinstance(only, Member) else _on_disk(name, locate(only))
        check_limit(file.size, MAX_BYTES, f"Bytes in {name}", "Use a smaller file.")
        raw = file.load()
        if raw.startswith(b"\x1f\x8b"):
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{name} unpacks to more than {MAX_BYTES:,} bytes. Use a smaller file.")
    return raw


def decode(raw: bytes, name: str) -> str:
    """Text with Unix line ends, from UTF-8, UTF-16 or Windows bytes."""
    # Names are not prose: scored as language, UTF-8's "β2" loses to Windows' reading, "Î²2".
    unscored: dict[str, Any] = {"threshold": math.inf, "steps": 1, "chunk_size": 1}
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], **unscored).best()
    text = "\0" if match is None else str(match)
    if "\0" in text and name.lower().endswith((".rda", ".rds", ".rdata")):
        raise InputError(
            f"{name} is R data, from which only tables and trees are read. Write it from R as "
            "text, such as FASTA for sequences."
        )
    if "\0" in text:
        raise InputError(f"{name} is not a text file. Save it as plain text (UTF-8).")
    if not text.strip():
        raise InputError(f"{name} is empty. Choose a file that holds data.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(source: FileLike) -> str:
    """The file's content as text."""
    return decode(read_bytes(source), source_name(source))
