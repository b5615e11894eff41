"""One tree, or two that face each other with the splits that they do not share marked."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from evoloom.core.arrays import Bools, Floats, Ints
from evoloom.core.result import Columns, Result
from evoloom.trees import Tree, absent_from
from evoloom_app.charts.layers import groups
from evoloom_app.charts.plot import Chart, Layer, text_of
from evoloom_app.charts.scene import Label, Scene

MAX_HEIGHT = 1600
LETTER_WIDTH = 0.6  # of the font size


def tree_rows(tree: Tree, order: dict[str, float] | None = None) -> Floats:
    """Each node's row, tips at 0, 1, 2, … Clades turn to follow `order` where it is given."""
    rank = [(order or {}).get(name, tip) for tip, name in enumerate(tree.tip_names)]
    rank += [0.0] * (tree.n_nodes - tree.n_tips)
    sizes = tree.sizes().tolist()
    for node, above in enumerate(tree.parent[:-1].tolist()):
        rank[above] += rank[node] * sizes[node] / sizes[above]
    rows, stack, row = [0.0] * tree.n_nodes, [tree.root], 0
    while stack:
        node = stack.pop()
        if node < tree.n_tips:
            rows[node], row = row, row + 1
        stack += sorted(tree.children[node], key=rank.__getitem__, reverse=True)
    for node in range(tree.n_tips, tree.n_nodes):
        below = [rows[child] for child in tree.children[node]]
        rows[node] = (min(below) + max(below)) / 2
    return np.array(rows, float)


@dataclass
class _Clades:
    """The tips below each of `nodes`, listed only for the one that is clicked."""

    tree: Tree
    nodes: Ints

    def __getitem__(self, place: int) -> tuple[str, ...]:
        return self.tree.clade(self.nodes[place])


@dataclass(eq=False)
class TreeChart(Chart):
    """`facing` is drawn on the left. A click on a branch sends the names of the tips below it."""

    tree: str
    _: KW_ONLY
    facing: str = ""
    headings: tuple[Label, Label] = ("True tree", "Estimate")
    compare: bool = True  # mark the splits that only one of two trees has
    rooted: bool = False  # compare clades, not splits
    nodes: str = ""  # a table with `node` and any of `label`, `value`, `group`, `branch`
    label: Label = ""  # of the colour bar for `value`
    unit: Label = ""  # of the scale bar
    diverging: bool = False
    height: int = 420

    def has_content(self, result: Result, view: Mapping[str, Any]) -> bool:
        return self.tree in result.trees

    def layers_for(self, result: Result) -> Iterator[Layer]:
        yield self._draw

    def _draw(self, scene: Scene, result: Result) -> None:
        trees = [result.trees[self.tree]]
        if self.facing in result.trees:
            trees.insert(0, result.trees[self.facing])
        paired = len(trees) == 2
        rows = [tree_rows(trees[0])]
        if paired:
            rows.append(tree_rows(trees[1], dict(zip(trees[0].tip_names, rows[0], strict=False))))
        tips = max(tree.n_tips for tree in trees)
        if tips <= 150:
            scene.height = max(self.height, min(MAX_HEIGHT, 100 + 130 * math.ceil(tips / 10)))
        row_pixels = (scene.height - 110) / tips
        font = min(14.0 if scene.width > 400 else 11.0, row_pixels * 0.95)
        table = result.columns.get(self.nodes, {})
        extra = max((len(str(label)) + 3 for label in table.get("label", [])), default=0)
        longest = max(len(name) for tree in trees for name in tree.tip_names) + extra
        width = scene.width - 50 - 80 * ("value" in table)
        room = min(longest * font * LETTER_WIDTH + 14, 0.45 * width / len(trees)) * (font >= 7)

        # x is in pixels, so that labels get the room that they need at any width.
        depths = [tree.depths() - tree.depths().min() for tree in trees]
        gap = 0.08 * width * paired
        reach = width - gap - len(trees) * (room + 8)
        per_unit = reach / (sum(depth.max() for depth in depths) or 1)
        xs = [8 + depth * per_unit for depth in depths]
        if paired:
            xs[1] = width - xs[1]
        scene.x.limits, scene.y.flipped = (0, width), True
        scene.y.limits = (-0.5 - (26 if paired else 10) / row_pixels, tips - 0.5 + 34 / row_pixels)

        for side, tree in enumerate(trees):
            own = table if side == len(trees) - 1 else {}
            marked = (
                absent_from(tree, trees[1 - side], self.rooted) if paired and self.compare else None
            )
            self._branches(scene, tree, xs[side], rows[side], marked, own)
            self._nodes(scene, result, xs[side], rows[side], own)
            if font >= 7:
                letters = int((room - 8) / (font * LETTER_WIDTH))
                _labels(scene, tree, xs[side], rows[side], own, font, letters, mirrored=side == 1)
        if paired:
            _connect(scene, trees, rows, xs[0].max() + room, xs[1].min() - room)
            for heading, x, align in zip(
                self.headings, (8, width - 8), ("left", "right"), strict=True
            ):
                at = -0.5 - 14 / row_pixels
                scene.text(x, at, text_of(heading, result), align=align, size=14, color="muted")
        if all(tree.has_lengths for tree in trees) and depths[-1].max() > 0:
            length = float(f"{reach / per_unit / 6:.1g}")
            end, at = 8 + length * per_unit, tips - 0.5 + 20 / row_pixels
            scene.segments(8, at, end, at, color="muted")
            caption = f"{length:g} {text_of(self.unit, result)}"
            scene.text(end, at, caption, align="left", dx=6, color="muted")

    def _branches(
        self, scene: Scene, tree: Tree, x: Floats, y: Floats, marked: Bools | None, table: Columns
    ) -> None:
        above = tree.parent[:-1]
        width = 2.0 if tree.n_tips <= 100 else 1.0
        scene.segments(x[above], y[above], x[above], y[:-1], color="ink", width=width)

        def draw(nodes: Any, **style: Any) -> None:
            nodes = nodes[nodes < tree.root]
            keys: Any = _Clades(tree, nodes) if self.click else None
            scene.segments(x[above[nodes]], y[nodes], x[nodes], y[nodes], keys=keys, **style)

        draw(np.arange(tree.root), color="ink", width=width)
        for name, rows in groups(table.get("branch", np.empty(0))):
            if name:
                draw(table["node"][rows], label=name, width=width + 3)
        if marked is not None and marked.any():
            draw(np.flatnonzero(marked), color="alert", width=width + 2)
            # Towards the parent, as the support is written at the other end.
            middle = (0.3 * x[:-1] + 0.7 * x[above])[marked[:-1]]
            label = "Split that the other tree lacks"
            scene.points(middle, y[marked], color="alert", marker="diamond", size=11, label=label)
        tips = slice(tree.n_tips)
        scene.points(x[tips], y[tips], color="ink", size=3, tip=tree.tip_names, value=np.inf)

    def _nodes(self, scene: Scene, result: Result, x: Floats, y: Floats, table: Columns) -> None:
        if "value" in table:
            values, nodes = table["value"], table["node"]
            colors = scene.shades(values, text_of(self.label, result), diverging=self.diverging)
            tip = table.get("label", "")
            scene.points(x[nodes], y[nodes], color=colors, size=14, alpha=1, tip=tip, value=values)
        for name, rows in groups(table.get("group", np.empty(0))):
            if name:
                nodes = table["node"][rows]
                scene.points(x[nodes], y[nodes], label=name, size=12, alpha=1, value=np.inf)


