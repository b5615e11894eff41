"""Models by name. Each topic lists its own in `catalog.toml`; a class loads on first use."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from evoloom.core.errors import InputError

if TYPE_CHECKING:
    from evoloom.core.model import Model

TOPICS = {
    "retention": "Duplicate retention",
    "ks": "Ks distributions",
    "families": "Gene families",
    "polyploidy": "Polyploid genomes",
    "paralogs": "Paralog sequences",
    "expression": "Expression evolution",
    "networks": "Gene networks",
    "phylogeny": "Phylogeny",
    "genome": "One genome, every model",
    "own": "Your models",
}
_COMMON_FILES = {
    "now.csv": "The step of the playback that is shown.",
    "result.json": "The settings, every number with its uncertainty, and the notes.",
    "script.py": "The Python that gives this view.",
    "sweep.csv": "One row for each run of the sweep.",
    "sweep_means.csv": "For each point of the sweep, the mean of its runs and their central 95%.",
}


@dataclass(frozen=True)
class Entry:
    name: str
    topic: str
    title: str
    question: str
    path: str
    holds: Mapping[str, str] = field(default_factory=dict)  # file name or pattern: a line about it

    def about(self, file: str) -> str:
        """What one of a result's files holds, in a line."""
        lines = {**_COMMON_FILES, **self.holds}
        matches = (line for pattern, line in lines.items() if fnmatchcase(file, pattern))
        return lines.get(file) or next(matches, "")


class UnknownModel(InputError, KeyError):
    """Also a KeyError, as a mapping's `get` and `in` expect."""

    __str__ = InputError.__str__


class Catalog(Mapping[str, "type[Model]"]):
    def __init__(self) -> None:
        self._classes: dict[str, type[Model]] = {}
        self.entries: dict[str, Entry] = {}
        root = Path(__file__).parents[1]
        for topic in TOPICS:
            for file in root.glob(f"{topic}/**/catalog.toml"):
                package = ".".join(file.parent.relative_to(root.parent).parts)
                for name, entry in tomllib.loads(file.read_text("utf-8")).items():
                    path = f"{package}:{entry.pop('class')}"
                    self.entries[name] = Entry(name, topic, path=path, **entry)

    def register(self, name: str, model: type[Model], title: str = "", question: str = "") -> None:
        """Add your own model. The question defaults to the first line of its docstring."""
        question = question or (model.__doc__ or "").strip().split("\n")[0]
        title = title or name.replace("-", " ").capitalize()
        self.entries[name] = Entry(name, "own", title, question, "")
        self._classes[name] = model

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            near = difflib.get_close_matches(name, self.entries)
            remedy = f"Did you mean {near[0]}?" if near else "`evoloom list` shows them all."
            raise UnknownModel(f"There is no model named {name[:80]!r}. {remedy}")
        return self.entries[name]

    def about(self, name: str, file: str) -> str:
        """What a model's file holds, in a line; "" if the model is not listed or does not say."""
        return self.entries[name].about(file) if name in self else _COMMON_FILES.get(file, "")

    def name_of(self, model: type) -> str:
        """The name that a class is listed under, or else its own."""
        for name, entry in self.entries.items():
            if self._classes.get(name) is model or (
                entry.path.endswith(f":{model.__name__}") and self[name] is model
            ):
                return name
        return model.__name__

    def __getitem__(self, name: str) -> type[Model]:
        if name not in self._classes:
            self._classes[name] = resolve_name(self.entry(name).path)
        return self._classes[name]

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


catalog = Catalog()
register = catalog.register
