"""A directed network: arrows activate, dashed lines that end in a bar repress."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from evoloom.core.arrays import Array, Floats
from evoloom.core.result import Columns, Result
from evoloom_app.charts.layers import groups
from evoloom_app.charts.plot import Chart, Layer, text_of
from evoloom_app.charts.scene import Label, Limits, Scene

MAX_LABELLED = 40


@dataclass(eq=False)
class NetworkChart(Chart):
    """Nodes stand on a circle unless their table has x and y. A click sends a node's name."""

    nodes: str
    edges: str
    _: KW_ONLY
    label: Label = ""  # of the colour bar for the nodes' `value`
    diverging: bool = False
    limits: Limits = (None, None)
    signs: tuple[str, str] = ("Activates", "Represses")
    legend: bool = True  # for the nodes' `group`
    colors: Mapping[str, int | str] = field(default_factory=dict)  # for the edges' `group`

    def has_content(self, result: Result, view: Mapping[str, Any]) -> bool:
        return self.nodes in result.columns and self.edges in result.columns

    def layers_for(self, result: Result) -> Iterator[Layer]:
        yield self._draw

    def _draw(self, scene: Scene, result: Result) -> None:
        nodes, edges = result.columns[self.nodes], result.columns[self.edges]
        names = nodes["name"].astype(str)
        if not names.size:
            return
        # Positions are complex numbers in pixels, so that arrowheads keep their shape.
        half_width = (scene.width - 50 - 80 * bool(self.label)) / 2
        half_height = (scene.height - 80) / 2
        scene.x.limits, scene.y.limits = (-half_width, half_width), (-half_height, half_height)
        labelled = names.size <= MAX_LABELLED
        size = np.clip(560 / names.size, 18, 34) if labelled else max(4, 120 / names.size**0.5)
        margin = size / 2 + (26 if labelled else 4)
        if "x" in nodes:
            at = _spread(nodes["x"]) * (half_width - margin)
            at = at + 1j * _spread(nodes["y"]) * (half_height - margin)
        else:
            turn = np.exp(1j * np.pi * (0.5 - 2 * np.arange(names.size) / names.size))
            radius = half_height - margin
            at = turn.real * min(half_width - margin, 1.4 * radius) + 1j * turn.imag * radius
        sizes = nodes.get("size", np.full(names.size, size)).astype(float)
        inside, up = max(map(len, names)) <= 3, np.where(at.imag > 1, 1, -1)
        # A loop points out of the ring, or sideways where a name stands above or below its node.
        outward = at if inside or not labelled else np.where(at.real < -1, -1, 1) - 0.3j * up
        index = {name: i for i, name in enumerate(names)}
        self._links(scene, edges, index, at, sizes / 2, np.exp(1j * np.angle(outward)))

        fill: Any = np.full(names.size, scene.rgba("muted"), np.uint32)
        values = nodes.get("value", np.full(names.size, np.inf))
        if "value" in nodes:
            label = text_of(self.label, result)
            fill = scene.shades(values, label, diverging=self.diverging, limits=self.limits)
        scene.points(at.real, at.imag, color="muted", size=sizes + 2 * labelled, value=np.inf)
        for group, rows in groups(nodes.get("group", np.full(names.size, ""))):
            style: dict[str, Any] = {"color": fill[rows], "label": group if self.legend else ""}
            if group:
                style["color"] = scene.index(group)
                fill[rows] = scene.rgba(style["color"])
            keys: Any = names[rows]
            shown = {"size": sizes[rows], "tip": keys, "value": values[rows], "alpha": 1}
            scene.points(at.real[rows], at.imag[rows], keys=keys, marker="circle", **shown, **style)
        if labelled and inside:
            scene.text(at.real, at.imag, names, color=scene.readable_on(fill), size=0.4 * size)
        elif labelled:
            scene.text(at.real, at.imag + up * (sizes / 2 + 10), names)

    def _links(
        self,
        scene: Scene,
        edges: Columns,
        index: dict[str, int],
        at: Array,
        radius: Floats,
        outward: Array,
    ) -> None:
        source, target = (
            np.array([index[str(name)] for name in edges[end].tolist()], int)
            for end in ("source", "target")
        )
        weight = edges.get("weight", np.ones(source.size)).astype(float)
        paths = _paths(at[source], at[target], radius[source], radius[target], outward[source])
        heading = paths[:, -1] - paths[:, -2]
        heading /= np.maximum(np.abs(heading), 1e-9)
        head = min(9.0, 1.2 * radius.mean())
        barbs = np.where(weight[:, None] < 0, [0.7j, 0, -0.7j], [-1 + 0.45j, 0, -1 - 0.45j])
        heads = paths[:, -1:] + head * heading[:, None] * barbs
        strength = np.abs(weight) / max(np.abs(weight).max(initial=0), 1e-300)
        thickness = (
            np.ceil(3 * strength) if strength.min(initial=1) < 1 else np.full(source.size, 2)
        )
        kinds = edges.get("group", np.where(weight < 0, *self.signs[::-1]))
        if "group" not in edges:
            scene.series |= {self.signs[0]: 0, self.signs[1]: 1}
        for kind, rows in sorted(groups(kinds), key=lambda group: group[0]):
            chosen = np.zeros(source.size, bool)
            chosen[rows] = True
            named = "weight" in edges or "group" in edges
            color = self.colors.get(kind, scene.index(kind)) if named else "muted"
            for level in (3, 2, 1):
                if not (drawn := chosen & (thickness == level)).any():
                    continue
                style: dict[str, Any] = {"color": color, "width": level, "alpha": 0.3 + 0.2 * level}
                scene.line(*_strokes(paths[drawn]), label=kind if named else "", **style)
                scene.line(*_strokes(heads[drawn]), dash="solid", **style)


def _spread(values: Array) -> Floats:
    return (2 * values - values.min() - values.max()) / (np.ptp(values) or 1)


def _paths(
    start: Array, stop: Array, start_radius: Floats, stop_radius: Floats, outward: Array
) -> Array:
    """(edges, points): arcs from rim to rim, bent so that opposite edges do not coincide."""
    along = np.linspace(0, 1, 9)
    direction = np.exp(1j * np.angle(stop - start))
    first, last = start + direction * start_radius, stop - direction * (stop_radius + 3)
    arcs = first[:, None] + (last - first)[:, None] * (along + 0.25j * along * (1 - along))
    loop = 1.25 + 0.65 * np.exp(1j * np.linspace(-2.2, 2.0, along.size))
    loops = start[:, None] + (outward * start_radius)[:, None] * loop
    return np.where((start == stop)[:, None], loops, arcs)


def _strokes(paths: Array) -> tuple[Floats, Floats]:
    joined = np.full((len(paths), paths.shape[1] + 1), np.nan * (1 + 1j))
    joined[:, :-1] = paths
    return joined.real.ravel(), joined.imag.ravel()
