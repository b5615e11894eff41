from evoloom_app.charts import Axis, Line, Page, Plot, Rule, Tab


def over_time(title: str, column: str, label: str) -> Plot:
    lines = Line("fates", "generation", column, by="scenario")
    return Plot(title, lines, x=Axis("Generations since duplication"), y=Axis(label))


patches = Plot(
    "Imbalance leaves subunits unbound",
    Line("patches", "ratio", "exposed"),
    Rule(x=1, label="Balanced"),
    x=Axis("Subunit ÷ partner", log=True),
    y=Axis("Unbound subunits ÷ partner", limits=(0, None)),
    wide=True,
)

PAGE = Page(
    Tab(
        "Fates",
        over_time("Subfunctionalized", "subfunctionalized", "Share of pairs"),
        over_time("Pseudogenized", "pseudogenized", "Share of pairs"),
    ),
    Tab(
        "Against neutral",
        over_time("Subfunctionalized", "extra_subfunctionalized", "Share above the neutral chain"),
        over_time("Pseudogenized", "extra_pseudogenized", "Share above the neutral chain"),
        caption="With tight binding, every loss after a WGD upsets a balance, so pairs wait "
        "longer and more end subfunctionalized. After a single duplication every "
        "loss restores the balance.",
    ),
    Tab("Binding", patches),
    numbers=["p_neutral", "p_wgd", "p_ssd", "mean_time_wgd", "mean_time_ssd"],
)
