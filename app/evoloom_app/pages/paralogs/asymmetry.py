from evoloom import Result
from evoloom_app.charts import (
    Axis,
    Bars,
    Diagonal,
    HeatMap,
    Line,
    Onward,
    Page,
    Plot,
    Points,
    Rule,
    Scene,
    Tab,
    TreeChart,
)


def branches(distance: str, title: str) -> Plot:
    return Plot(
        title,
        Bars("true_branches", "sequence", distance, label="Truth", color="muted", alpha=0.45),
        Points(
            "branches",
            "sequence",
            distance,
            low=f"{distance}_low",
            high=f"{distance}_high",
            label="Estimate, 95% interval",
            color=0,
            size=13,
        ),
        x=Axis(),
        y=Axis(f"{distance.capitalize()} of the branch", limits=(0, None)),
    )


def best_fit(scene: Scene, result: Result) -> None:
    found = result.summary
    scene.points(
        found["ka_first"],
        found["ka_second"],
        label="Best fit",
        color="alert",
        marker="star",
        size=16,
    )


PAGE = Page(
    Tab(
        "Branches",
        branches("ka", "Protein change"),
        branches("ks", "Silent change"),
        table="tests",
        caption="The first and second sequences are the paralogs, and the third is the outgroup. "
        "Each is measured from the point where the paralogs parted.",
    ),
    Tab(
        "Trees",
        TreeChart("Scaled by Ka", "ka_tree", unit="Ka", height=300),
        TreeChart("Scaled by Ks", "ks_tree", unit="Ks", height=300),
        table="branches",
        caption="Three sequences cannot place a root, so the outgroup's branch is drawn in two "
        "halves. Each tree has its own scale.",
    ),
    Tab(
        "Surface",
        HeatMap(
            "Likelihood of the two paralogs' Ka",
            "surface",
            "ka_first",
            "ka_second",
            "fall",
            label="Log-likelihood below the best",
            limits=(-12, 0),
            x_axis=Axis("Ka of the first"),
            y_axis=Axis("Ka of the second"),
            layers=[Diagonal(label="Equal Ka", color="alert"), best_fit],
        ),
        caption="The other five parameters stay at their estimates. The test asks how far "
        "below the best fit the diagonal lies.",
    ),
    Tab(
        "Power",
        Plot(
            "How long must a gene be?",
            Line("true_power", "codons", "power", by="null", label="Null: {}"),
            Line("power", "codons", "power", by="null", label="Null: {}"),
            Rule(x="codons_used", label="This gene"),
            x=Axis("Codons", log=True, tight=True),
            y=Axis("Chance of rejecting at 5%", limits=(0, 1)),
        ),
        caption="By large-sample theory, at the true values of a simulation or the estimates "
        "from data.",
    ),
    numbers=["p_ka", "ka_first", "ka_second", "p_omega"],
    onward=[
        Onward("Ka/Ks of these sequences", "ka-ks", {"data": "triplet.fasta"}),
    ],
)
