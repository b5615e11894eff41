"""Parameter values as the text of a link, and back. A link never names a path or an address."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import urlencode

from evoloom import InputError, Model, Result, catalog
from evoloom.core.fields import DataField, Field, join_list, split_list
from evoloom.core.sources import Published, Upload
from evoloom.io.writers import result_files
from evoloom_app.charts import Onward
from evoloom_app.misplaced import recognise, taker
from evoloom_app.workbench.uploads import UploadStore

UPLOAD = "upload:"


def source_text(source: Any) -> str:
    if isinstance(source, Upload):
        return UPLOAD + source.id
    return source if isinstance(source, str) else "given in Python"


def to_text(field: Field, value: Any) -> str:
    if isinstance(field, DataField):
        texts = map(source_text, field.sources(value))
        return join_list(texts) if field.many else "".join(texts)
    return field.format(value)


def from_text(field: Field, text: str, uploads: UploadStore) -> Any:
    if not isinstance(field, DataField):
        return field.parse(text)
    sources = tuple(
        uploads.get(item.removeprefix(UPLOAD)) if item.startswith(UPLOAD) else Published(item)
        for item in (split_list(text) if field.many else filter(None, [text]))
    )
    return sources if field.many else next(iter(sources), None)


def preset_values(model: type[Model], name: str) -> dict[str, Any]:
    return declared_values(model, model.presets[name])


def declared_values(model: type[Model], given: Mapping[str, Any]) -> dict[str, Any]:
    """A preset's or a prompt's values. Its data sets are published, whatever files lie about."""
    values = {name: model.field(name).check(value) for name, value in given.items()}
    for parameter, field in model.data_fields().items():
        if parameter in values:
            sources = tuple(map(Published, field.sources(values[parameter])))
            values[parameter] = sources if field.many else next(iter(sources), None)
    return values


def onward_link(way: Onward, result: Result, uploads: UploadStore) -> str:
    """Keep the result's files as uploads, and give the link that opens them on the next page."""
    model, files = catalog[way.page], result_files(catalog[result.model], result)
    values = dict(way.values(result) if callable(way.values) else way.values)
    for name, own in way.among(files).items():
        field, kept = model.data_fields()[name], []
        for file in own:
            kept.append(uploads.keep_text(f"{result.model}-{file}", files[file]()))
            uploads.accept(kept[-1], field.kind)
        values[name] = kept if field.many else kept[0]
    texts = {n: to_text(model.field(n), model.field(n).check(v)) for n, v in values.items()}
    return "?" + urlencode({"page": way.page} | texts, safe=":,")


def misplaced_links(pages: Sequence[str], upload: Upload, uploads: UploadStore) -> dict[str, str]:
    """For each of these pages, the link that opens it with the upload, and its title."""
    found, kind = {}, recognise(upload) if pages else None
    for page in pages:
        name, field = taker(catalog[page], kind)
        uploads.accept(upload, field.kind)
        query = urlencode({"page": page, name: source_text(upload)}, safe=":")
        found[f"?{query}"] = catalog.entry(page).title
    return found


def matching_preset(model: type[Model], values: Mapping[str, Any]) -> str:
    """The preset that gives these values, whatever the random seed."""
    settings = {name: field for name, field in model.fields().items() if name != "seed"}
    stated = write(settings, values, model.defaults())
    return next((title for title, own in _presets(model).items() if own == stated), "")


@cache
def _presets(model: type[Model]) -> dict[str, dict[str, str]]:
    settings = {name: field for name, field in model.fields().items() if name != "seed"}
    start = model.defaults()
    return {t: write(settings, start | preset_values(model, t), start) for t in model.presets}


def write(
    fields: Mapping[str, Field], values: Mapping[str, Any], start: Mapping[str, Any]
) -> dict[str, str]:
    """The values that differ from those at the start."""
    texts = {name: to_text(field, values[name]) for name, field in fields.items()}
    return {
        name: text for name, text in texts.items() if text != to_text(fields[name], start[name])
    }


def read(
    fields: Mapping[str, Field], query: Mapping[str, str], uploads: UploadStore
) -> tuple[dict[str, Any], list[str]]:
    """The valid values, and a sentence about each one that was not."""
    values, rejects = {}, []
    for name, text in query.items():
        try:
            if name not in fields:
                raise InputError(f"This page has no setting {name[:40]!r}.")
            values[name] = from_text(fields[name], text, uploads)
        except InputError as error:
            rejects.append(f"Part of the link was left out. {error}")
    return values, rejects
