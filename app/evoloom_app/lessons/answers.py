"""What a student types as an answer, and what they are told about it."""

import re
from typing import Any

from evoloom import InputError, Result
from evoloom.core.fields import NumberField
from evoloom_app.lessons.formulas import label_key
from evoloom_app.lessons.reading import Step
from evoloom_app.lessons.records import Entry
from evoloom_app.lessons.solving import labelled, names_of
from evoloom_app.workbench.readout import number_text

MAX_WRITTEN = 5000  # characters
_NUMBER = NumberField(label="Your answer", soft=(0, 1))
# A comma that cannot be one between thousands: it follows a lone 0, or no three digits follow it.
_DECIMAL_COMMA = re.compile(r"(?<=\b0),|,(?!\d{3}(?!\d))")


def _in_per_cent(step: Step, result: Result) -> bool:
    """Whether the answer is just a key number whose unit is per cent."""
    text = step.answer.text if step.answer else ""
    detail = result.details.get(text) or result.details.get(
        labelled(result).get(label_key(text), "")
    )
    return detail is not None and detail.unit.startswith("%")


def _number(text: str, in_per_cent: bool) -> float:
    above, slash, below = _DECIMAL_COMMA.sub(".", text).removesuffix("%").partition("/")
    try:
        number = _NUMBER.parse(above) / (_NUMBER.parse(below) if slash else 1)
        if text.endswith("%"):
            number /= 1 if in_per_cent else 100
        elif slash and in_per_cent:
            number *= 100
        return float(_NUMBER.check(number))
    except (InputError, ZeroDivisionError):
        raise InputError(
            f"Your answer must be a number such as 0.875, 7/8 or 87.5%, not {text[:40]!r}."
        ) from None


def parse(step: Step, text: str, result: Result) -> Any:
    """A number, a choice, the written words, or whether the result meets the goal."""
    if step.goal:
        try:
            return bool(step.goal.value(names_of(result)))
        except InputError:
            raise InputError("The page does not show that value yet. Wait, or press Run.") from None
    if step.answer:
        return _number(text.strip(), _in_per_cent(step, result))
    if step.written:
        if not 0 < len(text.strip()) <= MAX_WRITTEN:
            raise InputError(f"Write your answer first, in at most {MAX_WRITTEN:,} characters.")
        return text.strip()
    if text not in step.choices:
        raise InputError("Pick one of the choices.")
    return text


def verdict(step: Step, entry: Entry) -> str:
    """What a student is told about the last attempt, once it has been judged."""
    if entry.outcome == "predicted":
        return (
            "Your prediction is saved, and earns its point. What happens will appear here when "
            "your teacher reveals it."
        )
    if entry.outcome == "written":
        if entry.points is None:
            return "Saved for your teacher to mark."
        return f"Marked {entry.points:g} out of {step.written}. {entry.comment}".strip()
    answer = "" if entry.answer is None else f" The model gives: {number_text(entry.answer)}"
    if entry.outcome == "wrong" and step.is_prediction:
        return "That is not right, but a prediction earns its point either way." + answer
    if entry.outcome:
        ends = {"right": "Right.", "wrong": "That is not right.", "revealed": "Revealed."}
        return ends.get(entry.outcome, "") + answer
    if not entry.attempts:
        return ""
    return "Not there yet." if step.goal else "That is not right. Try again."
