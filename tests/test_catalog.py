"""What every model in the catalogue must do, whenever it was added."""

import contextlib
import functools
import math
import pickle
from urllib.parse import parse_qsl

import numpy as np
import pytest

from evoloom import LIVE, LONG, QUICK, InputError, Model, catalog
from evoloom.core import fields
from evoloom.io import published
from evoloom.io.writers import result_files
from evoloom_app.charts.canvas import Canvas
from evoloom_app.charts.edits import Edits
from evoloom_app.charts.geometry import spans
from evoloom_app.charts.theme import THEMES
from evoloom_app.pages import page_of
from evoloom_app.workbench.exports import python_script
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.session import Session

every_model = pytest.mark.parametrize("name", list(catalog))
RESERVED = {"page", "theme", "tab", "step", "lesson", "json", "out", "preset", "pin"}


def budgets(quick):
    """The quick suite leaves out the stages that cost more than `quick` seconds."""
    slow = pytest.param(LONG, marks=pytest.mark.slow, id="all stages")
    return pytest.mark.parametrize("within", [pytest.param(quick, id="cheap stages"), slow])


def data_is_here(model, values):
    return all(
        published.find(source)
        for parameter, field in model.data_fields().items()
        for source in field.sources(field.check(values.get(parameter)))
    )


def extremes(model):
    """Each slider's ends and each other option, from the first preset at which it applies."""
    starts = [{}, *(p for p in model.presets.values() if data_is_here(model, p))]
    starts += [
        {name: value}
        for name, field in model.fields().items()
        if isinstance(field, fields.ChoiceField | fields.SwitchField)
        for value in getattr(field, "options", (True, False))
    ]
    for name, field in model.fields().items():
        if isinstance(field, fields.NumberField):
            values = field.soft
        elif isinstance(field, fields.ChoiceField | fields.SwitchField):
            values = [v for v in getattr(field, "options", (True, False)) if v != field.default]
        else:
            continue
        start = next((s for s in starts if name in model.applicable(model(**s).values())), None)
        with_data = set(start or ()) & set(model.data_fields())
        if with_data and not isinstance(field, fields.NumberField):
            continue  # an option may rightly be refused for one data set
        yield from ({**start, name: value} for value in values if start is not None)


def beyond_the_sliders(model):
    """Each number at its bounds, or far out if it has none; and at each value that another has."""
    starts = [{}, *(p for p in model.presets.values() if not set(p) & set(model.data_fields()))]
    tried = set()
    for start in starts:
        values = model(**start).values()
        numbers = {
            name: model.field(name)
            for name in model.applicable(values)
            if type(model.field(name)) is fields.NumberField
        }
        for name, field in numbers.items():
            (low, high), (first, last) = field.bounds, field.soft
            far = {
                (1e-200 if field.log else -1e200) if low is None else low,
                1e200 if high is None else high,
                first / 1000,
                last * 10,
                last * 1000,
            }
            ties = {values[other] for other in numbers if values[other] is not None}
            ties = {tie for tie in ties if first / 10 <= tie <= last * 10}
            for value in sorted(far | ties):
                with contextlib.suppress(InputError):
                    if (name, value := field.check(value)) not in tried:
                        tried.add((name, value))
                        yield {**start, name: value}


def check_explained(result):
    for name, detail in result.details.items():
        numbers = [detail.value, detail.se, detail.truth, *(detail.interval or ())]
        assert not any(isinstance(x, float) and math.isnan(x) for x in numbers), f"{name} is NaN"
        assert detail.value is not None or result.notes, f"no note says why {name} has no value"
    for table, columns in result.columns.items():
        for name, column in columns.items():
            if column.dtype.kind == "f" and np.isnan(column).any():
                assert f"{table}.{name}" in result.gaps, f"unexplained NaN in {table}.{name}"


def scenes(name, result):
    shown = [result.at_step(0), result.at_step(-1)] if len(result.steps) else [result]
    for tab in page_of(name).tabs:
        view = tab.default_view()
        drawn = (chart.scene(r, THEMES["light"], view, 700) for chart in tab.charts for r in shown)
        yield from (scene for scene in drawn if scene.marks)


