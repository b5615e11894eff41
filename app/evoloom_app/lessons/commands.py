"""`evoloom lessons`."""

from pathlib import Path

from evoloom import InputError
from evoloom_app.lessons.reading import Lesson, library, read_folder
from evoloom_app.lessons.records import mystery_seed, read_hand_in
from evoloom_app.lessons.solving import allowance, set_up, solve
from evoloom_app.workbench.readout import number_text


def chosen(names: list[str], folder: Path | None) -> list[Lesson]:
    """The named lessons; or else the folder's; or else the built-in ones."""
    known = library(folder)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no lesson {unknown[0]!r}. See `evoloom lessons list`.")
    return [known[name] for name in names or (read_folder(folder) if folder else known)]


def check(lessons: list[Lesson]) -> None:
    """Raise the first mistake, solving all but the slow steps."""
    for lesson in lessons:
        for step in lesson.steps:
            setup = set_up(lesson, step)
            if step.kind and not step.long and step.replicates == 1:
                solve(step, setup)


def print_key(lessons: list[Lesson], student: str | None) -> None:
    for lesson in lessons:
        print(f"{lesson.title} ({lesson.name})")
        for number, step in enumerate(lesson.steps, 1):
            mystery = bool(step.settings["mystery"])
            seed = mystery_seed(student, lesson.name, step.title) if mystery and student else 0
            setup = set_up(lesson, step, seed)
            if not step.kind:
                continue
            right = solve(step, setup).value
            answer = number_text(right, 4)
            if mystery and not student:
                answer = "differs by student; give the hand-in's token with --student"
            elif step.goal:
                answer = "for example " + ", ".join(
                    f"{s.name} = {s.text}" for s in step.settings["solution"]
                )
            elif isinstance(right, float):
                answer += f" ± {number_text(allowance(step, right), 2)}"
            print(f"  {number}. {step.title}: {answer}", flush=True)


def print_marks(paths: list[Path]) -> None:
    """One line of CSV for each hand-in."""
    import numpy as np

    from evoloom.io.writers import csv_text

    rows = []
    for work, intact in map(read_hand_in, paths):
        right = [step for step in work["steps"] if step["outcome"] == "right"]
        first = sum(len(step["attempts"]) == 1 for step in right)
        rows.append(
            (
                work["name"],
                work["student"],
                work["lesson"],
                len(work["steps"]),
                len(right),
                first,
                intact,
            )
        )
    names = (
        "name",
        "student",
        "lesson",
        "questions",
        "right",
        "right_at_first_try",
        "signature_valid",
    )
    print(csv_text(dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))), end="")
