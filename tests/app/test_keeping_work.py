"""What is saved or shared is what is shown, and a reload loses nothing."""

import contextlib
import csv
import io
import json
import random
import re
from unittest import mock

import numpy as np
import psutil
import pytest

import evoloom
from evoloom import catalog
from evoloom.core import fields
from evoloom.io.writers import result_files
from evoloom_app.charts import Page, Plot, Points, Tab
from evoloom_app.computing.tasks import CACHE
from evoloom_app.workbench.readout import key_number, number_text
from tests.app.client import Client
from tests.toy import AXES, TOYS, Toy


@pytest.fixture(autouse=True)
def toy_in_the_catalogue(monkeypatch):
    CACHE.clear()
    monkeypatch.setattr(catalog, "_entries", dict(catalog.entries))
    evoloom.register("Toy", Toy)


def run_script(text):
    names = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(text, names)
    return names


def running(client):
    return client.until(lambda: "so_far" in client.summary).summary["so_far"]


def test_a_reload_keeps_running_work_in_its_process(tmp_path):
    client = Client(gate=str(gate := tmp_path / "gate")).do("run", wait=False)
    worker = running(client)
    client = client.reload()
    assert running(client) == worker
    gate.touch()
    assert "total" in client.settle().summary
    CACHE.clear()
    assert "total" in client.reload().settle().summary
    CACHE.clear()
    assert client.follow_link().status["held"] == ["slow"], "a link alone starts no long work"


def test_run_is_offered_again_after_its_worker_is_killed(tmp_path):
    client = Client(gate=str(gate := tmp_path / "gate")).do("run", wait=False)
    psutil.Process(running(client)).kill()
    assert "was stopped" in client.settle().status["alerts"][0] and client.status["held"]
    gate.touch()
    assert "total" in client.do("run").summary and not client.status["alerts"]


def test_a_pin_is_in_the_link_and_follows_run():
    client = Client().set("scale", "2").do("pin").set("scale", "3").set("size", "9")
    assert client.shown["page"]["pinned"] == ["Size: 50", "Scale: 2"]
    opened = client.follow_link().do("run")
    assert opened.shown["page"]["pinned"] == ["Size: 50", "Scale: 2"]
    pinned = Toy(scale=2).run().summary
    for number in opened.status["numbers"]:
        assert f"pinned {number_text(pinned[number['name']])}" in number["aside"]
    assert len(opened.status["numbers"]) == 2


def test_a_table_is_saved_as_it_is_shown():
    client = Client(tab="Tables", step="1").do("browse", table="sample")
    assert client.shown["player"]["index"] == 1
    assert client.download().count("\n") == client.download("sample.csv").count("\n") == 1 + 2
    client.do("step", index=2).do("browse", table="sample", search="g4", sort="index")
    client.do("browse", table="sample", search="g4", sort="index", descending=True)
    names = [line.split(",")[2] for line in client.download().split()[1:]]
    assert names == [*(f"g{n}" for n in range(49, 39, -1)), "g4"]


def test_an_outdated_chart_cannot_be_saved():
    client = Client().do("set", name="data", value="no-such-data")
    assert client.session.display.board.shown and not client.shown["downloads"]["charts"]


def test_a_simulations_charts_go_when_data_wait_for_run():
    page = Page(Tab("Total", Plot("Total", Points("slow", "x", "x"), **AXES)))
    with mock.patch.dict(TOYS, Toy=(Toy, page)):
        client = Client().do("run")
    assert client.set("size", "9").session.display.board.shown, "they stay for another setting"
    assert not client.upload(b"1 2 3").session.display.board.shown


def test_a_sweep_outlasts_show_another_tab_and_a_reload():
    client = Client(tab="Sweep").set("view.sweep_x", "scale").set("view.sweep_x_range", "1, 2")
    job = client.do("run", wait=False).session.sweep.errand.job
    client.do("set", wait=False, name="view.sweep_number", value="true_size")
    client = client.do("tab", wait=False, title="Line").reload()
    assert not client.settle().status["waiting"] and job.output and not job.error
    assert client.do("tab", title="Sweep").shown["downloads"]["charts"]
    assert "sweep" not in client.status["held"]
    saved = client.download("sweep.csv")
    assert run_script(client.download("script.py"))["table"].to_csv(index=False) == saved

    assert client.set("view.sweep_number", "gone").shown["downloads"]["charts"]
    client.set("view.sweep_x", "size")
    assert "view.sweep_x_range" not in client.query and client.status["held"] == ["sweep"]


