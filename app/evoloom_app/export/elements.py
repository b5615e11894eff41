"""A scene as a HoloViews overlay, with options for both Bokeh and matplotlib."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh  # the first to be imported is the default
import holoviews.plotting.mpl
import numpy as np

from evoloom.core.arrays import Floats
from evoloom_app.charts.canvas import MAX_LEGEND, SWATCH_ORDER, columns_for, tick_formatter
from evoloom_app.charts.geometry import guide_marks, spans
from evoloom_app.charts.lettering import shortened, text_width
from evoloom_app.charts.scene import KINDS, Axis, ColorScale, Marks, Scene
from evoloom_app.export import finishing
from evoloom_app.export.sizes import POINT, POINTS_PER_INCH
from evoloom_app.export.styles import STYLES, Options

LONGEST_NAME = 48  # letters, along an axis


def _hex(color: int) -> str:
    return f"#{color >> 8:06x}"


def _literal(text: str) -> str:
    """HoloViews treats a title as a template."""
    return text.replace("{", "{{").replace("}", "}}")


class _Translation:
    """`point` is the size of a pixel in matplotlib's points."""

    def __init__(self, scene: Scene, point: float) -> None:
        self.scene, self.point, self.spans = scene, point, spans(scene)
        self.axes = scene.x, scene.y
        self.dimensions = [
            hv.Dimension(side, label=label or side, range=tuple(sorted(span)))
            for side, span, label in zip("xy", self.spans, self._labels(), strict=True)
        ]
        self.has_color_bar = False

    def _labels(self) -> list[str]:
        """HoloViews would give two dimensions of one label the same range."""
        across, up = str(self.scene.x.label), str(self.scene.y.label)
        return [across, up + " " * (bool(up) and up == across)]

    def _places(self, marks: Marks) -> Iterator[Floats]:
        """x then y, and again for a second corner or end."""
        for names in zip(*KINDS[marks.kind], strict=True):
            for name, axis, span in zip(names, self.axes, self.spans, strict=True):
                given = marks.columns[name]
                at = given[0] if name in ("xs", "ys") else np.broadcast_to(given, marks.size)
                if axis.log:  # a filled shape or a stroke that starts at zero starts at the end
                    lost = np.nan if marks.kind in ("lines", "points", "text") else min(span) / 2
                    at = np.where(at <= 0, lost, at)
                yield np.where(np.isinf(at), np.nan, at)

    def _is_shaded(self, marks: Marks, values: Floats) -> bool:
        """Whether its colours are its values on the scene's scale."""
        colors, scale = marks.columns["color"], self.scene.scale
        if not (scale and np.ndim(colors) and np.isfinite(values).any()):
            return False
        blank = self.scene.rgba("paper")
        return np.array_equal(colors, np.where(np.isnan(values), blank, scale.colors(values)))

    def element(self, marks: Marks, in_legend: bool) -> Any:
        given, places = dict(marks.columns), [*self._places(marks)]
        data: Options = dict(zip(("x", "y", "x1", "y1"), places, strict=False))
        keys = [*self.dimensions, *[*data][2:]]
        if marks.kind == "text" or np.ndim(given.get("tip", "")):
            words = np.broadcast_to(given["text" if "text" in given else "tip"], marks.size)
            data["text"] = words.astype(str).astype(object)
        values = np.broadcast_to(np.asarray(given.get("value", np.nan), float), marks.size)
        if np.isfinite(values).any():
            data["value"] = values
        told = [f"@{name}" for name in data if name in ("text", "value")]
        for name in ("size", "width"):
            if np.ndim(given.get(name, 0)):
                data[name], given[name] = np.broadcast_to(given[name], marks.size), hv.dim(name)
        colors, shaded = np.atleast_1d(given["color"]), self._is_shaded(marks, values)
        given["color"] = hv.dim("value") if shaded else _hex(int(colors[0]))
        if not shaded and (colors != colors[0]).any():
            data["color"] = np.array([*map(_hex, colors.tolist())], object)
            given["color"] = hv.dim("color")

        kind, bokeh, paper = STYLES[marks.kind](given, self.point)
        if marks.kind in ("boxes", "lines", "points"):
            bokeh |= {"hover_tooltips": told} if told else {"tools": ["hover"]}
        if shaded:
            self._shade(bokeh, paper)
        others = [*data][len(keys) :]
        if marks.kind == "lines":
            others = [keys.pop()]
        made = kind([data] if marks.kind == "areas" else data, keys, others, label=marks.label)
        made.opts(backend="bokeh", axiswise=True, show_legend=bool(marks.label), **bokeh)
        return made.opts(backend="matplotlib", axiswise=True, show_legend=in_legend, **paper)

    def _shade(self, bokeh: Options, paper: Options) -> None:
        """Colour by value, so that `cmap` restyles it. The first such element has the bar."""
        assert self.scene.scale
        label, ramp, low, high = self.scene.scale
        blank = {"NaN": self.scene.theme.paper}
        for options in bokeh, paper:
            options |= {"cmap": list(ramp), "clim": (low, high), "clipping_colors": blank}
        if not self.has_color_bar:
            self.has_color_bar = True
            bokeh |= {"colorbar": True, "clabel": label}
            bar = partial(finishing.color_bar, label, self.point)
            paper["hooks"] = [*paper.get("hooks", ()), bar]

    def frame(self) -> tuple[Options, Options]:
        """The options of the axes, for Bokeh and for matplotlib."""
        scene, point = self.scene, self.point
        both: Options = {"title": _literal(scene.title), "show_frame": False, "padding": 0}
        sizes = {"title": 15, "labels": 14, "ticks": 13, "legend": 13}
        bokeh: Options = {"width": scene.width, "height": scene.height, "active_tools": []}
        bokeh |= {"fontsize": {part: f"{size}px" for part, size in sizes.items()}}
        paper: Options = {"aspect": "auto", "fontsize": {p: s * point for p, s in sizes.items()}}
        for side, axis in zip("xy", self.axes, strict=True):
            both |= {f"log{side}": axis.log, f"invert_{side}axis": axis.flipped}
            if axis.hidden or not axis.label:
                both |= {f"{side}axis": None} if axis.hidden else {f"{side}label": ""}
            if axis.names:
                both |= self._named_ticks(side, axis)
            else:
                bokeh[f"{side}formatter"] = tick_formatter(axis)
                paper[f"{side}formatter"] = finishing.Numbers(bool(axis.whole), axis.unsigned)
        return both | bokeh, both | paper

    def _named_ticks(self, side: str, axis: Axis) -> Options:
        names = shortened([*axis.names], LONGEST_NAME)
        room = self.scene.width - 140 if side == "x" else self.scene.height - 70
        upright = side == "x" and len(names) * (13 * max(map(text_width, names)) + 8) > room
        every = 1 if side == "x" and not upright else int(np.ceil(12 * len(names) / room))
        return {f"{side}ticks": [*enumerate(names)][::every], f"{side}rotation": 90 * upright}


