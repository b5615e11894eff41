"""One student at one step of a lesson."""

from collections.abc import Collection
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

from evoloom import InputError, Result
from evoloom.core.fields import NumberField
from evoloom_app.computing import jobs
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.tasks import digest
from evoloom_app.lessons import sight
from evoloom_app.lessons.hand_ins import write_hand_in
from evoloom_app.lessons.marking import Marking
from evoloom_app.lessons.reading import Lesson, Step
from evoloom_app.lessons.records import Entry, Record, student_of
from evoloom_app.lessons.secret import mystery_seed
from evoloom_app.lessons.solving import Setup, names_of, set_up
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.readout import number_text

_ANSWER = NumberField(label="Your answer", soft=(0, 1))
_VERDICTS = {"right": "Right.", "wrong": "That is not right.", "revealed": "Revealed."}


class Exercise:
    """A step ends "right", "revealed", or "wrong" where a prediction allows only one attempt."""

    def __init__(self, lesson: Lesson, number: int, owner: str) -> None:
        self.lesson, self.number, self._owner = lesson, number, owner
        self.step = lesson.steps[number - 1]
        self._record = Record(student_of(owner), lesson.name)
        self.setup = self._set_up(self.step)
        self._entry, self._trouble = Entry(), ""
        self._markings: dict[str, Marking] = {}
        self._checking: list[jobs.Job | None] = []
        self._screened = lru_cache(2)(self._screen)  # the run and its pin

    def _set_up(self, step: Step) -> Setup:
        if not step.settings["mystery"]:
            return set_up(self.lesson, step)
        seed = mystery_seed(self._record.student, self.lesson.name, step.title)
        return set_up(self.lesson, step, seed)

    def begin(self, wake: jobs.Listener) -> None:
        """Read the record, and see to any answer of this lesson that is still to be judged."""
        self._wake, self._default = wake, Errand(self._owner, wake)
        self._mark_pending()
        if self.confined:
            self._default.follow(self._default_key)
            self._default.start(
                jobs.THREADS, partial(sight.measured_outputs, self.lesson, self.step)
            )

    @property
    def _default_key(self) -> str:
        return digest(id(self.step), "shown by default")

    def _read(self) -> dict[str, Entry]:
        try:
            entries, self._trouble = self._record.read(), ""
        except InputError as error:
            self._trouble = str(error)
            return {}
        if self._record.damaged:
            self._trouble = "Your earlier answers to this lesson are damaged. Please answer again."
        self._entry = entries.get(self.step.title, Entry())
        return entries

    def _mark_pending(self) -> None:
        entries = self._read()
        for step in self.lesson.steps:
            marking = self._markings.get(step.title)
            if entries.get(step.title, Entry()).pending and (not marking or marking.done):
                marking = Marking(step, self._set_up(step), self._record, self._wake)
                self._markings[step.title] = marking

    def update(self) -> None:
        """Take in what the work in the background has come to."""
        # Noted first, so that the page never looks idle before it has the verdict.
        self._checking = [marking.job for marking in self._markings.values()]
        marking = self._markings.get(self.step.title)
        if marking and marking.done and not marking.error and self._entry.pending:
            self._read()
        if self.confined:
            self._default.follow(self._default_key)

    def close(self) -> None:
        self._default.cancel()

    @property
    def ended(self) -> bool:
        return bool(self._entry.outcome) or not self.step.kind

    @property
    def is_mystery(self) -> bool:
        """Whether the page holds a secret just now."""
        return bool(self.setup.secret) and not self.ended

    @property
    def confined(self) -> bool:
        """A mystery that names nothing to show has its own tab only, and no downloads."""
        return self.is_mystery and not self.step.names["show"]

    @property
    def values(self) -> dict[str, Any]:
        """What the page starts from, and returns to on Reset."""
        shows_outcome = self.ended and not (self.step.goal and self._entry.outcome == "right")
        return self.setup.after if shows_outcome else self.setup.before

    @property
    def link(self) -> str:
        return f"{self.lesson.name}:{self.number}"

    @property
    def working(self) -> jobs.Job | None:
        return next(filter(None, (self._default.job, *self._checking)), None)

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
        if not self.step.kind:
            return
        given = None if text is None else self._parse(text, result)
        saved = self._record.submit(self.step.title, given)
        self._mark_pending()
        if not saved and not self.ended:
            raise InputError("Your last answer is saved, and has to be checked first.")

    def _parse(self, text: str, result: Result) -> Any:
        if self.step.goal:
            try:
                return bool(self.step.goal.value(names_of(result)))
            except InputError:
                raise InputError(
                    "The page does not show that value yet. Wait, or press Run."
                ) from None
        if self.step.answer:
            share = text.strip().endswith("%")
            return _ANSWER.parse(text.strip().removesuffix("%")) / (100 if share else 1)
        if text not in self.step.choices:
            raise InputError("Pick one of the choices.")
        return text

    def hand_in(self, name: str) -> str:
        if any(marking.job for marking in self._markings.values()):
            raise InputError("An answer is still being checked. Try again when that is done.")
        titles = [step.title for step in self.lesson.steps if step.kind]
        return write_hand_in(self._record, name, titles)

    def _feedback(self) -> str:
        entry, marking = self._entry, self._markings.get(self.step.title)
        if trouble := self._trouble or self._default.error:
            return str(trouble)
        if entry.pending:
            if marking and marking.error:
                return f"Your answer is saved, but could not be checked. {marking.error}"
            return "Saved. Checking…"
        if entry.outcome:
            answer = (
                "" if entry.answer is None else f" The model gives: {number_text(entry.answer)}"
            )
            return _VERDICTS.get(entry.outcome, "") + answer
        if not entry.attempts:
            return ""
        return "Not there yet." if self.step.goal else "That is not right. Try again."

    def display(self) -> dict[str, Any]:
        step = self.step
        attempts = [] if step.goal else self._entry.attempts
        return {
            "title": self.lesson.title,
            "number": self.number,
            "steps": [
                [f"?lesson={quote(self.lesson.name)}:{n}", s.title]
                for n, s in enumerate(self.lesson.steps, 1)
            ],
            "html": to_html(step.text),
            "kind": step.kind,
            "predicts": bool(step.settings["then"]),
            "choices": list(step.choices),
            "given": str(attempts[-1]).removesuffix(".0") if attempts else "",
            "ended": self.ended,
            "outcome": self._entry.outcome,
            "feedback": self._feedback(),
            "explanation": to_html(step.explanation) if self.ended else "",
        }
