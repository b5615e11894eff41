"""Per model: which charts show which tables, and its theory in Markdown."""

from functools import cache
from importlib import import_module
from pathlib import Path

from evoloom import catalog
from evoloom_app.charts import Page


def page_file(name: str, suffix: str) -> Path:
    """The module, theory or picture of a catalogue entry."""
    return Path(__file__).parent / catalog.entry(name).topic / (name.replace("-", "_") + suffix)


@cache
def page_of(name: str) -> Page:
    """A model's page. One without a declaration shows its numbers and tables."""
    if name not in catalog or not page_file(name, ".py").exists():
        return Page()
    module = page_file(name, ".py")
    page = import_module(f"{__name__}.{module.parent.name}.{module.stem}").PAGE
    return Page(*page.tabs, numbers=page.numbers, theory=page_file(name, ".md").read_text("utf-8"))
