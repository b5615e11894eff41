"""Charts as HoloViews objects and as files. Sizes and text are read back from the files."""

import base64
import io
import re
from xml.etree import ElementTree

import holoviews as hv
import numpy as np
import pytest
from bokeh.core.validation import check_integrity
from matplotlib.colors import to_hex
from PIL import Image

from evoloom import QUICK, InputError, Output, Result, catalog
from evoloom.trees import Tree
from evoloom_app import figures, save_figure
from evoloom_app.charts import (
    Area,
    Axis,
    Band,
    Bars,
    Diagonal,
    HeatMap,
    Line,
    NetworkChart,
    Page,
    Plot,
    Points,
    Rule,
    Scene,
    Tab,
    TreeChart,
)
from evoloom_app.charts.canvas import columns_for
from evoloom_app.charts.theme import THEMES
from evoloom_app.cli import main
from evoloom_app.export.elements import overlay
from evoloom_app.export.report import report_html
from evoloom_app.pages import GIVEN, page_of
from evoloom_app.pages.profile_curve import profile_plot
from tests.app.client import Client

RISKY = "a $x$ {b} <i>&"
TABLES = {
    "curve": {"x": [1, 10, 100], "y": [0.0, 2, 3], "high": [1.0, 3, 4], "name": ["p", "q", RISKY]},
    "cells": {"row": [*"aabb"], "column": [*"cdcd"], "value": [1, np.nan, 3, 4]},
    "nodes": {"name": ["A", "B"], "value": [0.0, 1], "size": [20, 30]},
    "edges": {"source": ["A", "B"], "target": ["B", "B"], "weight": [1.0, -1]},
}
PAGE = Page(
    Tab(
        "First",
        Plot(
            RISKY,
            Band("curve", "x", "y", "high", label="Range", color=2),
            Line("curve", "x", "y", label=RISKY),
            Points("curve", "x", "y", low="y", high="high", text="name", marker="x"),
            Rule(x=5),
            Diagonal(),
            x=Axis("Age", log=True),
            y=Axis("Age", toggle=True),
        ),
        Plot(
            "Bars", Bars("cells", "column", "value", by="row", horizontal=True), x=Axis(), y=Axis()
        ),
        HeatMap("Cells (click one)", "cells", "column", "row", "value", label="V", annotate=True),
    ),
    Tab(
        "Second",
        Plot("Bars", Area("curve", "x", "y", color=1), x=Axis(), y=Axis()),
        NetworkChart("Network", "nodes", "edges", label="Level"),
        TreeChart("Tree", "tree", facing="tree"),
        TreeChart("Absent", "other"),
    ),
)


@pytest.fixture
def result(monkeypatch):
    monkeypatch.setitem(GIVEN, "kit", PAGE)
    tree = Tree.from_parents([-1, 0, 0, 1, 1], [0, 1, 2, 1, 1], ["a", "b", RISKY])
    return Result.merge("kit", {}, [Output(tables=TABLES, trees={"tree": tree}, notes=[RISKY])])


def check_both_back_ends(title, chart):
    drawn = hv.render(chart, backend="bokeh")
    assert title.startswith(drawn.title.text) and len(drawn.renderers) == len(chart)
    assert not check_integrity(drawn.references()).error, title
    drawn = hv.render(chart, backend="matplotlib")
    drawn.savefig(file := io.BytesIO(), format="png", dpi=40)
    assert title.startswith(drawn.axes[0].get_title()) and Image.open(file).entropy() > 2, title


def words(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_every_kind_of_chart_renders_through_both_back_ends(result):
    charts = figures(result)
    assert [*charts] == [RISKY, "Bars", "Cells", "Bars (Second)", "Network", "Tree"]
    for title, chart in charts.items():
        check_both_back_ends(title, chart)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(catalog))
def test_every_chart_of_every_page_renders_through_both_back_ends(name):
    charts = figures(catalog[name]().run(within=4 * QUICK))
    assert 0 < len(charts) <= sum(len(tab.charts) for tab in page_of(name).tabs)
    for title, chart in charts.items():
        check_both_back_ends(title, chart)


def test_a_figure_keeps_its_data_colours_and_axes_when_composed_and_restyled(result):
    charts = figures(result, log_y=True)
    mine = (charts[0] * hv.Curve([(1, 1), (9, 2)], label="Mine")).opts(title="New", backend="bokeh")
    first, cells = (child[0] for child in hv.render(mine + charts["Cells"], "bokeh").children)
    assert first.title.text == "New" and type(first.x_scale).__name__ == "LogScale"
    assert [item.label.value for item in first.legend[0].items] == ["Range", RISKY, "Mine"]
    assert cells.y_range.start > cells.y_range.end and cells.right[0].title == "V"
    axes = hv.render(charts[0], backend="matplotlib").axes[0]
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), [[1, np.nan], [10, 2], [100, 3]])
    assert to_hex(axes.collections[0].get_facecolor()[0]) == THEMES["light"].series[2]


