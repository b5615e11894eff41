"""The grid that holds the open tab's charts."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from bokeh.core.property.validation import validate
from bokeh.models import Column

from evoloom import InputError, Result
from evoloom_app.charts import Chart, Scene
from evoloom_app.charts.canvas import Canvas, structure
from evoloom_app.charts.edits import Edits
from evoloom_app.charts.plot import Click
from evoloom_app.charts.theme import Theme

TWO_ABREAST = 780  # pixels
GAP = 12
PRESENTED_HEIGHT = 380  # a presented chart is drawn about this high, and enlarged to fit
Slot = tuple[Chart, bool]  # a chart, and whether this is its pinned copy


class Board:
    """A figure is built when its tab is first opened, and only repainted after that."""

    def __init__(self, theme: Theme, on_click: Callable[[Click, Any], None]) -> None:
        self.width = 1000  # 0 while a browser has yet to say
        self.presented: tuple[int, int] | None = None  # the one chart to show, and its height
        self.charts: list[Chart] = []  # that have something to show; a pinned copy is one more
        self._theme, self._on_click = theme, on_click
        self._canvases: dict[Slot, Canvas] = {}
        self.shown: list[Canvas] = []
        self.current: list[Canvas] = []  # those of them that are not dimmed
        self._drawn: list[Callable[[Theme, int], Scene]] = []  # how each of those was drawn
        self.edits = Edits()
        grid: Any = {"display": "grid", "grid-template-columns": "repeat(2, minmax(0, 1fr))"}
        self.layout = Column(sizing_mode="stretch_width", styles=grid | {"gap": f"{GAP}px"})

    def paint(
        self,
        charts: Sequence[Chart],
        result: Result,
        pinned: Result | None,
        view: Mapping[str, Any],
        keep: bool,
    ) -> None:
        """With `keep`, a chart that has nothing to draw just now stays as it was, dimmed."""
        slots: list[Slot] = []
        for chart in charts:
            if chart.has_content(result, view) or (keep and (chart, False) in self._canvases):
                slots.append((chart, False))
                if pinned and not chart.overlays and chart.has_content(pinned, view):
                    slots.append((chart, True))
        self.charts = [chart for chart, _ in slots]
        self.shown, self.current, self._drawn = [], [], []
        zoom, height = 1.0, None
        if self.presented and slots:
            slots = [slots[self.presented[0] % len(slots)]]
            zoom = round(min(max(self.presented[1] / PRESENTED_HEIGHT, 1), 2.5), 1)
            height = round(self.presented[1] / zoom)
        with validate(False):
            for slot, full in zip(slots, self._full_rows(slots, result), strict=True):
                width = self.width if full else (self.width - GAP) // 2
                draw = partial(_scene, slot, result, pinned, view)
                scene = draw(self._theme, round(width / zoom), height)
                scene.zoom = zoom
                canvas = self._paint(slot, scene) if scene.marks else self._canvases.get(slot)
                if canvas and (scene.marks or keep):
                    column, opacity = "1 / -1" if full else "auto", "1" if scene.marks else "0.4"
                    canvas.style({"grid-column": column, "opacity": opacity})
                    self.shown.append(canvas)
                    if scene.marks:
                        self.current.append(canvas)
                        self._drawn.append(draw)
            figures = [canvas.figure for canvas in self.shown]
            if figures != list(self.layout.children):
                self.layout.children = figures

    def forget(self) -> None:
        """Leave nothing for `keep` to keep."""
        self._canvases.clear()

    def release(self) -> None:
        """Keep only the figures on screen, until the next painting."""
        self._canvases = {slot: c for slot, c in self._canvases.items() if c in self.shown}
        self._drawn = []

    @property
    def bytes_held(self) -> int:
        return sum(canvas.bytes_held for canvas in self._canvases.values())

    def _full_rows(self, slots: list[Slot], result: Result) -> list[bool]:
        """Which charts get a whole row: the wide ones, and any that is left without a partner."""
        full = [chart.is_wide(result) or self.width < TWO_ABREAST for chart, _ in slots]
        place = 0
        while place < len(full):
            full[place] = full[place] or place + 1 == len(full) or full[place + 1]
            place += 1 if full[place] else 2
        return full

    def redrawn(self, chart: int, theme: Theme, width: int) -> Scene:
        """One of the current charts, in other colours and at another width."""
        if not 0 <= chart < len(self._drawn):
            raise InputError("That chart is no longer shown.")
        return self._drawn[chart](theme, width)

    def _paint(self, slot: Slot, scene: Scene) -> Canvas:
        chart, is_copy = slot
        canvas = self._canvases.get(slot)
        if canvas is None or canvas.structure != structure(scene):
            clicked = partial(self._on_click, chart.click) if chart.click and not is_copy else None
            canvas = self._canvases[slot] = Canvas(scene, self.edits, clicked)
        canvas.paint(scene)
        return canvas


def _scene(
    slot: Slot,
    result: Result,
    pinned: Result | None,
    view: Mapping[str, Any],
    theme: Theme,
    width: int,
    height: int | None = None,
) -> Scene:
    chart, is_copy = slot
    draw = partial(chart.scene, theme=theme, view=view, width=width, height=height)
    scene = draw(pinned if pinned and is_copy else result)
    if is_copy:
        scene.title = f"Pinned: {scene.title}"
    elif pinned and chart.overlays and scene.marks:
        scene.underlay(draw(pinned, beside=scene))
    return scene