def _labels(
    scene: Scene,
    tree: Tree,
    x: Floats,
    y: Floats,
    table: Columns,
    font: float,
    letters: int,
    mirrored: bool,
) -> None:
    scale = 100 if np.nan_to_num(tree.support).max() <= 1 else 1
    text = [*tree.tip_names] + [
        "" if np.isnan(support) else f"{support * scale:.0f}"
        for support in tree.support[tree.n_tips :]
    ]
    for node, label in zip(table.get("node", ()), table.get("label", ()), strict=False):
        text[node] = f"{text[node]}  {label}" if node < tree.n_tips else str(label)
    tips = [t if len(t) <= letters else t[: letters - 1] + "…" for t in text[: tree.n_tips]]
    outward, inward, sign = ("right", "left", -1) if mirrored else ("left", "right", 1)
    shift = sign * (10 if table else 6)
    scene.text(x[: tree.n_tips], y[: tree.n_tips], tips, align=outward, dx=shift, size=font)
    inner = [node for node in range(tree.n_tips, tree.n_nodes) if text[node]]
    place: dict[str, Any] = {"align": outward, "dx": shift}
    if "label" not in table:  # support belongs to the branch, so it sits on it
        place = {"align": inward, "dx": -3 * sign, "baseline": "bottom", "dy": -3}
    scene.text(x[inner], y[inner], [text[n] for n in inner], color=0, size=font - 2, **place)


def _connect(
    scene: Scene, trees: list[Tree], rows: list[Floats], left: float, right: float
) -> None:
    first, second = (
        dict(zip(t.tip_names, r, strict=False)) for t, r in zip(trees, rows, strict=True)
    )
    names = [name for name in first if name in second]
    ends = [first[name] for name in names], [second[name] for name in names]
    scene.segments(left, ends[0], right, ends[1], color="muted", width=1, alpha=0.7)
