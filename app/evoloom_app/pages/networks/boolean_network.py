from evoloom import Result
from evoloom_app.charts import (
    Axis,
    Bars,
    Diagonal,
    Line,
    NetworkChart,
    Page,
    Plot,
    Points,
    Rule,
    Tab,
)
from evoloom_app.pages.networks.shared import (
    ON_OFF,
    attractor_states,
    basin_sizes,
    raster,
    state_graph,
)

network = NetworkChart(
    "Network (click a gene to knock it out)", "genes", "edges", click="knockouts", **ON_OFF
)
damage = Plot(
    "Damage map",
    Diagonal(label="No change"),
    Line("damage", "before", "annealed", label="Annealed theory", color=1, optional=True),
    Points("damage", "before", "after", label="This network", color=0),
    x=Axis("Share of genes that differ", limits=(0, 1)),
    y=Axis("Share one step later", limits=(0, 1)),
)
course = Plot(
    "After one gene is flipped",
    Line("damage_course", "step", "annealed", label="Annealed theory", color=1, optional=True),
    Points("damage_course", "step", "distance", label="This network", color=0),
    x=Axis("Step"),
    y=Axis("Share of genes that differ", limits=(0, None)),
)


def about_damage(result: Result) -> str:
    text = (
        "Two random states that differ in a few genes are updated synchronously. Where the map "
        "starts above the diagonal, small differences grow: the network is chaotic."
    )
    if "annealed" not in result.columns["damage"]:
        return text
    return f"{text} The theory averages over such networks, and one small one can be far from it."


def knockouts(title: str, column: str, x: Axis, *rules: Rule) -> Plot:
    bars = Bars("knockouts", "gene", column, key="gene", horizontal=True)
    return Plot(title, bars, *rules, x=x, y=Axis("Gene knocked out"), click="knockouts")


PAGE = Page(
    Tab(
        "Network",
        network,
        basin_sizes,
        raster("Expression, step by step (blue is on)", "expression", look=ON_OFF, played=True),
        attractor_states(ON_OFF),
        table="attractors",
    ),
    Tab(
        "State graph",
        state_graph(wide=True, height=560),
        caption="Each line is one synchronous update, from a state to its successor nearer the "
        "centre. At most six basins are drawn, the largest.",
        absent="The state graph is drawn for up to 11 free genes, updated together.",
    ),
    Tab(
        "Damage",
        damage,
        course,
        caption=about_damage,
    ),
    Tab(
        "Knock-outs",
        knockouts(
            "Attractors left (click to knock out)",
            "attractors",
            Axis("Attractors"),
            Rule(x="attractors", label="As it is now", color="ink"),
        ),
        knockouts("Starts that come to rest", "steady", Axis("Share (%)", limits=(0, 100))),
        absent="To knock out each gene of this network, raise “Scan knock-outs up to” under More.",
    ),
    numbers=["attractors", "fixed_points", "longest", "largest_basin", "sensitivity"],
)
