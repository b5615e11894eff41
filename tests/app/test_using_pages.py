"""The frame as a visitor uses it."""

import json
import re
import sys

import pytest

from evoloom import catalog
from tests.app.browser import free_port, listening, server


def test_home_shows_every_model_with_a_picture(visit, address):
    page = visit("").page
    page.goto(address)
    assert page.locator(".cards a svg").count() == len(catalog)
    page.get_by_role("heading", name=catalog.entry("retention").title, exact=True).click()
    page.wait_for_selector(".bench")


def test_uploading_ash_shows_its_two_peaks(visit, data_file):
    visitor = visit("?page=ks-mixture").upload("data", data_file("ks/Ash_KS.txt"))
    assert visitor.number("wgd_count") == "2"
    shown = [float(text) for text in visitor.page.locator(".number b").all_inner_texts()[1:3]]
    assert shown == pytest.approx([0.246, 0.746], abs=0.01)  # the medians, as in the manual
    visitor.choose("dating", "mode")
    shown = [float(text) for text in visitor.page.locator(".number b").all_inner_texts()[1:3]]
    assert shown == pytest.approx([0.23, 0.70], abs=0.01)
    visitor.page.reload()
    assert visitor.settle().number("wgd_count") == "2"
    stranger = visit("?" + visitor.page.url.partition("?")[2])
    assert "not here" in stranger.alerts()[0]


def test_uploading_primates_draws_their_tree(visit, data_file):
    path = data_file("phylogeny/alignments/primates_12.nex")
    visitor = visit("?page=distance-tree").upload("data", path)
    assert "Homo_sapiens" in visitor.chart_data() and not visitor.alerts()
    assert visitor.download("estimate.nwk").count(b",") == 11


def test_typed_values_links_downloads_and_idle_pages(visit):
    idle, frames = visit(""), []
    idle.page.on("websocket", lambda socket: socket.on("framereceived", frames.append))
    idle.open("?page=ks-mixture")
    visitor = visit("?page=ks-mixture")
    idle.page.wait_for_timeout(50)
    frames.clear()
    visitor.type("seed", 5)
    assert visitor.page.url.endswith("?page=ks-mixture&seed=5")
    record = json.loads(visitor.download("result.json"))
    assert record["summary"] == catalog["ks-mixture"](seed=5).run().summary
    assert b"seed=5" in visitor.download("Python for this view")
    assert visitor.download("as PNG").startswith(b"\x89PNG")
    assert b"<svg" in visitor.download("as SVG")
    assert visitor.type("pairs", 4321).number("duplications") == "4,321"
    assert frames == []


def test_clicking_a_chart_and_playing_steps(visit):
    visitor = visit("?page=attractors", height=1300)
    visitor.page.locator(".charts .bk-Plot").nth(2).click()
    visitor.page.locator('.control[data-kind="edits"] input[type=range]').wait_for()
    before = visitor.settle().chart_data()
    assert visitor.press("Previous step").chart_data() != before
    assert visitor.press("Next step").chart_data() == before


DRAWN = """() => [...Bokeh.index.all_views()].filter((view) => view.model.type == "Plot").map(
  ({model: {title, x_range, y_range, renderers, above}}) => JSON.stringify(
    [title.text, [x_range, y_range].map((range) => (range.reset(), [range.start, range.end])),
     above[0].items.filter((item) => item.visible).map((item) => [item.label.value, item.index]),
     renderers.map(({data_source}) => Object.entries(data_source.data).sort(([a], [b]) => a.localeCompare(b)))],
    (key, value) => (ArrayBuffer.isView(value) ? [...value] : value)))"""  # noqa: E501


