from evoloom import Result
from evoloom.retention import MECHANISMS
from evoloom_app.charts import Axis, Bars, Line, Page, Plot, Rule, Scene, Tab
from evoloom_app.charts.layers import groups
from evoloom_app.charts.plot import Layer
from evoloom_app.pages.retention.age_charts import AGE, COLORS, HAZARD, UNFIXED, ages, profiles

SYMBOLS = {
    "Shape": "The shape is c.",
    "Time scale": "The time scale is b to the power −1/c.",
    "Floor": "The floor is the lasting hazard d.",
    "Excess": "The excess is the extra hazard at birth, f.",
    "Early rate": "The early rate is the dosage hazard at Ks 0.02.",
}


def mechanisms(column: str) -> Layer:
    """Every mechanism, with the chosen one in bold."""

    def draw(scene: Scene, result: Result) -> None:
        table = result.columns["true_mechanisms"]
        for name, rows in groups(table["mechanism"]):
            chosen = name == MECHANISMS[result.parameters["mechanism"]]
            scene.line(
                table["age"][rows],
                table[column][rows],
                label=name if chosen or column == "survival" else "",
                color=COLORS[name],
                width=5 if chosen else 2,
                dash="solid" if chosen else None,
            )
        if column == "hazard":  # the dosage hazard grows without bound
            own = result.columns["true_curve"]["hazard"]
            scene.y.limits = (0, max(35.0, min(1.1 * own.max(), 110)))

    return draw


def symbols(result: Result) -> str:
    """How to read the profiles, and what those that are drawn are among the sliders."""
    drawn = result.columns.get("estimates", {}).get("parameter", ())
    return " ".join([UNFIXED, *(SYMBOLS[name] for name in drawn if name in SYMBOLS)])


survival = Plot(
    "Pairs that keep both copies",
    mechanisms("survival"),
    x=AGE,
    y=Axis("Survival", limits=(0, 1.02)),
    height=450,
)
hazard = Plot("Risk of losing a copy", mechanisms("hazard"), x=AGE, y=Axis(HAZARD), height=450)
comparison = Plot(
    "If births were steady",
    Bars("comparison", "model", "akaike_weight", horizontal=True),
    x=Axis("Akaike weight", limits=(0, 1)),
    y=Axis(),
)
fitted_survival = Plot(
    "Fitted survival",
    Line("fitted", "age", "relative_survival", by="model", colors=COLORS),
    x=AGE,
    y=Axis("Survival from the start of the window", limits=(0, 1.02)),
)
fitted_hazard = Plot(
    "Best hazard, if births were steady",
    Line("best_fit", "age", "hazard", by="model", colors=COLORS),
    Line("true_curve", "age", "hazard", label="Truth", color="ink", dash="dashed"),
    Rule(x="max_age", label="End of the window"),
    x=AGE,
    y=Axis(HAZARD, limits=(0, None)),
)

PAGE = Page(
    Tab(
        "Mechanisms",
        survival,
        hazard,
        caption="The thick line is the chosen mechanism. A mechanism has the same colour in both "
        "charts, and the higher its risk, the faster its pairs disappear.",
    ),
    Tab(
        "Ages and fit",
        ages,
        comparison,
        table="comparison",
        caption="On a log axis constant loss is a straight line. A changing birth rate would "
        "look just like a changing hazard.",
    ),
    Tab("Fitted curves", fitted_survival, fitted_hazard),
    Tab(
        "Profiles",
        profiles("Profile likelihoods: {profiled}"),
        table="estimates",
        caption=symbols,
    ),
    numbers=[
        "mechanism",
        "loss_rate",
        "half_life",
        "half_life_years",
        "pairs",
    ],
)
