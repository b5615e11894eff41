from evoloom_app.charts import Axis, Line, Onward, Page, Plot, Points, Rule, Tab
from evoloom_app.pages.networks.shared import matrix, raster

risk = Plot(
    "Networks whose expression changes",
    Line("risk", "duplicated", "changed", label="Changed in any way"),
    Points(
        "risk",
        "duplicated",
        "changed",
        low="low",
        high="high",
        key="duplicated",
        label="Changed in any way",
    ),
    Line("risk", "duplicated", "unstable", label="Never settle"),
    Rule(x="duplicated", label="Shown below"),
    x=Axis("Genes duplicated"),
    y=Axis("Share of networks", limits=(0, 1)),
    click="duplicated",
)
signs = Plot(
    "Why: inputs that change sign",
    Line("theory", "fraction", "sign_changes", label="Theory, if large and dense", color=2),
    Points("risk", "fraction", "sign_changes", label="At a random state", color=2),
    Points("risk", "fraction", "sign_changes_at_phenotype", label="At the phenotype", color=0),
    x=Axis("Fraction of genes duplicated, φ"),
    y=Axis("Share of genes", limits=(0, None)),
)

PAGE = Page(
    Tab(
        "Risk",
        risk,
        signs,
        raster("One network, before", "before"),
        raster("After the duplication (′ is a copy)", "after"),
        caption="Duplicating part of a network upsets the balance of its regulators. Duplicating "
        "all of it keeps the balance. The peak is broad, and rises with the number of genes.",
    ),
    Tab(
        "Wiring",
        matrix("Weights after the duplication", "weights", wide=True, height=560),
        caption="A copy has its original's row and column, so its targets get a double dose.",
    ),
    numbers=["changed", "changed_by_one", "changed_by_all", "worst", "outcome"],
    onward=[
        Onward("Attractors after the duplication", "attractors", {"data": "weights.csv"}),
    ],
)