@pytest.mark.parametrize(
    ("name", "changes"),
    [("ou-process", {"rate": 0.05, "seed": 4}), ("attractors", {"genes": 6, "seed": 3})],
)
def test_edited_charts_are_those_that_a_fresh_page_draws(name, changes, visit):
    visitor = visit(f"?page={name}")
    for parameter, value in changes.items():
        visitor.type(parameter, value)
    edited = visitor.page.evaluate(DRAWN)
    for title in visitor.page.get_by_role("tab").all_inner_texts()[1::-1]:
        visitor.press(title, "tab")  # coming back, Bokeh sends the server's own copy
    assert edited and visitor.page.evaluate(DRAWN) == edited
    visitor.page.reload()
    assert visitor.settle().page.evaluate(DRAWN) == edited


def test_names_stay_text(visit, tmp_path):
    name = "<img/src=x/onerror=window.ran=1>"
    path = tmp_path / "<b>bold.fasta"
    rows = {name: "AAAAAAAAAA", "=1+1": "AAAAAAAACC", "c": "AAAAAGGACC", "d": "ATAAAGGACC"}
    path.write_text("".join(f">{key}\n{sequence}\n" for key, sequence in rows.items()))
    visitor = visit("?page=distance-tree&<img/src=x/onerror=window.ran=1>=1").upload("data", path)
    assert b"<img" not in visitor.download("as SVG")
    tip = visitor.page.evaluate(
        """(name) => {
          const view = [...Bokeh.index.all_views()].find((v) => v.model.type == "Plot")
          const {data} = view.model.renderers.find((r) => r.glyph.type == "Scatter").data_source
          const row = data.tip.indexOf(name), box = view.el.getBoundingClientRect()
          return [box.x + view.frame.x_scale.compute(data.x[row]),
                  box.y + view.frame.y_scale.compute(data.y[row])]
        }""",
        name,
    )
    visitor.page.mouse.move(*tip, steps=3)
    visitor.page.locator(".bk-tooltip-content", has_text=name).first.wait_for()
    for title in visitor.page.get_by_role("tab").all_inner_texts():
        visitor.press(title, "tab")
    assert visitor.page.evaluate("window.ran") is None
    assert visitor.page.locator("img[src=x]").count() == 0


def test_a_phone_needs_no_sideways_scrolling_and_dark_follows_the_system(visit):
    visitor = visit("", width=390, height=844, color_scheme="dark")
    visitor.page.goto(visitor.address + "?page=retention", wait_until="commit")
    visitor.page.wait_for_selector(".bench.dark")
    assert visitor.settle().page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_restarted_server_comes_back_to_the_same_view(visit):
    port = free_port()
    with server(port=port) as address:
        visitor = visit("?page=ou-process", at=address).type("seed", 9)
        before = visitor.chart_data()
    visitor.page.locator("#offline").wait_for()
    with server(port=port):
        visitor.page.locator("#offline").wait_for(state="hidden")
        assert len(visitor.settle().chart_data()) == len(before)
        assert visitor.control("seed").locator("input").input_value() == "9"
        visitor.context.close()
    visitor.problems[:] = [
        p for p in visitor.problems if not re.search("ERR_CONN|not connected", p)
    ]


def test_panel_serve_works(visit, request):
    port, app = free_port(), request.config.rootpath / "app"
    command = [sys.executable, "-m", "panel", "serve", str(app), "--address", "127.0.0.1"]
    with listening(
        [*command, "--port", str(port), "--allow-websocket-origin", f"127.0.0.1:{port}"], port
    ):
        visitor = visit("?page=ou-process", at=f"http://127.0.0.1:{port}/app")
        assert visitor.number("correlation")
        visitor.context.close()


def test_a_page_sweeps_one_parameter_or_two_and_caps_the_size(visit):
    visitor = visit("?page=subfunctionalization&tab=Sweep&view.sweep_replicates=2")
    assert visitor.press("Run sweep").download("sweep.csv").count(b"\n") == 1 + 9 * 2
    assert b"<svg" in visitor.download("Sweep as SVG")
    visitor.control("view.sweep_y").locator("select").select_option("coding_rate")
    assert visitor.settle().press("Run sweep").page.locator(".charts .bk-Plot").count() == 1
    assert (
        "past the limit" in visitor.type("view.sweep_replicates", 99).press("Run sweep").alerts()[0]
    )
