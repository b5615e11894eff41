"""Visitors' files on disk: private to one browser, limited in size, and expiring."""

import hashlib
import json
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from evoloom import InputError
from evoloom.core.sources import Upload
from evoloom_app import limits

MEGABYTE = 10**6


def _root() -> Path:
    return limits.state_folder() / "uploads"


def _held(folder: Path) -> int:
    return sum(file.stat().st_size + 10_000 for file in folder.rglob("content"))


class UploadStore:
    """Each upload is a folder named by its content, inside a folder named by its owner."""

    def __init__(self, owner: str) -> None:
        self._folder = _root() / hashlib.sha256(owner.encode()).hexdigest()[:32]
        self._incoming: Any = None

    def get(self, upload_id: str) -> Upload:
        """The upload with this id. If this browser has none, its path does not exist."""
        upload_id = upload_id if re.fullmatch(r"[0-9a-f]{20}", upload_id) else "0" * 20
        about = self._folder / upload_id / "about.json"
        name = "missing upload"
        if about.exists():
            about.touch()  # expiry counts from the last use
            name = json.loads(about.read_text())["name"]
        return Upload(name, about.with_name("content"), upload_id)

    def of_kind(self, kind: str) -> list[Upload]:
        uploads = []
        for about in self._folder.glob("*/about.json"):
            record = json.loads(about.read_text())
            if set(kind.split()) & set(record["kinds"]):
                uploads.append(
                    Upload(record["name"], about.with_name("content"), about.parent.name)
                )
        return sorted(uploads, key=lambda upload: upload.name)

    def append(self, chunk: bytes, first: bool) -> None:
        """Take the next piece of a file."""
        if first or self._incoming is None:
            self._incoming = tempfile.TemporaryFile()  # noqa: SIM115  (closed by `finish`)
        if self._incoming.tell() + len(chunk) > limits.UPLOAD_MEGABYTES * MEGABYTE:
            raise InputError(f"Uploads are limited to {limits.UPLOAD_MEGABYTES} MB. Try gzip.")
        self._incoming.write(chunk)

    def finish(self, name: str, kind: str) -> Upload:
        """Keep the pieces taken so far as one file."""
        name = re.split(r"[/\\]", name)[-1][-120:] or "upload"
        with self._incoming as file:
            self._incoming, size = None, file.tell()
            file.seek(0)
            content = hashlib.file_digest(file, "sha256").hexdigest()
            folder = self._folder / hashlib.sha256(f"{content}{name!r}".encode()).hexdigest()[:20]
            about, kinds = folder / "about.json", set(kind.split())
            if about.exists():
                kinds |= set(json.loads(about.read_text())["kinds"])
            else:
                self._make_room(size)
                _root().mkdir(0o700, parents=True, exist_ok=True)
                folder.mkdir(parents=True, exist_ok=True)
                file.seek(0)
                with (folder / "content").open("wb") as stored:
                    shutil.copyfileobj(file, stored)
        about.write_text(json.dumps({"name": name, "kinds": sorted(kinds)}))
        return self.get(folder.name)

    def forget(self, upload: Upload) -> None:
        shutil.rmtree(self._folder / upload.id, ignore_errors=True)

    def _make_room(self, size: int) -> None:
        remove_expired()
        if _held(self._folder) + size > limits.VISITOR_MEGABYTES * MEGABYTE:
            raise InputError(
                f"Your uploads would pass {limits.VISITOR_MEGABYTES} MB. Delete one of them first."
            )
        if _held(_root()) + size > limits.STORE_MEGABYTES * MEGABYTE:
            raise InputError("The server has no room for more uploads. Tell whoever runs it.")


def remove_expired() -> None:
    for about in _root().glob("*/*/about.json"):
        if about.stat().st_mtime < time.time() - limits.UPLOAD_DAYS * 86400:
            shutil.rmtree(about.parent, ignore_errors=True)
