"""A mystery sends only what its step names, and unlocks only the controls that it names."""

import json
import re
import struct
from dataclasses import replace
from urllib.parse import urlencode

import numpy as np
import pytest

from evoloom import QUICK, catalog
from evoloom.core import fields
from evoloom.core.progress import silent
from evoloom_app.cli import main
from evoloom_app.computing.tasks import CACHE
from evoloom_app.lessons.commands import check
from evoloom_app.lessons.reading import library, read_lesson
from evoloom_app.lessons.sight import measured_outputs, only, outputs_of
from evoloom_app.lessons.solving import set_up, set_up_for
from evoloom_app.lessons.students import student_of
from tests.app.browser import server
from tests.app.client import Client
from tests.app.school import owner_of

MYSTERIES = {
    f"{name}:{number}": (lesson, number)
    for name, lesson in library().items()
    for number, step in enumerate(lesson.steps, 1)
    if step.settings["mystery"]
}
every_mystery = pytest.mark.parametrize("link", MYSTERIES)


pytestmark = pytest.mark.usefixtures("shared_secret")


@pytest.fixture(scope="module")
def address(browser, state):
    with server(env={"EVOLOOM_STATE": str(state)}) as running:
        yield running


def numbers_in(result):
    found = [x for d in result.details.values() for x in (d.value, d.truth, *(d.interval or ()))]
    for columns in result.columns.values():
        found += (x for c in columns.values() if c.dtype.kind == "f" for x in c.tolist())
    return {x for x in found if isinstance(x, float)}


def other_values(field):
    if isinstance(field, fields.NumberField):
        return [field.format(end) for end in field.soft]
    if isinstance(field, fields.ChoiceField | fields.SwitchField):
        return [field.format(option) for option in getattr(field, "options", (True, False))]
    return ["1"]


