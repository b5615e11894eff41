"""One student at one step of a lesson."""

from functools import partial
from typing import Any
from urllib.parse import quote

from evoloom import InputError, Result
from evoloom.core.fields import NumberField
from evoloom_app.computing import jobs
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.tasks import digest
from evoloom_app.lessons.reading import Lesson
from evoloom_app.lessons.records import Record, mystery_seed, student_of
from evoloom_app.lessons.solving import allowance, find_leaks, names_of, set_up, solve, withhold
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.readout import number_text

MAX_ATTEMPTS = 50
_ANSWER = NumberField(label="Your answer", soft=(0, 1))
_GIVE_UP = object()


class Exercise:
    """A step ends "right", "revealed", or "wrong" where a prediction allows only one attempt."""

    def __init__(self, lesson: Lesson, number: int, owner: str) -> None:
        self.lesson, self.number, self._owner = lesson, number, owner
        self.step = step = lesson.steps[number - 1]
        self._record = Record(student_of(owner), lesson.name)
        self._entry = self._record.step(step.title)
        seed = (
            mystery_seed(self._record.student, lesson.name, step.title)
            if step.settings["mystery"]
            else 0
        )
        self._setup = set_up(lesson, step, seed)
        self._key = digest(id(step), seed)
        self._pending: Any = None
        self._feedback = ""

    def begin(self, wake: jobs.Listener) -> None:
        self._solution, self._leaks = Errand(self._owner, wake), Errand(self._owner, wake)
        self._solution.follow(self._key)
        self._leaks.follow(f"{self._key} leaks")
        if self.secret:
            others = [set_up(self.lesson, self.step, seed) for seed in range(12)]
            self._leaks.start(jobs.THREADS, partial(find_leaks, self.step, self._setup, others))

    def close(self) -> None:
        self._solution.cancel()
        self._leaks.cancel()

    @property
    def ended(self) -> bool:
        return bool(self._entry["outcome"]) or not self.step.kind

    @property
    def secret(self) -> frozenset[str]:
        return frozenset() if self.ended else self._setup.secret

    @property
    def values(self) -> dict[str, Any]:
        """What the page starts from, and returns to on Reset."""
        shows_outcome = self.ended and not (self.step.goal and self._entry["outcome"] == "right")
        return self._setup.after if shows_outcome else self._setup.before

    @property
    def link(self) -> str:
        return f"{self.lesson.name}:{self.number}"

    @property
    def working(self) -> jobs.Job | None:
        return self._solution.job or self._leaks.job

    def screen(self, result: Result) -> Result:
        """What the student may see of a result. Nothing, until a mystery's leaks are known."""
        if self.ended:
            return result
        self._leaks.follow(f"{self._key} leaks")
        if self.secret and not self._leaks.output:
            return Result.merge(result.model, {}, [])
        leaks = self._leaks.output.value if self._leaks.output else None
        return withhold(result, self.secret, {*self.step.hide, *(leaks or ())})

    def submit(self, text: str | None, result: Result) -> None:
        """Take an answer, or None to give up. It is judged once the model has the right one."""
        self._entry, self._feedback = self._record.step(self.step.title), ""
        if self.ended:
            return
        if text is None:
            self._pending = _GIVE_UP
        elif self.step.goal:
            try:
                self._pending = bool(self.step.goal.value(names_of(result)))
            except InputError:
                raise InputError(
                    "The page does not show that value yet. Wait, or press Run."
                ) from None
        elif self.step.answer:
            share = text.strip().endswith("%")
            self._pending = _ANSWER.parse(text.strip().removesuffix("%")) / (100 if share else 1)
        elif text in self.step.choices:
            self._pending = text
        else:
            raise InputError("Pick one of the choices.")
        if not self.step.goal:
            slow = self.step.long or self.step.replicates > 1
            self._solution.start(
                jobs.LONG if slow else jobs.THREADS, partial(solve, self.step, self._setup)
            )

    def judge(self) -> bool:
        """Settle a pending answer if that is possible yet. Returns whether the step just ended."""
        self._solution.follow(self._key)
        right: Any = (
            True if self.step.goal else self._solution.output and self._solution.output.value
        )
        if self._pending is None or right is None:
            return False
        given, self._pending, entry = self._pending, None, self._record.step(self.step.title)
        if not entry["outcome"]:  # it may have ended in another tab
            if given is _GIVE_UP:
                entry["outcome"] = "revealed"
            else:
                entry["attempts"].append(given)
                close = (
                    abs(given - right) <= allowance(self.step, right) * (1 + 1e-9)
                    if self.step.answer
                    else given == right
                )
                final = self.step.settings["then"] or len(entry["attempts"]) >= MAX_ATTEMPTS
                entry["outcome"] = "right" if close else "wrong" if final else ""
                self._feedback = (
                    "Not there yet." if self.step.goal else "That is not right. Try again."
                )
            if entry["outcome"] and not self.step.goal:
                entry["answer"] = right
            self._record.write(self.step.title, entry)
        self._entry = entry
        return self.ended

    def hand_in(self, name: str) -> str:
        return self._record.hand_in(name, [step.title for step in self.lesson.steps if step.kind])

    def display(self) -> dict[str, Any]:
        entry, step = self._entry, self.step
        verdict = {"right": "Right.", "wrong": "That is not right.", "revealed": "Revealed."}.get(
            entry["outcome"], self._feedback
        )
        if "answer" in entry:
            verdict += f" The model gives: {number_text(entry['answer'])}"
        attempts = [] if step.goal else entry["attempts"]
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
            "outcome": entry["outcome"],
            "feedback": self._solution.error
            or self._leaks.error
            or ("Checking…" if self._pending is not None else verdict),
            "explanation": to_html(step.explanation) if self.ended else "",
        }
