from evoloom import Result
from evoloom_app.charts import (
    Axis,
    Diagonal,
    HeatMap,
    Line,
    Page,
    Plot,
    Points,
    Rule,
    Tab,
    TreeChart,
)
from evoloom_app.pages.expression.shared import split_time


def about_pi(result: Result) -> str:
    if "decay" not in result.columns:
        return "π is assumed here. Distant pairs depend on it most."
    return "The correlation falls towards a plateau, which noise puts a little below π."


trees = TreeChart(
    lambda result: (
        "The expression tree"
        + (", with bootstrap support" if result.parameters["bootstraps"] else "")
    ),
    "estimate",
    facing="scaled_species",
    headings=("Species tree", "Expression tree"),
    wide=True,
)
matrix = HeatMap("Distances", "matrix", "b", "a", "distance", label="Distance", annotate=True)
accuracy = Plot(
    "Estimates against the truth",
    Diagonal(label="Truth"),
    Points("distances", "true_distance", "distance"),
    x=Axis("True distance 2βt"),
    y=Axis("Estimated distance"),
)
decay = Plot(
    "The dated fit",
    Line("decay", "split_time", "correlation", label="Fit", color="ink"),
    Line("decay", "split_time", "plateau", label="Plateau", color=1, dash="dashed"),
    Points(
        "correlations", "split_time", "correlation", label="Pairs of species", color=0, tip="pair"
    ),
    x=Axis(split_time),
    y=Axis("Correlation over genes"),
)
sensitivity = Plot(
    "How the distances depend on π",
    Line("sensitivity", "pi", "distance", by="pair"),
    Rule(x="pi", label="π in use"),
    x=Axis("Assumed π"),
    y=Axis("Variable-μ distance"),
)
estimators = Plot(
    "Two estimators of π, on simulations",
    Diagonal(label="Truth"),
    *(
        layer("pi_estimators", "pi", column, label=label)
        for column, label in (("dated", "Dated fit"), ("published", "As published"))
        for layer in (Line, Points)
    ),
    x=Axis("True π"),
    y=Axis("Estimated π", limits=(-0.03, 1)),
)
lengths = Plot(
    "Tree lengths compared",
    Rule(x=0),
    Points(
        "minimum_evolution",
        "difference",
        "comparison",
        low="low",
        high="high",
        horizontal=True,
        size=11,
    ),
    x=Axis("Difference in length, with 95% interval"),
    y=Axis(),
)

PAGE = Page(
    Tab("Tree", trees),
    Tab("Distances", matrix, accuracy, table="distances"),
    Tab(
        "Estimating π",
        decay,
        sensitivity,
        estimators,
        caption=about_pi,
    ),
    Tab(
        "Which tree?",
        lengths,
        TreeChart("Least-squares lengths on the species tree", "least_squares"),
        table="minimum_evolution",
        caption="A positive difference favours the second tree. The reference is the species tree. "
        "The expression tree is chosen on half of the genes and tested on the rest.",
        absent="Trees are compared for 4 species or more, and 20 genes or more.",
    ),
    numbers=["robinson_foulds", "pi", "rate", "noise", "genes"],
)