@every_mystery
def test_all_that_the_browser_receives(link, visit):
    lesson, number = MYSTERIES[link]
    step, visitor, received = lesson.steps[number - 1], visit(""), []
    model, unlocked = catalog[step.page], step.listed("unlock")
    visitor.page.on("websocket", lambda socket: socket.on("framereceived", received.append))
    visitor.page.on("response", lambda r: "lesson=" in r.url and received.append(r.body()))
    everything = {name: other_values(field)[0] for name, field in model.fields().items()}
    locked = {name: text for name, text in everything.items() if name not in unlocked}
    visitor.open(f"?lesson={link}&pin=last&{urlencode(locked)}")
    (alert,) = visitor.alerts()
    assert f"left out: {', '.join(locked)}." in alert
    controls = visitor.page.locator(".dock .control")
    assert [control.get_attribute("data-name") for control in controls.all()] == unlocked

    def look_everywhere():
        for title in visitor.page.get_by_role("tab").all_inner_texts():
            visitor.press(title, "tab")
            for switch in visitor.page.locator(".views input[type=checkbox]").all():
                switch.click()
            menu = visitor.page.get_by_label("Table", exact=True)
            for option in menu.locator("option").all() if menu.is_visible() else ():
                menu.select_option(option.get_attribute("value"))
                visitor.settle()
        for file in visitor.page.locator(".menu .file button").all_text_contents():
            received.append(visitor.download(file))

    look_everywhere()
    for name in unlocked:
        for text in other_values(model.field(name)):
            visitor.open(f"?lesson={link}&{urlencode({name: text})}")
            look_everywhere()

    setup = set_up_for(student_of(owner_of(visitor)), lesson, step)
    whole = model(**setup.before).run(within=QUICK)
    named = numbers_in(only(whole, step.listed("show"), unlocked, setup.secret))
    drawn = {setup.before[item.name] for item in step.settings["mystery"]}
    seen = b"".join(part if isinstance(part, bytes) else part.encode() for part in received)
    as_text = set(map(float, re.findall(rb"-?\d+\.\d{9,}(?:e-?\d+)?", seen)))
    as_bytes = np.concatenate(
        [np.frombuffer(seen, float, (len(seen) - start) // 8, start) for start in range(8)]
    )

    def arrived(numbers, digits=14):
        telling = np.array([x for x in numbers if len(repr(x)) > digits])  # round ones recur
        return {*telling[np.isin(telling, as_bytes)].tolist(), *(as_text & {*telling.tolist()})}

    assert arrived(named, 5), "the recording holds the numbers that are meant to be seen"
    assert not arrived((numbers_in(whole) - named) | drawn)
    assert str(setup.before["seed"]).encode() not in seen
    assert struct.pack("d", setup.before["seed"]) not in seen
    assert (
        step.explanation.split()[-4:]
        and b" ".join(word.encode() for word in step.explanation.split()[:6]) not in seen
    )


@every_mystery
def test_what_is_named_is_measured_and_not_a_formula_of_the_secret(link):
    lesson, number = MYSTERIES[link]
    step = lesson.steps[number - 1]
    setup = set_up(lesson, step)
    result = catalog[step.page](**setup.before).run(within=QUICK)
    shown = outputs_of(only(result, step.listed("show"), (), setup.secret))
    assert shown and set(shown) <= measured_outputs(lesson, step, silent).value


@every_mystery
def test_no_action_reaches_a_locked_control(link):
    lesson, number = MYSTERIES[link]
    client = Client(lesson=lesson, number=number)
    model, before = client.session.model, client.session.model.values()
    for name in client.session.locked():
        assert "part of the mystery" in client.set(name, "1").status["alerts"][0]
    for name in model.data_fields():
        assert "part of the mystery" in client.upload(b"1", name=name).status["alerts"][0]
    client.do("draw").do("preset", name=next(iter(model.presets))).do("preset")
    client.do("tab", title="Sweep").do("run").do("download", file="script.py")
    assert model.values() == before and "download" not in client.shown
    assert client.shown["tabs"]["open"] != "Sweep" and not client.session.sweep.asked


def test_a_mystery_that_names_nothing_has_its_tab_and_no_more():
    lesson, number = MYSTERIES["expression-distance:3"]
    step = lesson.steps[number - 1]
    bare = replace(step, names={key: [] for key in step.names}, own={})
    client = Client(lesson=replace(lesson, steps=[bare]))
    assert client.shown["tabs"]["titles"] == [step.tab.text, "Theory"]
    assert client.shown["downloads"]["charts"] and not client.shown["downloads"]["files"]
    assert not [c for c in client.shown["controls"] if not c["name"].startswith("view.")]
    assert "half_life" not in client.session.result.details, "the exact value, from theory"
    client.do("tab", title="Tables").do("browse", table="envelope").do("save_table")
    assert "ou_low" not in json.dumps(client.received) and "download" not in client.shown
    assert client.do("answer").shown["downloads"]["files"]


def test_the_fractionation_mystery_leaves_its_intervals_until_it_ends():
    lesson, number = MYSTERIES["fractionation:1"]
    CACHE.clear()
    Client(page="polyploid-loss")  # which tells what each stage gives
    client = Client(lesson=lesson, number=number)
    assert client.session.snapshot.result.details["bias"].interval is None
    assert client.do("answer").session.snapshot.result.details["bias"].interval


def test_a_mystery_computes_only_what_it_shows_until_it_ends():
    lesson, number = MYSTERIES["silent-and-replacement:4"]
    CACHE.clear()
    whole = Client(page="ka-ks").session.snapshot.result.columns.keys()
    client = Client(lesson=lesson, number=number)
    assert [n["name"] for n in client.status["numbers"]]
    assert client.session.snapshot.result.columns.keys() < whole
    assert client.do("answer").session.snapshot.result.columns.keys() >= whole


LESSON = """# Mine

## Guess

```step
page: subfunctionalization
mystery: regions = 2 to 9
{}
answer: parameter.regions
tolerance: 0.1
```
"""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hide: p_subfunctionalisation", "Try p_subfunctionalization"),
        ("show: nothing_like_it", "gives no 'nothing_like_it' to show"),
        ("unlock: regions", "give the mystery away"),
        ("unlock: seed", "give the mystery away"),
        ("unlock: regoins", "no parameter"),
    ],
)
def test_a_wrong_name_is_reported_with_its_line(line, message, tmp_path, capsys):
    (tmp_path / "mine.md").write_text(LESSON.format(line))
    assert main(["lessons", "key", "--lessons", str(tmp_path)]) == 2
    said = capsys.readouterr().err
    assert "mine.md, line 8" in said and message in said


def test_a_server_hides_what_a_misspelt_hide_meant(tmp_path, capsys):
    text = LESSON.format("hide: p_subfunctionalisation").replace("mystery: regions = 2 to 9\n", "")
    (path := tmp_path / "mine.md").write_text(text)
    check([lesson := read_lesson(path)])
    assert "line 7" in capsys.readouterr().err
    assert "p_subfunctionalization" not in Client(lesson=lesson).session.result.details


def test_a_mystery_whose_tab_would_be_empty_is_reported(tmp_path, capsys):
    step = "page: distance-tree\nmystery: height = 0.1 to 0.6\nshow: {}\nanswer: parameter.height"
    for name, reported in ("estimate", True), ("rooted", False):
        text = f"# Mine\n\n## Guess\n\n```step\n{step.format(name)}\ntolerance: 0.1\n```\n"
        (path := tmp_path / "mine.md").write_text(text)
        check([read_lesson(path)])
        assert ("would be empty. It draws rooted" in capsys.readouterr().err) == reported
