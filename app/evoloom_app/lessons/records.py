"""Students' answers, in SQLite. An attempt is saved when it is made, and judged afterwards."""

import hashlib
import json
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

from evoloom.core.errors import Setback
from evoloom_app import limits

FILE = "answers.sqlite"
# `given` and `answer` hold JSON. A `given` of null is a press of Reveal.
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (student TEXT, lesson TEXT, PRIMARY KEY (student, lesson));
CREATE TABLE IF NOT EXISTS attempts (
    id INTEGER PRIMARY KEY, student TEXT, lesson TEXT, step TEXT,
    given TEXT, submitted REAL, judged INTEGER
);
CREATE INDEX IF NOT EXISTS attempts_by_student ON attempts (student, lesson);
CREATE TABLE IF NOT EXISTS outcomes (
    student TEXT, lesson TEXT, step TEXT, outcome TEXT, answer TEXT,
    PRIMARY KEY (student, lesson, step)
);
PRAGMA user_version = 2;
COMMIT;
"""
_MINE = "student = ? AND lesson = ?"


def student_of(owner: str) -> str:
    """A token that can stand in a hand-in: unlike the browser's cookie, it opens nothing."""
    return hashlib.sha256(f"student {owner}".encode()).hexdigest()[:16]


@dataclass
class Entry:
    """One step's attempts, how it ended, and the right answer once it has."""

    attempts: list[Any] = field(default_factory=list)
    outcome: str = ""
    answer: Any = None
    pending: bool = False  # the last submission has yet to be judged
    gave_up: bool = False


@contextmanager
def _database(failure: str, writes: bool) -> Iterator[sqlite3.Connection]:
    """One transaction. `failure` tells the student what did not happen."""
    path = limits.state_folder() / FILE
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                connection.executescript(_SCHEMA)
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield connection
            connection.commit()
    except (OSError, sqlite3.Error) as error:
        logging.getLogger("evoloom").error("%s: %s", path, error)
        cause = getattr(error, "strerror", None) or error
        raise Setback(
            f"{failure}, as the server cannot use its file {FILE} ({cause}). Tell your teacher."
        ) from error


class Record:
    """One student's work on one lesson, by the titles of its steps."""

    def __init__(self, student: str, lesson: str) -> None:
        self.student, self.lesson = self._whose = student, lesson
        self._first_format = limits.state_folder() / "answers" / student / f"{lesson}.json"
        self.damaged = False  # earlier answers were there, but cannot be read

    def read(self) -> dict[str, Entry]:
        with _database("Your answers can be neither read nor saved", writes=False) as database:
            begun = database.execute(f"SELECT 1 FROM records WHERE {_MINE}", self._whose).fetchone()
            return self._entries(database) if begun else self._earlier_entries()

    def _earlier_entries(self) -> dict[str, Entry]:
        """Version 1 kept each record as a JSON file, which moves here with the next answer."""
        try:
            steps = json.loads(self._first_format.read_bytes())["steps"]
            return {
                title: Entry(list(step["attempts"]), str(step["outcome"]), step.get("answer"))
                for title, step in steps.items()
            }
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            logging.getLogger("evoloom").error("%s is damaged", self._first_format)
            self.damaged = True
            return {}

    def _entries(self, database: sqlite3.Connection) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        query = f"SELECT step, given, judged FROM attempts WHERE {_MINE} ORDER BY id"
        for step, text, judged in database.execute(query, self._whose):
            entry, given = entries.setdefault(step, Entry()), json.loads(text)
            entry.pending, entry.gave_up = not judged, given is None
            if given is not None:
                entry.attempts.append(given)
        query = f"SELECT step, outcome, answer FROM outcomes WHERE {_MINE}"
        for step, outcome, answer in database.execute(query, self._whose):
            entry = entries.setdefault(step, Entry())
            entry.outcome, entry.answer = outcome, json.loads(answer)
        return entries

    def _add_attempt(self, database: sqlite3.Connection, title: str, given: Any, old: bool) -> None:
        row = *self._whose, title, json.dumps(given), None if old else time.time(), old
        database.execute("INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def _end(self, database: sqlite3.Connection, title: str, outcome: str, answer: Any) -> None:
        if outcome:
            row = *self._whose, title, outcome, json.dumps(answer)
            database.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?)", row)

    def submit(self, title: str, given: Any) -> bool:
        """Save an attempt, or None for giving up, unless the step has ended or one is pending."""
        with _database("Your answer was not saved", writes=True) as database:
            if database.execute(
                "INSERT OR IGNORE INTO records VALUES (?, ?)", self._whose
            ).rowcount:
                for step, entry in self._earlier_entries().items():
                    for attempt in entry.attempts:
                        self._add_attempt(database, step, attempt, old=True)
                    self._end(database, step, entry.outcome, entry.answer)
            entry = self._entries(database).get(title, Entry())
            if is_open := not (entry.outcome or entry.pending):
                self._add_attempt(database, title, given, old=False)
        self.damaged = False
        return is_open

    def judge(self, title: str, outcome_of: Callable[[Entry], str], answer: Any) -> None:
        """Settle a step's pending attempt. Another page may have done so already."""
        with _database("Your answer is saved but not marked", writes=True) as database:
            entry = self._entries(database).get(title, Entry())
            if entry.pending:
                query = f"UPDATE attempts SET judged = 1 WHERE {_MINE} AND step = ?"
                database.execute(query, (*self._whose, title))
                self._end(database, title, outcome_of(entry), answer)
