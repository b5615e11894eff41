from dataclasses import replace

import numpy as np

from evoloom import Result
from evoloom_app.charts import Axis, Line, Onward, Page, Plot, Points, Scene, Tab, TreeChart
from evoloom_app.pages.profile_curve import profile_plot

SHOWN_SITES = 60


def divergence(scene: Scene, result: Result) -> None:
    simulated = "true_divergence" in result.columns
    table = "true_divergence" if simulated else "divergence"
    Line(table, "time", "without_conversion", label="No conversion", color="muted", dash="dashed")(
        scene, result
    )
    if simulated:
        Line(table, "time", "difference", label="True τ", color=0)(scene, result)
    Line("divergence", "time", "difference", label="Fitted τ", color=1)(scene, result)


def first_changes(scene: Scene, result: Result) -> None:
    table = result.columns["changes"]
    first = np.isin(table["site"], np.unique(table["site"])[:SHOWN_SITES])
    shown = replace(result, columns={"changes": {name: c[first] for name, c in table.items()}})
    colors = {"Shared by both copies": 1, "In one copy": 0}
    Points("changes", "site", "species", by="change", size=10, colors=colors)(scene, shown)


PAGE = Page(
    Tab(
        "Concerted evolution",
        TreeChart(
            "Do copies group by paralog or by species?", "gene_tree", nodes="tips", unit="per site"
        ),
        Plot(
            "Conversion caps divergence",
            divergence,
            x=Axis("Age of the duplication (changes per site)", tight=True),
            y=Axis("Share of sites that differ", limits=(0, 0.75)),
        ),
    ),
    Tab(
        "Fit",
        profile_plot("Profile of τ", "profile", "tau", "Conversion rate τ", power=0.5),
        TreeChart(
            "Share of changes due to conversion",
            "estimate",
            nodes="nodes",
            label="Share",
            unit="changes",
        ),
        table="branches",
    ),
    Tab(
        "Shared changes",
        Plot(
            "Where a species departs from the commonest base",
            first_changes,
            x=Axis(f"Site (the first {SHOWN_SITES} that vary)"),
            y=Axis(flipped=True),
        ),
        caption="The same rare base in both copies of one species is the mark of conversion. "
        "Selection leaves it too, but then as often in one copy of each of two species.",
    ),
    numbers=["tau", "p", "share", "sisters"],
    onward=[
        Onward("A tree that ignores conversion", "likelihood-tree", {"data": "paralogs.fasta"}),
    ],
)
