from evoloom_app.charts import Axis, HeatMap, Line, NetworkChart, Page, Plot, Points, Rule, Tab
from evoloom_app.pages.networks.shared import about_terms

STABILITY: dict[str, int | str] = {"Stable": "ink", "Unstable": "alert", "Neutral": "muted"}

course = Plot(
    "Time course",
    Line("course", "time", "value", by="gene"),
    x=Axis("Time", tight=True),
    y=Axis("Expression"),
    height=340,
)
portrait = Plot(
    "Phase portrait",
    Line("paths", "x", "y", path="start", color="muted", width=1.2, label="Other starts"),
    Points("starts", "x", "y", color="muted", size=5, marker="circle"),
    Points("nullclines", "x", "y", by="gene", label="{} at rest", size=3),
    Line("path", "x", "y", label="This start", color=2, dash="solid"),
    Points("rests", "x", "y", by="stability", colors=STABILITY, size=13, marker="diamond"),
    x=Axis(lambda result: result.chosen.get("across", "")),
    y=Axis(lambda result: result.chosen.get("up", "")),
    height=340,
)
parameters = HeatMap(
    "Parameters (click one to change it)",
    "parameters",
    "term",
    "gene",
    "value",
    diverging=True,
    limits=(-5, 5),
    annotate=True,
    click="edits",
    wide=True,
    height=260,
)

PAGE = Page(
    Tab("Dynamics", course, portrait, parameters, caption=about_terms),
    Tab(
        "Steady states",
        NetworkChart(
            "Wiring, and levels at the end", "genes", "edges", label="Expression", limits=(0, None)
        ),
        Plot(
            "Eigenvalues at the steady states",
            Points("eigenvalues", "real", "imaginary", by="stability", colors=STABILITY, size=11),
            Rule(x=0),
            x=Axis("Real part: growth rate"),
            y=Axis("Imaginary part: angular frequency"),
        ),
        caption="A steady state is stable if all of its eigenvalues lie left of the line. Pairs "
        "off the horizontal axis make the approach oscillate. Self-regulation is not drawn.",
        table="steady_states",
    ),
    numbers=["steady_states", "stable_states", "growth_rate", "period"],
)
