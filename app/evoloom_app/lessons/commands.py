"""`evoloom lessons`."""

import sys
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from evoloom import LONG, QUICK, InputError, Result, catalog
from evoloom.core.result import TRUTH
from evoloom_app.charts.theme import THEMES
from evoloom_app.lessons.hand_ins import read_hand_in
from evoloom_app.lessons.reading import Lesson, Setting, Step, at, library, read_folder
from evoloom_app.lessons.secret import mystery_seed
from evoloom_app.lessons.sight import only, outputs_of
from evoloom_app.lessons.solving import Setup, allowance, set_up, solve
from evoloom_app.pages import page_of
from evoloom_app.workbench.readout import number_text

Runner = Callable[[float], Result]


def chosen(names: list[str], folder: Path | None) -> list[Lesson]:
    """The named lessons; or else the folder's; or else the built-in ones."""
    known = library(folder)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no lesson {unknown[0]!r}. See `evoloom lessons list`.")
    return [known[name] for name in names or (read_folder(folder) if folder else known)]


def _runner(step: Step, setup: Setup) -> Runner:
    """The step's result within a budget. A server waits for the checks, so they share each run."""

    @cache
    def run(within: float) -> Result:
        with at(step.place):
            return catalog[step.page](**setup.before).run(within=within)

    return run


def _unknown_outputs(step: Step, run: Runner) -> Iterator[tuple[Setting, list[str]]]:
    """Each name after `show:` or `hide:` that the page does not give, and the like ones it does."""
    missing, known = [*step.names["show"], *step.names["hide"]], set[str]()
    for within in QUICK, LONG:
        if missing:
            result = run(within)
            known = {*outputs_of(result), *result.columns}
            missing = [item for item in missing if item.text not in known]
    for item in missing:
        yield item, get_close_matches(item.text, known)
    for item in step.names["show"]:
        if TRUTH in item.text and item.text in known:
            raise InputError(f"{item.place}: a mystery never shows {item.text}, which is truth.")


def _mistake(item: Setting, near: list[str]) -> str:
    remedy = f"Try {', '.join(near)}." if near else "The page's Tables tab has them all."
    return f"{item.place}: this step gives no {item.text!r} to {item.name}. {remedy}"


def _check_drawn(step: Step, setup: Setup, result: Result) -> None:
    """Warn if a mystery names nothing that a key number or a chart on its tab is made from."""
    tabs = page_of(step.page).tabs
    tab = next((tab for tab in tabs if step.tab and tab.title == step.tab.text), tabs[0])

    def appears(names: list[str]) -> bool:
        seen, view = only(result, names, (), setup.secret), tab.default_view()
        drawn = any(chart.scene(seen, THEMES["light"], view, 700).marks for chart in tab.charts)
        return drawn or bool(seen.details) or tab.table in seen.columns

    if not appears(step.listed("show")):
        useful = ", ".join(name for name in (*result.columns, *result.trees) if appears([name]))
        remedy = f"It draws {useful}." if useful else "Choose another tab."
        print(f"evoloom: {step.place}: “{tab.title}” would be empty. {remedy}", file=sys.stderr)


def check(lessons: list[Lesson]) -> None:
    """Raise the first mistake, solving all but the slow steps.

    A misspelt `hide:` is only reported, so that the lesson opens; the like names are hidden.
    """
    for lesson in lessons:
        for step in lesson.steps:
            setup = set_up(lesson, step)
            run = _runner(step, setup)
            for item, near in list(_unknown_outputs(step, run)):
                if item.name == "show":
                    raise InputError(_mistake(item, near))
                print(f"evoloom: {_mistake(item, near)}", file=sys.stderr)
                step.names["hide"] += (item._replace(text=name) for name in near)
            if step.names["show"]:
                _check_drawn(step, setup, run(QUICK))
            if step.kind and not step.long and step.replicates == 1:
                solve(step, setup)


def print_key(lessons: list[Lesson], student: str | None) -> None:
    for lesson in lessons:
        print(f"{lesson.title} ({lesson.name})")
        for number, step in enumerate(lesson.steps, 1):
            mystery = bool(step.settings["mystery"])
            seed = 0
            if mystery and student:
                seed = mystery_seed(student, lesson.name, step.title, create=False)
            setup = set_up(lesson, step, seed)
            for item, near in _unknown_outputs(step, _runner(step, setup)):
                raise InputError(_mistake(item, near))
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
    """One line of CSV for each hand-in. One that cannot be read is named, after the others."""
    import numpy as np

    from evoloom.io.writers import csv_text

    rows, problems = [], []
    for path in paths:
        try:
            work, intact = read_hand_in(path)
        except InputError as error:
            problems.append(str(error))
            continue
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
    if rows:
        columns = map(np.array, zip(*rows, strict=True))
        print(csv_text(dict(zip(names, columns, strict=True))), end="")
    if problems:
        raise InputError(" ".join(dict.fromkeys(problems)))
