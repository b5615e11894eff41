"""A data set is one thing: what describes it comes with it, and goes when it goes."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evoloom import InputError, Model, catalog
from evoloom.core import fields
from evoloom.core.fields import Field
from evoloom.core.sources import Upload
from evoloom_app.workbench import links
from evoloom_app.workbench.uploads import UploadStore

_CHOSEN_IN_DATA = (fields.NameField, fields.NamesField, fields.EditsField)


def describing(settings: Mapping[str, Field], name: str) -> list[str]:
    """The settings that describe this one, each followed by those that describe it in turn."""
    direct = (other for other, field in settings.items() if field.describes == name)
    return [found for other in direct for found in (other, *describing(settings, other))]


class DataSets:
    """The settings of one page that are tied to another, and their memory in the uploads."""

    def __init__(
        self, model: type[Model], settings: Mapping[str, Field], uploads: UploadStore
    ) -> None:
        self._model, self._settings, self._uploads = model, settings, uploads

    def _tied(self, name: str) -> dict[str, str]:
        """The settings that go with this one, and the key under which an upload keeps each.

        What describes a file is the same on every page. Names and cells that were chosen in the
        main data set belong to this page alone.
        """
        tied = {other: other for other in describing(self._settings, name)}
        if name == next(iter(self._model.data_fields()), None):
            for other, field in self._model.fields().items():
                if isinstance(field, _CHOSEN_IN_DATA) and not field.describes:
                    tied[other] = f"{catalog.name_of(self._model)}.{other}"
        return tied

    def change(self, values: Mapping[str, Any], name: str, new: Any) -> dict[str, Any]:
        """All that changes when one setting does."""
        field, old = self._settings[name], values[name]
        if links.to_text(field, old) == links.to_text(field, new):
            return {name: new}
        changes = {other: self._settings[other].default for other in self._tied(name)}
        if isinstance(field, fields.DataField):
            if field.many and old and new:
                return {name: new}  # the list has only grown or shrunk
            if name == next(iter(self._model.data_fields())):
                changes |= self._left_by_preset(values, name)
            changes |= self._brought(name, new)
            if not field.sources(old):  # a companion that was uploaded first is meant for this
                first = (n for n in changes if self._uploaded(n, values[n]))
                changes |= {other: values[other] for other in first}
        return changes | {name: new}

    def _presets_with(self, name: str, source: Any) -> list[dict[str, Any]]:
        presets = (links.preset_values(self._model, title) for title in self._model.presets)
        return [
            values for values in presets if isinstance(source, str) and values.get(name) == source
        ]

    def _left_by_preset(self, values: Mapping[str, Any], name: str) -> dict[str, Any]:
        """Defaults for whatever a preset chose to suit the data set that is going."""
        return {
            other: self._settings[other].default
            for preset in self._presets_with(name, values[name])
            for other, value in preset.items()
            if links.to_text(self._settings[other], values[other])
            == links.to_text(self._settings[other], value)
        }

    def _uploaded(self, name: str, value: Any) -> bool:
        field = self._settings[name]
        sources = field.sources(value) if isinstance(field, fields.DataField) else ()
        return any(isinstance(source, Upload) for source in sources)

    def _brought(self, name: str, source: Any) -> dict[str, Any]:
        """An upload's last settings, or those that a preset gives a published data set."""
        brought: dict[str, Any] = {}
        if isinstance(source, Upload):
            kept = self._uploads.recall(source)
            for other, key in self._tied(name).items():
                with suppress(KeyError, InputError):  # another page's option may not exist here
                    brought[other] = links.from_text(
                        self._settings[other], kept[key], self._uploads
                    )
        for preset in self._presets_with(name, source)[:1]:
            brought = {n: preset[n] for n in describing(self._settings, name) if n in preset}
        return brought

    def remember(self, before: Mapping[str, Any], assigned: Mapping[str, Any]) -> None:
        """Keep newly assigned settings with the uploads that they are tied to."""
        for name in self._model.data_fields():
            if not isinstance(upload := assigned.get(name, before[name]), Upload):
                continue
            tied = {other: key for other, key in self._tied(name).items() if other in assigned}
            settings = {other: self._settings[other] for other in tied}
            stated = links.write(settings, assigned, {n: f.default for n, f in settings.items()})
            # As it arrives, an upload loses nothing that this page or link leaves unsaid.
            if kept := tied if upload is before[name] else stated:
                self._uploads.remember(upload, {tied[other]: stated.get(other) for other in kept})
