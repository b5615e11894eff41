from evoloom.core.result import Result
from evoloom_app.charts import Axis, Band, Bars, HeatMap, Line, Page, Plot, Tab
from evoloom_app.pages.networks.shared import ON_OFF

TITLES = {
    "inherited": "Inherited: shown with no perturbation",
    "induced": "Induced: shown under perturbation",
}


def frequency(table: str, column: str) -> Plot:
    band = Band(table, "generation", f"{column}_low", f"{column}_high", by="regime", legend=False)
    return Plot(
        TITLES[column],
        *([band] if table == "replicates" else []),
        Line(table, "generation", column, by="regime"),
        x=Axis("Generation"),
        y=Axis("Share with the new phenotype", limits=(0, 1.02)),
    )


def verdict(result: Result) -> str:
    def gain(name: str) -> str:
        found = result.details[f"gain_{name}"]
        clear = "" if abs(found.value) > 2 * found.se else ", which is within sampling error"
        return f"{found.value:+.0f} ± {found.se:.0f} points{clear}".replace("-", "−")

    if "gain_selected" not in result.details:
        return ""
    return (
        f"Without selection for the trait, perturbation changes the share that inherit it by "
        f"{gain('unselected')}. With selection, the change is {gain('selected')}. Bands are two "
        "standard errors over founders."
    )


phenotypes = HeatMap(
    "The two phenotypes (blue is on)",
    "phenotypes",
    "gene",
    "phenotype",
    "level",
    height=220,
    **ON_OFF,
)
access = Plot(
    "Also reached by a mutation",
    Bars("access", "phenotypes", "percent", low="low", high="high", horizontal=True),
    x=Axis("Found among 100 mutants (%)", limits=(0, 100)),
    y=Axis(),
    height=220,
)

PAGE = Page(
    Tab(
        "One founder",
        frequency("frequencies", "inherited"),
        frequency("frequencies", "induced"),
        phenotypes,
        access,
        caption="The legend says how each population evolved. Selected, the induced trait is "
        "assimilated. Unselected, it comes and goes by drift, as it does in the unperturbed "
        "control: compare them over many founders before you credit the perturbation.",
    ),
    Tab(
        "Many founders",
        frequency("replicates", "inherited"),
        frequency("replicates", "induced"),
        caption=verdict,
    ),
    numbers=["penetrance", "selected", "unselected", "control"],
)
