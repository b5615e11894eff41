from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Points, Rule, Tab, TreeChart

PAIRS = {"Duplicates": 1, "Orthologues": 0}


def family_tree() -> TreeChart:
    return TreeChart(
        lambda result: f"Family {result.chosen['family']}",
        "family",
        nodes="nodes",
        label="Expression (log₂)",
    )


divergence = Plot(
    "How far pairs of genes have moved apart",
    Line("divergence", "age", "mean", by="pairs", colors=PAIRS),
    Points("divergence", "age", "mean", by="pairs", colors=PAIRS, low="low", high="high"),
    Rule(y=0),
    x=Axis("Time since they parted (the species tree's units)"),
    y=Axis("Mean difference in log₂ expression"),
    height=420,
)
volcano = Plot(
    "Every copy (click one)",
    Points(
        "volcano",
        "change",
        "evidence",
        by="call",
        key="family",
        size=6,
        alpha=0.7,
        colors={"Shifted": 0, "It or its sister shifted": 1, "Not shown to shift": "muted"},
    ),
    x=Axis("Change after the duplication (log₂)"),
    y=Axis("Evidence, −log₁₀ p"),
    click="family",
    height=420,
)
sums = Plot(
    "What more copies make together",
    Line("expected", "copies", "mean", by="if"),
    Points("sums", "copies", "mean", low="low", high="high", label="Measured", color="ink"),
    x=Axis("Copies, × the family's fewest", log=True),
    y=Axis("Sum of the copies, × that of the fewest", log=True),
)
folds = Plot(
    "Family by family",
    Bars("folds", ("left", "right"), "count", color="muted"),
    Rule(x=2, label="Each copy keeps the level", color=0),
    Rule(x=1, label="The sum is kept", color=1),
    x=Axis("What twice the copies do to the sum (×)", log=True),
    y=Axis("Families"),
)

PAGE = Page(
    Tab(
        "After duplication",
        divergence,
        family_tree(),
        caption="The pairs only illustrate the rate. Its test also allows for fast families, noisy "
        "genes and the branches that pairs share.",
    ),
    Tab(
        "Shifted copies",
        volcano,
        family_tree(),
        table="copies",
        click="family",
        caption="A number on the tree is a shifted copy's change in log₂ expression.",
    ),
    Tab("Sum of the copies", sums, folds, table="families", click="family"),
    numbers=["rate_ratio", "p_value", "shifted_copies", "background_ratio", "sum_fold"],
)
