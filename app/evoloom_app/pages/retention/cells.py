"""Cells that show whether a gene still has a function."""

from evoloom.core.arrays import Array
from evoloom_app.charts import Scene

_STYLES: dict[str, tuple[int | str, float]] = {
    "Redundant": (0, 0.85),
    "Protected": (1, 0.9),
    "New function": (2, 0.9),
    "Lost": ("muted", 0.2),
}


def draw_cells(scene: Scene, left: Array, right: Array, row: Array, state: Array) -> None:
    for name, (color, alpha) in _STYLES.items():
        own = state == name
        edges = left[own], right[own], row[own] - 0.44, row[own] + 0.44
        scene.boxes(*edges, label=name, color=color, alpha=alpha, hatched=True)
