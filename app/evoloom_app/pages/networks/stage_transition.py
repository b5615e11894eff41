from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Tab
from evoloom_app.pages.networks.shared import ON_OFF, matrix, raster

rules = Plot(
    "Each gene's rule, across the solutions",
    Bars("rules", "gene", "percent", by="rule"),
    x=Axis("Gene"),
    y=Axis("Solutions (%)", limits=(0, 100)),
)
costs = Plot(
    "Each search's best cost",
    Line("costs", "generation", "cost", path="search", width=1.5, alpha=0.5),
    x=Axis("Generation"),
    y=Axis("Genes that miss B, plus link costs", limits=(0, None)),
)

PAGE = Page(
    Tab(
        "Many solutions",
        rules,
        matrix("Changed links, across the solutions", "changes", "Raised less lowered (share)"),
        costs,
        matrix("The links before the search", "prior", "Sign", limits=(-1, 1)),
        caption="Very different rules and links carry A to B equally well. Trust only what most "
        "searches agree on.",
    ),
    Tab(
        "One solution",
        raster("From stage A to stage B (blue is on)", "expression", look=ON_OFF),
        matrix("Its links (changes outlined)", "links", "Sign", limits=(-1, 1), marked="changed"),
        table="best_rules",
        caption="The cheapest solution found. It is one of many, not an inference.",
    ),
    numbers=["solved", "distinct", "links_changed", "generations"],
)
