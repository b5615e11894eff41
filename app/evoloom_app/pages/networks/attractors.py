from evoloom_app.charts import Axis, Bars, Line, NetworkChart, Onward, Page, Plot, Points, Tab
from evoloom_app.pages.networks.shared import (
    LEVEL,
    REST,
    attractor_states,
    basin_sizes,
    matrix,
    raster,
    state_graph,
)

network = NetworkChart(
    "Network (click a gene to knock it out)", "genes", "edges", click="knockouts", **LEVEL
)
weights = matrix("Weights (click one to change it)", "weights", click="edits")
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
        raster("Expression, step by step", "expression", played=True),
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
        state_graph(wide=True, height=560),
        basin_sizes,
        attractor_states(LEVEL),
        caption="Each line is one update, from a state to its successor nearer the centre. Under "
        "the sign and sigmoid rules an attractor's mirror image is an attractor too.",
    ),
    Tab(
        "Before and after",
        raster("The original network", "original_expression", played=True),
        raster("With your changes", "expression", played=True),
        knockouts,
        caption="The two developments are the same until you knock out a gene or change a weight. "
        "A knockout after which expression never settles is drawn at the full distance.",
    ),
    numbers=["path_length", "period", "basin", "attractors", "change"],
    onward=[
        Onward("Rules that these links allow", "stage-transition", {"data": "weights.csv"}),
    ],
)
