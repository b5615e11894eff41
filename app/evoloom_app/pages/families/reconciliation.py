from evoloom import Result
from evoloom_app.charts import Axis, HeatMap, Page, Plot, Scene, Tab, TreeChart
from evoloom_app.pages.families.nested_tree import NestedTree


def estimate(scene: Scene, result: Result) -> None:
    birth, death = result.details["fitted_birth"], result.details["fitted_death"]
    if birth.value and death.value:
        scene.points(birth.value, death.value, label="Estimate", color="ink", size=13)
    if birth.truth and death.truth:
        scene.points(
            birth.truth, death.truth, label="Truth", color="alert", marker="diamond", size=16
        )


def densities(scene: Scene, result: Result) -> None:
    table = result.columns.get("true_hazards") or result.columns["hazards"]
    scene.y.flipped = True
    scene.points(table["log_density"], table["hazard"], size=13)


def fewest(result: Result) -> str:
    name, duplications, losses = (
        result.summary[f"family_{key}"] for key in ("name", "duplications", "losses")
    )
    return f"Fewest events in family {name}. Duplications: {duplications}, losses: {losses}"


UNDATED = "This needs a species tree with a length above 0 on every branch."
surface = HeatMap(
    "Likelihood of all the families",
    "surface",
    "birth",
    "death",
    "log_likelihood_change",
    label="Log-likelihood below the best",
    limits=(-12, 0),
    x_axis=Axis("Duplication rate, λ"),
    y_axis=Axis("Loss rate, μ"),
    layers=[estimate],
)
posterior = TreeChart(
    "Parsimony (S, D) and the posterior",
    "genes",
    nodes="nodes",
    label="Chance that it is no speciation",
    height=400,
)
hazards = Plot(
    "One dated history under each hazard", densities, x=Axis("Log density"), y=Axis(), wide=True
)

PAGE = Page(
    Tab(
        "Reconciliation",
        NestedTree("What happened", "true_history", click="wgd"),
        NestedTree(fewest, "parsimony", click="wgd"),
        caption="The numbers above are for all the families, and the drawing is of one. The fewest "
        "events start where its oldest surviving split lies.",
    ),
    Tab(
        "Uncertainty",
        NestedTree("A sampled history", "sample"),
        posterior,
        caption="Press play for other histories, drawn in proportion to their probability at "
        "the estimated rates.",
        absent=UNDATED,
    ),
    Tab("Rates", surface, table="families", click="family"),
    Tab(
        "Hazards",
        hazards,
        caption="The history is the true one in a simulation, and otherwise the first "
        "sampled one. Hazards have the survival page's default settings. One family "
        "says little: sum over many before choosing.",
        absent="This needs a dated species tree, and no transfer.",
    ),
    numbers=[
        "duplications",
        "losses",
        "fitted_birth",
        "fitted_death",
        "fitted_transfer",
        "fitted_retention",
        "wgd_p_value",
    ],
)
