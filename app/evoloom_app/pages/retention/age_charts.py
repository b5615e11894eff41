"""Charts that the pages which fit ages have in common."""

from evoloom import Result
from evoloom.numerics.profiles import DROP_95
from evoloom.retention import MECHANISMS
from evoloom_app.charts import Axis, Line, Plot, Points, Rule, Scene

AGE = Axis("Age of the pair (Ks)", limits=(0, None))
COLORS = {label: number for number, label in enumerate(MECHANISMS.values())}
HAZARD = "Rate of loss (per Ks)"
UNFIXED = "A curve that stays under the line is a parameter that these ages do not fix."

ages = Plot(
    "Ages of living pairs",
    Points("ages", "age", "per_ks", low="low", high="high", label="Observed", color="ink", size=6),
    Line("fitted", "age", "per_ks", by="model", colors=COLORS),
    x=AGE,
    y=Axis("Pairs per unit Ks", log=True, toggle=True),
)


def _profile_lines(scene: Scene, result: Result) -> None:
    table, estimates = result.columns["profiles"], result.columns["estimates"]
    for name, estimate in zip(estimates["parameter"], estimates["estimate"], strict=True):
        rows = table["parameter"] == name
        scene.line(table["value"][rows] / estimate, table["log_likelihood_drop"][rows], label=name)


def profiles(title: str) -> Plot:
    return Plot(
        lambda result: title.format(**result.summary),
        _profile_lines,
        Rule(y=DROP_95, label="95% limit"),
        x=Axis("Value ÷ best estimate", log=True),
        y=Axis("Fall in log-likelihood", limits=(0, 5)),
        wide=True,
    )
