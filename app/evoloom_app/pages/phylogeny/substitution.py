from evoloom.phylogeny.models._shared import PER_SITE
from evoloom_app.charts import Axis, Bars, HeatMap, Line, Page, Plot, Points, Rule, Tab, TreeChart
from evoloom_app.charts.scene import Label
from evoloom_app.pages.alignment_view import AlignmentView

TIME = f"Time ({PER_SITE})"


def matrix(title: Label, table: str, value: str, diverging: bool = False) -> HeatMap:
    return HeatMap(
        title,
        table,
        "column",
        "row",
        value,
        annotate=True,
        diverging=diverging,
        limits=(None, None) if diverging else (0, 1),
        x_axis=Axis("To"),
        y_axis=Axis("From"),
    )


PAGE = Page(
    Tab(
        "Mutations",
        AlignmentView("Changes arrive, and hide one another", "true_mutations", False, wide=True),
        caption="Read down a column for one site's history. Only the ancestor and today can be "
        "compared in practice, so a site that was hit twice shows one difference, or none.",
    ),
    Tab(
        "Change",
        Plot(
            lambda result: f"A site that starts as {result.parameters['start']}",
            Line("chances", "time", "chance", by="base", label="Is {}"),
            Rule(x="time", label="Time t"),
            x=Axis(TIME),
            y=Axis("Probability", limits=(0, 1)),
        ),
        matrix(
            lambda result: f"P(t) at t = {result.parameters['time']:.3g}", "transitions", "chance"
        ),
        matrix("The rate matrix Q", "generator", "rate", diverging=True),
        Plot(
            "Four classes of sites",
            Bars("site_rates", "quarter", "rate"),
            Rule(y=1.0),
            x=Axis("Quarter of the sites"),
            y=Axis("Relative rate"),
        ),
    ),
    Tab(
        "Saturation",
        Plot(
            "Differences level off",
            Line("differences", "time", "transitions", label="Transitions"),
            Line("differences", "time", "transversions", label="Transversions"),
            Points("distances", "distance", "transitions", label="Transitions", size=6, alpha=0.6),
            Points(
                "distances", "distance", "transversions", label="Transversions", size=6, alpha=0.6
            ),
            x=Axis(TIME),
            y=Axis("Share of sites", limits=(0, None)),
        ),
        Plot(
            "Only the right formula recovers the time",
            Line("saturation", "time", "distance", by="formula"),
            Points(
                "pair",
                "time",
                "distance",
                low="low",
                high="high",
                label="One simulated pair",
                color="ink",
            ),
            x=Axis(TIME),
            y=Axis(f"Distance ({PER_SITE})", limits=(0, None)),
        ),
        caption="Curves follow the model that you set. Points from an alignment are pairs of "
        "sequences.",
    ),
    Tab(
        "Variance",
        Plot(
            "The price of correcting",
            Line("saturation", "time", "se", by="formula"),
            Points("distances", "distance", "se", label="Pairs of sequences", size=6, alpha=0.6),
            x=Axis(TIME),
            y=Axis("Standard error of the distance", log=True, toggle=True),
            wide=True,
        ),
    ),
    Tab(
        "Pruning",
        TreeChart("One site on a tree", "pruned", nodes="nodes", unit=PER_SITE),
        HeatMap(
            "Chance of the bases below a node, given its own",
            "partials",
            "column",
            "row",
            "likelihood",
            annotate=True,
            marked="current",
            limits=(0, 1),
            x_axis=Axis("Base at the node"),
        ),
        caption="Step through to fill the table from the tips to the root. Edit the tree under "
        "More.",
    ),
    Tab(
        "Alignment",
        AlignmentView("The sequences", "alignment_view", wide=True),
        caption="A letter is marked where it is not the commonest of its column. "
        "Sequences that share a mark are likely to be relatives.",
    ),
    numbers=["p_distance", "hidden_share", "distance", "site_likelihood"],
)
