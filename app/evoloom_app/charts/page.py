"""A page's declaration: which charts show which tables."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from evoloom.core.fields import Field
from evoloom.core.result import Result
from evoloom_app.charts.guide import Guide
from evoloom_app.charts.plot import Chart, Click
from evoloom_app.charts.scene import Label


class Tab:
    """Charts two abreast, then a caption and a table. `views` are settings that only redraw.

    A tab with nothing to show is left out, unless `absent` says why it is empty.
    """

    def __init__(
        self,
        title: str,
        *charts: Chart,
        table: str = "",
        click: Click | None = None,
        key: str = "",
        caption: Label = "",
        views: Mapping[str, Any] | None = None,
        absent: Label = "",
    ) -> None:
        self.title, self.charts, self.caption, self.absent = title, charts, caption, absent
        self.table, self.click, self.key = table, click, key  # `key` defaults to the first column
        self.views: dict[str, Field] = {
            name: parameter.metadata["field"] for name, parameter in (views or {}).items()
        }
        for chart in charts:
            self.views |= {name: f for name, f in chart.views().items() if name not in self.views}

    def views_for(self, charts: Sequence[Chart]) -> dict[str, Field]:
        """Its view settings, less those that only its other charts bring."""
        of_any = {name for chart in self.charts for name in chart.views()}
        of_these = {name for chart in charts for name in chart.views()}
        return {n: f for n, f in self.views.items() if n in of_these or n not in of_any}

    def default_view(self) -> dict[str, Any]:
        return {name: field.default for name, field in self.views.items()}


@dataclass(frozen=True)
class Onward:
    """A way to open some of a result's files as another page's data, with one click.

    `files` maps that page's data parameters to the files' names, in which * matches several for a
    parameter that takes many. `values` sets its other parameters, and may be a function of the
    result. It is offered whenever the files exist and `when` is true of the result.
    """

    title: str
    page: str
    files: Mapping[str, str]
    values: Mapping[str, Any] | Callable[[Result], Mapping[str, Any]] = field(default_factory=dict)
    when: Callable[[Result], bool] = lambda result: True

    def among(self, names: Collection[str]) -> dict[str, list[str]]:
        """Each data parameter's files, of those that a result has."""
        return {
            parameter: [name for name in names if name == wanted or fnmatchcase(name, wanted)]
            for parameter, wanted in self.files.items()
        }


class Page:
    """Tabs, the summary values to show above them, and the pages that its results lead on to.

    Theory is Markdown with TeX. A `guide` adds an introduction and things to try.
    """

    def __init__(
        self,
        *tabs: Tab,
        numbers: Sequence[str] = (),
        onward: Sequence[Onward] = (),
        theory: str = "",
        guide: Guide | None = None,
    ) -> None:
        self.tabs, self.numbers, self.onward = tabs, numbers, onward
        self.guide = guide or Guide()
        self.theory = theory or self.guide.theory