def _bar_carrier(scale: ColorScale) -> Marks:
    """A point that is nowhere, as HoloViews draws a colour bar only for an element's values."""
    value = np.array([scale.low])
    look = {"color": scale.colors(value), "size": 0, "marker": "circle", "alpha": 1.0}
    return Marks("points", 1, {"x": np.nan, "y": np.nan, "value": value, **look})


def overlay(scene: Scene, point: float = POINT) -> Any:
    """One element for each group of marks, in the order in which the page paints them."""
    translation = _Translation(scene, point)
    marks = scene.marks + guide_marks(scene, *translation.spans)
    labels = [*dict.fromkeys(item.label for item in marks if item.label)][:MAX_LEGEND]
    swatches = [
        min((m for m in marks if m.label == label), key=lambda m: SWATCH_ORDER.index(m.kind))
        for label in labels
    ]
    layers = [
        translation.element(item, any(item is swatch for swatch in swatches))
        for item in sorted(marks, key=lambda item: max([*KINDS].index(item.kind), 1))
    ]
    if scene.scale and not translation.has_color_bar:
        layers.append(translation.element(_bar_carrier(scene.scale), False))
    # An overlay inherits these from its first element, so they outlive `*` with other elements.
    bokeh, paper = translation.frame()
    inches = tuple(side * point / POINTS_PER_INCH for side in (scene.width, scene.height))
    layers[0].opts(backend="bokeh", **bokeh).opts(backend="matplotlib", fig_inches=inches, **paper)
    finish = partial(finishing.frame, labels=labels)
    whole = hv.Overlay(layers).opts(backend="matplotlib", fig_inches=inches, hooks=[finish])
    look = {"border_line_color": None, "location": "left", "margin": 0, "padding": 2}
    legend = {"legend_cols": columns_for(labels, scene), "legend_opts": look}
    return whole.opts(backend="bokeh", shared_axes=False, legend_position="top", **legend)
