"""Charts that several network pages draw."""

from typing import Any

import numpy as np

from evoloom import Result
from evoloom_app.charts import Axis, Bars, HeatMap, Line, Plot, Points, Rule, Scene

LEVEL: dict[str, Any] = {"label": "Expression", "diverging": True, "limits": (-1, 1)}
ON_OFF: dict[str, Any] = {"diverging": True, "limits": (-1, 1)}
REST: dict[str, Any] = {
    "by": "attractor",
    "colors": dict.fromkeys(("Others", "No repeat", "Not found"), "muted"),
}


def raster(
    title: str, table: str, x: str = "step", look: dict[str, Any] = LEVEL, played: bool = False
) -> HeatMap:
    now = [Rule(x=f"now.{x}", color="ink", dash="solid")] if played else []
    return HeatMap(title, table, x, "gene", "level", x_axis=Axis(x.title()), layers=now, **look)


def attractor_states(look: dict[str, Any]) -> HeatMap:
    return HeatMap(
        "The attractors' states",
        "attractor_states",
        "state",
        "gene",
        "level",
        x_axis=Axis("Attractor and step"),
        **look,
    )


def matrix(title: str, table: str, label: str = "Weight", **options: Any) -> HeatMap:
    return HeatMap(
        title,
        table,
        "regulator",
        "target",
        "weight",
        label=label,
        diverging=True,
        x_axis=Axis("Regulator"),
        y_axis=Axis("Target"),
        **options,
    )


TERMS = {
    "α": "α and β are its rates of synthesis and decay, and g and h are each regulator's order in "
    "them.",
    "τ": "w is each regulator's weight, b the bias and τ the time constant.",
    "b": "a is each regulator's effect, and b a constant input.",
}


def about_terms(result: Result) -> str:
    """What the letters under a chart of parameters stand for."""
    tables = (result.columns.get(name, {}) for name in ("parameters", "true_parameters"))
    terms = [table["term"] for table in tables if table]
    families = (next(about for key, about in TERMS.items() if key in own) for own in terms)
    return " ".join(["Each row is one gene's equation.", *dict.fromkeys(families)])


def _round_basins(scene: Scene, result: Result) -> None:
    """One unit is as long across as up."""
    moves, aspect = result.columns["transitions"], scene.width / (scene.height - 50)
    half = 0.53 * max(np.ptp(moves["y"]), np.ptp(moves["x"]) / aspect, 1)
    for axis, name, reach in ((scene.x, "x", half * aspect), (scene.y, "y", half)):
        middle = (moves[name].min() + moves[name].max()) / 2
        axis.limits = middle - reach, middle + reach


def state_graph(**options: Any) -> Plot:
    return Plot(
        "Every path leads inwards, to an attractor",
        Line("transitions", "x", "y", path="path", width=1, alpha=0.55, legend=False, **REST),
        Points("cycle_states", "x", "y", size=9, **REST),
        _round_basins,
        x=Axis(hidden=True),
        y=Axis(hidden=True),
        **options,
    )


basin_sizes = Plot(
    "Basins of attraction",
    Bars("basin_sizes", "attractor", "percent", horizontal=True, legend=False, **REST),
    x=Axis("Share of starts (%)"),
    y=Axis(),
)
