"""A step's parameter values, and its right answer as the model computes it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom import LONG, QUICK, InputError, Output, Result, catalog
from evoloom.core import fields
from evoloom.core.progress import Progress, silent
from evoloom.core.sources import Published
from evoloom.io.published import register
from evoloom_app.lessons.reading import Lesson, Setting, Step, at
from evoloom_app.pages import page_of
from evoloom_app.workbench.links import preset_values


@dataclass(frozen=True)
class Setup:
    """A step's values before and after its answer, and the parameters that it keeps secret."""

    before: dict[str, Any]
    after: dict[str, Any]
    secret: frozenset[str]
    secret_seed: int


def _value(lesson: Lesson, field: fields.Field, text: str) -> Any:
    if not isinstance(field, fields.DataField):
        return field.parse(text)
    sources: list[Any] = []
    for name in fields.split_list(text) if field.many else [text]:
        if name not in register() and not (lesson.folder / name).is_file():
            raise InputError(
                f"{name!r} is neither a published data set nor a file beside the lesson."
            )
        sources.append(Published(name) if name in register() else lesson.folder / name)
    return tuple(sources) if field.many else sources[0]


def _drawn(field: fields.Field, text: str, rng: np.random.Generator) -> Any:
    ends = re.split(r"\s+to\s+", text)
    if len(ends) == 2 and isinstance(field, fields.NumberField):
        low, high = sorted(map(field.parse, ends))
        if field.whole:
            return int(rng.integers(low, high + 1))
        share = rng.random()
        return low * (high / low) ** share if field.log else low + (high - low) * share
    options = [field.parse(option) for option in re.split(r"\s+or\s+", text)]
    return options[rng.integers(len(options))]


def set_up(lesson: Lesson, step: Step, secret_seed: int = 0) -> Setup:
    """`secret_seed` draws a mystery's values and its random seed."""
    model, rng = catalog[step.page], np.random.default_rng(secret_seed)
    values = model.defaults()

    def read(settings: list[Setting], draw: bool = False) -> dict[str, Any]:
        found = {}
        for name, text, place in settings:
            with at(place):
                field = model.field(name)
                found[name] = _drawn(field, text, rng) if draw else _value(lesson, field, text)
        return found

    for named, known in (
        (step.preset, model.presets),
        (step.tab, [*(t.title for t in page_of(step.page).tabs), "Tables", "Theory", "Sweep"]),
    ):
        if named and named.text not in known:
            raise InputError(
                f"{named.place}: this page has no {named.name} {named.text!r}. It has "
                f"{'; '.join(known)}."
            )
    values |= preset_values(model, step.preset.text) if step.preset else {}
    values |= read(step.settings["set"])
    drawn, secret = read(step.settings["mystery"], draw=True), set[str]()
    if drawn:
        if "seed" not in values:
            raise InputError(f"{step.place}: a mystery needs a page that simulates at random.")
        values |= drawn | {"seed": int(rng.integers(2**32))}
        secret = {*drawn, "seed", *(name for name, f in model.fields().items() if f.truth)}
    for _, name, place in step.names["unlock"]:
        with at(place):
            if isinstance(model.field(name), fields.DataField) or name in secret:
                raise InputError(f"Unlocking {name} would give the mystery away, or replace it.")
    after = values | read(step.settings["then"] + step.settings["solution"])
    return Setup(values, after, frozenset(secret), secret_seed)


def names_of(result: Result) -> dict[str, Any]:
    """What a formula can name: `x`, `low.x`, `high.x`, `truth.x` and `parameter.x`."""
    names = {f"parameter.{name}": value for name, value in result.parameters.items()}
    for name, detail in result.details.items():
        names |= {name: detail.value, f"truth.{name}": detail.truth}
        names |= zip((f"low.{name}", f"high.{name}"), detail.interval or (), strict=False)
    return names


def solve(step: Step, setup: Setup, progress: Progress = silent) -> Output[Any]:
    """The right number or choice; for a goal, whether its solution reaches it.

    With replicates, an answer is the formula's mean, and the right choice the one most often true.
    """
    model, within = catalog[step.page], LONG if step.long else QUICK
    formulas = [f for f in (step.answer, step.goal, *step.choices.values()) if f]
    compares, rows = any("before." in formula.text for formula in formulas), []

    def names_at(values: dict[str, Any], replicate: int) -> dict[str, Any]:
        seed = {"seed": (values["seed"] + replicate) % 2**32} if "seed" in values else {}
        with at(step.place):
            return names_of(model(**values | seed).run(within=within))

    for replicate in range(step.replicates):
        progress(replicate / step.replicates)
        names = names_at(setup.after, replicate)
        if compares:
            names |= {f"before.{n}": v for n, v in names_at(setup.before, replicate).items()}
        found = [formula.value(names) for formula in formulas]
        if not all(isinstance(value, int | float) for value in found):
            raise InputError(f"{formulas[0].place}: the model gives no number here.")
        rows.append(found)
    means = np.mean(rows, axis=0, dtype=float)
    if step.answer:
        return Output(float(means[0]))
    if np.count_nonzero(means == means.max()) != 1 or not means.max():
        problem = (
            "its solution does not reach the goal"
            if step.goal
            else "not exactly one choice is right"
        )
        raise InputError(f"{formulas[0].place}: {problem}.")
    return Output(list(step.choices)[int(means.argmax())] if step.choices else True)


def allowance(step: Step, right: float) -> float:
    size, relative = step.tolerance or (0.0, False)
    return size * abs(right) if relative else size
