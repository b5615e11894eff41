"""Server CPU for one slider move: each page against the same charts as HoloViews DynamicMaps."""

import time
from unittest import mock

import holoviews as hv
import numpy as np
import panel as pn
from bokeh.document import Document
from bokeh.document.events import DocumentPatchedEvent
from bokeh.protocol import Protocol

from benchmarks.harness import compare, measure
from evoloom import LIVE, catalog
from evoloom.core.fields import NumberField
from evoloom_app.charts.edits import Edits
from evoloom_app.charts.theme import THEMES
from evoloom_app.computing.warm import FIRST
from evoloom_app.pages import page_of
from evoloom_app.workbench.component import Workbench

MOVES = 40


def main_slider(model):
    """The first basic slider that feeds a live chart, and values across its middle."""
    fields = model.fields()
    basic = [n for n in model.applicable(model.defaults()) if not fields[n].advanced]
    sliders = [n for n in basic if isinstance(fields[n], NumberField) and not fields[n].none]
    name = next((n for n in sliders if not fields[n].whole), sliders[0])
    return name, across(fields[name])


def across(slider):
    spread = np.geomspace if slider.log else np.linspace
    values = spread(*slider.soft, 2 * MOVES)[MOVES // 2 :][:MOVES]
    return [round(v) if slider.whole else float(v) for v in values]


def served(viewable):
    """Attach to a document whose changes are serialised as they are for a websocket."""
    document, protocol = Document(), Protocol()

    def serialise(event):
        if isinstance(event, DocumentPatchedEvent):
            assert protocol.create("PATCH-DOC", [event]).content_json

    document.add_root(viewable.get_root(document))
    document.to_json()
    document.on_change(serialise)
    return document


def cpu_per_move(move, values):
    for value in values[:5]:
        move(value)
        time.sleep(0.3)  # the first runs load code, in a thread
    times = []
    for value in values[5:]:
        start = time.process_time()
        move(value)
        times.append(time.process_time() - start)
    return float(np.median(times))


def elements(scene):
    """A scene as a HoloViews overlay, with the same series, colours, hover tips and axes."""
    made = []
    for marks in scene.marks:
        c, label = marks.columns, marks.label

        def rows(*names, c=c, size=marks.size):
            return tuple(np.broadcast_to(c[name], size) for name in names)

        look = {"color": f"#{int(np.ravel(c['color'])[0]) >> 8:06x}", "alpha": c["alpha"]}
        if marks.kind == "lines":
            element = hv.Curve((c["xs"][0], c["ys"][0]), label=label)
            look |= {"line_width": c["width"], "line_dash": c["dash"], "tools": ["hover"]}
        elif marks.kind == "areas":
            element = hv.Polygons([np.c_[c["xs"][0], c["ys"][0]]], label=label)
        elif marks.kind == "boxes":
            element = hv.Rectangles(rows("left", "bottom", "right", "top"), label=label)
            look |= {"tools": ["hover"]}
        elif marks.kind == "segments":
            element = hv.Segments(rows("x0", "y0", "x1", "y1"), label=label)
        elif marks.kind == "points":
            element, look = hv.Points(rows("x", "y"), label=label), look | {"tools": ["hover"]}
        else:
            element, look = hv.Labels(rows("x", "y", "text"), vdims="text"), {}
        made.append(element.opts(framewise=True, **look))
    for guide in scene.guides:
        x, y = guide.columns["x"], guide.columns["y"]
        made.append(hv.VLine(x) if x is not None else hv.Slope(1, 0) if y is None else hv.HLine(y))
    return hv.Overlay(made).opts(title=scene.title, xlabel=scene.x.label, ylabel=scene.y.label)


def dynamic_maps(name, slider):
    model, tab, latest = catalog[name](), page_of(name).tabs[0], {}
    stream = hv.streams.Stream.define("Slider", value=None)()

    def compute(value):
        if value not in latest:
            model.param.update(**({} if value is None else {slider: value}))
            result = model.run(within=LIVE)
            latest[value] = result.at_step(-1) if len(result.steps) else result
        return latest[value]

    def chart_map(chart):
        def draw(value):
            return elements(chart.scene(compute(value), THEMES["light"], tab.default_view(), 1000))

        return hv.DynamicMap(draw, streams=[stream])

    charts = [c for c in tab.charts if c.has_content(compute(None), tab.default_view())]
    page = pn.Column(*(pn.pane.HoloViews(chart_map(c), linked_axes=False) for c in charts))
    document = served(page)
    return lambda value, keep=(page, document): stream.event(value=value)


def workbench(name, slider):
    page = Workbench(catalog[name](), page_of(name))
    document = served(page)
    return lambda value, keep=document: page._handle_msg(
        {"do": "set", "name": slider, "value": str(value), "dragging": True}
    )


def public_bokeh():
    """Charts are changed through Bokeh's own properties, without `private_api.held_properties`."""
    return mock.patch.multiple(
        Edits,
        set=lambda edits, model, **properties: model.update(**properties),
        set_columns=lambda edits, source, columns: source.data.update(columns),
    )


if __name__ == "__main__":
    hv.extension("bokeh")
    for name in filter(catalog.__contains__, FIRST):
        model = catalog[name]
        model().run(within=1)
        slider, values = main_slider(model)
        ours = cpu_per_move(workbench(name, slider), values)
        theirs = cpu_per_move(dynamic_maps(name, slider), values[:17])
        compare(f"{name}, moving {slider}", ours, "DynamicMap", theirs, 10)
        with public_bokeh():
            public = cpu_per_move(workbench(name, slider), values[:17])
        compare("  the same", ours, "Bokeh's public properties", public, 1)
        live = cpu_per_move(lambda v, m=model, s=slider: m(**{s: v}).run(within=LIVE), values)
        measure(f"{name}, its live stages", live * 1e3, "ms", 1e3 * LIVE)
