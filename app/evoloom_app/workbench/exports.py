"""The Python that reproduces a view."""

from collections.abc import Mapping
from typing import Any

from evoloom import Model, catalog
from evoloom.core.fields import DataField
from evoloom.core.sources import Upload
from evoloom_app.workbench import links

RUN = "result = model.run()\nprint(result.summary)\n"


def _as_in_a_script(field: DataField, value: Any) -> Any:
    names = [
        list(source.parts) if isinstance(source, Upload) and len(source.parts) > 1 else name
        for source, name in zip(field.sources(value), field.names(value), strict=True)
    ]
    return names if field.many else names[0]


def python_script(model: type[Model], values: Mapping[str, Any], work: str = RUN) -> str:
    """An upload appears under its own file name, so the script runs beside that file."""
    arguments = []
    for name in links.write(model.fields(), values, model.defaults()):
        field, value = model.field(name), values[name]
        value = _as_in_a_script(field, value) if isinstance(field, DataField) else value
        arguments.append(f"    {name}={value!r},\n")
    call = "(\n" + "".join(arguments) + ")" if arguments else "()"
    return (
        "import evoloom\n\n"
        f"model = evoloom.catalog[{catalog.name_of(model)!r}]{call}\n{work}\n"
        "# For the page in a notebook: from evoloom_app import explore; explore(model)\n"
    )


def playback(result_steps: int, step: int | None) -> str:
    """The lines that run a model and, if it has playback, go to the step on screen."""
    if not result_steps:
        return RUN
    index = -1 if step is None else min(step, result_steps - 1)
    return RUN.replace("run()", f"run().at_step({index})")
