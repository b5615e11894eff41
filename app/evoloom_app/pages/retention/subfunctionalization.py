from evoloom import Result
from evoloom_app.charts import Area, Axis, HeatMap, Line, Page, Plot, Points, Rule, Scene, Tab
from evoloom_app.pages.retention.age_charts import AGE, UNFIXED, ages, profiles
from evoloom_app.pages.retention.cells import draw_cells

REGIONS = Axis("Regulatory regions, z")


def regulatory_grid(scene: Scene, result: Result) -> None:
    """Two rows for each pair: its regions, then a wider coding sequence."""
    grid, fates = result.columns["grid"], result.columns["pair_fates"]
    sites = grid["site"].max()
    coding, unit = grid["site"] == sites, 0.42 / max(sites - 1, 4)
    left, y = 0.13 + unit * (grid["site"] - 1) + 0.01 * coding, 2.6 * grid["pair"] + grid["copy"]
    right = left + 0.88 * unit * ~coding + 0.14 * coding
    draw_cells(scene, left, right, y, grid["state"])
    middle = 2.6 * fates["pair"] + 1.5
    scene.text(0.11, middle, [f"Pair {pair}" for pair in fates["pair"]], align="right")
    scene.text(right.max() + 0.015, middle, fates["fate"], align="left", size=12)
    headings = [(0.13 + left.max()) / 2, left.max() + 0.07]
    scene.text(headings, 2.4, ["Regions", "Coding"], color="muted")
    scene.x.limits, scene.y.limits, scene.y.flipped = (0, 1), (1.6, y.max() + 0.8), True


states = Plot(
    "The state of a pair",
    Area("states", "age", "probability", by="state"),
    Points("simulated", "age", "subfunctionalized", label="Simulated", color="ink", size=6),
    x=AGE,
    y=Axis("Probability", limits=(0, 1)),
)
grid = Plot("Examples of each fate", regulatory_grid, x=Axis(hidden=True), y=Axis(hidden=True))
hazards = Plot(
    "Two kinds of hazard",
    Line("hazards", "age", "rate", by="hazard"),
    x=AGE,
    y=Axis("Rate (per Ks)", limits=(0, None)),
    wide=True,
)
bound = Plot(
    "Coding losses break the simple formula",
    Line("by_regions", "regions", "bound", label="1 − 0.5ᶻ⁻¹"),
    Line("by_regions", "regions", "exact", label="At these rates"),
    Rule(x="regions", label="This gene"),
    x=REGIONS,
    y=Axis("Subfunctionalized", limits=(0, 1.02)),
)
chances = HeatMap(
    "Chance of subfunctionalization",
    "chances",
    "regions",
    "ratio",
    "probability",
    label="Probability",
    limits=(0, 1),
    x_axis=REGIONS,
    y_axis=Axis("Regulatory ÷ coding rate", log=True),
    layers=[Points("setting", "regions", "ratio", label="This gene", color="alert", size=13)],
)

PAGE = Page(
    Tab("Fates", states, grid),
    Tab(
        "Hazards",
        hazards,
        caption="Among undecided pairs, loss never stops. Among all living pairs it fades, "
        "because the survivors are more and more those that are already safe. Only "
        "the second can be seen in ages.",
    ),
    Tab(
        "The bound",
        bound,
        chances,
        caption="The formula counts only the order in which regions are lost. It holds if "
        "coding sequences never fail, so it is an upper bound.",
    ),
    Tab(
        "Fit to ages",
        ages,
        caption="The fit takes births as steady. More of them lately would bend the ages just as "
        "subfunctionalization does.",
    ),
    Tab(
        "Profiles",
        profiles("Profile likelihoods"),
        table="estimates",
        caption=f"{UNFIXED} Ripples come from the number of regions, which moves in steps.",
    ),
    numbers=[
        "p_subfunctionalization",
        "simulated_subfunctionalization",
        "upper_bound",
        "mean_time",
        "verdict",
        "p_if_steady",
    ],
)
