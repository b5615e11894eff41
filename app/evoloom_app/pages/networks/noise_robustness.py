from typing import Any

from evoloom_app.charts import Axis, Band, Bars, Diagonal, Line, Page, Plot, Points, Rule, Tab

NOW = Rule(x="now.generation", color="ink", dash="solid")
VARIANCES = ("isogenic_variance", "genetic_variance")

variances = Plot(
    "Variance of fitness: genes against noise",
    Diagonal(label="Equal"),
    Points("history", *VARIANCES, label="Each generation", size=6, alpha=0.5),
    Points("late", *VARIANCES, label="Late mean", size=16, color=1),
    x=Axis("Isogenic variance (from noise)", limits=(0, None)),
    y=Axis("Genetic variance (from mutation)"),
)
histogram = Plot(
    "Fitness of the genotypes",
    Bars("fitness", ("left", "right"), "percent"),
    x=Axis("Mean fitness (0 is every target on)"),
    y=Axis("Genotypes (%)"),
)
history = Plot(
    "Fitness over time",
    *(
        Line("history", "generation", name, label=name.title())
        for name in ("best", "mean", "worst")
    ),
    NOW,
    x=Axis("Generation"),
    y=Axis("Fitness"),
)
levels = Plot(
    "One development of the best genotype",
    Line(
        "levels",
        "time",
        "level",
        path="gene",
        by="kind",
        width=1.2,
        alpha=0.7,
        colors={"Targets": 1, "Other genes": "muted"},
    ),
    Rule(x=20, label="Scored from here"),
    x=Axis("Time"),
    y=Axis("Expression"),
)


def scanned(title: str, y: str, **labels: str) -> Plot:
    layers: list[Any] = []
    for name, label in labels.items():
        layers.append(Band("scan", "noise", f"{name}_low", f"{name}_high", label=label))
        layers.append(Line("scan", "noise", name, label=label))
    return Plot(title, *layers, x=Axis("Noise, σ", log=True), y=Axis(y))


PAGE = Page(
    Tab(
        "Evolution",
        variances,
        histogram,
        history,
        levels,
        caption="With little noise, the best genotypes are perfect but some of their mutant "
        "offspring fail badly. With strong noise that tail goes, and the points cross the line. "
        "The numbers above are means over the late generations.",
    ),
    Tab(
        "Across noise levels",
        scanned(
            "The two variances",
            "Variance of fitness",
            genetic_variance="Genetic",
            isogenic_variance="Isogenic",
        ),
        scanned("Fitness", "Fitness", mean_fitness="Mean", worst_fitness="Worst genotype"),
        caption="The variances cross as noise rises. At this size the change is gradual, not the "
        "sharp threshold that Kaneko reports. Bands are two standard errors over repeats.",
    ),
    numbers=["genetic_variance", "isogenic_variance", "worst_fitness", "mean_fitness"],
)
