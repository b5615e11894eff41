"""A step's parameter values, and its right answer as the model computes it."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoloom import LONG, QUICK, InputError, Output, Result, catalog
from evoloom.core import fields
from evoloom.core.progress import Progress, silent
from evoloom.core.sources import Published, Upload
from evoloom.io.published import find, register
from evoloom_app.computing.tasks import file_digest, upload_id
from evoloom_app.lessons.focus import FRAME_TABS, own_charts
from evoloom_app.lessons.formulas import label_key
from evoloom_app.lessons.reading import Lesson, Setting, Step, at
from evoloom_app.lessons.secret import mystery_seed
from evoloom_app.pages import page_of
from evoloom_app.workbench.links import preset_values
from evoloom_app.workbench.readout import heading


@dataclass(frozen=True)
class Setup:
    """A step's values before and after its answer, and the parameters that it keeps secret."""

    before: dict[str, Any]
    after: dict[str, Any]
    secret: frozenset[str]
    views: dict[str, Any]  # the view settings that it states, named as in a link


def _source(lesson: Lesson, name: str) -> Published | Upload:
    if name in register():
        return Published(name)
    if name in lesson.uploads:
        return lesson.uploads[name]
    if not (lesson.folder and (path := lesson.folder / name).is_file()):
        raise InputError(f"{name!r} is neither a published data set nor a file beside the lesson.")
    # As an upload it goes by its own name, and students never see the server's path.
    return Upload(path.name, path, upload_id(file_digest(path), path.name))


def _value(lesson: Lesson, field: fields.Field, text: str) -> Any:
    if not isinstance(field, fields.DataField):
        return field.parse(text)
    names = fields.split_list(text) if field.many else filter(None, [text])
    sources = tuple(_source(lesson, name) for name in names)
    return sources if field.many else next(iter(sources), None)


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
    values, tabs = model.defaults(), page_of(step.page).tabs
    views = {f"view.{name}": field for tab in tabs for name, field in tab.views.items()}

    def read(settings: list[Setting], draw: bool = False) -> dict[str, Any]:
        found = {}
        for name, text, place in settings:
            with at(place):
                field = views.get(name) or model.field(name)
                found[name] = _drawn(field, text, rng) if draw else _value(lesson, field, text)
        return found

    for named, known in (
        (step.preset, model.presets),
        (step.tab, [*(t.title for t in tabs), *FRAME_TABS]),
    ):
        if named and named.text not in known:
            raise InputError(
                f"{named.place}: this page has no {named.name} {named.text!r}. It has "
                f"{'; '.join(known)}."
            )
    own_charts(step)  # refuses a chart that is not there
    values |= preset_values(model, step.preset.text) if step.preset else {}
    values |= read(step.settings["set"])
    viewed = {name: values.pop(name) for name in views if name in values}
    for _, name, place in step.own.get("controls", ()):
        with at(place):
            model.field(name)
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
    return Setup(values, after, frozenset(secret), viewed)


def set_up_for(student: str, lesson: Lesson, step: Step) -> Setup:
    """A step as this student gets it. Only a mystery needs the server's secret."""
    seed = mystery_seed(student, lesson.name, step.title) if step.settings["mystery"] else 0
    return set_up(lesson, step, seed)


def missing_data(*setups: Setup) -> list[str]:
    """The titles of the published data sets that these steps use, and that are not at hand."""
    values = (
        value for setup in setups for value in (*setup.before.values(), *setup.after.values())
    )
    sources = (
        item for value in values for item in (value if isinstance(value, tuple) else [value])
    )
    names = {source for source in sources if isinstance(source, Published)}
    return sorted(register()[name].title for name in names if not find(name))


def names_of(result: Result) -> dict[str, Any]:
    """What a formula can name: `x`, `low.x`, `high.x`, `truth.x`, `parameter.x`, and labels."""
    names = {f"parameter.{name}": value for name, value in result.parameters.items()}
    for name, detail in result.details.items():
        names |= {name: detail.value, f"truth.{name}": detail.truth}
        names |= zip((f"low.{name}", f"high.{name}"), detail.interval or (), strict=False)
    return names | {label: result.details[name].value for label, name in labelled(result).items()}


def labelled(result: Result) -> dict[str, str]:
    """The name of each summary value, by its label, if no other has that label."""
    keys = {name: label_key(d.label or heading(name)) for name, d in result.details.items()}
    uses = Counter(keys.values())
    return {key: name for name, key in keys.items() if uses[key] == 1}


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
            if any(formula.needs_run for formula in formulas):
                return names_of(model(**values | seed).run(within=within))
            return names_of(model.result_of(values | seed, []))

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
