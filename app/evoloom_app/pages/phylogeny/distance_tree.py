from evoloom import Result
from evoloom.phylogeny.distance_methods import METHODS
from evoloom.phylogeny.models._shared import PER_SITE
from evoloom_app.charts import (
    Axis,
    Diagonal,
    HeatMap,
    Line,
    Onward,
    Page,
    Plot,
    Points,
    Tab,
    TreeChart,
)
from evoloom_app.charts.scene import Limits
from evoloom_app.pages.alignment_view import AlignmentView

CRITERIA = {
    "nj": "Distance less both ends' remoteness: lowest joins",
    "moment": "Margin over the nearest rivals: the closest pair is tried first, and needs above 0",
    "moment-chi2": "χ² of each join: lowest joins",
    "moment-star": "Star score, by the algebraic inverse: lowest joins",
}
CRITERIA["bionj"] = CRITERIA["nj"]


def method(result: Result) -> str:
    return METHODS[result.parameters["method"]]


def unit(result: Result) -> str:
    return PER_SITE if "sites" in result.details else ""


def measured(quantity: str, limits: Limits = (None, None)) -> Axis:
    def label(result: Result) -> str:
        return f"{quantity} ({unit(result)})" if unit(result) else quantity

    return Axis(label, limits=limits)


def rooting(result: Result) -> str:
    text = "Click a branch to root the drawing there."
    if "mean_support" in result.details:
        text = f"Numbers are bootstrap percentages. {text}"
    if not result.trees["estimate"].rooted and not result.parameters["outgroup"]:
        text = f"This method finds no root, so the tree is drawn from its midpoint. {text}"
    return text


PAGE = Page(
    Tab(
        "Tree",
        TreeChart(
            lambda result: (
                "True tree and reconstruction" if "true_tree" in result.trees else method(result)
            ),
            "rooted",
            facing="true_tree",
            headings=("True tree", method),
            unit=unit,
            click="outgroup",
            wide=True,
        ),
        caption=rooting,
    ),
    Tab(
        "Join by join",
        TreeChart("The tree so far", "growing", nodes="joined", unit=unit),
        HeatMap(
            "Distances",
            "matrix",
            "column",
            "row",
            "distance",
            annotate=True,
            marked="chosen",
            label=lambda result: "" if "criterion" in result.columns else "Distance",
        ),
        HeatMap(
            lambda result: CRITERIA.get(result.parameters["method"], "The closest pair joins"),
            "criterion",
            "column",
            "row",
            "score",
            annotate=True,
            marked="chosen",
            wide=True,
        ),
        absent="Joins and their matrix are shown for up to 60 taxa.",
        caption=lambda result: (
            "Step through the joins to watch the matrix shrink." if result.steps else ""
        ),
    ),
    Tab(
        "Distances",
        Plot(
            "How well the tree fits",
            Diagonal(),
            Points("distances", "on_tree", "distance", size=6, alpha=0.6),
            x=measured("Path on the estimated tree"),
            y=measured("Distance"),
        ),
        Plot(
            "Noise grows with distance",
            Diagonal(),
            Points("distances", "true_distance", "distance", size=6, alpha=0.6),
            x=measured("Path on the true tree"),
            y=measured("Distance"),
        ),
        absent="Pairs are listed for up to 300 taxa.",
    ),
    Tab(
        "Moments",
        Plot(
            "Time of each join, with 95% interval",
            Points(
                "joins", "join", "time", low="low", high="high", label="Estimate", optional=True
            ),
            Points(
                "joins",
                "join",
                "true_time",
                label="Half the true distance",
                color="ink",
                marker="x",
                size=14,
            ),
            x=Axis("Join"),
            y=measured("Height", (0, None)),
        ),
        Plot(
            "Fit of each join",
            Line(
                "join_fit",
                "join",
                "critical",
                label="5% critical value",
                color="muted",
                dash="dashed",
            ),
            Points("join_fit", "join", "ratio", label="Given the whole tree", size=14),
            Points("join_fit", "join", "while_building", label="While building"),
            x=Axis("Join"),
            y=Axis("χ² per degree of freedom", limits=(0, None)),
        ),
        caption="χ² tests whether a join fits the distances. It is not support for the clade.",
        absent="Choose a moment method to see the time and fit of each join.",
    ),
    Tab(
        "Alignment",
        AlignmentView("The sequences", "alignment_view", wide=True),
        caption="A letter is marked where it is not the commonest of its column. "
        "Sequences that share a mark are likely to be relatives.",
    ),
    numbers=[
        "true_splits_missed",
        "tree_length",
        "correction",
        "clock_index",
        "residual",
        "mean_support",
        "sites",
    ],
    onward=[
        Onward("These sequences, by likelihood", "likelihood-tree", {"data": "alignment.fasta"}),
        Onward("How saturated they are", "substitution", {"data": "alignment.fasta"}),
    ],
)
