from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Points, Rule, Tab, TreeChart

branches = Plot(
    lambda result: "Branches" if result.summary["z"] is None else "Branches, with 95% intervals",
    Bars("branches", "species", "length", low="low", high="high", label="Estimate"),
    Points("branches", "species", "true_length", label="Truth", color=1, marker="diamond", size=13),
    x=Axis(),
    y=Axis("Expression distance"),
)
individuals = Plot(
    "Each individual's distance from the outgroup",
    Points(
        "individuals",
        "species",
        "distance",
        by="species",
        tip="individual",
        size=11,
        alpha=0.7,
        legend=False,
    ),
    x=Axis(),
    y=Axis("1 − correlation over genes"),
)
halves = Plot(
    "Halves of one species",
    Rule(x=-1.96, label="p = 0.05", color="ink"),
    Rule(x=1.96, color="ink"),
    Points("halves", "z", "unit", by="species", size=10, alpha=0.7),
    x=Axis("Z"),
    y=Axis(),
)
null = Plot(
    "Z over genes, when rates and noise are equal",
    Bars("null", ("left", "right"), "density", by="test", stack=False, alpha=0.55),
    Line("normal", "z", "density", label="Standard normal", color="ink", dash="solid"),
    x=Axis("Z (the end bars hold all beyond them)"),
    y=Axis("Density"),
)
rejections = Plot(
    "False alarms",
    Bars("rejections", "test", "percent", low="low", high="high", by="test", legend=False),
    Rule(y=5, label="The promised 5%", color="ink"),
    x=Axis(),
    y=Axis("Tests rejected (%)"),
)

PAGE = Page(
    Tab(
        "Lineages",
        TreeChart("Two sisters and an outgroup", "estimate", height=400),
        branches,
        individuals,
        caption="A lineage is faster only if it stands out from how its individuals differ.",
    ),
    Tab(
        "Can Z be trusted?",
        halves,
        null,
        rejections,
        table="rejections",
        caption="Tests over genes tell even halves of one species apart; a species with four "
        "individuals shows it. Where A and B are swapped in random genes, so that nothing else "
        "differs, only the published variance is wrong: it can reject far too often, or never.",
    ),
    numbers=["z", "p_value", "difference", "faster", "z_genes"],
)
