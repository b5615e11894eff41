import numpy as np

from evoloom import Result
from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Points, Rule, Scene, Tab, tree_rows
from evoloom_app.pages.retention.cells import draw_cells


def tree_and_matrix(scene: Scene, result: Result) -> None:
    """The gene tree, with each gene's functions in line with its tip."""
    tree, matrix = result.trees["gene_tree"], result.columns["matrix"]
    rows, times = tree_rows(tree), tree.depths() + tree.length[-1]
    x = 0.02 + 0.42 * times / max(times.max(), 1e-12)
    start = np.append(x[tree.parent[:-1]], 0.02)
    width = 2.0 if tree.n_tips <= 60 else 1.0
    scene.segments(start, rows, x, rows, color="ink", width=width)
    scene.segments(
        start[:-1], rows[tree.parent[:-1]], start[:-1], rows[:-1], color="ink", width=width
    )
    columns = matrix["function"].max()
    unit, tips = 0.45 / max(columns, 6), rows[: tree.n_tips]
    left = 0.54 + unit * (matrix["function"] - 1)
    draw_cells(scene, left, left + 0.88 * unit, tips.repeat(columns), matrix["state"])
    if tree.n_tips <= 26:
        scene.text(0.45, tips, tree.tip_names, align="left", size=12)
    span = max(tree.n_tips, 8)
    headings = ["Gene tree", "Functions"]
    scene.text([0.02, 0.54], -0.5 - span / 25, headings, align="left", color="muted")
    scene.x.limits, scene.y.limits, scene.y.flipped = (0, 1), (-0.5 - span / 12, span - 0.4), True


family = Plot("One family", tree_and_matrix, x=Axis(hidden=True), y=Axis(hidden=True))
growth = Plot(
    "Its size through time",
    Line("growth", "time", "size", steps=True, width=1.5),
    Points("now", "time", "size", color="alert", size=11),
    Rule(y="stationary_mean", label="Stationary mean"),
    x=Axis("Time"),
    y=Axis("Genes", limits=(0, None)),
)
sizes = Plot(
    "Sizes of many families",
    Bars("sizes", "size", "share", label="Simulated", alpha=0.6),
    Points("stationary", "size", "probability", label="Stationary law", color="ink"),
    x=Axis("Genes at the end"),
    y=Axis("Share of families", limits=(0, None)),
    wide=True,
)
splits = Plot(
    "How evenly clades split",
    Bars("splits", ("left", "right"), "observed", label="Simulated", alpha=0.6),
    Points("splits", "middle", "uniform_ranked", label="Uniform ranked tree", color="ink", size=11),
    x=Axis("Share of a clade on its smaller side"),
    y=Axis("Share of nodes", limits=(0, None)),
)
balance = Plot(
    "Stable families are more balanced",
    Points("balance", "load", "beta", low="low", high="high"),
    Rule(y=0, label="Uniform ranked tree"),
    Rule(x=1, label="Limit of stability", dash="dotted"),
    x=Axis("Births ÷ losses, ρ"),
    y=Axis("Pooled β (at most 10)"),
)
timing = Plot(
    "When the surviving splits happened",
    Bars("gamma", ("left", "right"), "density", alpha=0.6),
    Rule(x=0, label="Pure birth"),
    x=Axis("γ (negative: early splits)"),
    y=Axis("Density", limits=(0, None)),
    wide=True,
)

PAGE = Page(
    Tab("Family", family, growth),
    Tab(
        "Sizes",
        sizes,
        caption="Families reach the stationary law only after every gene is down to one function.",
    ),
    Tab(
        "Balance",
        splits,
        balance,
        caption="β is 0 for a tree that grew by births alone, and higher when its clades split "
        "more evenly. Lines are 95% intervals.",
    ),
    Tab("Timing", timing, absent="Timing needs families of three genes or more."),
    numbers=["load", "mean_size", "stationary_mean", "beta", "gamma"],
)
