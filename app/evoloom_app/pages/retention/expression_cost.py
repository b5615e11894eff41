from evoloom_app.charts import Axis, HeatMap, Line, Page, Plot, Points, Rule, Tab

costs = HeatMap(
    "The cost of an extra copy",
    "map",
    "mrnas",
    "proteins",
    "log10_selection",
    label="log₁₀ s",
    x_axis=Axis("mRNAs per cell", log=True),
    y_axis=Axis("Proteins per cell", log=True),
    layers=[
        Line(
            "threshold",
            "mrnas",
            "proteins",
            label="Drift hides genes below this",
            color="alert",
            width=3,
        ),
        Points("gene", "mrnas", "proteins", label="This gene", color="ink", size=13),
    ],
    coordinates=True,
    click=lambda cell: {"proteins": float(f"{cell[0]:.2g}"), "mrnas": float(f"{cell[1]:.2g}")},
)
fixation = Plot(
    "Large populations reject it",
    Line("fixation", "population", "relative_rate"),
    Rule(x="population", label="This population"),
    x=Axis("Effective population size", log=True),
    y=Axis("Fixation ÷ neutral fixation", limits=(0, 1.02)),
)

PAGE = Page(
    Tab("Cost and drift", costs, fixation),
    numbers=["selection", "drift_threshold", "critical_population", "mrna_cost", "protein_cost"],
)
