from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Rule, Tab, TreeChart


def spread(title: str, table: str, value: str, axis: str) -> Plot:
    return Plot(
        title,
        Bars(table, ("left", "right"), "share", by="process", stack=False, alpha=0.55),
        Rule(x=value, label="This tree", color="ink"),
        x=Axis(axis),
        y=Axis("Share of trees"),
    )


PAGE = Page(
    Tab(
        "Tree",
        TreeChart("One tree", "tree"),
        Plot(
            "Lineages through time",
            Line(
                "other_lineages",
                "time",
                "lineages",
                path="tree",
                steps=True,
                label="Other trees of the process",
                color="muted",
                width=1,
                alpha=0.4,
            ),
            Line("lineages", "time", "lineages", steps=True, label="This tree", color=0, width=3),
            x=Axis("Time since the root, as a share of its age", limits=(0, 1)),
            y=Axis("Lineages", log=True, toggle=True),
            height=490,
        ),
    ),
    Tab(
        "Many trees",
        spread("Balance", "imbalance", "colless", "Colless imbalance"),
        spread("Timing of the splits", "gamma", "gamma", "γ (above 0: splits are recent)"),
        caption="Yule, birth–death and coalescent trees have the same balance. Only their timing "
        "differs.",
    ),
    numbers=["colless", "imbalance_p_value", "beta", "cherries", "gamma"],
)
