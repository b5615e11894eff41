import numpy as np

from evoloom import Result
from evoloom_app.charts import Axis, HeatMap, Line, Page, Plot, Points, Rule, Scene, Tab
from evoloom_app.pages.retention.age_charts import AGE

ratios = HeatMap(
    "Kept once, kept again?",
    "map",
    "between",
    "since",
    "log2_ratio",
    label="log₂ of the ratio",
    diverging=True,
    x_axis=Axis("Between the WGDs (Ks)"),
    y_axis=Axis("Since the second (Ks)"),
    layers=[Points("setting", "between", "since", label="These ages", color="ink", size=13)],
    coordinates=True,
    click=lambda cell: {"since": round(cell[0], 3), "between": round(cell[1], 3)},
)
classes = Plot(
    "Survival of each class of genes",
    Line("classes", "age", "survival", by="gene_class"),
    Rule(x="between", label="t₁"),
    Rule(x="since", label="t₂", dash="dotted"),
    x=AGE,
    y=Axis("Survival", limits=(0, 1.02)),
)


def predicted(scene: Scene, result: Result) -> None:
    table = result.columns["species"]
    scene.points(
        table["species"], np.clip(table["predicted"], 1e-3, 1e3), label="Predicted", size=14
    )


species = Plot(
    "Four lineages with two WGDs",
    Points("species", "species", "observed", label="Observed", size=14),
    predicted,
    Rule(y=1),
    x=Axis(),
    y=Axis("Retention ratio", log=True),
    wide=True,
)

PAGE = Page(
    Tab("Ratio", ratios, classes),
    Tab(
        "Species",
        species,
        table="species",
        caption="Every observed ratio is just below 1. Differences between genes mostly "
        "predict more; try using up the retained genes' chances to change.",
    ),
    numbers=["p_ratio", "retained_first", "lowest_ratio"],
)
