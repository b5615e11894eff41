"""One tree's branches, names and support, within a window of its rows."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.trees import Tree
from evoloom_app.charts.layers import groups
from evoloom_app.charts.lettering import Box, Room, text_width
from evoloom_app.charts.scene import Scene
from evoloom_app.charts.tree_layout import TreeLayout

SMALLEST_FONT = 9
MARGIN = 12  # pixels above the first row and below the last that a label may use
# Where a label may move to if a line is to lead back to its node: pixels rootwards, and down.
_ASIDE = [(back, down) for back in (9, 18, 30, 46) for down in (-8, 8, 0, -15, 15)]


@dataclass
class _Clades:
    """The tips below each of `nodes`, listed only for the one that is clicked."""

    tree: Tree
    nodes: Ints

    def __getitem__(self, place: int) -> tuple[str, ...]:
        return self.tree.clade(self.nodes[place])


@dataclass(frozen=True)
class Window:
    first: int
    rows: int
    pitch: float  # pixels from row to row

    @property
    def height(self) -> float:
        return self.rows * self.pitch + 2 * MARGIN

    def holds(self, y: Floats) -> Bools:
        return (y >= self.first - 0.5) & (y <= self.first + self.rows - 0.5)

    def clip(self, y: Floats) -> Floats:
        return np.clip(y, self.first - 0.5, self.first + self.rows - 0.5)

    def pixels(self, y: Floats) -> Floats:
        return MARGIN + (self.clip(y) - self.first + 0.5) * self.pitch


@dataclass
class TreeDrawing:
    """x is in pixels from `origin`, so that labels get the room that they need at any width."""

    scene: Scene
    layout: TreeLayout
    window: Window
    origin: float
    per_unit: float  # pixels for a branch length of 1; negative if the tree faces left
    font: float

    def __post_init__(self) -> None:
        self.x, self.y = self.origin + self.per_unit * self.layout.depth, self.layout.rows
        self.sign = math.copysign(1, self.per_unit)
        self.seen = self.window.holds(self.y)
        self._boxes: list[tuple[Any, ...]] = []  # what labels must avoid: x0, y0, x1, y1, radius

    def branches(self, marked: Bools | None, clicks: bool) -> None:
        scene, layout, tree, x, y = self.scene, self.layout, self.layout.tree, self.x, self.y
        above, clipped = tree.parent[:-1], self.window.clip(y)
        width = 2.0 if self.window.pitch >= 12 and not scene.theme.printed else 1.2
        width = width if self.window.pitch > 4 else 0.6

        def draw(nodes: Ints, **style: Any) -> None:
            nodes = nodes[(nodes < tree.root) & self.seen[nodes]]
            keys: Any = _Clades(tree, nodes) if clicks else None
            scene.segments(x[above[nodes]], y[nodes], x[nodes], y[nodes], keys=keys, **style)

        upright = np.abs(clipped[:-1] - clipped[above]) > 0
        for clade in (-1, *layout.colored):
            name = layout.colored.get(clade, "")
            style: dict[str, Any] = {"color": scene.index(name) if name else "ink", "width": width}
            own = np.flatnonzero(upright & (layout.clade[above] == clade))
            scene.segments(x[above[own]], clipped[above[own]], x[above[own]], clipped[own], **style)
            draw(np.flatnonzero(layout.clade == clade), label=name, **style)
        own, level = np.flatnonzero(upright), np.flatnonzero(self.seen[:-1])
        self._boxes.append((x[above[own]], y[above[own]], x[above[own]], y[own], 0))
        self._boxes.append((x[above[level]], y[level], x[level], y[level], 0))
        for name, rows in groups(layout.table.get("branch", np.empty(0))):
            if name:
                draw(layout.table["node"][rows], label=name, width=width + 3)
        if marked is not None and (nodes := np.flatnonzero((marked & self.seen)[:-1])).size:
            draw(nodes, color="alert", width=width + 2)
            # Towards the parent, as the support is written at the other end.
            middle, label = (
                0.3 * x[nodes] + 0.7 * x[above[nodes]],
                "Split that the other tree lacks",
            )
            scene.points(middle, y[nodes], color="alert", marker="diamond", size=11, label=label)
            self._boxes.append((middle, y[nodes], middle, y[nodes], 3))
        for node in layout.collapsed:
            if self.seen[node] and node >= tree.n_tips:
                far, row = self.origin + self.per_unit * layout.farthest[int(y[node])], y[node]
                corners = [x[node], far, far], [row, row - 0.45, row + 0.45]
                scene.area(*corners, color=self._colors(np.array([node]))[0], alpha=0.45)
                self._boxes.append((x[[node]], y[[node]] - 0.45, far, y[[node]] + 0.45, 0))

    def _colors(self, nodes: Ints) -> list[int | str]:
        names = (self.layout.colored.get(clade) for clade in self.layout.clade[nodes].tolist())
        return [self.scene.index(name) if name else "ink" for name in names]

    def markers(self, colors: Ints | None) -> None:
        """`colors` are those of the table's `value`."""
        table, x, y = self.layout.table, self.x, self.y
        nodes, size = table.get("node", np.empty(0, int)), min(14, max(self.window.pitch - 1, 4))
        seen = self.seen[nodes]
        if colors is not None:
            own, tip = nodes[seen], table["label"][seen] if "label" in table else ""
            told: dict[str, Any] = {"tip": tip, "value": table["value"][seen]}
            self.scene.points(x[own], y[own], color=colors[seen], size=size, alpha=1, **told)
            self._boxes.append((x[own], y[own], x[own], y[own], size / 2 - 1))
        for name, rows in groups(table.get("group", np.empty(0))):
            if name:
                own = nodes[rows][seen[rows]]
                look: dict[str, Any] = {"size": min(size, 12), "alpha": 1}
                self.scene.points(x[own], y[own], label=name, value=np.inf, **look)
                self._boxes.append((x[own], y[own], x[own], y[own], size / 2 - 2))

    def names(self, names: list[str], italic: bool) -> None:
        """Where rows are too close for every name, the found ones and a sample are written."""
        scene, layout, window = self.scene, self.layout, self.window
        rows = np.arange(window.first, min(window.first + window.rows, len(names)))
        ends, x = layout.ends[rows], self.origin + self.per_unit * layout.farthest[rows]
        if not scene.theme.printed:
            whole = [layout.names[row] for row in rows]
            scene.points(self.x[ends], rows, size=2, alpha=0, tip=whole, value=np.inf)
        found, free = np.isin(rows, layout.found), np.ones(rows.size, bool)
        written, apart = np.zeros(rows.size, bool), math.ceil(self.font / window.pitch - 0.05)
        for place in np.argsort(~found, kind="stable").tolist():
            written[place] = free[place]
            if written[place]:
                free[max(place - apart + 1, 0) : place + apart] = False
        if apart > 1:  # a name spans several rows, so it stands clear of them all
            x = np.full(rows.size, self.origin + self.per_unit * layout.farthest.max())
        colors = np.array([*map(scene.rgba, self._colors(ends))], np.uint32)
        colors[found] = scene.rgba("alert")
        shift = self.sign * (10 if layout.table else 5)
        look: dict[str, Any] = {"align": "left" if self.sign > 0 else "right", "size": self.font}
        slanted = (ends < layout.tree.n_tips) & italic
        for style, own in (("italic", written & slanted), ("normal", written & ~slanted)):
            text = [names[row] for row in rows[own]]
            scene.text(x[own], rows[own], text, color=colors[own], dx=shift, style=style, **look)
        far = x + shift + self.sign * self.font * np.array([text_width(names[r]) for r in rows])
        half = 0.42 * self.font / window.pitch
        self._boxes.append((x + shift, rows - half, far, rows + half, 0))
        self.scene.boxes(
            *(edge[found] for edge in (x, far + 2 * self.sign, rows - 0.5, rows + 0.5)),
            color="alert",
            alpha=0.12,
            value=np.inf,
        )

    def notes(self, width: float) -> int:
        """Write the support or label of inner nodes, the largest clades first, clear of all else.

        Returns how many had no room.
        """
        scene, notes, window = self.scene, self.layout.notes, self.window
        seen, sizes = filter(self.seen.__getitem__, notes), self.layout.tree.sizes()
        nodes = sorted(seen, key=sizes.item, reverse=True)
        if not nodes or window.pitch < SMALLEST_FONT:
            return len(nodes)
        font, down = max(self.font - 2, SMALLEST_FONT), window.pixels(self.y)
        room, written = self._room(width), Room(width, window.height)
        placed: dict[int, tuple[float, float, bool]] = {}  # the near edge's offset, and if led to
        for led, node in product((False, True), nodes):
            x, y, wide = float(self.x[node]), float(down[node]), font * text_width(notes[node])
            for dx, dy in () if node in placed else self._offsets(0.36 * font, led):
                left, right = sorted((x + dx, x + dx + math.copysign(wide, dx)))
                box = left, y + dy - 0.36 * font, right, y + dy + 0.36 * font
                if not room.is_free(box):
                    continue
                line = [(x + dx * k / 10, y + dy * k / 10) * 2 for k in range(1, 10 * led)]
                if all(map(written.is_free, line)):
                    for part in (left - 2, box[1] - 1, right + 2, box[3] + 1), *line:
                        room.take(part)
                    written.take(box)
                    placed[node] = dx, dy, led
                    break
        own, (dx, dy, leads) = np.array([*placed], int), np.reshape([*placed.values()], (-1, 3)).T
        ends = self.x[own] + dx, self.y[own] + dy / window.pitch
        color: int | str = "muted" if self.layout.colored else 0  # or it would seem a clade's
        for align, side in (("left", dx > 0), ("right", dx < 0)):
            text = [notes[node] for node in own[side]]
            scene.text(ends[0][side], ends[1][side], text, color=color, size=font, align=align)
        lines = (edge[leads > 0] for edge in (self.x[own], self.y[own], *ends))
        scene.segments(*lines, color=color, width=0.7, alpha=0.7)
        if not scene.theme.printed and "value" not in self.layout.table:
            tips = [notes[node] for node in nodes]
            scene.points(self.x[nodes], self.y[nodes], color="ink", size=2, tip=tips, value=np.inf)
        return len(nodes) - len(placed)

    def _offsets(self, up: float, led: bool) -> list[tuple[float, float]]:
        """Places for a label's near edge, best first. If it is `led`, a line will lead to it."""
        if led:
            return [(-self.sign * back, down) for back, down in _ASIDE]
        gaps = (3, 9) if self.layout.table else (3,)  # the second clears a marker
        beyond = [(self.sign * gap, 0.0) for gap in gaps]
        along = [(-self.sign * gap, side * (up + 3)) for gap in gaps for side in (-1, 1)]
        # Support belongs to the branch, and any other label to the node.
        return beyond + along if "label" in self.layout.table else along + beyond

    def _room(self, width: float) -> Room:
        window = self.window
        room = Room(width, window.height)
        for x0, y0, x1, y1, radius in self._boxes:
            y0, y1 = window.pixels(y0), window.pixels(y1)
            low = np.minimum(x0, x1) - radius, np.minimum(y0, y1) - radius
            high = np.maximum(x0, x1) + radius, np.maximum(y0, y1) + radius
            boxes: list[Box] = np.column_stack([*low, *high]).tolist()
            for box in boxes:
                room.take(box)
        return room

    def overview(self, width: float) -> None:
        """The whole tree in miniature, with the window and the found tips marked on it."""
        layout, window, above = self.layout, self.window, self.layout.tree.parent[:-1]
        squeeze = window.rows / layout.ends.size
        x = 4 + (width - 20) * layout.depth / (layout.depth.max() or 1)
        y = window.first - 0.5 + (layout.rows + 0.5) * squeeze
        gap = np.full(above.size, np.nan)
        elbows = np.c_[x[above], x[above], x[:-1], gap], np.c_[y[above], y[:-1], y[:-1], gap]
        self.scene.line(*(path.ravel() for path in elbows), color="muted", width=0.5)
        top = window.first - 0.5 + window.first * squeeze
        shown = top, top + min(window.rows, layout.ends.size - window.first) * squeeze
        self.scene.boxes(1, width - 12, *shown, color=0, alpha=0.2, tip="In view", value=np.inf)
        found = window.first - 0.5 + (layout.found + 0.5) * squeeze
        self.scene.segments(width - 16, found, width - 8, found, color="alert")
