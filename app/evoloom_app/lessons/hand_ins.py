"""A student's work on one lesson as a signed file."""

import json
from pathlib import Path
from typing import Any

from evoloom import InputError
from evoloom.io.files import read_text
from evoloom_app.lessons.records import Entry, Record
from evoloom_app.lessons.secret import signed

FORMAT = 1


def write_hand_in(record: Record, name: str, titles: list[str]) -> str:
    entries, steps = record.read(), []
    for title in titles:
        entry = entries.get(title, Entry())
        answer = {} if entry.answer is None else {"answer": entry.answer}
        steps.append({"step": title, "attempts": entry.attempts, "outcome": entry.outcome} | answer)
    work = {
        "format": FORMAT,
        "lesson": record.lesson,
        "name": name[:200],
        "student": record.student,
        "steps": steps,
    }
    return json.dumps(work | {"signature": signed(work).hex()}, indent=2, ensure_ascii=False)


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
    return work, signature == signed(work, create=False).hex()
