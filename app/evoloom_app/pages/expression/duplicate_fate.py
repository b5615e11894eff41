from evoloom.core.result import Result
from evoloom.expression.models.duplicate_fate_report import CLASSIFIERS, ORDERED, UNORDERED
from evoloom_app.charts import Axis, Band, Bars, HeatMap, Line, Page, Plot, Points, Rule, Tab

BY_FATE = {fate: i for naming in (ORDERED, UNORDERED) for i, fate in enumerate(naming.fates)}
BY_CLASSIFIER = {title: index for index, title in enumerate(CLASSIFIERS.values())}


def distance_of(copy: int) -> Axis:
    def label(result: Result) -> str:
        naming = ORDERED if ORDERED.fates[1] in result.columns["by_cutoff"]["fate"] else UNORDERED
        return f"{naming.genes[copy]}'s distance from the ancestor"

    return Axis(label)


def about_classifiers(result: Result) -> str:
    text = (
        "Marginal likelihood and CLOUD's network assume CLOUD's model, and suffer where it fails."
    )
    if result.parameters["classifier"] == "network":
        return text
    return f"{text} Choose the network as the classifier to add it here. It trains only once."


def confusion(title: str, table: str, rows: str) -> HeatMap:
    return HeatMap(
        title,
        table,
        "called",
        "fate",
        "percent",
        limits=(0, 100),
        annotate=True,
        x_axis=Axis("Called (% of the row)"),
        y_axis=Axis(rows),
    )


def by_fate(title: str, table: str, column: str, axis: Axis) -> Plot:
    bars = Bars(
        table, "fate", column, by="classifier", colors=BY_CLASSIFIER, dodge=True, horizontal=True
    )
    return Plot(title, bars, x=axis, y=Axis())


plane = Plot(
    "As CDROM sees them (click one)",
    Points(
        "distances",
        "parent",
        "child",
        by="fate",
        colors=BY_FATE,
        key="duplicate",
        size=7,
        alpha=0.7,
    ),
    Rule(x="cutoff", label="Cutoff", color="ink"),
    Rule(y="cutoff", color="ink"),
    x=distance_of(0),
    y=distance_of(1),
    click="gene",
)
profile = Plot(
    lambda result: f"Duplicate {result.chosen['gene']}",
    *(layer("profile", "tissue", "expression", by="copy") for layer in (Line, Points)),
    x=Axis("Tissue"),
    y=Axis("Expression (log₁₀)"),
)
history = Plot(
    "A history that CLOUD's model allows in its most changed tissue, with 95% bands",
    Band(
        "history",
        "time",
        "low",
        "high",
        by="lineage",
        colors={"Before duplication": "muted"},
        alpha=0.12,
    ),
    Line(
        "history",
        "time",
        "expression",
        by="lineage",
        colors={"Before duplication": "muted"},
        width=1.5,
    ),
    x=Axis("Time since the split from the outgroup, as a share of its age"),
    y=Axis("Expression (log₁₀)"),
    wide=True,
    height=320,
)
by_cutoff = Plot(
    "The cutoff decides the answer",
    Line("by_cutoff", "cutoff", "duplicates", by="fate", colors=BY_FATE),
    Rule(x="cutoff", label="In use", color="ink"),
    x=Axis("Cutoff"),
    y=Axis("Duplicates"),
)
single_copy = Plot(
    "Single-copy orthologues",
    Bars("single_copy", ("left", "right"), "genes", color="muted"),
    Rule(x="cutoff", label="Cutoff", color="ink"),
    x=Axis("Distance between species"),
    y=Axis("Genes"),
)
by_age = Plot(
    "Accuracy by age",
    *(
        layer("true_by_age", "age", "percent", by="classifier", colors=BY_CLASSIFIER)
        for layer in (Line, Points)
    ),
    Rule(y=20, label="Guessing"),
    x=Axis("Age of the duplication, over the outgroup's"),
    y=Axis("Right (%)", limits=(0, 103)),
)

PAGE = Page(
    Tab(
        "Fates",
        by_fate("How many of each", "counts", "duplicates", Axis("Duplicates")),
        plane,
        table="fates",
        click="gene",
    ),
    Tab(
        "One duplicate",
        profile,
        by_fate("Its fate", "probabilities", "probability", Axis("Probability", limits=(0, 1))),
        history,
    ),
    Tab(
        "Classifiers",
        *(
            confusion(title, f"true_confusion_{name}", "True fate")
            for name, title in CLASSIFIERS.items()
        ),
        *(
            confusion(title, f"agreement_{name}", "By the chosen classifier")
            for name, title in CLASSIFIERS.items()
            if name != "network"  # which runs only when it is the chosen one
        ),
        by_age,
        caption=about_classifiers,
    ),
    Tab("CDROM's cutoff", by_cutoff, single_copy, absent="Add single-copy genes, or set a cutoff."),
    numbers=[
        *(f"true_accuracy_{name}" for name in CLASSIFIERS),
        "commonest",
        "agreement",
        "drift",
        "cutoff",
    ],
)