def act(client, rng, uploads):
    """One thing that a visitor might do. Returns the page that is then open."""
    shown, model = client.shown, client.session.model
    control = rng.choice([c for c in shown["controls"] if c["name"] not in ("gate", "wait")])
    name, field = control["name"], client.session.settings[control["name"]]
    kind = rng.choice(["set"] * 3 + ["type", "upload"] * 2 + [*SIMPLE, *OTHERS])
    if kind == "set" and isinstance(field, fields.NumberField):
        near = rng.uniform(0.6, 1.2) * (field.default or control["low"] or 1)
        client.do("set", name=name, value=f"{round(near) if field.whole else near:.3g}")
    elif kind == "set":
        offered = [key for key, _ in control.get("options", control.get("uploads", ()))]
        client.set(name, rng.choice([*offered, *control.get("names", ()), "true", ""]))
    elif kind == "type":
        client.set(name, rng.choice(["x", "-1", "1e400", "3,5", "<b>"]))
    elif kind == "upload":
        file = rng.choice(list(uploads))
        client.upload(uploads[file], file, rng.choice(list(model.data_fields())))
    elif kind == "preset":
        own = [t for t, values in model.presets.items() if not set(values) & {*model.data_fields()}]
        client.do("preset", name=rng.choice(["", *own]))
    elif kind == "tab":
        client.do("tab", title=rng.choice([t for t in shown["tabs"]["titles"] if t != "Sweep"]))
    elif kind == "step":
        client.do("step", index=rng.randrange(4))
    elif kind == "browse" and (table := shown["content"].get("table")):
        sort = rng.choice(table["columns"])[0] if table["columns"] else ""
        client.do(
            "browse", table=rng.choice(table["tables"])[0], sort=sort, search=rng.choice("1 ")
        )
    elif kind == "cancel":
        client.do("run", wait=False).do("cancel")
    elif kind == "reload":
        before, client = view_of(client), client.reload().settle()
        assert view_of(client) == before
    elif kind in SIMPLE:
        client.do(kind)
    return client


SIMPLE = ("pin", "run")
OTHERS = ("preset", "tab", "tab", "step", "browse", "cancel", "reload")


def view_of(client):
    shown = client.shown
    values = {name: state["value"] for name, state in shown["values"].items()}
    return values, shown["page"], shown["tabs"]["open"], shown["link"], client.status["numbers"]


def check_agreement(client):
    model = client.session.model
    assert not any("went wrong" in alert for alert in client.status["alerts"])
    opened = client.follow_link()
    assert opened.session.values() == client.session.values()
    assert view_of(opened)[:-1] == view_of(client)[:-1]
    if table := client.shown["content"].get("table"):
        saved = list(csv.reader(io.StringIO(client.download())))
        assert max(len(saved) - 1, 0) == table["count"]
        for cells, row in zip(saved[1:], table["rows"], strict=False):
            for cell, text in zip(cells, row[1:], strict=False):
                if re.fullmatch(r"-?\d+\.\d+", cell) and re.fullmatch(r"−?[\d.,]+", text):
                    assert float(text.replace("−", "-").replace(",", "")) == pytest.approx(
                        float(cell), rel=1e-3
                    )
    if not client.session.snapshot.complete:
        return False
    result = run_script(client.download("script.py"))["result"]
    for number in client.status["numbers"]:
        expected = key_number(number["name"], result.details[number["name"]])
        assert number["value"] == expected["value"]
    for file, text in result_files(type(model), result).items():
        if file == "result.json":
            np.testing.assert_equal(json.loads(client.download(file)), json.loads(text()))
        else:
            assert client.download(file) == text(), file
    return True


def sequences(count):
    rng = random.Random(count)
    root = rng.choices("ACGT", k=300)
    rows = (
        "".join(rng.choice(3 * base + 9 * base + "ACGT") for base in root) for _ in range(count)
    )
    return "".join(f">s{n}\n{row}\n" for n, row in enumerate(rows)).encode()


@pytest.mark.parametrize(
    ("page", "uploads", "seed"),
    [
        *(("Toy", {"a.txt": b"1 2 4", "b.txt": b"0.5 3 end"}, seed) for seed in range(3)),
        ("distance-tree", {"five.fa": sequences(5), "six.fa": sequences(6)}, 0),
    ],
    ids=lambda value: "" if isinstance(value, dict) else str(value),
)
def test_screen_link_downloads_and_python_agree_after_any_actions(
    page, uploads, seed, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # the exported script runs beside the visitor's files
    uploads = uploads | {"bad.txt": b"neither numbers nor sequences"}
    for name, content in uploads.items():
        (tmp_path / name).write_bytes(content)
    rng, client, compared = random.Random(seed), Client(page=page), 0
    for _ in range(60):
        client = act(client, rng, uploads)
        compared += check_agreement(client)
    assert compared >= 5
