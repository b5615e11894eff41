from evoloom import Result
from evoloom_app.charts import Area, Axis, Bars, Line, Page, Plot, Points, Rule, Scene, Tab

KS = Axis("Ks (synonymous substitutions per site)", limits=(0, None))
LOG_KS = Axis("Ks (log scale)", log=True)
PER_LOG_KS = Axis("Duplications per unit ln Ks", limits=(0, None))
COMPONENTS = Axis("Lognormal components")
WIDTHS: dict[str, int | str] = {"Narrow": 0, "Broad": "muted"}


def peak_labels(scene: Scene, result: Result) -> None:
    """Write each WGD's age above its peak."""
    total, bars = result.columns["total"], result.columns["histogram"]
    for number, mode in enumerate(result.columns["wgds"]["mode"], 1):
        near = abs(bars["left"] - mode) < 0.15 * mode + bars["right"] - bars["left"]
        top = max(total["per_ks"][abs(total["ks"] - mode).argmin()], bars["per_ks"][near].max())
        age = result.summary[f"wgd_{number}_ks"]
        # It starts beside the age, where a simulation's line of truth will not strike it.
        scene.text(age, top, f"{age:.2f}", size=15, align="left", baseline="bottom", dx=6, dy=-2)
        scene.points(mode, 1.08 * top, size=0, alpha=0)  # leaves room for the label


def components(scene: Scene, result: Result) -> None:
    """Sized by weight, since a component that fits only noise can stay in place like a WGD."""
    table = result.columns["positions"]
    for kind, color in WIDTHS.items():
        own = table["kind"] == kind
        x, y, weight = (table[name][own] for name in ("peaks", "mode", "weight"))
        size = 4 + 28 * weight**0.5
        scene.points(x, y, label=kind, color=color, size=size, tip="Weight", value=weight)


def dating(result: Result) -> str:
    wanted = "Give a synonymous rate for ages in years. "
    return (
        f"{'' if result.parameters['synonymous_rates'] else wanted}Ortholog Ks can place a "
        "speciation beside the WGDs. Each peak's gene pairs are under Tables."
    )


def evidence(result: Result) -> str:
    test = ""
    if chance := result.details.get("p_extra_component"):
        sign = "≤" if chance.status == "at most" else "="
        test = f" By parametric bootstrap, p {sign} {chance.value:.2g} for one more."
    return (
        "Components are not events: a skewed peak or a curved background takes several, so WGDs "
        f"are counted from the shape of the density. Click a BIC to see that mixture.{test}"
    )


def mixture(histogram: str, height: str) -> tuple[Bars, Area, Line]:
    return (
        Bars(histogram, ("left", "right"), height, label="Observed", color="muted", alpha=0.4),
        Area("curves", "ks", height, by="component", alpha=0.3),
        Line("total", "ks", height, label="Fitted mixture", color="ink", width=2),
    )


distribution = Plot(
    "Ages of duplications",
    *mixture("histogram", "per_ks"),
    Bars("anchors", ("left", "right"), "per_ks", label="In collinear blocks", color=6, alpha=0.7),
    Rule(x="true_peaks.median", label="True age"),
    Rule(x="divergence", label="Split from the sister species", color="alert"),
    Rule(x="raw_divergence", label="The split, if rates were equal", color="muted"),
    peak_labels,
    x=KS,
    y=Axis("Duplications per unit Ks", limits=(0, None)),
    wide=True,
)
on_log_scale = Plot(
    "On a log scale", *mixture("log_histogram", "per_log_ks"), x=LOG_KS, y=PER_LOG_KS
)
residuals = Plot(
    "Residuals",
    Points("residuals", "ks", "residual", size=6),
    Rule(y=2),
    Rule(y=-2),
    x=KS,
    y=Axis("Observed − fitted (standard deviations)"),
)
bic = Plot(
    "BIC at each number of components",
    Line("sizes", "peaks", "delta_bic"),
    Points("sizes", "peaks", "delta_bic", key="peaks", size=12),
    Rule(x="peaks", label="Shown"),
    x=COMPONENTS,
    y=Axis("BIC above the lowest"),
    click="peaks",
)
positions = Plot(
    "Components, sized by their weight",
    components,
    Rule(y="wgds.mode", label="WGD"),
    x=COMPONENTS,
    y=Axis("Mode (Ks)", limits=(0, None)),
)
gaussian = Plot(
    "Gaussian mixture on ln Ks, as in wgd",
    Bars("log_histogram", ("left", "right"), "per_log_ks", color="muted", alpha=0.4),
    Line("gaussian_curves", "ks", "per_log_ks", by="component"),
    x=LOG_KS,
    y=PER_LOG_KS,
    wide=True,
)
species = Plot(
    "Species compared",
    Line("overlay", "ks", "density", by="species"),
    x=KS,
    y=Axis("Density", limits=(0, None)),
    wide=True,
)

PAGE = Page(
    Tab(
        "Peaks",
        distribution,
        table="components",
        caption="A peak is skewed to the right, so its age, the median of its pairs, lies a little "
        "after its highest point. Ages are fitted over a more flexible background than the one "
        "drawn, so they can differ slightly from these components' medians.",
    ),
    Tab(
        "Species",
        species,
        table="species",
        caption="Each lineage has its own Ks clock, so one shared event can peak at "
        "different values.",
    ),
    Tab(
        "Fit",
        on_log_scale,
        residuals,
        table="bumps",
        caption="Below: each stretch that stands above the background, with its height as a "
        "multiple of that and its share of the duplications.",
    ),
    Tab(
        "How many?",
        bic,
        positions,
        table="sizes",
        caption=evidence,
    ),
    Tab("Dates", table="wgds", caption=dating),
    Tab(
        "As in wgd",
        gaussian,
        table="gaussian_sizes",
        caption="With no background and no allowance for the window, this mixture finds "
        "several components even where there was no WGD.",
    ),
    numbers=[
        "wgd_count",
        "wgd_1_ks",
        "wgd_1_age",
        "wgd_2_ks",
        "wgd_2_age",
        "wgd_3_ks",
        "divergence",
        "duplications",
    ],
)
