"""Cells that show whether a gene still has a function."""

from evoloom.core.arrays import Array
from evoloom_app.charts import Scene

# The chart of fates beside these cells takes the first five colours, and the sixth is orange too.
_STYLES: dict[str, tuple[int | str, float]] = {
    "Redundant": (7, 0.85),
    "Protected": ("ink", 0.7),
    "New function": (6, 0.9),
    "Lost": ("muted", 0.2),
}


def draw_cells(scene: Scene, left: Array, right: Array, row: Array, state: Array) -> None:
    for name, (color, alpha) in _STYLES.items():
        own = state == name
        edges = left[own], right[own], row[own] - 0.44, row[own] + 0.44
        scene.boxes(*edges, label=name, color=color, alpha=alpha, hatched=True)
