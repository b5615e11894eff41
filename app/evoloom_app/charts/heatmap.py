"""A table with one row a cell, drawn as coloured cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats, Ints
from evoloom.core.result import Absent, Result
from evoloom_app.charts.plot import Chart, Layer, text_of
from evoloom_app.charts.scene import Axis, Label, Limits, Scene


@dataclass(eq=False)
class HeatMap(Chart):
    """A click sends (row, column, value), or (y, x, value) where `coordinates` is set."""

    table: str
    x: str
    y: str
    value: str
    _: KW_ONLY
    label: Label = ""  # of the colour bar; none without it
    x_axis: Axis = field(default_factory=Axis)
    y_axis: Axis = field(default_factory=Axis)
    diverging: bool = False
    limits: Limits = (None, None)
    annotate: bool = False  # write the values in cells that have room
    marked: str = ""  # a column of booleans: cells to outline
    coordinates: bool = False
    layers: Sequence[Layer] = ()

    def axes(self) -> tuple[Axis, Axis]:
        return self.x_axis, self.y_axis

    def has_content(self, result: Result, view: Mapping[str, Any]) -> bool:
        table = result.columns.get(self.table, {})
        try:
            return bool(table) and len(table[self.value]) > 0
        except KeyError as error:
            return not isinstance(error, Absent)  # the tab then shows the mistake

    def layers_for(self, result: Result) -> Iterator[Layer]:
        yield self._cells
        yield from self.layers

    def _cells(self, scene: Scene, result: Result) -> None:
        table = result.columns[self.table]
        values = table[self.value].astype(float)
        if not values.size:
            return
        columns, left, right = _edges(scene.x, table[self.x])
        rows, bottom, top = _edges(scene.y, table[self.y])
        whole = scene.x.whole, scene.y.whole
        scene.x.tight = scene.y.tight = True
        scene.y.flipped |= bool(scene.y.names)
        label = text_of(self.label, result)
        colors = scene.shades(values, label, diverging=self.diverging, limits=self.limits)
        where = (table[self.y], table[self.x]) if self.coordinates else (rows, columns)
        keys = [*zip(*(a.tolist() for a in (*where, values)), strict=True)] if self.click else None
        tip: Any = ""
        if scene.x.names and scene.y.names and values.size <= 2500:
            tip = [*map("{}, {}".format, table[self.y].tolist(), table[self.x].tolist())]
        scene.boxes(left, right, bottom, top, color=colors, tip=tip, value=values, keys=keys)
        width = (scene.width - 170) / (columns.max() + 1)
        if self.annotate and width >= 28 and (scene.height - 110) / (rows.max() + 1) >= 14:
            digits = 3 if width >= 46 else 2
            text = [_cell_text(value, digits) for value in values.tolist()]
            size = min(13, 1.7 * width / max(map(len, [*text, "00"])))
            middle = (left + right) / 2, (bottom + top) / 2
            scene.text(*middle, text, color=scene.readable_on(colors), size=size)
        if self.marked in table:
            x0, x1, y0, y1 = (
                e[table[self.marked].astype(bool)] for e in (left, right, bottom, top)
            )
            gap = np.full(x0.size, np.nan)
            x, y = np.c_[x0, x1, x1, x0, x0, gap], np.c_[y0, y0, y1, y1, y0, gap]
            # Red would be lost on the orange end of a diverging scale.
            scene.line(x.ravel(), y.ravel(), color="ink" if self.diverging else "alert", width=3)
        scene.x.whole, scene.y.whole = whole


def _cell_text(value: float, digits: int) -> str:
    """Never 1e+02 for 100: whole digits are kept as long as they fit a cell."""
    text = f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("nan", "")


def _edges(axis: Axis, values: Array) -> tuple[Ints, Floats, Floats]:
    """Each cell's number along the axis, and its edges halfway to its neighbours."""
    places = axis.place(values)
    centres = np.unique(places)
    index = centres.searchsorted(places)
    edges = cell_edges(centres, axis.log)
    return index, edges[index], edges[index + 1]


def cell_edges(centres: Array, log: bool) -> Floats:
    """The edges of cells with these sorted centres: one more than there are cells."""
    centres = np.log(centres) if log else centres.astype(float)
    half = (centres[1:] - centres[:-1]) / 2
    first, last = (half[0], half[-1]) if half.size else (0.5, 0.5)
    edges = np.concatenate([[centres[0] - first], centres[:-1] + half, [centres[-1] + last]])
    return np.exp(edges) if log else edges
