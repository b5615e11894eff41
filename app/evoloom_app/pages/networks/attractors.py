from typing import Any

from evoloom_app.charts import (
    Axis,
    Bars,
    HeatMap,
    Line,
    NetworkChart,
    Page,
    Plot,
    Points,
    Rule,
    Tab,
)

LEVEL: dict[str, Any] = {"label": "Expression", "diverging": True, "limits": (-1, 1)}
REST: dict[str, Any] = {"by": "attractor", "colors": {"Others": "muted", "No repeat": "muted"}}


def raster(title: str, table: str) -> HeatMap:
    now = Rule(x="now.step", color="ink", dash="solid")
    return HeatMap(
        title, table, "step", "gene", "level", x_axis=Axis("Step"), layers=[now], **LEVEL
    )


network = NetworkChart(
    "Network (click a gene to knock it out)", "genes", "edges", click="knockouts", **LEVEL
)
weights = HeatMap(
    "Weights (click one to change it)",
    "weights",
    "regulator",
    "target",
    "weight",
    label="Weight",
    diverging=True,
    x_axis=Axis("Regulator"),
    y_axis=Axis("Target"),
    click="edits",
)
state_space = Plot(
    "Trajectories in state space",
    Line("paths", "x", "y", path="path", width=1, alpha=0.35, legend=False, **REST),
    Line("trajectory", "x", "y", label="This start", color="ink", dash="solid"),
    Points("start", "x", "y", label="This start", color="ink", size=10),
    Points(
        "original_phenotype",
        "x",
        "y",
        label="Original phenotype",
        color="muted",
        size=26,
        alpha=0.4,
    ),
    Points("attractor_points", "x", "y", size=13, **REST),
    x=Axis("First principal component"),
    y=Axis("Second principal component"),
    wide=True,
    height=480,
)
transitions = Plot(
    "Every path leads inwards, to an attractor",
    Line("transitions", "x", "y", path="path", width=1, alpha=0.55, legend=False, **REST),
    Points("cycle_states", "x", "y", size=9, **REST),
    x=Axis(hidden=True),
    y=Axis(hidden=True),
    wide=True,
    height=560,
)
sizes = Plot(
    "Basins of attraction",
    Bars("basin_sizes", "attractor", "percent", horizontal=True, legend=False, **REST),
    x=Axis("Share of starts (%)"),
    y=Axis(),
)
states = HeatMap(
    "The attractors' states",
    "attractor_states",
    "state",
    "gene",
    "level",
    x_axis=Axis("Attractor and step"),
    **LEVEL,
)
knockouts = Plot(
    "Each knockout in turn (click to make it)",
    Bars(
        "knockouts",
        "gene",
        "change",
        by="outcome",
        key="gene",
        colors={"Settles": 0, "Never settles": 1},
    ),
    x=Axis("Gene knocked out"),
    y=Axis("Distance from the phenotype", limits=(0, 1.05)),
    click="knockouts",
)

PAGE = Page(
    Tab(
        "Development",
        network,
        raster("Expression, step by step", "expression"),
        weights,
    ),
    Tab(
        "State space",
        state_space,
        caption="Many starts, seen along the two directions in which the original network's states "
        "vary most. Change a weight and watch the attractors move.",
    ),
    Tab(
        "Basins",
        transitions,
        sizes,
        states,
        caption="Each line is one update, from a state to its successor nearer the centre. Under "
        "the sign and sigmoid rules an attractor's mirror image is an attractor too.",
    ),
    Tab(
        "Before and after",
        raster("The original network", "original_expression"),
        raster("With your changes", "expression"),
        knockouts,
        caption="A knockout after which expression never settles is drawn at the full distance.",
    ),
    numbers=["path_length", "period", "basin", "attractors", "change"],
)