def check_run(name, values, within):
    try:
        result = catalog[name](**values).run(within=within)
        check_explained(result)
        for scene in scenes(name, result):
            for low, high in spans(scene):
                assert math.isfinite(high - low) and low != high, f"{scene.title}: no axis range"
    except Exception as error:
        error.add_note(f"{name} with {values}")
        raise
    return result


def check_described(name, result):
    for shown in [result, *([result.at_step(0), result.at_step(-1)] if len(result.steps) else [])]:
        silent = [f for f in result_files(catalog[name], shown) if not catalog.about(name, f)]
        assert not silent, "catalog.toml does not say what these files hold"


def same(first, second):
    assert first.summary == second.summary
    np.testing.assert_equal(dict(first.columns), dict(second.columns))
    assert first.trees == second.trees


@every_model
@budgets(QUICK)
def test_defaults(name, within):
    result = check_run(name, {}, within)
    drawn = list(scenes(name, result))
    assert drawn and result.summary
    for scene in drawn:
        assert scene.title
        Canvas(scene, Edits()).paint(scene)
    for file, text in result_files(catalog[name], result).items():
        assert text(), file
    check_described(name, result)
    same(result, pickle.loads(pickle.dumps(result)))


@every_model
@budgets(0.3)
def test_presets(name, within):
    model = catalog[name]
    assert model.presets
    absent = [title for title, values in model.presets.items() if not data_is_here(model, values)]
    for title, values in model.presets.items():
        if title not in absent:
            check_described(name, check_run(name, values, within))
    if absent:
        pytest.skip(f"the data of {absent} is not in the folder that EVOLOOM_DATA names")


@every_model
@budgets(3 * LIVE)
def test_slider_ends_and_options(name, within):
    for values in extremes(catalog[name]):
        check_run(name, values, within)


@every_model
@budgets(3 * LIVE)
def test_ties_and_typed_values_give_a_result_or_a_message(name, within):
    failures = []
    for values in beyond_the_sliders(catalog[name]):
        try:
            with np.errstate(all="ignore"):
                check_run(name, values, min(within, QUICK))
        except InputError:
            pass
        except Exception as error:
            failures.append(f"{values}: {error!r}"[:200])
    assert not failures, "\n".join(failures)


@every_model
@budgets(0.3)
def test_link_and_python_reproduce_the_result(name, within, monkeypatch, tmp_path):
    monkeypatch.setenv("EVOLOOM_STATE", str(tmp_path))
    monkeypatch.setattr(Model, "run", functools.partialmethod(Model.run, within=within))
    model = catalog[name]
    values = next((p for p in model.presets.values() if not set(p) & set(model.data_fields())), {})
    original = model(**{**values, **({"seed": 7} if "seed" in model.fields() else {})})

    def session(of):
        return Session(of, page_of(name), "light", "tester", lambda: None)

    opened, query = session(model()), dict(parse_qsl(session(original).link()[1:], True))
    assert query.pop("page") == name
    opened.open_link(query)
    assert not opened.alerts and opened.model.values() == original.values()

    script = {}
    exec(python_script(model, original.values()), script)
    assert script["model"].values() == original.values()
    same(script["result"], opened.model.run())


@every_model
def test_declaration(name):
    model, page = catalog[name], page_of(name)
    assert not RESERVED & set(model.fields())
    assert {field.describes for field in model.fields().values()} <= {"", *model.data_fields()}
    assert catalog.entry(name).question.endswith("?")
    assert "<math" in to_html(page.theory) and "$" not in to_html(page.theory)
    used = {input for stage in model.stages().values() for input in stage.parameters + stage.needs}
    assert set(model.fields()) <= used, "a parameter that no stage reads"
    assert (
        len({tab.title for tab in page.tabs} | {"Sweep", "Tables", "Theory"}) == len(page.tabs) + 3
    )
