"""From a lesson's Markdown to its steps. Every mistake is reported with its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from evoloom import InputError, catalog
from evoloom.io.files import read_text
from evoloom_app.lessons.formulas import Formula

BUILT_IN = Path(__file__).parent
SETTINGS = ("set", "then", "solution", "mystery")
NAMES = ("show", "unlock", "hide")
KEYS = (
    *SETTINGS,
    *NAMES,
    "page",
    "preset",
    "tab",
    "answer",
    "tolerance",
    "choice",
    "goal",
    "replicates",
    "long",
)


class Setting(NamedTuple):
    name: str
    text: str
    place: str


@dataclass
class Step:
    title: str
    place: str
    page: str = ""
    text: str = ""
    explanation: str = ""
    preset: Setting | None = None
    tab: Setting | None = None
    settings: dict[str, list[Setting]] = field(default_factory=lambda: {k: [] for k in SETTINGS})
    answer: Formula | None = None
    tolerance: tuple[float, bool] | None = None  # its size, and whether that is relative
    choices: dict[str, Formula] = field(default_factory=dict)
    goal: Formula | None = None
    replicates: int = 1
    long: bool = False
    names: dict[str, list[Setting]] = field(default_factory=lambda: {k: [] for k in NAMES})

    def listed(self, key: str) -> list[str]:
        """The outputs or parameters after `show:`, `unlock:` or `hide:`."""
        return [item.text for item in self.names[key]]

    @property
    def kind(self) -> str:
        return (
            "number" if self.answer else "choice" if self.choices else "goal" if self.goal else ""
        )


@dataclass
class Lesson:
    name: str
    folder: Path
    title: str = ""
    summary: str = ""
    steps: list[Step] = field(default_factory=list)


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a file and line before any InputError's message."""
    try:
        yield
    except InputError as error:
        message = str(error)
        raise InputError(message if message.startswith(place) else f"{place}: {message}") from None


def read_lesson(path: Path) -> Lesson:
    lesson, fence, part = Lesson(re.sub(r"^\d+-", "", path.stem), path.parent), "", "summary"
    opened = ""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        place, bare = f"{path.name}, line {number}", line.strip()
        with at(place):
            if fence == "step":
                if bare.startswith("```"):
                    fence = ""
                elif bare and not bare.startswith("#"):
                    _read_key(lesson.steps[-1], bare, place)
            elif not fence and re.fullmatch(r"```\s*step", bare, re.IGNORECASE):
                if not lesson.steps:
                    raise InputError("A step block needs a `## ` heading above it.")
                fence, opened = "step", place
            elif not fence and line.startswith("# ") and not lesson.title:
                lesson.title = bare[2:].strip()
            elif not fence and line.startswith("## "):
                if any(step.title == bare[3:].strip() for step in lesson.steps):
                    raise InputError("Two steps have this title. Answers are filed under it.")
                lesson.steps.append(
                    Step(bare[3:].strip(), place, lesson.steps[-1].page if lesson.steps else "")
                )
                part = "text"
            elif (
                not fence
                and lesson.steps
                and re.fullmatch(r"###\s*Explanation", bare, re.IGNORECASE)
            ):
                part = "explanation"
            else:
                if bare.startswith("```"):
                    fence, opened = "" if fence else "code", place
                holder = lesson.steps[-1] if lesson.steps else lesson
                setattr(holder, part, getattr(holder, part) + line + "\n")
    if fence:
        raise InputError(f"{opened}: this block is never closed. End it with ```.")
    if not lesson.title or not lesson.steps:
        raise InputError(f"{path.name}, line 1: a lesson needs a `# ` title and a `## ` step.")
    for step in lesson.steps:
        with at(step.place):
            _check_whole(step)
    return lesson


def _read_key(step: Step, line: str, place: str) -> None:
    key, colon, text = (part.strip() for part in line.partition(":"))
    key = key.lower()
    if key not in KEYS or not colon or not text:
        raise InputError(f"Write `key: value`, where the key is one of {', '.join(KEYS)}.")
    if key in SETTINGS:
        for item in re.split(r"[,;]\s*(?=[\w.]+\s*=)", text):
            name, equals, value = (part.strip() for part in item.partition("="))
            if not equals:
                raise InputError(f"Write `{key}: name = value`.")
            step.settings[key].append(Setting(name.replace("-", "_"), value, place))
    elif key == "page":
        step.page = catalog.entry(text).name
    elif key in ("preset", "tab"):
        setattr(step, key, Setting(key, text, place))
    elif key in ("answer", "goal"):
        setattr(step, key, Formula(text, place))
    elif key == "choice":
        label, separator, condition = text.rpartition(" | ")
        if not separator:
            raise InputError("Write `choice: what the student reads | when it is right`.")
        step.choices[label.strip()] = Formula(condition.strip(), place)
    elif key == "tolerance":
        if not (size := re.fullmatch(r"(\d*\.?\d+(?:[eE]-?\d+)?)\s*(%?)", text)):
            raise InputError("Write a tolerance such as 0.02 or 5%.")
        step.tolerance = float(size[1]) / (100 if size[2] else 1), bool(size[2])
    elif key == "replicates":
        if not re.fullmatch(r"[1-9]\d{0,3}", text):
            raise InputError("Replicates must be a whole number from 1 to 9999.")
        step.replicates = int(text)
    elif key == "long":
        step.long = text.lower() in ("yes", "true")
    else:
        step.names[key] += (Setting(key, name, place) for name in re.findall(r"[^,\s]+", text))


def _check_whole(step: Step) -> None:
    mistakes: dict[str, Any] = {
        "The first step must name its `page:`.": not step.page,
        "Use only one of `answer:`, `choice:` and `goal:`.": sum(
            map(bool, (step.answer, step.choices, step.goal))
        )
        > 1,
        "`answer:` and `tolerance:` go together.": bool(step.answer) != bool(step.tolerance),
        "`goal:` and `solution:` go together.": bool(step.goal) != bool(step.settings["solution"]),
        "`show:` and `unlock:` belong to a `mystery:`.": not step.settings["mystery"]
        and (step.names["show"] or step.names["unlock"]),
        "Give at least two choices.": len(step.choices) == 1,
        "`then:` and `mystery:` need an `answer:` or choices.": step.kind in ("", "goal")
        and (step.settings["then"] or step.settings["mystery"]),
    }
    if mistake := next((text for text, made in mistakes.items() if made), None):
        raise InputError(mistake)


@cache
def read_folder(folder: Path) -> dict[str, Lesson]:
    """The folder's lessons, by name. A number at the start of a file's name only sets the order."""
    paths = [path for path in sorted(folder.glob("*.md")) if path.stem.lower() != "readme"]
    if not paths and folder != BUILT_IN:
        raise InputError(f"There is no lesson in {folder}. Lessons are files that end in .md.")
    return {lesson.name: lesson for lesson in map(read_lesson, paths)}


def library(folder: Path | None = None) -> dict[str, Lesson]:
    """An instructor's lessons, then the built-in ones that they do not replace."""
    own = read_folder(folder) if folder else {}
    return own | {name: lesson for name, lesson in read_folder(BUILT_IN).items() if name not in own}
