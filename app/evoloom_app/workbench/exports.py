"""The Python that reproduces a view."""

from collections.abc import Mapping
from typing import Any

from evoloom import Model, catalog
from evoloom.core.fields import DataField
from evoloom_app.workbench import links


def python_script(model: type[Model], values: Mapping[str, Any]) -> str:
    """An upload appears under its own file name, so the script runs beside that file."""
    arguments = []
    for name in links.write(model.fields(), values, model.defaults()):
        field, value = model.field(name), values[name]
        if isinstance(field, DataField):
            value = field.names(value) if field.many else field.names(value)[0]
        arguments.append(f"    {name}={value!r},\n")
    call = "(\n" + "".join(arguments) + ")" if arguments else "()"
    return (
        "import evoloom\n\n"
        f"model = evoloom.catalog[{catalog.name_of(model)!r}]{call}\n"
        "result = model.run()\n"
        "print(result.summary)\n\n"
        "# For the page in a notebook: from evoloom_app import explore; explore(model)\n"
    )
