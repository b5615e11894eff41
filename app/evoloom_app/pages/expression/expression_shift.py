from evoloom.core.result import Result
from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Points, Rule, Scene, Tab, TreeChart
from evoloom_app.charts.tree_layout import tree_rows


def downwards(scene: Scene, result: Result) -> None:
    """List the species from the top, as the tree beside them does."""
    species = result.trees["species"]
    rows = tree_rows(species)[: species.n_tips]
    scene.y.names |= {species.tip_names[tip]: row for row, tip in enumerate(rows.argsort())}
    scene.y.flipped = True


def gene(result: Result) -> str:
    """A table of one gene need not name it."""
    return "The gene" if result.chosen["gene"] == "gene" else str(result.chosen["gene"])


def level(result: Result) -> str:
    return "as given" if result.parameters["scale"] == "logged" else "log scale"


tree = TreeChart(
    "The shift (click a branch to place it)", "species", nodes="regimes", click="shifted"
)
replicates = Plot(
    lambda result: f"{gene(result)} in each species",
    downwards,
    Points(
        "replicates",
        "expression",
        "species",
        by="regime",
        colors={"New optimum": 0, "Old optimum": "muted"},
    ),
    Points(
        "expected",
        "expression",
        "species",
        label="Fit with a shift",
        color=1,
        marker="diamond",
        size=12,
    ),
    x=Axis(lambda result: f"Expression ({level(result)})"),
    y=Axis(),
    height=420,
)
volcano = Plot(
    "Every gene (click one)",
    Points(
        "volcano",
        "displacement",
        "evidence",
        by="call",
        key="gene",
        size=5,
        alpha=0.6,
        colors={"Shifted": 0, "Not shown to shift": "muted"},
    ),
    Points(
        "this_gene", "displacement", "evidence", label="This gene", color=1, size=13, tip="gene"
    ),
    x=Axis(lambda result: f"Change in the shifted species ({level(result)})"),
    y=Axis("Evidence, −log₁₀ p"),
    click="gene",
)
p_values = Plot(
    "Shifts, if any, make a peak at the left",
    Bars("p_values", ("left", "right"), "genes"),
    x=Axis("p-value of the shift"),
    y=Axis("Genes"),
)
profile = Plot(
    lambda result: f"{gene(result)}: profile likelihood of the pull",
    Line("profile", "pull", "log_likelihood", by="model"),
    Rule(y="brownian.log_likelihood", label="Brownian motion"),
    x=Axis("Pull α (per unit of branch length)", log=True),
    y=Axis("Log-likelihood"),
    wide=True,
    height=320,
)

PAGE = Page(
    Tab("One gene", tree, replicates),
    Tab("Three models", profile, table="models"),
    Tab(
        "All genes",
        volcano,
        p_values,
        table="genes",
        click="gene",
        caption="A gene that has moved no further than genes in general has a p-value near 1.",
    ),
    numbers=["p_value", "selection_p_value", "shifted_genes", "true_false_discoveries"],
)
