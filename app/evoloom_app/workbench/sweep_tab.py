"""The Sweep tab that every page has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evoloom import InputError, Model, Output, Result, sweep
from evoloom import parameters as p
from evoloom.core import fields
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress
from evoloom.core.sweeps import spread
from evoloom_app import limits
from evoloom_app.charts import Chart, Tab
from evoloom_app.charts.sweep import MEANS, sweep_chart, sweep_means
from evoloom_app.computing import jobs
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.pipeline import Pipeline
from evoloom_app.computing.tasks import digest
from evoloom_app.workbench.readout import heading

SWEEP = Tab(
    "Sweep",
    table="sweep",
    caption="Other parameters stay as they are set. A band holds 95% of the replicates; a "
    "heat map shows their mean.",
    views={
        "sweep_number": p.name("Show"),
        "sweep_x": p.name("Against"),
        "sweep_x_range": p.numbers((), "From, to", doc="Slider's ends", describes="view.sweep_x"),
        "sweep_y": p.name("And against"),
        "sweep_y_range": p.numbers((), "From, to", doc="Slider's ends", describes="view.sweep_y"),
        "sweep_points": p.integer(9, "Points", bounds=(2, 50), soft=(2, 25)),
        "sweep_replicates": p.integer(5, "Replicates", bounds=(1, 200), soft=(1, 50)),
    },
)
_SWEEPABLE = (fields.NumberField, fields.ChoiceField, fields.SwitchField)


def _run(
    model: type[Model], values: Mapping[str, Any], how: Mapping[str, Any], progress: Progress
) -> Output[None]:
    table = sweep(model(**values), **how, jobs=1, progress=progress)
    notes = []
    if failed := int((table["error"] != "").sum()):
        notes.append(f"{failed} of {len(table)} runs failed; the table gives each reason.")
    return Output(tables={"sweep": table}, notes=notes)


class SweepTab:
    """A sweep runs the stages behind the number on show. Their other numbers come with it."""

    def __init__(self, pipeline: Pipeline, errand: Errand) -> None:
        self._pipeline, self.errand = pipeline, errand
        self.charts: Sequence[Chart] = ()
        self._stages: list[str] = []  # of the sweep that was last started
        self._resuming = False
        self._number = ""
        self._labels: dict[str, str] = {}  # of the parameters that can be swept
        self._ranges: dict[str, tuple[float, ...]] = {}  # of those that are
        self._points = self._replicates = 1
        self._values: Mapping[str, Any] = {}
        self._prepared: tuple[tuple[Any, ...], Result | None] = (), None

    def follow(self, values: Mapping[str, Any], view: Mapping[str, Any]) -> None:
        """Keep up with the settings. A change to any that the sweep uses ends it."""
        model, self._values = self._pipeline.model, values
        usable = sorted(model.applicable(values), key=lambda name: model.field(name).advanced)
        self._labels = {
            n: model.field(n).label for n in usable if type(model.field(n)) in _SWEEPABLE
        }
        sliders = (n for n in self._labels if isinstance(model.field(n), fields.NumberField))
        x = view["sweep_x"] if view["sweep_x"] in self._labels else next(sliders, None)
        self._ranges = {x: view["sweep_x_range"]} if x else {}
        if view["sweep_y"] in self._labels:
            self._ranges.setdefault(view["sweep_y"], view["sweep_y_range"])
        self._points = view["sweep_points"]
        self._replicates = view["sweep_replicates"] if "seed" in values else 1
        self._track()
        if self._resuming:
            self._resuming = False
            self._submit()

    def _track(self) -> None:
        others = self._pipeline.identity(self._values, without=self._ranges)
        asked = self._ranges, self._points, self._replicates, self._stages
        self.errand.follow(digest("sweep", others, asked))

    def prepare(self, result: Result, view: Mapping[str, Any], first: Sequence[str]) -> Result:
        """The result with this tab's menus and, if the sweep has been run, its tables."""
        numbers = {
            name: result.details[name].label or heading(name)
            for name in (*first, *result.details)
            if isinstance(result.summary.get(name, ""), int | float | None)
        }
        wanted = view["sweep_number"]
        self._number = wanted if wanted in numbers else next(iter(numbers), "")
        done = self.errand.output if self._covered else None
        basis = result, done, self._number, [*self._ranges]
        if self._prepared[1] and self._prepared[0] == basis:
            return self._prepared[1]  # the very same result spares a repaint
        swept = [self._labels[name] for name in self._ranges]
        menus = {"number": numbers, "x": self._labels, "y": self._labels}
        chosen = {"number": numbers.get(self._number), "x": next(iter(swept), None), "y": "Nothing"}
        tables, notes = (dict(done.tables), list(done.notes)) if done else ({}, [])
        self.charts = ()
        if done:
            try:
                tables[MEANS] = sweep_means(tables["sweep"], self._number, [*self._ranges])
                model = self._pipeline.model
                self.charts = [sweep_chart(model, tables[MEANS], numbers[self._number])]
            except InputError as error:
                notes.append(str(error))
        prepared = replace(
            result,
            choices={**result.choices, **{f"view.sweep_{k}": v for k, v in menus.items()}},
            chosen={**result.chosen, **{f"view.sweep_{k}": v for k, v in chosen.items()}},
            columns={**result.columns, **tables},
            notes=[*result.notes, *notes],
        )
        self._prepared = basis, prepared
        return prepared

    def release(self) -> None:
        self._prepared = (), None

    @property
    def _covered(self) -> bool:
        """Whether the sweep that was last started gives the number on show."""
        wanted = self._pipeline.suppliers({self._number})
        return bool(wanted) and set(wanted) <= self._pipeline.model.with_needs(self._stages)

    def _arguments(self, stages: list[str]) -> dict[str, Any]:
        grid, runs = {}, self._replicates
        for name, ends in self._ranges.items():
            field = self._pipeline.model.field(name)
            if not isinstance(field, fields.NumberField):
                grid[name] = list(getattr(field, "options", (False, True)))
            elif len(ends) in (0, 2):
                low, high = map(field.check, ends or field.soft)
                grid[name] = spread(field, low, high, self._points)
            else:
                raise InputError(f"Give two ends for {field.label}, as in 0.1, 2.")
            runs *= len(grid[name])
        check_limit(
            runs, limits.SWEEP_RUNS, "Runs in a page's sweep", "Use fewer, or `evoloom sweep`."
        )
        return {"grid": grid, "replicates": self._replicates, "stages": stages}

    def script(self) -> str:
        """The lines of Python that run this sweep."""
        stages = self._stages if self._covered else self._pipeline.suppliers({self._number})
        arguments = "".join(f"    {k}={v!r},\n" for k, v in self._arguments(stages).items())
        return f"table = evoloom.sweep(\n    model,\n{arguments})\nprint(table)\n"

    @property
    def ready(self) -> bool:
        """Whether Run would start it."""
        done = self.errand.output and self._covered
        return bool(self._ranges and self._number) and not (self.errand.job or done)

    def start(self) -> None:
        self._stages = self._pipeline.suppliers({self._number})
        self._track()
        self._submit()

    def _submit(self) -> None:
        task = partial(_run, self._pipeline.model, self._values, self._arguments(self._stages))
        self.errand.start(jobs.LONG, task)

    @property
    def asked(self) -> list[str]:
        """The stages of the sweep that is running or done, for `resume`."""
        return self._stages if self.errand.job or self.errand.output or self._resuming else []

    def resume(self, stages: Sequence[str]) -> None:
        self._stages = [name for name in self._pipeline.model.stages() if name in stages]
        self._resuming = bool(self._stages)
