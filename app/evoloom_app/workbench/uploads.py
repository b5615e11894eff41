"""Visitors' files on disk: private to one browser, limited in size, and expiring."""

import hashlib
import io
import json
import logging
import re
import shutil
import tempfile
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from evoloom import InputError
from evoloom.core.errors import Setback
from evoloom.core.sources import Upload
from evoloom.io.saving import whole_file
from evoloom_app import limits
from evoloom_app.computing.tasks import file_digest, upload_id

MEGABYTE = 10**6

_quota = threading.Lock()  # so that two files are not given the same room


def _root() -> Path:
    return limits.state_folder() / "uploads"


def _held(folder: Path) -> int:
    return sum(file.stat().st_size + 10_000 for file in folder.rglob("content"))


def _check_size(size: int) -> None:
    if size > limits.UPLOAD_MEGABYTES * MEGABYTE:
        raise InputError(f"Uploads are limited to {limits.UPLOAD_MEGABYTES} MB. Try gzip.")


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        logging.getLogger("evoloom").error("An upload could not be stored: %s", error)
        raise Setback(
            f"The server could not store the upload ({error.strerror}). Tell whoever runs it."
        ) from error


class UploadStore:
    """Each upload is a folder named by its content, inside a folder named by its owner.

    Beside the content, `about.json` has its name, the kinds of data that it has been read as, and
    the settings that were last used with it.
    """

    def __init__(self, owner: str) -> None:
        self._folder = _root() / hashlib.sha256(owner.encode()).hexdigest()[:32]
        self._incoming: IO[bytes] | None = None

    def _about(self, key: str) -> dict[str, Any]:
        """An upload's record, which is empty if it is missing or damaged."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            about = json.loads((self._folder / key / "about.json").read_bytes())
            if isinstance(about["name"], str) and isinstance(about["kinds"], list):
                return about
        return {}

    def _write_about(self, key: str, about: Mapping[str, Any]) -> None:
        with _storing(), whole_file(self._folder / key / "about.json") as file:
            file.write(json.dumps(about).encode())

    def get(self, key: str) -> Upload:
        """The upload with this id. If this browser has none, its path does not exist."""
        key = key if re.fullmatch(r"[0-9a-f]{20}", key) else "0" * 20
        content = self._folder / key / "content"
        if not (about := self._about(key)):
            return Upload("damaged upload" if content.exists() else "missing upload", content, key)
        with suppress(OSError):
            content.with_name("about.json").touch()  # expiry counts from the last use
        return Upload(about["name"], content, key, tuple(about.get("parts", ())))

    def menu(self, kind: str) -> dict[str, str]:
        """The id and label of each upload of a kind. Damaged ones are listed as such."""
        found = []
        for content in self._folder.glob("*/content"):
            about = self._about(content.parent.name) or {"name": "damaged upload"}
            if "kinds" not in about or set(kind.split()) & set(about["kinds"]):
                with suppress(FileNotFoundError):  # another page has just deleted it
                    found.append((about["name"], content.stat().st_mtime, content.parent.name))
        namesakes, seen = Counter(name for name, _, _ in found), Counter[str]()
        labels = {}
        for name, stored, key in sorted(found):
            seen[name] += 1
            day = time.strftime("%d %b %H:%M", time.localtime(stored))
            labels[key] = name if namesakes[name] == 1 else f"{name} (no. {seen[name]}, {day})"
        return labels

    def append(self, chunk: bytes, first: bool) -> None:
        """Take the next piece of a file."""
        incoming, self._incoming = self._incoming, None  # a piece that fails ends the upload
        with _storing():
            incoming = tempfile.TemporaryFile() if first else incoming  # noqa: SIM115
            if incoming is None:
                raise InputError("Part of the upload was lost on the way. Upload it again.")
            _check_size(incoming.tell() + len(chunk))
            incoming.write(chunk)
        self._incoming = incoming

    def finish(self) -> IO[bytes]:
        """The pieces so far, as one file."""
        incoming, self._incoming = self._incoming, None
        assert incoming is not None
        return incoming

    def keep_text(self, name: str, text: str) -> Upload:
        _check_size(len(content := text.encode()))
        return self.keep(name, io.BytesIO(content))

    def keep(
        self, name: str, incoming: IO[bytes], members: Sequence[tuple[str, int]] = ()
    ) -> Upload:
        """Store a file as an upload, in no menu until it is accepted.

        `members` gives the names and sizes of several files that were sent end to end.
        """
        name = re.split(r"[/\\]", name)[-1][-120:] or "upload"
        with _storing(), incoming, _packed(incoming, members) as file:
            key = upload_id(hashlib.file_digest(file, "sha256").hexdigest(), name)
            content, size = self._folder / key / "content", file.seek(0, io.SEEK_END)
            if not (content.exists() and upload_id(file_digest(content), name) == key):
                with _quota:
                    self._make_room(size)
                    _root().mkdir(0o700, parents=True, exist_ok=True)
                    file.seek(0)
                    with whole_file(content) as stored:
                        shutil.copyfileobj(file, stored)
        if not self._about(key):
            parts = sorted({member.partition("/")[0] for member, _ in members})
            try:
                self._write_about(key, {"name": name, "kinds": [], "parts": parts})
            except Setback:
                shutil.rmtree(content.parent, ignore_errors=True)
                raise
        return self.get(key)

    def accept(self, upload: Upload, kind: str) -> None:
        """From now on, offer it wherever this kind of data is taken."""
        about = self._about(upload.id)
        if about and not set(kind.split()) <= set(about["kinds"]):
            self._write_about(
                upload.id, about | {"kinds": sorted({*kind.split(), *about["kinds"]})}
            )

    def refuse(self, upload: Upload) -> None:
        """Delete it, unless it has been accepted elsewhere."""
        if not self._about(upload.id).get("kinds"):
            self.forget(upload)

    def forget(self, upload: Upload) -> None:
        shutil.rmtree(self._folder / upload.id, ignore_errors=True)

    def recall(self, upload: Upload) -> dict[str, str]:
        return self._about(upload.id).get("settings", {})

    def remember(self, upload: Upload, settings: Mapping[str, str | None]) -> None:
        """Keep settings with an upload; None drops one."""
        about = self._about(upload.id)
        before = about.get("settings", {})
        after = {name: text for name, text in (before | dict(settings)).items() if text is not None}
        if about and after != before:
            self._write_about(upload.id, about | {"settings": after})

    def _make_room(self, size: int) -> None:
        remove_expired()
        if _held(self._folder) + size > limits.VISITOR_MEGABYTES * MEGABYTE:
            raise InputError(
                f"Your uploads would pass {limits.VISITOR_MEGABYTES} MB. Delete one of them first."
            )
        if _held(_root()) + size > limits.STORE_MEGABYTES * MEGABYTE:
            raise InputError("The server has no room for more uploads. Tell whoever runs it.")


def _packed(joined: IO[bytes], members: Sequence[tuple[str, int]]) -> Any:
    """The file itself, rewound, or a zip of its members."""
    joined.seek(0)
    if not members:
        return joined
    packed = tempfile.TemporaryFile()  # noqa: SIM115  (the caller closes it)
    with zipfile.ZipFile(packed, "w") as archive:
        for name, size in members:  # undated, so that the same files give the same upload
            archive.writestr(zipfile.ZipInfo(name), joined.read(max(size, 0)))
    packed.seek(0)
    return packed


def remove_expired() -> None:
    for folder in _root().glob("*/*"):
        with suppress(OSError):
            used = max((file.stat().st_mtime for file in folder.glob("about.json")), default=None)
            used = folder.stat().st_mtime if used is None else used
            if used < time.time() - limits.UPLOAD_DAYS * 86400:
                shutil.rmtree(folder)
