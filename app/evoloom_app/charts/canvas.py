"""A Bokeh figure that is built once; painting a scene sends only what changed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh import models
from bokeh.core.property.vectorization import Field, Value

from evoloom_app.charts.edits import Edits
from evoloom_app.charts.geometry import Span, guide_marks, key_at, spans
from evoloom_app.charts.lettering import legend_columns, shortened, text_width
from evoloom_app.charts.scene import KINDS, Axis, Marks, Scene
from evoloom_app.charts.theme import FONT, Theme

bk: Any = models  # Bokeh's constructors are loosely typed

_STROKE = {"line_color": "color", "line_alpha": "alpha", "line_width": "width", "line_dash": "dash"}
_FILL = {"fill_color": "color", "fill_alpha": "alpha"}
_EDGE = {"line_color": "color", "line_alpha": "alpha"}
_TEXT = {
    "text": "text",
    "text_color": "color",
    "text_font_size": "font",
    "text_font_style": "style",
    "angle": "angle",
    "text_align": "align",
    "text_baseline": "baseline",
    "x_offset": "dx",
    "y_offset": "dy",
}
# For each kind of mark: its glyph, and the column behind each visual property.
_GLYPHS: dict[str, tuple[Any, dict[str, str]]] = {
    "areas": (bk.Patches, _FILL | {"hatch_pattern": "hatch"}),
    "boxes": (
        bk.Quad,
        _FILL | _EDGE | {"hatch_pattern": "hatch"},
    ),
    "segments": (bk.Segment, _STROKE),
    "lines": (bk.MultiLine, _STROKE),
    "points": (bk.Scatter, _FILL | _EDGE | {"size": "size", "marker": "marker"}),
    "text": (bk.Text, _TEXT),
}
_WORDS = {"tip", "text", "dash", "marker", "hatch", "font", "style", "align", "baseline"}
_PIXELS = {"width", "size", "dx", "dy"}
_DASHES = {"dashed": "8 7", "dotted": "1 6", "dashdot": "10 6 1 6", "dotdash": "14 6"}
MAX_LEGEND = 16
SWATCH_ORDER = ("lines", "points", "boxes", "segments", "areas")  # a series shows as its first

_TICK_CODE = """
if (names.length) return names[tick] ?? ""
if (unsigned && tick < -1e-12) return ""
const size = Math.abs(tick), gap = ticks.length > 1 ? Math.abs(ticks[1] - ticks[0]) : size
if (!log && size < gap * 1e-6) return "0"
const plain = log ? ticks.every((t) => t >= 1e-3 && t < 1e6) : size >= 1e-4 && size < 1e7
const text = plain ? (+tick.toPrecision(10)).toLocaleString("en", {maximumFractionDigits: 10})
  : (+tick.toPrecision(6)).toExponential().replace(/e\\+?(.*)/, (_, power) => "×10" +
      [...power].map((c) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[c] ?? "⁻").join("")).replace(/^1×/, "")
return text.replace("-", "−")
"""
_LOG_TICKS = """
const [low, high] = [cb_data.start, cb_data.end].sort((a, b) => a - b)
const decades = Math.log10(high / low), ticks = []
if (!Number.isFinite(decades)) return ticks
const leads = decades > 2.5 ? [1] : decades > 0.9 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 6, 8]
const stride = Math.ceil(decades / 8) || 1
const first = stride * Math.floor(Math.log10(low) / stride)
for (let power = first; 10 ** power <= high * 1.0001; power += stride)
  ticks.push(...leads.map((lead) => Number(`${lead}e${power}`)))
