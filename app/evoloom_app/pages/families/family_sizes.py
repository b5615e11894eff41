import numpy as np

from evoloom import Result
from evoloom_app.charts import Axis, Line, Page, Plot, Scene, Tab, TreeChart

RELATIVE_RATE = Axis("Rate, over the average family's", log=True)
VERDICTS: dict[str, int | str] = {"ordinary": "muted", "too fast": "alert"}
MOST_DRAWN = 1500  # ordinary families


def evidence(scene: Scene, result: Result) -> None:
    table = result.columns["families"]
    for verdict, color in VERDICTS.items():
        rows = np.flatnonzero(table["verdict"] == verdict)
        if verdict == "ordinary":  # families with the same counts would only cover each other
            rows = rows[np.unique(table["relative_rate"][rows], return_index=True)[1]]
            rows = rows[:: 1 + rows.size // MOST_DRAWN]
        names = table["family"][rows]
        scene.points(
            table["relative_rate"][rows],
            -np.log10(table["p_value"][rows]),
            label=verdict.capitalize(),
            color=color,
            marker="circle" if verdict == "ordinary" else "diamond",
            size=6 if verdict == "ordinary" else 10,
            tip=names,
            keys=names.tolist(),
        )


def per_gene(scene: Scene, result: Result) -> None:
    table = result.columns["branches"]
    scene.y.flipped, scene.height = True, min(max(420, 120 + 20 * table["branch"].size), 1200)
    for color, (column, label) in enumerate({"gains": "Gains", "losses": "Losses"}.items()):
        scene.points(table[f"{column}_per_gene"], table["branch"], label=label, color=color, size=9)


def error_rates(scene: Scene, result: Result) -> None:
    if (table := result.columns.get("errors")) is None:
        return
    shared = table["species"].size == 1
    scene.y.flipped, scene.height = True, min(max(420, 120 + 20 * table["species"].size), 1200)
    kinds = {"missed": "Gene missed", "split": "Gene split", "miscount": "Count off by one"}
    for color, (kind, label) in enumerate(kinds.items()):
        rows = [label] if shared else table["species"]
        scene.segments(table[f"{kind}_low"], rows, table[f"{kind}_high"], rows, color=color)
        scene.points(table[kind], rows, label="" if shared else label, color=color, size=9)


def rate_unit(result: Result) -> str:
    rate = result.details.get("gains_per_gene")
    return rate.unit.capitalize() if rate else ""


def length_unit(result: Result) -> str:
    return "million years" if "million years" in rate_unit(result) else ""


def family_title(result: Result) -> str:
    return f"Genes of family {result.summary.get('family_name', '')}"


gains = TreeChart(
    "Genes gained (+) and lost (−)",
    "species",
    nodes="changes",
    unit=length_unit,
    label="log₂ of gains over losses",
    diverging=True,
    click="clade",
    height=500,
    wide=True,
)
one_family = TreeChart(family_title, "species", nodes="one_family", unit=length_unit)
tests = Plot(
    "Each family's rate and evidence",
    evidence,
    x=RELATIVE_RATE,
    y=Axis("−log₁₀ p", limits=(0, None)),
    click="family",
)
law = Plot(
    "The rates of ordinary families",
    Line("ordinary_rates", "relative_rate", "share"),
    x=RELATIVE_RATE,
    y=Axis("Share at least this fast", limits=(0, None)),
)
errors = Plot("Errors of annotation", error_rates, x=Axis("Chance", limits=(0, None)), y=Axis())

PAGE = Page(
    Tab(
        "Gains and losses",
        gains,
        caption="Click a branch to give its clade rates of its own, and again to undo that.",
    ),
    Tab(
        "Fast families",
        tests,
        one_family,
        table="fastest",
        click="family",
        caption="Click a family, in the chart or the table, to draw its likeliest sizes. A "
        "species' own count follows in brackets where the fit takes it for an error of annotation.",
    ),
    Tab(
        "Branches",
        Plot(
            "Turnover on each branch",
            per_gene,
            x=Axis(rate_unit, limits=(0, None)),
            y=Axis(),
        ),
        TreeChart(
            "Fast families that grew (↑) and shrank (↓)",
            "species",
            nodes="fast_changes",
            unit=length_unit,
            click="wgd",
            height=500,
        ),
        table="branches",
        caption="Two names stand for the branch to their last common ancestor. A branch with few "
        "events is drawn towards the fitted rates. Click one in the tree to try a whole-genome "
        "duplication there.",
    ),
    Tab("Rates and errors", law, errors, table="rates", caption="Bars are 95% intervals."),
    numbers=[
        "birth_rate",
        "loss_rate",
        "clade_birth_rate",
        "clade_p_value",
        "wgd_retention",
        "fast_families",
        "families_used",
    ],
)
