from evoloom_app.charts import Axis, Band, Diagonal, Line, Page, Plot, Points, Rule, Tab, TreeChart
from evoloom_app.charts.plot import Layer


def paths(title: str, process: str, other: str, name: str, color: int) -> Plot:
    # The other process's band is outlined, which also gives both charts one scale.
    outline = [
        Line(
            "envelope",
            "time",
            f"{other}_{side}",
            label=name,
            color="muted",
            dash="dashed",
            width=1.5,
        )
        for side in ("low", "high")
    ]
    return Plot(
        title,
        Band(
            "envelope",
            "time",
            f"{process}_low",
            f"{process}_high",
            label="95% of paths",
            color=color,
            alpha=0.15,
        ),
        *outline,
        Line("paths", "time", process, path="path", color=color, width=1.2, alpha=0.7),
        Rule(y=0, color="ink", dash="dotted"),
        x=Axis("Time (My)"),
        y=Axis("Expression − optimum (log₂)"),
    )


def against_truth(column: str, label: str, color: int) -> list[Layer]:
    return [
        Line("theory", "true_distance", column, label=label, color=color, width=2),
        Points("pairs", "true_distance", column, label=label, color=color, tip="pair", size=7),
    ]


decay = Plot(
    "Correlation decays to a plateau",
    Line(
        "equilibrium",
        "split_time",
        "correlation",
        label="An ancient tissue",
        color="muted",
        dash="dotted",
    ),
    Line("theory", "split_time", "correlation", label="Theory", color="ink"),
    Points("pairs", "split_time", "correlation", label="Simulated pairs", color=0, tip="pair"),
    Rule(y="plateau.correlation", label="Plateau π", color=1),
    x=Axis("Split time (My)"),
    y=Axis("Correlation over genes", limits=(-0.05, 1.02)),
)
distances = Plot(
    "Only one distance keeps up with time",
    Diagonal(label="Truth"),
    *against_truth("variable_mu", "Variable-μ", 0),
    *against_truth("constant_mu", "Constant-μ", 1),
    *against_truth("pearson", "Pearson", 2),
    x=Axis("True distance 2βt"),
    y=Axis("Estimated distance"),
)
pair = Plot(
    "Genes in two species",
    Points("pair", "first", "second", size=4, alpha=0.3),
    Diagonal(),
    x=Axis("First species (log₂ expression)"),
    y=Axis("Second species (log₂ expression)"),
)

PAGE = Page(
    Tab(
        "Paths",
        paths("With stabilising selection", "ou", "brownian", "Without selection", 0),
        paths("Brownian motion", "brownian", "ou", "With selection", 1),
        caption="Both sides meet the same mutations. Selection alone makes the difference.",
    ),
    Tab("On a tree", decay, distances, TreeChart("The species tree", "species", unit="My"), pair),
    Tab(
        "Human and macaque",
        table="table_1",
        caption="Table 1 of Yang et al. (2019), recomputed from its r and π, with rates per 10⁹ "
        "years. The presets use these values. The printed brain distance is a misprint.",
    ),
    numbers=["half_life", "correlation", "constant_mu", "variable_mu"],
)
