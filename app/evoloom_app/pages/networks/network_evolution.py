from typing import Any

from evoloom.core.result import Result
from evoloom_app.charts import Axis, Band, Bars, Line, Onward, Page, Plot, Points, Rule, Tab
from evoloom_app.pages.networks.shared import matrix, raster

COLORS = {"Sexual": 0, "Asexual": 1, "Founder": "muted"}
BY_MODE: dict[str, Any] = {"by": "mode", "colors": COLORS}
BY_POPULATION: dict[str, Any] = {"by": "population", "colors": COLORS}
BY_NETWORKS: dict[str, Any] = {"by": "networks", "horizontal": True}
TIME = Axis("Generation")
NOW = Rule(x="now.generation", color="ink", dash="solid")

robustness = Plot(
    "What a new mutation does",
    Line("history", "generation", "viability", label="Still stable", color=2),
    Line("history", "generation", "robustness", label="Same phenotype (robustness)", color=0),
    NOW,
    x=TIME,
    y=Axis("Share of single mutants", limits=(None, 1)),
)
path = Plot(
    "Time to settle",
    Line("history", "generation", "path_length"),
    NOW,
    x=TIME,
    y=Axis("Path length (steps)", limits=(0, None)),
)
modes = Plot(
    "Robustness, from the same founder",
    Line("modes", "generation", "robustness", **BY_MODE),
    x=TIME,
    y=Axis("Mutants with the same phenotype", limits=(None, 1)),
)
series = Plot(
    "Mutations piled up (lines: no epistasis)",
    Line("mutation_series", "mutations", "multiplicative", width=1.5, **BY_POPULATION),
    Points("mutation_series", "mutations", "log_viability", **BY_POPULATION),
    x=Axis("Mutations, k"),
    y=Axis("ln(share still stable)"),
)
adaptation = Plot(
    "Adapting from A to B",
    Line("adaptation", "generation", "distance", by="population"),
    x=Axis("Generations since the shift"),
    y=Axis("Mean distance from B", limits=(0, None)),
)
motifs = Plot(
    "Motifs",
    Bars("motifs", "motif", "percent", dodge=True, **BY_NETWORKS),
    x=Axis("Share of the motifs of that shape (%)", limits=(0, 100)),
    y=Axis(),
    height=440,
)
modularity = Plot(
    "Modularity",
    Bars("modularity", "networks", "modularity", legend=False, **BY_NETWORKS),
    x=Axis("Newman's Q"),
    y=Axis(),
    height=440,
)


def replicated(title: str, table: str, column: str, label: str, *layers: Any) -> Plot:
    return Plot(
        title,
        Band(table, "generation", f"{column}_low", f"{column}_high", legend=False, **BY_MODE),
        Line(table, "generation", column, **BY_MODE),
        *layers,
        x=TIME,
        y=Axis(label),
    )


def verdict(result: Result) -> str:
    if "sexual_epistasis" not in result.details:
        return ""
    found = result.details["sexual_epistasis"]
    sign = "negative" if found.value < 0 else "positive"
    return (
        f"Robustness rose in the descendants of {result.summary['founders_improved']} of "
        f"{result.parameters['founders']} founders. With sex, epistasis ends "
        f"{sign if abs(found.value) > 2 * found.se else 'indistinguishable from zero'} "
        f"({found.value:.2f} ± {found.se:.2f}). Bands are two standard errors over founders."
    ).replace("-", "−")


PAGE = Page(
    Tab(
        "Canalization",
        robustness,
        matrix("The population's mean weights", "weights"),
        path,
        raster("Phenotypes of a sample", "phenotypes", "individual"),
        caption="Robustness is measured, never selected for. Press play to watch the population "
        "change.",
    ),
    Tab(
        "Before and after",
        raster("The founder's development", "founder_expression"),
        raster("A typical descendant's", "expression"),
    ),
    Tab(
        "Sex",
        modes,
        series,
        caption="Points below their line show negative epistasis: later mutations hurt more. With "
        "sex it takes thousands of generations to appear, and one founder is weak evidence.",
    ),
    Tab(
        "New optimum",
        adaptation,
        raster("Mean phenotype (* must switch)", "shifted_expression", "generations"),
        caption="The optimum moves from the founder's phenotype A to B. The evolved population is "
        "harder to change by one mutation, but holds hidden variation. Either may win, and both "
        "can stall short of B.",
    ),
    Tab(
        "Structure",
        motifs,
        modularity,
        table="motifs",
        caption="Nothing here selects for modules, so expect no more modularity than in shuffled "
        "networks. Unless links can move (More, Rewiring), only signs and strengths evolve.",
    ),
    Tab(
        "Many founders",
        replicated("Robustness", "replicates", "robustness", "Mutants with the same phenotype"),
        replicated(
            "Directional epistasis",
            "epistasis",
            "epistasis",
            "1 − b (below 0: later mutations hurt more)",
            Rule(y=0),
        ),
        replicated("Time to settle", "replicates", "path_length", "Path length (steps)"),
        replicated("Viability", "replicates", "viability", "Mutants still stable"),
        caption=verdict,
    ),
    numbers=["robustness_start", "robustness_end", "path_length_end", "epistasis"],
    onward=[
        Onward("Attractors of the mean network", "attractors", {"data": "weights.csv"}),
    ],
)
