"""Layers of a Plot. Each names a table and the columns to draw."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.result import Columns, Parts, Result
from evoloom_app.charts.scene import Color, Scene


def groups(column: Array) -> Iterator[tuple[str, Any]]:
    """Each distinct value as a label, with its rows, in order of first appearance."""
    if not column.size:
        return
    starts = [0, *(np.flatnonzero(column[1:] != column[:-1]) + 1).tolist()]
    values = dict.fromkeys(column[starts].tolist())
    stops = [*starts[1:], column.size]
    for value, start, stop in zip(values, starts, stops, strict=False):
        rows = slice(start, stop) if len(values) == len(starts) else column == value
        yield (f"{value:g}" if isinstance(value, float) else str(value)), rows


@dataclass
class _Series:
    """Rows split `by` a column. `label` names the one series, or is a template: "K = {}"."""

    table: str
    _: KW_ONLY
    by: str = ""
    label: str = ""
    color: Color = None
    colors: Mapping[str, int | str] = field(default_factory=dict)  # by series, where it matters
    legend: bool = True
    optional: bool = False  # its columns are in the table only at some settings

    def has_content(self, result: Result) -> bool:
        table, x = result.columns.get(self.table, {}), getattr(self, "x", "")
        height = getattr(self, "y", "") or getattr(self, "high", "")
        return (x if isinstance(x, str) else x[0]) in table and len(table.get(height, ())) > 0

    def series(self, scene: Scene, result: Result) -> Iterator[tuple[Columns, dict[str, Any]]]:
        table = result.columns[self.table]
        kind: Any = Parts if self.optional else type(table)
        table = kind(table)
        for name, rows in groups(table[self.by]) if self.by else [("", slice(None))]:
            label = self.label.replace("{}", name) if "{}" in self.label else name or self.label
            color = self.colors.get(name, self.color)
            style = {
                "label": label if self.legend else "",
                "color": scene.index(label) if color is None else color,
            }
            yield kind({key: column[rows] for key, column in table.items()}), style


@dataclass
class Line(_Series):
    x: str
    y: str
    _: KW_ONLY
    path: str = ""
    steps: bool = False
    width: float = 2.5
    dash: str | None = None
    alpha: float = 1.0

    def __call__(self, scene: Scene, result: Result) -> None:
        for rows, style in self.series(scene, result):
            x, y = rows[self.x], rows[self.y]
            path = rows[self.path] if self.path else np.zeros(x.size)
            if self.steps:
                x, y, path = x.repeat(2)[1:], y.repeat(2)[:-1], path.repeat(2)[1:]
            if self.path:
                breaks = np.flatnonzero(path[1:] != path[:-1]) + 1
                x = np.insert(scene.x.place(x), breaks, np.nan)
                y = np.insert(scene.y.place(y), breaks, np.nan)
            dash = self.dash or ("solid" if self.path else None)
            scene.line(x, y, width=self.width, dash=dash, alpha=self.alpha, **style)


@dataclass
class Points(_Series):
    x: str
    y: str
    _: KW_ONLY
    low: str = ""
    high: str = ""
    horizontal: bool = False  # the error bars run along x
    dodge: bool = False  # series stand side by side at each name of the x axis
    text: str = ""
    tip: str = ""
    key: str = ""
    size: float = 8
    marker: str | None = None
    alpha: float = 0.9

    def __call__(self, scene: Scene, result: Result) -> None:
        series = list(self.series(scene, result))
        for number, (rows, style) in enumerate(series):
            x, y = rows[self.x], rows[self.y]
            if self.dodge:
                x = scene.x.place(x) + 0.5 * ((number + 0.5) / len(series) - 0.5)
            if self.low in rows and self.high in rows:
                low, high = rows[self.low], rows[self.high]
                ends = (low, y, high, y) if self.horizontal else (x, low, x, high)
                scene.segments(*ends, color=style["color"])
            look: dict[str, Any] = {"size": self.size, "marker": self.marker, "alpha": self.alpha}
            tip = rows.get(self.tip or self.text or self.key)
            keys: Any = rows.get(self.key)
            scene.points(x, y, tip=tip, keys=keys, **look, **style)
            if self.text:
                scene.text(x, y, rows[self.text], baseline="bottom", dy=-self.size / 2 - 3)


def _outline(x: Array, low: Floats, high: Floats, log: bool) -> tuple[Array, Floats]:
    known = np.isfinite(low) & np.isfinite(high)
    y = np.concatenate([high[known], low[known][::-1]])
    if log and (y > 0).any():
        y = np.maximum(y, y[y > 0].min())
    return np.concatenate([x[known], x[known][::-1]]), y


@dataclass
class Band(_Series):
    x: str
    low: str
    high: str
    _: KW_ONLY
    alpha: float = 0.2

    def __call__(self, scene: Scene, result: Result) -> None:
        for rows, style in self.series(scene, result):
            outline = _outline(rows[self.x], rows[self.low], rows[self.high], scene.y.log)
            scene.area(*outline, alpha=self.alpha, **style)


@dataclass
class Area(_Series):
    """Stacked areas. Every series needs the same x values."""

    x: str
    y: str
    _: KW_ONLY
    alpha: float = 0.55

    def __call__(self, scene: Scene, result: Result) -> None:
        base = np.zeros(1)
        for rows, style in self.series(scene, result):
            top = base + rows[self.y]
            outline = _outline(rows[self.x], top - rows[self.y], top, scene.y.log)
            scene.area(*outline, alpha=self.alpha, hatched=True, **style)
            base = top


@dataclass
class Bars(_Series):
    x: str | tuple[str, str]
    y: str
    _: KW_ONLY
    dodge: bool = False
    stack: bool = True  # False draws each series from zero, as overlaid histograms need
    horizontal: bool = False  # `x` runs down the vertical axis
    low: str = ""
    high: str = ""
    key: str = ""
    alpha: float = 0.85

    def __call__(self, scene: Scene, result: Result) -> None:
        series = list(self.series(scene, result))
        axis = scene.y if self.horizontal else scene.x
        axis.flipped = self.horizontal
        piles: dict[float, float] = {}
        for number, (rows, style) in enumerate(series):
            size = rows[self.y].astype(float)
            counted = rows[self.y].dtype.kind in "iu"  # so its axis gets no fractional ticks
            if isinstance(self.x, tuple):
                left, right = axis.place(rows[self.x[0]]), axis.place(rows[self.x[1]])
            else:
                gaps = np.diff(np.unique(axis.place(result.columns[self.table][self.x])))
                half = 0.4 * (gaps.min() if gaps.size else 1.0)
                left, right = axis.place(rows[self.x]) - half, axis.place(rows[self.x]) + half
            whole, base = axis.whole, np.zeros(size.size)
            if self.dodge:
                width = (right - left) / len(series)
                left, right = left + number * width, left + (number + 1) * width
            elif self.stack and len(series) > 1:
                base = np.array([piles.get(at, 0.0) for at in left.tolist()])
                piles |= zip(left.tolist(), (base + size).tolist(), strict=True)
            along, across = (left, right), (base, base + size)
            if counted:
                across = across[0].astype(int), across[1].astype(int)
            keys: Any = rows.get(self.key)
            edges = (*across, *along) if self.horizontal else (*along, *across)
            scene.boxes(
                *edges, alpha=self.alpha, hatched=len(series) > 1, value=size, keys=keys, **style
            )
            if self.low in rows and self.high in rows:
                middle, low, high = (left + right) / 2, rows[self.low], rows[self.high]
                ends = (
                    (low, middle, high, middle) if self.horizontal else (middle, low, middle, high)
                )
                scene.segments(*ends, color="ink", width=1.5)
            axis.whole = whole


@dataclass(kw_only=True)
class Rule:
    """A line at a number, a summary value, a parameter, or each value of a "table.column"."""

    x: float | str | None = None
    y: float | str | None = None
    label: str = ""
    color: Color = "muted"
    dash: str = "dashed"

    def __call__(self, scene: Scene, result: Result) -> None:
        where: Any = self.y if self.x is None else self.x
        if isinstance(where, str):
            table, _, column = where.rpartition(".")
            where = (
                result.columns[table][column]
                if table
                else Parts({**result.parameters, **result.summary})[where]
            )
        for at in np.atleast_1d(np.array(where, float)):
            if np.isfinite(at):
                x, y = (None, at) if self.x is None else (at, None)
                scene.guide(x, y, label=self.label, color=self.color, dash=self.dash)


@dataclass(kw_only=True)
class Diagonal:
    """The line y = x."""

    label: str = ""
    color: Color = "muted"

    def __call__(self, scene: Scene, result: Result) -> None:
        scene.guide(label=self.label, color=self.color)
