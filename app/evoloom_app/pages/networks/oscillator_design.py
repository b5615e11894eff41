from evoloom_app.charts import Axis, Line, NetworkChart, Page, Plot, Rule, Tab

NOW = Rule(x="now.move", color="ink", dash="solid")

levels = Plot(
    "The clock, once it has settled",
    Line("levels", "time", "level", path="gene", label="Other genes", color="muted", width=1),
    Line("output", "time", "level", label="G1, which is timed", color=0, dash="solid", width=3),
    x=Axis("Time (protein lifetimes)"),
    y=Axis("Concentration", limits=(0, 1.02)),
)
network = NetworkChart("Its repressors", "genes", "edges", label="Amplitude", limits=(0, 1))
cost = Plot(
    "Cost during the search",
    Line("search", "move", "cost", steps=True),
    Rule(y="goal", label="Goal"),
    NOW,
    x=Axis("Move"),
    y=Axis("Cost, F", log=True),
)
period = Plot(
    "Period during the search",
    Line("search", "move", "period", steps=True),
    Rule(y="target.period", label="Target"),
    NOW,
    x=Axis("Move"),
    y=Axis("Period (lifetimes)"),
)

PAGE = Page(
    Tab(
        "Design",
        levels,
        network,
        cost,
        period,
        caption="Press play to see the networks on the way to the best one. Long periods are "
        "harder to reach, and often need more moves.",
    ),
    numbers=["period", "period_sd", "cost", "moves", "reached"],
)
