"""A page's declaration: which charts show which tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from evoloom.core.fields import Field, SwitchField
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
            for side, axis in zip("xy", chart.axes(), strict=True):
                if axis.toggle:
                    switch = SwitchField(label=f"Log {side} axis", default=axis.log)
                    self.views.setdefault(f"log_{side}", switch)

    def default_view(self) -> dict[str, Any]:
        return {name: field.default for name, field in self.views.items()}


class Page:
    """Tabs, and the summary values to show above them. Theory is Markdown with TeX."""

    def __init__(self, *tabs: Tab, numbers: Sequence[str] = (), theory: str = "") -> None:
        self.tabs, self.numbers, self.theory = tabs, numbers, theory