return ticks.filter((tick) => tick >= low * 0.9999 && tick <= high * 1.0001)
"""
# A mark shows its value if it has one, its position if that is NaN, and nothing if infinite.
_HOVER_CODE = """
const short = (number) => String(+number.toPrecision(4))
if (Number.isFinite(value)) return short(value)
if (value == Infinity || !placed) return ""
return `(${short(special_vars.snap_x)}, ${short(special_vars.snap_y)})`
"""


def structure(scene: Scene) -> tuple[Any, ...]:
    """What a figure cannot change once it is built."""
    axes = [(axis.log, axis.hidden, bool(axis.names)) for axis in (scene.x, scene.y)]
    return *axes, scene.scale is None, scene.zoom


def _column(name: str, group: list[Marks], floors: dict[str, float], zoom: float) -> Any:
    if name in ("xs", "ys"):
        return [marks.columns[name][0] for marks in group]
    if name in _WORDS:
        words: list[str] = []
        for marks in group:
            given = marks.columns[name]
            given = _DASHES.get(given, given) if name == "dash" else given
            given = f"{zoom * float(given[:-2]):.0f}px" if name == "font" else given
            words += [given] * marks.size if isinstance(given, str) else map(str, given)
        return words
    column = np.empty(sum(marks.size for marks in group), np.uint32 if name == "color" else float)
    start = 0
    for marks in group:
        column[start : start + marks.size] = marks.columns.get(name, np.nan)
        start += marks.size
    if name in _PIXELS:
        column *= zoom
    return np.maximum(column, floors[name]) if name in floors else column


def _bytes_in(column: Any) -> int:
    if isinstance(column, np.ndarray):
        return column.nbytes
    is_ragged = column and isinstance(column[0], np.ndarray)
    return sum(100 + part.nbytes for part in column) if is_ragged else 40 * len(column)


def font(prefix: str, size: float, color: str, style: str = "normal") -> dict[str, str]:
    names = ("font", "font_size", "color", "font_style")
    return {
        f"{prefix}text_{n}": v
        for n, v in zip(names, (FONT, f"{size:.0f}px", color, style), strict=True)
    }


class Canvas:
    def __init__(
        self, scene: Scene, edits: Edits, on_click: Callable[[Any], None] | None = None
    ) -> None:
        self.scene, self.structure, self.on_click = scene, structure(scene), on_click
        self._renderers: dict[str, Any] = {}
        self._entries: dict[tuple[int, str], Any] = {}
        self._order = dict.fromkeys(KINDS)
        self._set, self._set_columns = edits.set, edits.set_columns
        theme, zoom = scene.theme, scene.zoom
        self._hover = _hover_tool(placed=not (scene.x.hidden or scene.x.names or scene.y.names))
        self._legend = bk.Legend(
            location="left",
            orientation="horizontal",
            border_line_color=None,
            background_fill_color=None,
            margin=0,
            padding=2,
            spacing=2,
            glyph_height=15,
            label_height=15,
            glyph_width=round(26 * zoom),
            **font("label_", 13 * zoom, theme.ink),
        )
        tools = [bk.WheelZoomTool(), bk.PanTool(), bk.ResetTool(), self._hover]
        self.figure = bk.Plot(
            title=bk.Title(**font("", 15 * zoom, theme.ink, "bold")),
            x_range=bk.Range1d(syncable=False),
            y_range=bk.Range1d(syncable=False),
            x_scale=bk.LogScale() if scene.x.log else bk.LinearScale(),
            y_scale=bk.LogScale() if scene.y.log else bk.LinearScale(),
            toolbar=bk.Toolbar(
                tools=tools, logo=None, autohide=True, active_drag=None, active_scroll=None
            ),
            toolbar_location="right",
            toolbar_inner=True,
            above=[self._legend],
            sizing_mode="stretch_width",
            min_width=0,
            frame_align=False,
            min_border_right=18,
            background_fill_color=theme.paper,
            border_fill_color=theme.paper,
            outline_line_color=None,
        )
        self._axes = [
            self._add_axis(axis, side, theme) for side, axis in enumerate((scene.x, scene.y))
        ]
        self._color_bar: Any = self._add_color_bar(theme) if scene.scale else None
        if on_click:
            self.figure.on_event("tap", lambda event: self._tapped(event, on_click))

    def _add_axis(self, axis: Axis, side: int, theme: Theme) -> Any:
        if axis.hidden:
            return None
        if axis.names:
            ticker = bk.FixedTicker()
        elif axis.log:
            ticker = bk.CustomJSTicker(major_code=_LOG_TICKS)
        else:
            ticker = bk.BasicTicker(num_minor_ticks=0)
        guide = (bk.LogAxis if axis.log else bk.LinearAxis)(
            ticker=ticker,
            formatter=tick_formatter(axis),
            major_label_policy=bk.NoOverlap(min_distance=1 if axis.names else 6),
            axis_line_color=theme.muted,
            major_tick_line_color=theme.muted,
            major_tick_in=0,
            minor_tick_line_color=None,
            **font("axis_label_", 14 * self.scene.zoom, theme.ink),
            **font("major_label_", 13 * self.scene.zoom, theme.ink),
        )
        self.figure.add_layout(guide, "left" if side else "below")
        if not axis.names:
            self.figure.add_layout(bk.Grid(dimension=side, axis=guide, grid_line_color=theme.grid))
        return guide

    def _add_color_bar(self, theme: Theme) -> Any:
        bar = bk.ColorBar(
            color_mapper=bk.LinearColorMapper(palette=[theme.ink]),
            formatter=tick_formatter(Axis()),
            width=12,
            padding=6,
            title_standoff=6,
            background_fill_color=None,
            major_tick_line_color=None,
            **font("title_", 13 * self.scene.zoom, theme.ink),
            **font("major_label_", 12 * self.scene.zoom, theme.ink),
        )
        self.figure.add_layout(bar, "right")
        return bar

    def _tapped(self, event: Any, on_click: Callable[[Any], None]) -> None:
        scale = [
            pixels / abs(math.log10(end / start) if axis.log else end - start)
            for axis, (start, end), pixels in zip(
                (self.scene.x, self.scene.y),
                spans(self.scene),
                (self.scene.width - 60, self.scene.height - 90),
                strict=True,
            )
        ]
        key = key_at(self.scene, event.x, event.y, (scale[0], scale[1]))
        if key is not None:
            on_click(key)

    @property
    def bytes_held(self) -> int:
        """Roughly: Bokeh's models, and each value once in the scene and once in its columns."""
        sources = (renderer.data_source.data for renderer in self._renderers.values())
        return 150_000 + 2 * sum(_bytes_in(column) for data in sources for column in data.values())

    def style(self, styles: dict[str, str]) -> None:
        """Set the CSS of the figure's box."""
        # Chromium can leave a stray column of pixels at the edge of a resized canvas.
        self._set(self.figure, styles=styles | {"clip-path": "inset(0 0 0 2px)"})

    def paint(self, scene: Scene) -> None:
        self.scene = scene
        x, y = spans(scene)
        self._set(self.figure, height=round(scene.height * scene.zoom))
        self._set(self.figure.title, text=scene.title)
        beside_bar = scene.width - 70 * bool(scene.scale)
        self._paint_axis(scene.x, x, self.figure.x_range, self._axes[0], beside_bar)
        self._paint_axis(scene.y, y, self.figure.y_range, self._axes[1], 0)
        if scene.scale:
            label, ramp, low, high = scene.scale
            self._set(self._color_bar, title=label)
            self._set(self._color_bar.color_mapper, palette=list(ramp), low=low, high=high)
        # On a log axis, bars that start at zero start at its end instead.
        floors = {
            name: min(span) / 2
            for axis, span, names in zip((scene.x, scene.y), (x, y), KINDS["boxes"], strict=True)
            for name in names
            if axis.log
        }
        marks = scene.marks + guide_marks(scene, x, y)
        for kind in KINDS:
            self._paint_kind(kind, [m for m in marks if m.kind == kind], floors)
        # Filled shapes keep the order of their layers; strokes and labels always lie above them.
        filled = [m.kind for m in marks if m.kind in ("areas", "boxes")]
        self._order = dict.fromkeys([*filled, *KINDS]) if len(set(filled)) > 1 else self._order
        self._set(
            self.figure, renderers=[self._renderers[k] for k in self._order if k in self._renderers]
        )
        self._paint_legend(marks)

    def _paint_axis(self, axis: Axis, span: Span, range_: Any, guide: Any, width: int) -> None:
        self._set(range_, start=span[0], end=span[1], reset_start=span[0], reset_end=span[1])
        if guide is None:
            return
        self._set(guide, axis_label=axis.label or None)
        if axis.names:
            names = shortened([*axis.names], 28)
            self._set(guide.ticker, ticks=list(range(0, len(names), 1 + len(names) // 200)))
            self._set(guide.formatter, args={"names": names, "log": False})
            crowded = 0 < width - 140 < 8 * len(names) * max(map(len, names))
            self._set(guide, major_label_orientation=math.pi / 2 if crowded else "horizontal")
        elif not axis.log:
            self._set(guide.ticker, min_interval=1 if axis.whole else 0)

    def _paint_kind(self, kind: str, group: list[Marks], floors: dict[str, float]) -> None:
        if not group and kind not in self._renderers:
            return
        hovers = kind in ("boxes", "lines", "points")
        places = [name for names in KINDS[kind] for name in names]
        glyph, visuals = _GLYPHS[kind]
        names = {*places, *visuals.values(), *(("tip", "value") if hovers else ())}
        data = {name: _column(name, group, floors, self.scene.zoom) for name in names}
        if kind in self._renderers:
            return self._set_columns(self._renderers[kind].data_source, data)
        fields = {prop: Field(name) for prop, name in (visuals | {p: p for p in places}).items()}
        self._renderers[kind] = bk.GlyphRenderer(
            data_source=bk.ColumnDataSource(data),
            glyph=glyph(**fields, **_fixed_style(kind, self.scene.theme)),
            selection_glyph=None,
            nonselection_glyph=None,
            muted_glyph=None,
        )
        if hovers:
            self._hover.renderers = [*self._hover.renderers, self._renderers[kind]]

    def _paint_legend(self, marks: list[Marks]) -> None:
        entries: dict[str, dict[str, int]] = {}
        rows = dict.fromkeys(KINDS, 0)
        for item in marks:
            if item.label:
                entries.setdefault(item.label, {}).setdefault(item.kind, rows[item.kind])
            rows[item.kind] += item.size
        labels = list(entries)[:MAX_LEGEND]
        # Entries are hidden rather than removed: any new reference makes Bokeh walk the document.
        shown: dict[tuple[int, str], dict[str, Any]] = {}
        for place, label in enumerate(labels):
            kinds = entries[label]
            kind = next(k for k in SWATCH_ORDER if k in kinds)
            if (place, kind) not in self._entries:
                self._entries[place, kind] = bk.LegendItem(renderers=[self._renderers[kind]])
            shown[place, kind] = {"label": Value(label + "\u2003"), "index": kinds[kind]}
        for slot, entry in self._entries.items():
            self._set(entry, visible=slot in shown, **shown.get(slot, {}))
        self._set(self._legend, items=[self._entries[slot] for slot in sorted(self._entries)])
        if labels:
            self._set(self._legend, ncols=columns_for(labels, self.scene))


def columns_for(labels: list[str], scene: Scene) -> int:
    """Of a Bokeh legend, which starts to the right of any names on the vertical axis."""
    names = 13 * max(map(text_width, shortened([*scene.y.names], 28)), default=0)
    room = scene.width - max(90, 30 + names)
    return legend_columns([46 + 13 * text_width(label) for label in labels], room)


def tick_formatter(axis: Axis) -> Any:
    args = {"names": [], "log": axis.log, "unsigned": axis.unsigned}
    return bk.CustomJSTickFormatter(code=_TICK_CODE, args=args)


def _fixed_style(kind: str, theme: Theme) -> dict[str, Any]:
    hatch = {"hatch_color": theme.paper, "hatch_alpha": 0.35, "hatch_scale": 14}
    styles: dict[str, dict[str, Any]] = {
        "areas": {"line_color": None, **hatch},
        "boxes": {"line_width": 0.5, **hatch},
        "segments": {"line_cap": "round"},
        "lines": {"line_join": "round", "line_cap": "round"},
        "points": {"line_width": 1},
        "text": {"text_font": Value(FONT)},
    }
    return styles[kind]


def _hover_tool(placed: bool) -> Any:
    return bk.HoverTool(
        renderers=[],
        tooltips="<b>@tip</b> @value{custom}",
        formatters={"@value": bk.CustomJSHover(code=_HOVER_CODE, args={"placed": placed})},
        line_policy="nearest",
        visible=False,
    )
