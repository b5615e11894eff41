from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Points, Rule, Tab, TreeChart

branches = Plot(
    "Branches, with 95% intervals",
    Bars("branches", "species", "length", low="low", high="high", label="Estimate"),
    Points("branches", "species", "true_length", label="Truth", color=1, marker="diamond", size=13),
    x=Axis(),
    y=Axis("Expression distance"),
)
null = Plot(
    "Z when the rates are equal",
    Bars("null", ("left", "right"), "density", by="test", stack=False, alpha=0.55),
    Line("normal", "z", "density", label="Standard normal", color="ink", dash="solid"),
    x=Axis("Z"),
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
        caption="A noisier sample looks like a faster lineage. Compare replicates first.",
    ),
    Tab(
        "Can Z be trusted?",
        null,
        rejections,
        table="rejections",
        caption="Genes are resampled with A and B swapped at random, so their rates are equal.",
    ),
    numbers=["z", "p_value", "difference", "faster", "z_as_published"],
)
