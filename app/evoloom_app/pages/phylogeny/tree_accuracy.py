from evoloom import Result
from evoloom.phylogeny.accuracy import METHODS, QUARTET_METHODS
from evoloom_app.charts import Axis, HeatMap, Line, Page, Plot, Points, Rule, Scene, Tab
from evoloom_app.charts.scene import Label

AXES = {
    "sites": "Sequence length (sites)",
    "height": "Tree height (substitutions per site)",
    "rate_variation": "Rate variation s",
    "shape": "Tree shape",
}


def prepare(scene: Scene, result: Result) -> None:
    scene.x.log = result.parameters["vary"] in ("sites", "height")
    for method in result.columns["accuracy"]["method"]:
        scene.index(str(method))  # so that a method has one colour in both charts


def curves(title: Label, table: str, y: Axis, *rules: Rule) -> Plot:
    return Plot(
        title,
        prepare,
        *rules,
        Line(table, "level", "missed", by="method"),
        Points(table, "level", "missed", low="low", high="high", by="method"),
        x=Axis(lambda result: AXES[result.parameters["vary"]]),
        y=y,
        wide=True,
    )


def zone(title: Label, value: str) -> HeatMap:
    return HeatMap(
        title,
        "zone",
        "short",
        "long",
        value,
        label="Correct (%)",
        limits=(0, 100),
        x_axis=Axis("The three short branches"),
        y_axis=Axis("The two long branches"),
        layers=[
            Line(
                "boundary",
                "short",
                "long",
                label="Parsimony is misled above this",
                color="alert",
                dash="dashed",
            )
        ],
    )


def in_the_zone(result: Result) -> str:
    shares = (result.details[name] for name in ("zone_parsimony", "zone_correct"))
    return (
        "Four taxa, two of them on long branches that are not sisters. Lengths are substitutions "
        "per site. Above the dashed line, more sites only make parsimony surer of the wrong tree. "
        + " ".join(f"{share.label}: {share.value:.0f}% right." for share in shares)
    )


PAGE = Page(
    Tab(
        "Accuracy",
        curves(
            "True splits that each method misses",
            "accuracy",
            Axis("Splits missed (%)", limits=(0, None)),
        ),
        caption="Bars are one standard error. Every method gets the same alignments.",
    ),
    Tab(
        "Head to head",
        curves(
            lambda result: f"{result.chosen['methods'][0]} is at 0, and lower is better",
            "paired",
            Axis("Extra splits missed (percentage points)"),
            Rule(y=0.0),
        ),
        caption="Differences on the same alignments, which are sharper than the curves themselves.",
        absent="Pick two methods or more to compare them.",
    ),
    Tab(
        "Felsenstein zone",
        zone("Parsimony", "parsimony"),
        zone(lambda result: QUARTET_METHODS[result.parameters["zone_method"]], "correct"),
        caption=in_the_zone,
    ),
    numbers=[f"missed_{name.replace('-', '_')}" for name in METHODS],
)
