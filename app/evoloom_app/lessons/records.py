"""Students' answers on disk, their hand-ins, and the secret behind the mysteries."""

import hashlib
import hmac
import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from evoloom import InputError
from evoloom.io.files import read_text
from evoloom_app import limits

FORMAT = 1


def _write(path: Path, text: str, replace: bool = True) -> None:
    """All or nothing, and readable by this account alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    if replace:
        os.replace(file.name, path)
        return
    with suppress(FileExistsError):  # another process was first
        os.link(file.name, path)
    os.unlink(file.name)


def _signed(*parts: Any) -> bytes:
    path = limits.state_folder() / "secret"
    if not path.exists():
        _write(path, secrets.token_hex(32), replace=False)
    return hmac.digest(path.read_bytes(), json.dumps(parts, sort_keys=True).encode(), "sha256")


def student_of(owner: str) -> str:
    """A token that can stand in a hand-in: unlike the browser's cookie, it opens nothing."""
    return hashlib.sha256(f"student {owner}".encode()).hexdigest()[:16]


def mystery_seed(student: str, lesson: str, step: str) -> int:
    return int.from_bytes(_signed("mystery", student, lesson, step)[:16])


class Record:
    """One student's work on one lesson: for each step's title, the attempts and how it ended."""

    def __init__(self, student: str, lesson: str) -> None:
        self.student, self.lesson = student, lesson
        self._path = limits.state_folder() / "answers" / student / f"{lesson}.json"

    def read(self) -> dict[str, Any]:
        return json.loads(self._path.read_text("utf-8"))["steps"] if self._path.exists() else {}

    def step(self, title: str) -> dict[str, Any]:
        return self.read().get(title, {"attempts": [], "outcome": ""})

    def write(self, title: str, entry: dict[str, Any]) -> None:
        _write(self._path, json.dumps({"format": FORMAT, "steps": self.read() | {title: entry}}))

    def hand_in(self, name: str, titles: list[str]) -> str:
        steps = [{"step": title, **self.step(title)} for title in titles]
        work = {
            "format": FORMAT,
            "lesson": self.lesson,
            "name": name[:200],
            "student": self.student,
            "steps": steps,
        }
        return json.dumps(work | {"signature": _signed(work).hex()}, indent=2, ensure_ascii=False)


def read_hand_in(path: Path) -> tuple[dict[str, Any], bool]:
    """A hand-in, and whether it is as this server wrote it."""
    text = read_text(path)
    try:
        work = json.loads(text)
        signature = work.pop("signature")
        _ = (
            work["lesson"],
            work["name"],
            work["student"],
            [(s["outcome"], len(s["attempts"])) for s in work["steps"]],
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path.name} is not a hand-in. Download it from a lesson.") from error
    return work, signature == _signed(work).hex()
