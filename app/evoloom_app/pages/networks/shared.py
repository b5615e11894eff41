"""Charts that several network pages draw."""

from typing import Any

from evoloom_app.charts import Axis, Bars, HeatMap, Line, Plot, Points, Rule

LEVEL: dict[str, Any] = {"label": "Expression", "diverging": True, "limits": (-1, 1)}
ON_OFF: dict[str, Any] = {"diverging": True, "limits": (-1, 1)}
REST: dict[str, Any] = {
    "by": "attractor",
    "colors": dict.fromkeys(("Others", "No repeat", "Not found"), "muted"),
}


def raster(title: str, table: str, x: str = "step", look: dict[str, Any] = LEVEL) -> HeatMap:
    now = Rule(x=f"now.{x}", color="ink", dash="solid")
    return HeatMap(title, table, x, "gene", "level", x_axis=Axis(x.title()), layers=[now], **look)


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


def state_graph(**options: Any) -> Plot:
    return Plot(
        "Every path leads inwards, to an attractor",
        Line("transitions", "x", "y", path="path", width=1, alpha=0.55, legend=False, **REST),
        Points("cycle_states", "x", "y", size=9, **REST),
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
