import numpy as np

from evoloom.core.result import Result
from evoloom_app.charts import Axis, Line, Page, Plot, Points, Rule, Scene, Tab
from evoloom_app.pages.expression.shared import split_time


def to_scale(scene: Scene, result: Result) -> None:
    """One unit is as long across as up, with room for the labels."""
    tips, aspect = result.columns["tips"], (scene.width - 40) / (scene.height - 90)
    half = max(1.3 * np.abs(tips["y"]).max(), 1.6 * np.abs(tips["x"]).max() / aspect, 1e-6)
    scene.x.limits, scene.y.limits = (-half * aspect, half * aspect), (-half, half)
    for rows, baseline, shift in ((slice(2), "bottom", -8), (slice(2, 4), "top", 8)):
        scene.text(
            tips["x"][rows], tips["y"][rows], tips["sample"][rows], baseline=baseline, dy=shift
        )


def partners(scene: Scene, result: Result) -> None:
    dated = "split_time" in result.columns["partners"]
    x = "split_time" if dated else "species"
    Points("partners", x, "length", by="split", low="low", high="high", key="species", size=10)(
        scene, result
    )
    scene.x.label = split_time(result) if dated else ""


box = Plot(
    "The quartet, to scale",
    Line("box", "x", "y", by="part", path="edge", width=4, colors={"Each sample's own": "muted"}),
    Points("tips", "x", "y", color="ink", size=9, tip="sample"),
    to_scale,
    x=Axis(hidden=True),
    y=Axis(hidden=True),
)
others = Plot(
    "With each second species (click one)",
    Rule(y=0),
    partners,
    x=Axis(),
    y=Axis("Side of the box (expression distance)"),
    click="second",
)

PAGE = Page(
    Tab(
        "Quartet",
        box,
        others,
        caption="A wide box means that samples group by tissue, and a tall one by species. "
        "A species with one sample of a tissue has no interval.",
        absent="The distances are saturated. Lower the assumed π.",
    ),
    numbers=["development", "evolution", "grouping", "p_value"],
)
