"""A sweep's table as a HoloViews element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evoloom import InputError, catalog
from evoloom.core.frames import pd
from evoloom_app.charts.theme import THEMES


def _parameter_axis(model: Any, name: str, table: Any) -> tuple[Any, bool]:
    import holoviews as hv

    if model is None:
        return hv.Dimension(name), False
    field = model.field(name)
    log = (
        getattr(field, "log", False)
        and table[name].min() > 0
        and table[name].max() > 8 * table[name].min()
    )
    return hv.Dimension(name, label=field.label, unit=field.unit or None), bool(log)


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
    number = f"{number}_estimate" if number in swept else number
    values = pd.to_numeric(table.get(number, np.nan), errors="coerce")
    if not swept or number not in table or values.isna().all():
        reasons = [reason for reason in table["error"] if isinstance(reason, str) and reason]
        raise InputError(
            f"No run of the sweep gave a number for {number!r}. {''.join(reasons[:1])}"
        )
    model, colors = catalog.get(table.attrs.get("model", "")), THEMES[theme]
    (across, log_x), *other = (_parameter_axis(model, name, table) for name in swept)
    numeric = [table[name].dtype.kind in "iuf" and table[name].nunique() > 1 for name in swept]
    keys = [
        table[n] if known else table[n].astype(str) for n, known in zip(swept, numeric, strict=True)
    ]
    grouped = values.astype(float).replace([np.inf, -np.inf], np.nan).groupby(keys)
    height = hv.Dimension("value", label=label or number.replace("_", " "))
    mean, look = grouped.mean(), {"responsive": True, "height": 400, "backend": "bokeh"}
    if other:
        (up, log_y), grid = other[0], mean.unstack(0)
        shading = {
            "cmap": list(colors.ramp(False)),
            "colorbar": True,
            "clabel": height.label,
            "tools": ["hover"],
        }
        cells = (grid.columns.to_numpy(), grid.index.to_numpy(), grid.to_numpy())
        if not all(numeric):
            return hv.HeatMap(cells, [across, up], height).opts(**shading, **look)
        edges = [_edges(cells[0], log_x), _edges(cells[1], log_y)]
        return hv.QuadMesh((*edges, cells[2]), [across, up], height).opts(
            logx=log_x, logy=log_y, **shading, **look
        )
    mean, color = mean.dropna(), colors.series[0]
    x, low, high = mean.index.to_numpy(), *(grouped.quantile(q)[mean.index] for q in (0.025, 0.975))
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
    return hv.Overlay(layers).opts(logx=log_x, show_grid=True, padding=0.04, **look)


def _edges(centres: Any, log: bool) -> Any:
    centres = np.log(centres) if log else centres.astype(float)
    middles = (centres[1:] + centres[:-1]) / 2
    edges = np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]
    return np.exp(edges) if log else edges
