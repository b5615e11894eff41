from evoloom import Result
from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Points, Rule, Tab, TreeChart

GENES, TIME = Axis("Genes"), Axis("Time")
PROBABILITY = Axis("Probability", limits=(0, None))
EXACT, FITTED = "Exact chain", "Fitted (n, m, k) chain"


def course(title: str, column: str, y: Axis) -> Plot:
    return Plot(
        title,
        Line("exact_course", "time", column, label=EXACT, color=0),
        Line("fitted_course", "time", column, label=FITTED, color=1),
        Points("simulated_course", "time", column, label="Simulated", color="ink", size=6),
        x=TIME,
        y=y,
    )


def law(title: str, column: str, *layers: Points) -> Plot:
    return Plot(
        title,
        Bars("exact_sizes", "size", column, label=EXACT, color=0, alpha=0.5),
        Line("fitted_sizes", "size", column, label=FITTED, color=1),
        *layers,
        x=GENES,
        y=PROBABILITY,
    )


def history_caption(result: Result) -> str:
    value = result.summary.get("history_log_density")
    if value is None:
        return ""
    return (
        "Each species' copies are in brackets. Each + is a gene gained on the branch that ends "
        "there, and each − one lost. "
        f"With its dates, this history has a log density of {value:.2f}."
    ).replace("-", "−")


at_time = law(
    "Size at the chosen time",
    "at_time",
    Points("simulated_sizes", "size", "at_time", label="Simulated", color="ink", size=6),
)
history = TreeChart("One family on the species tree", "species", nodes="first_family", height=400)
profile = Plot(
    "Likelihood of the copy numbers",
    Line("rate_profile", "duplication_rate", "log_likelihood"),
    Points("rate_profile", "duplication_rate", "log_likelihood"),
    Rule(x="fitted_duplication_rate", label="Estimate"),
    x=Axis("Duplication rate", log=True),
    y=Axis("Log-likelihood"),
)

PAGE = Page(
    Tab("Size", at_time, course("Mean size", "mean", GENES)),
    Tab(
        "Long run and loss",
        law("Stationary size", "stationary"),
        course("No gene lost yet", "no_loss_yet", Axis("Probability", limits=(0, 1.02))),
    ),
    Tab("On a species tree", history, profile, caption=history_caption, table="families"),
    numbers=[
        "exact_stationary_mean",
        "fitted_stationary_mean",
        "exact_time_to_loss",
        "fitted_duplication_rate",
    ],
)
