"""What a chart draws: marks in data coordinates, with no reference to Bokeh."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evoloom.core.arrays import Floats, Ints
from evoloom.core.result import Result
from evoloom_app.charts.theme import DASHES, HATCHES, MARKERS, Theme, packed

Color = int | str | Ints | None  # a palette index, a role, or one packed colour a mark
Label = str | Callable[[Result], str]
Limits = tuple[float | None, float | None]

# The columns of each kind of mark that hold x and y, in painting order.
KINDS = {
    "areas": (("xs",), ("ys",)),
    "boxes": (("left", "right"), ("bottom", "top")),
    "segments": (("x0", "x1"), ("y0", "y1")),
    "lines": (("xs",), ("ys",)),
    "points": (("x",), ("y",)),
    "text": (("x",), ("y",)),
}


@dataclass
class Axis:
    """`limits` fix either end; `toggle` offers a switch between linear and log."""

    label: Label = ""
    log: bool = False
    toggle: bool = False
    limits: Limits = (None, None)
    hidden: bool = False
    names: dict[str, int] = field(default_factory=dict)  # positions, if the axis has names
    flipped: bool = False
    unsigned: bool = False  # below zero lies only room for names, so no number is written there
    tight: bool = False  # end exactly at the data
    whole: bool | None = None  # whether every value so far was an integer

    def place(self, values: Any) -> Floats:
        """Positions along the axis. Names are set out in the order in which they first come."""
        array = np.atleast_1d(values)
        if array.dtype.kind in "OUST":
            names = self.names
            array = np.array([names.setdefault(str(n), len(names)) for n in array.tolist()])
        self.whole = array.dtype.kind in "iub" and self.whole is not False
        return array.astype(float)


class Marks(NamedTuple):
    kind: str
    size: int
    columns: dict[str, Any]  # one value for all, or one a mark
    label: str = ""
    keys: Sequence[Any] | None = None

    def coincides(self, other: "Marks") -> bool:
        return other.kind == self.kind and all(
            np.array_equal(other.columns[name], self.columns[name], equal_nan=True)
            for names in KINDS[self.kind]
            for name in names
        )


class ColorScale(NamedTuple):
    label: str
    ramp: tuple[str, ...]
    low: float
    high: float

    def colors(self, values: Floats) -> Ints:
        share = np.clip(np.nan_to_num((values - self.low) / (self.high - self.low)), 0, 1)
        return packed(self.ramp)[np.rint(share * (len(self.ramp) - 1)).astype(int)]


class Scene:
    """Marks on two axes. `width` and `height` are the chart's size in pixels."""

    def __init__(self, theme: Theme, view: Mapping[str, Any], width: int, height: int) -> None:
        self.theme, self.view, self.width, self.height = theme, view, width, height
        self.title = ""
        self.zoom = 1.0  # screen pixels for each of its own: a projector enlarges all
        self.x, self.y = Axis(), Axis()
        self.marks: list[Marks] = []
        self.guides: list[Marks] = []  # lines that span the axes, whatever their limits
        self.scale: ColorScale | None = None
        self.series: dict[str, int] = {}
        self.needs: set[str] = set()  # the folded view settings that a page should bring out
        self.pages: list[Scene] = []  # the same in parts, if it is too long for one printed page

    def index(self, label: str) -> int:
        """The series number of a label, which picks its colour, dash and marker."""
        return self.series.setdefault(label, len(self.series)) if label else 0

    def rgba(self, color: Color, label: str = "") -> Any:
        if isinstance(color, np.ndarray):
            return color
        return self.theme.rgba(self.index(label) if color is None else color)

    def _pattern(self, patterns: tuple[str, ...], color: Color, label: str) -> str:
        number = self.index(label) if color is None else color
        if not isinstance(number, int):
            return patterns[0]
        # When the colours run out and start again, they come with other patterns.
        return patterns[(number + number // len(self.theme.series)) % len(patterns)]

    def _add(self, kind: str, label: str, keys: Any = None, **columns: Any) -> None:
        for axis, names in zip((self.x, self.y), KINDS[kind], strict=True):
            columns |= {name: axis.place(columns[name]) for name in names}
        if "xs" in columns:
            size = min(columns["xs"].size, 1)
            columns |= {"xs": [columns["xs"]], "ys": [columns["ys"]]}
        else:
            size = np.broadcast(*(columns[n] for names in KINDS[kind] for n in names)).size
        if size:
            self.marks.append(Marks(kind, size, columns, label, keys))

    def line(
        self,
        x: Any,
        y: Any,
        *,
        label: str = "",
        color: Color = None,
        width: float = 2.5,
        dash: str | None = None,
        alpha: float = 1.0,
    ) -> None:
        """One curve. A NaN lifts the pen."""
        dash = dash or self._pattern(DASHES, color, label)
        style = {"color": self.rgba(color, label), "width": width, "dash": dash, "alpha": alpha}
        self._add("lines", label, xs=x, ys=y, tip=label, **style)

    def area(
        self,
        x: Any,
        y: Any,
        *,
        label: str = "",
        color: Color = None,
        alpha: float = 0.2,
        hatched: bool = False,
    ) -> None:
        """One filled polygon."""
        hatch = self._pattern(HATCHES, color, label) if hatched else " "
        style = {"color": self.rgba(color, label), "alpha": alpha, "hatch": hatch}
        self._add("areas", label, xs=x, ys=y, **style)

    def boxes(
        self,
        left: Any,
        right: Any,
        bottom: Any,
        top: Any,
        *,
        label: str = "",
        color: Color = None,
        alpha: float = 1.0,
        hatched: bool = False,
        tip: Any = None,
        value: Any = np.nan,
        keys: Sequence[Any] | None = None,
    ) -> None:
        """Rectangles. Hovering shows `tip` and `value`; a click sends the box's key."""
        hatch = self._pattern(HATCHES, color, label) if hatched else " "
        style = {"color": self.rgba(color, label), "alpha": alpha, "hatch": hatch}
        edges = {"left": left, "right": right, "bottom": bottom, "top": top}
        tip = label if tip is None else tip
        self._add("boxes", label, keys, **edges, **style, tip=tip, value=value)

    def segments(
        self,
        x0: Any,
        y0: Any,
        x1: Any,
        y1: Any,
        *,
        label: str = "",
        color: Color = None,
        width: Any = 2.0,
        dash: str = "solid",
        alpha: float = 1.0,
        keys: Sequence[Any] | None = None,
    ) -> None:
        """Straight strokes."""
        style = {"color": self.rgba(color, label), "width": width, "dash": dash, "alpha": alpha}
        self._add("segments", label, keys, x0=x0, y0=y0, x1=x1, y1=y1, **style)

    def points(
        self,
        x: Any,
        y: Any,
        *,
        label: str = "",
        color: Color = None,
        size: Any = 8.0,
        marker: str | None = None,
        alpha: float = 0.9,
        tip: Any = None,
        value: Any = np.nan,
        keys: Sequence[Any] | None = None,
    ) -> None:
        """Markers, `size` pixels across."""
        marker = marker or self._pattern(MARKERS, color, label)
        style = {"color": self.rgba(color, label), "size": size, "marker": marker, "alpha": alpha}
        tip = label if tip is None else tip
        self._add("points", label, keys, x=x, y=y, **style, tip=tip, value=value)

    def text(
        self,
        x: Any,
        y: Any,
        text: Any,
        *,
        color: Color = "ink",
        size: float = 13,
        align: str = "center",
        baseline: str = "middle",
        dx: float = 0.0,
        dy: float = 0.0,
        style: str = "normal",
        angle: float = 0.0,
    ) -> None:
        """Labels, shifted right by `dx` and down by `dy` pixels, and turned by `angle` radians."""
        look = {"color": self.rgba(color), "font": f"{size:.0f}px", "style": style, "alpha": 1.0}
        place = {"align": align, "baseline": baseline, "dx": dx, "dy": dy, "angle": angle}
        self._add("text", "", x=x, y=y, text=text, **look, **place)

    def guide(
        self,
        x: float | None = None,
        y: float | None = None,
        *,
        label: str = "",
        color: Color = "muted",
        dash: str = "dashed",
    ) -> None:
        """A line across the chart at `x` or at `y`; with neither, the diagonal."""
        style = {"color": self.rgba(color, label), "width": 1.5, "dash": dash, "alpha": 1.0}
        self.guides.append(Marks("segments", 1, {"x": x, "y": y, **style}, label))

    def shades(
        self,
        values: Any,
        label: str = "",
        *,
        diverging: bool = False,
        limits: Limits = (None, None),
    ) -> Ints:
        """A colour for each value, with a colour bar if there is a `label`. NaN is left blank."""
        numbers = np.asarray(values, float)
        finite = numbers[np.isfinite(numbers)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        if diverging:
            low, high = -max(-low, high), max(-low, high)
        low, high = (
            (low if limits[0] is None else limits[0]),
            (high if limits[1] is None else limits[1]),
        )
        if not high - low > 1e-12 * abs(high):
            low, high = low - 0.5, low + 0.5
        scale = ColorScale(label, self.theme.ramp(diverging), float(low), float(high))
        self.scale, colors = scale if label else self.scale, scale.colors(numbers)
        return np.where(np.isnan(numbers), self.rgba("paper"), colors).astype(np.uint32)

    def readable_on(self, colors: Any) -> Ints:
        """Black or white, whichever reads better on each packed colour."""
        red, green, blue = (np.atleast_1d(colors).astype(np.int64) >> s & 255 for s in (24, 16, 8))
        light = 0.3 * red + 0.59 * green + 0.11 * blue > 140
        return np.where(light, 0x111111FF, 0xFFFFFFFF).astype(np.uint32)

    def underlay(self, pinned: "Scene") -> None:
        """Put a pinned run's marks, faded, under these."""
        faded = [
            marks._replace(
                columns=marks.columns | {"alpha": 0.35 * marks.columns["alpha"]},
                label="",
                keys=None,
            )
            for marks in pinned.marks
            if marks.kind != "text" and not any(map(marks.coincides, self.marks))
        ]
        if faded:
            named = next((m for m in faded if m.kind == "lines"), faded[0])
            self.marks[:0] = [m._replace(label="Pinned run") if m is named else m for m in faded]
