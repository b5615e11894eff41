"""A sweep's table as means and bands: for the page, and as a HoloViews element."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from evoloom import InputError, Model, catalog
from evoloom.core.frames import pd
from evoloom.core.result import Columns
from evoloom_app.charts.heatmap import HeatMap, cell_edges
from evoloom_app.charts.layers import Band, Line, Points
from evoloom_app.charts.plot import Chart, Plot
from evoloom_app.charts.scene import Axis
from evoloom_app.charts.theme import THEMES

MEANS = "sweep_means"
_STATISTICS = ("mean_of_runs", "lowest_2.5%", "highest_2.5%")
MEAN, LOW, HIGH = _STATISTICS


def sweep_means(table: Any, number: str, swept: Sequence[str]) -> Columns:
    """For each point of the grid: its values, the number's mean, and its central 95%."""
    table = pd.DataFrame(dict(table))
    number = f"{number}_estimate" if number in swept else number
    values = pd.to_numeric(table.get(number, np.nan), errors="coerce")
    if not swept or number not in table or values.isna().all():
        reasons = [reason for reason in table["error"] if isinstance(reason, str) and reason]
        raise InputError(
            f"No run of the sweep gave a number for {number!r}. {''.join(reasons[:1])}"
        )
    keys = [
        table[n] if table[n].dtype.kind in "iuf" and table[n].nunique() > 1 else table[n].map(str)
        for n in swept
    ]
    grouped = values.astype(float).replace([np.inf, -np.inf], np.nan).groupby(keys)
    found = grouped.mean(), grouped.quantile(0.025), grouped.quantile(0.975)
    means = pd.DataFrame(dict(zip(_STATISTICS, found, strict=True)))
    means = (means if len(swept) > 1 else means.dropna()).reset_index()
    return {name: means[name].to_numpy() for name in means}


def _axes(model: type[Model] | None, means: Columns) -> list[tuple[str, str, bool, bool]]:
    """Each swept parameter's name and label, and whether its axis is numeric and logarithmic."""
    axes = []
    for name in list(means)[: -len(_STATISTICS)]:
        field, values = model.field(name) if model else None, means[name]
        label = field.label + (f" ({field.unit})" if field.unit else "") if field else name
        numeric = values.dtype.kind in "iuf"
        log = numeric and getattr(field, "log", False) and values.max() > 8 * values.min() > 0
        axes.append((name, label, numeric, bool(log)))
    return axes


def sweep_chart(model: type[Model], means: Columns, label: str) -> Chart:
    """The chart of a result's table `sweep_means`."""
    return _chart(label, *_axes(model, means))


@lru_cache(64)  # the same chart keeps its figure
def _chart(label: str, *axes: tuple[str, str, bool, bool]) -> Chart:
    (x, x_label, numeric, log_x), *other = axes
    across = Axis(x_label, log=log_x)
    if other:
        y, y_label, _, log_y = other[0]
        up = Axis(y_label, log=log_y)
        return HeatMap("Sweep", MEANS, x, y, MEAN, label=label, x_axis=across, y_axis=up)
    layers: Any = [Points(MEANS, x, MEAN, low=LOW, high=HIGH)]
    if numeric:
        layers = [Band(MEANS, x, LOW, HIGH), Line(MEANS, x, MEAN), Points(MEANS, x, MEAN)]
    return Plot("Sweep", *layers, x=across, y=Axis(label))


def plot_sweep(
    table: Any,
    number: str,
    swept: Sequence[str] = (),
    *,
    label: str = "",
    theme: str = "light",
) -> Any:
    """One parameter gives the mean with a band that holds 95% of the replicates; two, a heat map.

    `table` comes from `evoloom.sweep`, or is its CSV read back.
    """
    import holoviews as hv
    import holoviews.plotting.bokeh

    swept = list(swept or table.columns[: table.columns.get_loc("replicate")])
    means, colors = sweep_means(table, number, swept), THEMES[theme]
    axes = _axes(catalog.get(table.attrs.get("model", "")), means)
    names, labels, numeric, log = zip(*axes, strict=True)
    across, *up = (hv.Dimension(n, label=text) for n, text in zip(names, labels, strict=True))
    height = hv.Dimension("value", label=label or number.replace("_", " "))
    look = {"responsive": True, "height": 400, "backend": "bokeh"}
    if up:
        grid = pd.DataFrame(means).pivot(index=names[1], columns=names[0], values=MEAN)
        shading = {
            "cmap": list(colors.ramp(False)),
            "colorbar": True,
            "clabel": height.label,
            "tools": ["hover"],
        }
        cells = (grid.columns.to_numpy(), grid.index.to_numpy(), grid.to_numpy())
        if not all(numeric):
            return hv.HeatMap(cells, [across, *up], height).opts(**shading, **look)
        edges = map(cell_edges, cells[:2], log)
        return hv.QuadMesh((*edges, cells[2]), [across, *up], height).opts(
            logx=log[0], logy=log[1], **shading, **look
        )
    (x, mean, low, high), color = means.values(), colors.series[0]
    layers = [
        hv.Scatter((x, mean), across, height).opts(
            color=color, size=8, tools=["hover"], backend="bokeh"
        )
    ]
    if numeric[0]:
        band = hv.Area((x, low, high), across, [height, "high"])
        line = hv.Curve((x, mean), across, height).opts(
            color=color, line_width=2.5, backend="bokeh"
        )
        layers[:0] = [band.opts(color=color, alpha=0.2, line_color=None, backend="bokeh"), line]
    else:
        layers.append(
            hv.Segments((x, low, x, high), [across, height, "x1", "y1"]).opts(
                color=color, backend="bokeh"
            )
        )
    return hv.Overlay(layers).opts(logx=log[0], show_grid=True, padding=0.04, **look)
