from evoloom import Result
from evoloom.phylogeny.models._shared import PER_SITE
from evoloom_app.charts import Axis, Bars, HeatMap, Line, Page, Plot, Points, Tab, TreeChart
from evoloom_app.pages.alignment_view import AlignmentView


def stage(result: Result) -> str:
    return "Maximum likelihood" if "estimate" in result.trees else "Starting tree"


def rooting(result: Result) -> str:
    text = "These models find no root. Click a branch to draw the tree from there."
    if "mean_support" not in result.details:
        return text
    if result.parameters["bootstraps"]:
        return f"Numbers are bootstrap percentages. {text}"
    return f"Numbers are local support in percent; trust a branch from about 95. {text}"


def ancestors(result: Result) -> str:
    state = "amino acid" if "amino_acids" in result.columns else "base"
    return f"The most probable {state} at site {result.summary['site']:,}, and its probability"


def parsimony(result: Result) -> str:
    summary = result.summary
    return (
        f"The shortest tree found needs {summary['parsimony_length']:,} changes, and the most "
        f"likely tree {summary['changes_on_estimate']:,}. Both have lengths fitted by likelihood."
    )


def clock(result: Result) -> str:
    test = result.details["clock_statistic"]
    p_value = result.summary["clock_p_value"]
    verdict = "rejected" if p_value < 0.05 else "not rejected"
    return f"χ² = {test.value:.1f} {test.unit}, p = {p_value:.2g}: the clock is {verdict} at 5%."


PAGE = Page(
    Tab(
        "Tree",
        TreeChart(
            lambda result: (
                "True tree and reconstruction" if "true_tree" in result.trees else stage(result)
            ),
            "rooted",
            facing="true_tree",
            headings=("True tree", stage),
            unit=PER_SITE,
            click="outgroup",
            wide=True,
        ),
        caption=rooting,
    ),
    Tab(
        "Search",
        TreeChart("The tree at this step", "visited", nodes="moved", unit=PER_SITE),
        Plot(
            "The climb",
            Line("trace", "step", "log_likelihood", color="muted", width=1.5),
            Points("trace", "step", "log_likelihood", by="action"),
            Points("position", "step", "log_likelihood", color="ink", size=20, alpha=0.25),
            x=Axis("Step"),
            y=Axis("Log-likelihood"),
        ),
    ),
    Tab(
        "Model",
        Plot(
            "Models on this tree: the shortest bar is best",
            Bars("models", "model", "excess", horizontal=True),
            x=Axis("BIC above the best"),
            y=Axis(""),
            height=520,
            wide=True,
        ),
        Plot(
            "Exchange rates",
            Bars("rates", "pair", "rate", label="Estimate"),
            Points("rates", "pair", "true_rate", label="Truth", color="ink"),
            x=Axis("Pair of bases"),
            y=Axis("Rate relative to GT"),
        ),
        Plot(
            "Base frequencies",
            Bars("frequencies", "base", "frequency", label="Estimate"),
            Points("frequencies", "base", "true_frequency", label="Truth", color="ink"),
            x=Axis("Base"),
            y=Axis("Frequency"),
        ),
        HeatMap(
            "Similar amino acids replace each other most",
            "exchanges",
            "column",
            "row",
            "rate",
            label="Relative rate",
        ),
        Plot(
            "Amino-acid frequencies",
            Bars("amino_acids", "amino_acid", "frequency", label="Model"),
            Points("amino_acids", "amino_acid", "counted", label="Alignment", color="ink"),
            x=Axis("Amino acid"),
            y=Axis("Frequency"),
        ),
    ),
    Tab(
        "Ancestors",
        TreeChart(
            ancestors,
            "ancestral",
            nodes="ancestors",
            unit=PER_SITE,
            wide=True,
        ),
        caption="Choose another site under More. The downloads hold whole ancestral sequences.",
    ),
    Tab(
        "Clock",
        TreeChart(
            "Free branches against a clock",
            "clock",
            facing="rooted",
            compare=False,
            headings=("Free", "Clock"),
            unit=PER_SITE,
            wide=True,
        ),
        caption=clock,
        absent="Switch on “Test the clock” to see this.",
    ),
    Tab(
        "Parsimony",
        TreeChart(
            "Likelihood against parsimony",
            "parsimony",
            facing="likeliest",
            headings=("Likelihood", "Parsimony"),
            unit=PER_SITE,
            wide=True,
        ),
        caption=parsimony,
    ),
    Tab(
        "Alignment",
        AlignmentView("The sequences", "alignment_view", wide=True),
        caption="A letter is marked where it is not the commonest of its column. "
        "Sequences that share a mark are likely to be relatives.",
    ),
    numbers=[
        "log_likelihood",
        "substitution",
        "true_splits_missed",
        "gamma_shape",
        "invariant_share",
        "clock_p_value",
        "mean_support",
    ],
)
