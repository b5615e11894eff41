"""Results as text: CSV, JSON and Newick."""

import csv
import io
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import evoloom
from evoloom.core.arrays import Array
from evoloom.core.fields import DataField
from evoloom.core.frames import inert, is_missing
from evoloom.core.model import Model
from evoloom.core.result import Columns, Result
from evoloom.core.sources import Bundle
from evoloom.io.saving import replace_run

ExtraFile = tuple[str, str, Callable[[], str | bytes]]  # its name, what it holds, and its content
ROWS_AT_ONCE = 1000  # the writer holds the GIL, which a server's other visitors wait for


def csv_text(table: Columns, header: bool = True) -> str:
    """As pandas would write it, whose import would be a quarter of a short command."""
    rows = csv.writer(text := io.StringIO(), lineterminator="\n")
    rows.writerows([map(inert, table)] * header)
    for start in range(0, max(map(len, table.values()), default=0), ROWS_AT_ONCE):
        columns = (_cells(column[start : start + ROWS_AT_ONCE]) for column in table.values())
        rows.writerows(zip(*columns, strict=True))
    return text.getvalue()


def _cells(column: Array) -> list[Any]:
    kind = column.dtype.kind
    if kind in "OUT":
        return [None if is_missing(cell) else inert(cell) for cell in column.tolist()]
    if kind in "biu":
        return list(column.tolist())
    cells = column.astype(object if column.dtype == float else str)
    cells[column != column] = ""
    return list(cells.tolist())


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_text(model: type[Model], result: Result) -> str:
    """The parameters, summary and notes. `details` adds units, intervals and truth."""
    parameters = dict(result.parameters)
    for name, value in parameters.items():
        field = model.field(name)
        if isinstance(field, DataField):
            parameters[name] = (
                field.names(value) if field.many else next(iter(field.names(value)), None)
            )
    record = {
        "model": result.model,
        "version": evoloom.__version__,
        "parameters": parameters,
        "summary": result.summary,
        "details": {
            name: {k: v for k, v in vars(detail).items() if k != "value" and v not in (None, "")}
            for name, detail in result.details.items()
        },
        "notes": list(result.notes),
    } | ({"reading": result.reading} if result.reading else {})
    return json.dumps(_finite(record), indent=2) + "\n"


def result_files(model: type[Model], result: Result) -> dict[str, Callable[[], str]]:
    """Every file that a result can be saved as: its name, and a function that gives its text."""
    return {
        "result.json": partial(json_text, model, result),
        **{f"{name}.csv": partial(csv_text, table) for name, table in result.columns.items()},
        **{f"{name}.nwk": partial(_newick, tree) for name, tree in result.trees.items()},
        **result.files,
        **(_methods_files(result) if result.drafter else {}),
    }


def _methods_files(result: Result) -> dict[str, Callable[[], str]]:
    files: dict[str, Callable[[], str]] = {"methods.txt": partial(result.methods, True)}
    return files | {"references.bib": lambda: result.bibtex() or "% The methods cite nothing.\n"}


def _newick(tree: Any) -> str:
    return tree.newick() + "\n"


def input_paths(model: type[Model], values: Mapping[str, Any]) -> set[Path]:
    return {
        Path(path).expanduser().resolve()
        for parameter, field in model.data_fields().items()
        for source in field.sources(values[parameter])
        for path in (source.paths if isinstance(source, Bundle) else [source])
        if isinstance(path, str | os.PathLike)
    }


def write_result(
    model: type[Model], result: Result, folder: Path, extras: Sequence[ExtraFile] = ()
) -> list[str]:
    """Save a result in a folder, in place of any earlier run's. Returns notes for the user."""
    texts: dict[str, Any] = {Path(n).name: text for n, text in result_files(model, result).items()}
    texts |= {name: content for name, _, content in extras}
    about = {name: inert(holds) for name, holds, _ in extras}
    return replace_run(folder, model, texts, input_paths(model, result.parameters), about)
