"""One student at one step of a lesson."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

from evoloom import InputError, Result, catalog
from evoloom.core.errors import Setback
from evoloom_app.charts import Tab
from evoloom_app.computing import jobs
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.tasks import digest
from evoloom_app.lessons import answers, focus, sight
from evoloom_app.lessons.hand_ins import hand_in_name, write_hand_in
from evoloom_app.lessons.marking import Marking
from evoloom_app.lessons.progress import points_earned, steps_done
from evoloom_app.lessons.reading import EVERYTHING, Lesson
from evoloom_app.lessons.records import Entry, Record
from evoloom_app.lessons.solving import missing_data, set_up_for
from evoloom_app.lessons.students import Student, held_back, student_at, student_of
from evoloom_app.workbench import links
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.uploads import UploadStore

WHOLE = "whole"  # ends a link to a step that shows the whole page


class Exercise:
    """A step ends "right", "revealed", "written", or "wrong" if it allows only one attempt.

    To its student, a prediction whose outcome is held back is "predicted", and has not ended.
    """

    def __init__(self, lesson: Lesson, number: int, owner: str, whole: bool = False) -> None:
        self.lesson, self.number, self._owner = lesson, number, owner
        self.step, self.wants_whole = lesson.steps[number - 1], whole
        try:
            self._student = student_at(owner)
        except Setback:  # which `_read` reports
            self._student = Student(student_of(owner))
        self._record = Record(self._student.token, lesson.name)
        self.setup = set_up_for(self._student.token, lesson, self.step)
        self._entries: dict[str, Entry] = {}
        self._trouble = self._moved = ""
        self._markings: dict[str, Marking] = {}
        self._checking: list[jobs.Job | None] = []
        self._screened = lru_cache(2)(self._screen)  # the run and its pin
        self._setback: InputError | None = None
        self.missing: list[str] = []  # the titles of published data that cannot be fetched

    def begin(self, wake: jobs.Listener) -> None:
        """Read the record, and see to any answer of this lesson that is still to be judged."""
        self._wake, self._default = wake, Errand(self._owner, wake)
        with suppress(Setback):
            self._record.note(self.step.title, opened=time.time())
        self.catch_up()
        if self._shows_default:
            self._default.follow(self._default_key)
            self._default.start(
                jobs.THREADS, partial(sight.measured_outputs, self.lesson, self.step)
            )

    @property
    def _default_key(self) -> str:
        return digest(self.step, self.lesson.folder, "shown by default")

    @property
    def _entry(self) -> Entry:
        return self._entries.get(self.step.title, Entry())

    def _check_student(self) -> None:
        student = student_at(self._owner)
        if student.token != self._student.token:
            raise InputError("You have joined or left a class since this page opened. Reload it.")
        self._student = student

    def _read(self) -> dict[str, Entry]:
        """The entries as they are stored. Those kept here are as the student may know them."""
        try:
            self._check_student()
            entries, held = self._record.read(), held_back(self._student, self.lesson)
        except InputError as error:
            self._trouble = str(error)
            return {}
        damaged = "Your earlier answers to this lesson are damaged. Please answer again."
        self._trouble = damaged if self._record.damaged else ""
        self._entries = entries | {
            title: replace(entry, outcome="predicted", answer=None, pending=False)
            for title, entry in entries.items()
            if title in held and entry.attempts
        }
        return entries

    def catch_up(self) -> None:
        entries = self._read()
        for step in self.lesson.steps:
            marking = self._markings.get(step.title)
            if entries.get(step.title, Entry()).pending and (not marking or marking.done):
                setup = set_up_for(self._student.token, self.lesson, step)
                self._markings[step.title] = Marking(step, setup, self._record, self._wake)

    def update(self) -> None:
        """Take in what the work in the background has come to."""
        # Noted first, so that the page never looks idle before it has the verdict.
        self._checking = [marking.job for marking in self._markings.values()]
        marking = self._markings.get(self.step.title)
        if marking and marking.done and not marking.error and self._entry.pending:
            self._read()
        if self._shows_default:
            self._default.follow(self._default_key)

    def note_error(self, error: InputError | None) -> None:
        """Find out whether what stops the page, or the marking, is data that cannot be fetched."""
        marking = self._markings.get(self.step.title)
        error = error or (marking.error if marking else None)
        if error is not self._setback:
            self._setback = error
            self.missing = missing_data(self.setup) if isinstance(error, Setback) else []

    def close(self) -> None:
        self._default.cancel()

    def release(self) -> None:
        self._screened.cache_clear()

    @property
    def ended(self) -> bool:
        return self._entry.outcome not in ("", "predicted") or not self.step.kind

    @property
    def whole(self) -> bool:
        """Whether the student has all of the page, and not only the step's own part."""
        return self.wants_whole and self.ended

    @property
    def is_mystery(self) -> bool:
        """Whether the page holds a secret just now."""
        return bool(self.setup.secret) and not self.ended

    @property
    def is_predicting(self) -> bool:
        return self.step.is_prediction and not self.ended

    @property
    def _shows_default(self) -> bool:
        return self.is_mystery and not self.step.names["show"]

    @property
    def confined(self) -> bool:
        """A prediction, or a mystery that names nothing to show: one tab, and no downloads."""
        return self.is_predicting or self._shows_default

    def own(self, key: str) -> list[str] | None:
        """The step's `controls:`, `numbers:` or `charts:`; None where it has the page's."""
        return None if self.whole else self.step.owned(key)

    def hides(self, name: str) -> bool:
        return not self.ended and not {name, EVERYTHING}.isdisjoint(self.step.listed("hide"))

    def locked(self) -> set[str]:
        every = set(catalog[self.step.page].fields())
        if self.is_predicting:
            return every
        free = self.step.listed("unlock") if self.is_mystery else self.own("controls")
        return set() if free is None else every - set(free)

    @property
    def why_locked(self) -> str:
        if self.is_mystery:
            return "That setting is part of the mystery, until it is revealed."
        if self.is_predicting:
            return "The settings are locked until the prediction is made and revealed."
        remedy = " To change it, show the whole page." if self.ended else ""
        return "This step keeps that setting as it is." + remedy

    def tabs(self, every: Mapping[str, Tab]) -> dict[str, Tab]:
        """The tabs that the student has just now, each with only what the step shows of it."""
        if self.whole:
            return dict(every)
        named, answered = focus.own_charts(self.step), self.ended and bool(self.step.kind)
        titles = set(named if "charts" in self.step.own and not answered else every)
        if self.confined:
            titles &= {*named} if self.is_predicting else {*named, "Theory"}
        if not self.ended and (self.setup.secret or self.step.names["hide"]):
            titles.discard("Sweep")
        return {
            title: focus.trimmed(tab, named.get(title), captioned=not self.is_predicting)
            for title, tab in every.items()
            if title in titles
        }

    @property
    def values(self) -> dict[str, Any]:
        """What the page starts from, and returns to on Reset. A goal stays as it was solved."""
        entry, before = self._entry, self.setup.before
        if entry.outcome == "right" and entry.settings is not None:
            fields = catalog[self.step.page].fields()
            return before | links.read(fields, entry.settings, UploadStore(self._owner))[0]
        return self.setup.after if self.ended else before

    @property
    def link(self) -> str:
        return f"{self.lesson.name}:{self.number}" + (f":{WHOLE}" if self.whole else "")

    @property
    def working(self) -> jobs.Job | None:
        return next(filter(None, (self._default.job, *self._checking)), None)

    def needed(self, on_screen: set[str]) -> set[str]:
        """The outputs to compute first. A mystery has no use for any that it does not show."""
        shown = self.step.listed("show") if self.is_mystery else ()
        return {name.split(".")[0] for name in shown} or on_screen

    @property
    def all_it_reads(self) -> set[str]:
        """Of a mystery with no controls, what it shows and what tells its answer's unit."""
        shown, formula = self.needed(set()), self.step.answer or self.step.goal
        if not shown or self.step.listed("unlock"):  # a menu's names can come from any stage
            return set()
        return shown | (formula.words if formula else set())

    def screen(self, result: Result) -> Result:
        """What the student may see of a result."""
        if self.ended:
            return result
        default = self._default.output.value if self._default.output else None
        return self._screened(result, frozenset(self.step.listed("show") or default or ()))

    def _screen(self, result: Result, shown: Collection[str]) -> Result:
        if self.setup.secret:
            result = sight.only(result, shown, self.step.listed("unlock"), self.setup.secret)
        return sight.without(result, self.step.listed("hide"))

    def submit(self, text: str | None, result: Result) -> None:
        """Save an answer, or None to give up. It is judged once the model has the right one."""
        step, fields = self.step, catalog[self.step.page].fields()
        if not step.kind:
            return
        if text is None and (step.is_prediction or step.written):
            raise InputError("Give an answer first. There is no harm in a wrong one.")
        given = None if text is None else answers.parse(step, text, result)
        moved = links.write(fields, result.parameters, self.setup.before)
        self._check_student()
        saved = self._record.submit(step.title, given, moved if step.goal else None)
        if not step.goal and not self.is_mystery:
            self._moved = ", ".join(fields[name].label for name in moved)
        self.catch_up()
        if not saved and not self.ended:
            raise InputError("Your last answer is saved, and has to be checked first.")

    def take_hint(self) -> None:
        self._check_student()
        self._record.note(self.step.title, hints=min(self._entry.hints + 1, len(self.step.hints)))
        self._read()

    def hand_in(self, name: str) -> dict[str, str]:
        """The file's name and its text."""
        if not name.strip():
            raise InputError("Give your name, so that your teacher knows whose work this is.")
        if any(marking.job for marking in self._markings.values()):
            raise InputError("An answer is still being checked. Try again when that is done.")
        self._check_student()
        self._read()
        return {
            "name": hand_in_name(self._record, name),
            "text": write_hand_in(self._record, name.strip(), self.lesson.questions, self._entries),
        }

    def _feedback(self) -> str:
        entry, marking = self._entry, self._markings.get(self.step.title)
        if trouble := self._trouble or self._default.error:
            return str(trouble)
        if self.missing:
            return (
                f"This step uses real data ({'; '.join(self.missing)}), which the server cannot "
                "fetch just now. That is nothing that you did. Go on, and come back to it later. "
                "Your teacher can mend it with the command “evoloom data fetch”."
            )
        if entry.pending:
            if marking and marking.error:
                return f"Your answer is saved, but could not be checked. {marking.error}"
            return "Saved. Checking…"
        if self._moved and not entry.outcome:
            return (
                "That is not right at this step's own settings, which the question is about. You "
                f"had changed: {self._moved}. Press Reset, and look again."
            )
        return answers.verdict(self.step, entry)

    def display(self) -> dict[str, Any]:
        lesson, step, entry, student = self.lesson, self.step, self._entry, self._student
        given = entry.attempts[-1] if entry.attempts and not step.goal else ""
        judged = not entry.pending and entry.outcome not in ("predicted", "revealed")
        done = steps_done(lesson, self._entries)
        return {
            "title": lesson.title,
            "about": lesson.about,
            "aims": lesson.aims,
            "student": {"token": student.token, "name": student.name, "class": student.class_title},
            "points": [points_earned(lesson, self._entries), lesson.points],
            "number": self.number,
            "steps": [
                [f"?lesson={quote(lesson.name)}:{place + 1}", other.title, done[place]]
                for place, other in enumerate(lesson.steps)
            ],
            "html": to_html(step.text),
            "kind": step.kind,
            "asks": bool(step.kind) and not entry.outcome and not self.missing,
            "predicts": step.is_prediction,
            "choices": list(step.choices),
            "given": given if isinstance(given, str) else f"{given:.10g}",
            "outcome": entry.outcome,
            "feedback": self._feedback(),
            "advice": to_html(step.feedback.get(given, "")) if judged else "",
            "hints": [*map(to_html, step.hints[: entry.hints])] if not entry.outcome else [],
            "hintsLeft": max(len(step.hints) - entry.hints, 0),
            "explanation": to_html(step.explanation) if self.ended else "",
            "whole": self.whole if self.ended and step.own else None,
        }