@pytest.mark.parametrize("width", [85, pytest.param(50, marks=pytest.mark.slow)])
def test_files_have_the_width_that_was_asked_for_and_keep_text_as_text(result, tmp_path, width):
    for form in "pdf", "svg", "png":
        save_figure(result, tmp_path / f"a.{form}", width_mm=width, dpi=254)
    pdf, svg = (tmp_path / "a.pdf").read_bytes(), (tmp_path / "a.svg").read_bytes()
    for points in re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf), re.search(rb'width="(\S+)pt', svg):
        assert float(points[1]) == pytest.approx(width / 25.4 * 72)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert words(svg).count(RISKY) == 3 and {"1", "10", "100"} <= {*words(svg)}
    picture = Image.open(tmp_path / "a.png")
    assert abs(picture.width - 10 * width) <= 1 and picture.getpixel((0, 0)) == (255,) * 4


def test_colours_that_are_not_the_hover_values_keep_themselves_and_their_bar(result):
    def layer(scene, result):
        scene.points([1, 2], [1, 2], color=scene.shades([0, 5], "Ks"), value=[9, 3])

    scene = Plot("Dots", layer, x=Axis(), y=Axis()).scene(result, THEMES["light"], {}, 500)
    axes = hv.render(overlay(scene), backend="matplotlib").axes[0]
    assert [*map(to_hex, axes.collections[0].get_facecolor())] == [
        *map(to_hex, scene.scale.ramp[::63])
    ]
    assert (axes.child_axes[0].get_ylabel(), axes.child_axes[0].get_ylim()) == ("Ks", (0, 5))
    assert hv.render(overlay(scene), backend="bokeh").right[0].color_mapper.high == 5


def bar_scene(names, heights):
    table = {"name": names, "height": heights, "kind": ["Founder", "Evolved", "Evolved, shuffled"]}
    result = Result.merge("toy", {}, [Output(tables={"bars": table})])
    chart = Plot(
        "Bars", Bars("bars", "name", "height", by="kind", horizontal=True), x=Axis(), y=Axis()
    )
    return chart.scene(result, THEMES["light"], {}, 490)


def test_series_past_the_last_colour_still_look_unlike():
    scene = Scene(THEMES["light"], {}, 500, 400)
    for letter in "ACDEFGHIKLMNPQRSTVWY":
        scene.points(0, 0, label=letter)
    assert len({(m.columns["color"], m.columns["marker"]) for m in scene.marks}) == 20


def test_bars_of_counts_get_whole_ticks():
    assert bar_scene([*"abc"], [1, 2, 4]).x.whole
    assert not bar_scene([*"abc"], [1, 2.5, 4]).x.whole


def test_a_legend_leaves_room_for_the_names_beside_it():
    scenes = [bar_scene([name, "b", "c"], [1, 2, 4]) for name in ("a", "Incoherent feed-forward")]
    short, long = (columns_for([marks.label for marks in s.marks], s) for s in scenes)
    assert short == 3 > long


def test_a_legend_that_is_wider_than_its_chart_takes_two_rows():
    # In Chromium, with DejaVu Sans, this row is over 950 pixels wide, and starts 90 from the left.
    labels = ["Pinned run", "Observed", "Background", "WGD 1", "WGD 2", "Component 3"]
    labels += ["Fitted mixture", "In collinear blocks"]
    scene = bar_scene([*"abc"], [1, 2, 4])
    scene.width = 1010
    assert columns_for(labels, scene) < len(labels)


def test_a_layout_prints_as_lettered_panels_of_the_width_they_were_laid_out_for(result, tmp_path):
    save_figure(figures(result, width_mm=85)["Bars"] + hv.Curve([1, 2]), tmp_path / "a.svg")
    svg = (tmp_path / "a.svg").read_bytes()
    assert {"a   Bars", "b"} <= {*words(svg)}
    assert float(re.search(rb'width="(\S+)pt', svg)[1]) == pytest.approx(170 / 25.4 * 72, abs=1)


