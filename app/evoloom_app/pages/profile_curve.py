"""The one way in which pages join the few points of a likelihood profile."""

import numpy as np

from evoloom import Result
from evoloom.numerics.profiles import DROP_95
from evoloom_app.charts import Axis, Plot, Points, Rule, Scene


def profile_plot(title: str, table: str, column: str, label: str, power: float = 1.0) -> Plot:
    """`table` has the parameter's `column` and its `fall`, which is 0 at the best value.

    The root of the fall is taken as linear in the parameter to this `power`, as it is for an
    interval. Straight lines would meet the limit at other values.
    """

    def curve(scene: Scene, result: Result) -> None:
        values, fall = (result.columns[table][name] for name in (column, "fall"))
        between = np.union1d(np.linspace(values.min(), values.max(), 200), values)
        scene.line(between, -(np.interp(between**power, values**power, np.sqrt(abs(fall))) ** 2))

    return Plot(
        title,
        curve,
        Points(table, column, "fall"),
        Rule(y=-DROP_95, label="95% limit"),
        x=Axis(label),
        y=Axis("Log-likelihood below the best", limits=(-8, 0.3)),
    )
