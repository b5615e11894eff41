"""The Sweep tab that every page has."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from bokeh.document import Document
from bokeh.settings import settings

from evoloom import InputError, Model, Output, Result, sweep
from evoloom import parameters as p
from evoloom.core import fields
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress
from evoloom.core.sweeps import spread
from evoloom_app import limits
from evoloom_app.charts import Tab
from evoloom_app.charts.canvas import font
from evoloom_app.charts.sweep import plot_sweep
from evoloom_app.charts.theme import THEMES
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
        "sweep_x_range": p.numbers((), "From, to", doc="Slider's ends"),
        "sweep_y": p.name("And against"),
        "sweep_y_range": p.numbers((), "From, to", doc="Slider's ends"),
        "sweep_points": p.integer(9, "Points", bounds=(2, 50), soft=(2, 25)),
        "sweep_replicates": p.integer(5, "Replicates", bounds=(1, 200), soft=(1, 50)),
    },
)
_SWEEPABLE = (fields.NumberField, fields.ChoiceField, fields.SwitchField)


def _run(
    model: type[Model],
    values: Mapping[str, Any],
    grid: Mapping[str, list[Any]],
    replicates: int,
    stages: list[str],
    number: tuple[str, str],
    theme: str,
    progress: Progress,
) -> Output[Any]:
    """The sweep and its figure, both made in the worker: HoloViews is slow to load and to draw."""
    import holoviews as hv

    settings.simple_ids.set_value(False)  # counted ids would clash with those in the server
    table = sweep(model(**values), grid, replicates, jobs=1, stages=stages, progress=progress)
    figure = hv.render(plot_sweep(table, number[0], label=number[1], theme=theme), "bokeh")
    colors = THEMES[theme]
    figure.update(
        background_fill_color=colors.paper, border_fill_color=colors.paper, outline_line_color=None
    )
    figure.toolbar.update(logo=None, autohide=True, active_drag=None, active_scroll=None)
    figure.grid.grid_line_color = colors.grid
    for axis in figure.axis:
        axis.update(
            axis_line_color=colors.muted,
            major_tick_line_color=colors.muted,
            minor_tick_line_color=None,
            **font("axis_label_", 14, colors.ink),
            **font("major_label_", 13, colors.ink),
        )
    for bar in figure.right:
        bar.update(
            background_fill_color=None,
            **font("title_", 13, colors.ink),
            **font("major_label_", 12, colors.ink),
        )
    figure.update(styles={"grid-column": "1 / -1"})
    document = Document()
    document.add_root(figure)
    failed = int((table["error"] != "").sum())
    notes = (
        [f"{failed} of {len(table)} runs failed; the table gives each reason."] if failed else []
    )
    return Output(document.to_json(deferred=False), tables={"sweep": table}, notes=notes)


class SweepTab:
    def __init__(self, pipeline: Pipeline, theme: str, errand: Errand) -> None:
        self._pipeline, self._theme, self.errand = pipeline, theme, errand
        self._task: Any = None
        self._drawn: tuple[Output[Any] | None, Any] = None, None

    def prepare(self, result: Result, view: Mapping[str, Any], first: list[str]) -> Result:
        """The result with this tab's menus and, if the sweep has been run, its table."""
        model, values = self._pipeline.model, result.parameters
        usable = sorted(model.applicable(values), key=lambda name: model.field(name).advanced)
        labels = {n: model.field(n).label for n in usable if type(model.field(n)) in _SWEEPABLE}
        numbers = {
            name: result.details[name].label or heading(name)
            for name in (*first, *result.details)
            if isinstance(result.summary.get(name), int | float)
        }
        slider = next((n for n in labels if isinstance(model.field(n), fields.NumberField)), "")
        x, y = view["sweep_x"] or slider, view["sweep_y"]
        number = view["sweep_number"] or next(iter(numbers), "")
        menus = {"view.sweep_number": numbers, "view.sweep_x": labels, "view.sweep_y": labels}
        chosen = {
            "view.sweep_number": numbers.get(number),
            "view.sweep_x": labels.get(x),
            "view.sweep_y": "Nothing",
        }
        self._task = None
        if x in labels and number in numbers:
            swept = {x: "x"} | ({y: "y"} if y in labels and y != x else {})
            replicates = view["sweep_replicates"] if "seed" in values else 1
            asked = swept, [view[name] for name in SWEEP.views], number, self._theme
            stages = self._pipeline.suppliers({number})
            self.errand.follow(digest(self._pipeline.identity(), stages, asked))
            self._task = lambda: partial(
                _run,
                model,
                values,
                self._grid(swept, view, replicates),
                replicates,
                stages,
                (number, numbers[number]),
                self._theme,
            )
        done = self.errand.output if self._task else None
        return replace(
            result,
            choices={**result.choices, **menus},
            chosen={**result.chosen, **chosen},
            columns={**result.columns, **(done.tables if done else {})},
            notes=[*result.notes, *(done.notes if done else ())],
        )

    def _grid(
        self, swept: Mapping[str, str], view: Mapping[str, Any], runs: int
    ) -> dict[str, list[Any]]:
        grid = {}
        for name, side in swept.items():
            field, ends = self._pipeline.model.field(name), view[f"sweep_{side}_range"]
            if not isinstance(field, fields.NumberField):
                grid[name] = list(getattr(field, "options", (False, True)))
            elif len(ends) in (0, 2):
                low, high = map(field.check, ends or field.soft)
                grid[name] = spread(field, low, high, view["sweep_points"])
            else:
                raise InputError(f"Give two ends for {field.label}, as in 0.1, 2.")
            runs *= len(grid[name])
        check_limit(
            runs, limits.SWEEP_RUNS, "Runs in a page's sweep", "Use fewer, or `evoloom sweep`."
        )
        return grid

    @property
    def ready(self) -> bool:
        """Whether Run would start it."""
        return self._task is not None and not (self.errand.job or self.errand.output)

    def start(self) -> None:
        if self.ready:
            self.errand.start(jobs.LONG, self._task())

    def figure(self) -> Any:
        done: Any = self.errand.output if self._task else None
        if done and done is not self._drawn[0]:
            document = Document.from_json(done.value)
            figure = document.roots[0]
            document.clear()
            self._drawn = done, figure
        return self._drawn[1] if done else None