@pytest.mark.parametrize(
    "file, options, message",
    [
        ("a.jpg", {}, "one of pdf, svg, png"),
        ("a.pdf", {"width_mm": 5}, "at least 40"),
        ("a.pdf", {"chart": "Absent"}, "no chart 'Absent'"),
        ("a.pdf", {"colour": 1}, "no setting 'colour'. Try: log_y"),
        ("a.pdf", {"rename": "a b"}, "each side of ="),
        ("a.png", {"width_mm": 600, "dpi": 1200}, "Lower the resolution"),
    ],
)
def test_a_bad_request_is_explained_and_spoils_no_file(result, tmp_path, file, options, message):
    (tmp_path / file).write_text("mine")
    with pytest.raises(InputError, match=message):
        save_figure(result, tmp_path / file, **options)
    assert (tmp_path / file).read_text() == "mine"


def test_a_report_keeps_text_as_text_and_asks_for_no_other_file(result, monkeypatch):
    monkeypatch.setitem(GIVEN, "kit", Page(Tab("Tree", PAGE.tabs[1].charts[2], caption=RISKY)))
    html = report_html(result, {})
    assert "<i>" not in html and html.count("&lt;i&gt;&amp;") == 3  # note, caption and cell
    assert {*re.findall(r'(?:src|href)="(\w+)', html)} == {"data"}


def test_the_command_adds_figures_and_a_report_and_later_removes_them(tmp_path, capsys):
    command = ["run", "expression-cost", "--out", str(tmp_path)]
    assert main([*command, "--figures", "svg", "--width-mm", "85", "--report"]) == 0
    name = "figure-1-the-cost-of-an-extra-copy.svg"
    assert "mRNAs per cell" in words((tmp_path / name).read_bytes())
    assert f"{name},The cost of an extra copy," in (tmp_path / "contents.csv").read_text("utf-8")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "methods.txt").read_text("utf-8")[:40] in report and "@article" in report
    assert main(command) == 0 and not [*tmp_path.glob("figure-*"), *tmp_path.glob("*.html")]
    assert main([*command[:2], "--figures"]) == main([*command, "--report", "--view", "x=1"]) == 2
    assert "need --out" in capsys.readouterr().err


def test_a_page_downloads_its_chart_with_its_view_settings():
    client = Client(page="tree-shapes").set("view.rename", "t1 = Renamed")
    client.do("print", chart=0, format="svg", width="85", dpi="300")
    file = client.until(lambda: "download" in client.shown).shown["download"]
    written = words(base64.b64decode(file["base64"]))
    assert file["name"] == "one-tree.svg" and written.count("Renamed") == written.count("t2") == 1


def test_a_journal_can_have_no_title_or_one_set_without_naming_a_back_end(result, tmp_path):
    save_figure(result, file := tmp_path / "a.svg", "Network", titles=False)
    assert "A" in words(file.read_bytes()) and "Network" not in words(file.read_bytes())
    chart = figures(result)["Bars"].opts(title="Mine", ylabel="Screen")
    save_figure(chart.opts(ylabel="Paper", backend="matplotlib"), file)
    assert {"Mine", "Paper", "Bars", "Screen"} & {*words(file.read_bytes())} == {"Mine", "Paper"}


def test_a_restyled_tree_misleads_nobody(result):
    tree = Tree.from_parents([-1, 0, 0, 1, 1], [0, 1, 3.6, 1, 1], ["a", "b", "c"])
    scene = figures(tree, rename={"typo": "x"}).scene(0)
    texts = [t for m in scene.marks if m.kind == "text" for t in np.atleast_1d(m.columns["text"])]
    assert "No tip matches “typo”" in texts and "0.5 " in texts  # a sixth of the depth is 0.6


def marks_of(chart, table):
    result = Result.merge("toy", {}, [Output(tables={"table": table})])
    return chart.scene(result, THEMES["light"], {}, 500).marks


def test_a_normal_profile_is_joined_as_its_parabola():
    table = {"rate": [1.0, 4, 5, 9], "fall": [-8.0, -0.5, 0, -8]}  # mean 5, standard error 1
    curve = marks_of(profile_plot("Profile", "table", "rate", "Rate"), table)[0].columns
    assert curve["ys"][0] == pytest.approx(-((curve["xs"][0] - 5) ** 2) / 2)


def test_dodged_points_stand_either_side_of_their_name():
    table = {"name": ["a", "a"], "y": [1.0, 1], "series": ["p", "q"]}
    chart = Plot("Dots", Points("table", "name", "y", by="series", dodge=True), x=Axis(), y=Axis())
    left, right = (marks.columns["x"][0] for marks in marks_of(chart, table))
    assert 0 < right == -left < 0.5
