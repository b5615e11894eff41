from evoloom_app.charts import Axis, Bars, Page, Plot, Points, Rule, Tab, TreeChart

tree = TreeChart(
    lambda result: f"{result.chosen.get('gene', 'A gene')} on the tree",
    "estimate",
    nodes="on_tree",
    label="Expression (log₂)",
    unit="β × time",
)
intervals = Plot(
    "Its ancestors, with 95% intervals",
    Points("gene", "node", "expression", low="low", high="high", label="Estimate", size=10),
    Points("gene", "node", "true_expression", label="Truth", marker="diamond", size=11),
    x=Axis("Ancestor (n1 is the root)"),
    y=Axis("Expression (log₂)"),
    height=420,
)
error = Plot(
    "Error over all genes",
    Bars("accuracy", "node", "error", by="estimator", dodge=True),
    x=Axis("Ancestor"),
    y=Axis("Root mean square error (log₂)"),
)
coverage = Plot(
    "Intervals that hold the truth",
    Bars("accuracy", "node", "coverage", by="estimator", dodge=True),
    Rule(y=95, label="The promised 95%", color="ink"),
    x=Axis("Ancestor"),
    y=Axis("Coverage (%)", limits=(0, 102)),
)

PAGE = Page(
    Tab("One gene", tree, intervals, table="nodes"),
    Tab(
        "Transcriptome",
        table="transcriptome",
        click="gene",
        caption="Every gene's log₂ expression in every ancestor. Add and subtract the margin for "
        "a 95% interval.",
    ),
    Tab(
        "As published",
        error,
        coverage,
        caption="With real data, these charts come from a simulation on the fitted tree.",
    ),
    numbers=["root", "coverage", "coverage_as_published", "pi", "genes"],
)
