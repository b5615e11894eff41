"""What a visitor has set on one open page, and how far its work has got."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any
from urllib.parse import urlencode

from evoloom import Model, Result, catalog
from evoloom.io.writers import result_files
from evoloom_app.charts import Onward, Page, Tab
from evoloom_app.computing.chores import Chores
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.pipeline import Pipeline, Snapshot
from evoloom_app.lessons.exercise import Exercise
from evoloom_app.workbench import links
from evoloom_app.workbench.arrivals import Arrivals
from evoloom_app.workbench.exports import playback, python_script
from evoloom_app.workbench.pin import Pin
from evoloom_app.workbench.sweep_tab import SWEEP, SweepTab
from evoloom_app.workbench.tables import RowFinder
from evoloom_app.workbench.uploads import UploadStore

TABLES, THEORY = Tab("Tables"), Tab("Theory")
SCRIPT = "script.py"
VIEW = "view."  # the prefix of view settings among controls and in links


class PageState:
    def __init__(
        self,
        model: Model,
        page: Page,
        theme: str,
        owner: str,
        wake: Callable[[], None],
        exercise: Exercise | None = None,
    ) -> None:
        self.model, self.page, self.theme = model, page, theme
        self.name, self.exercise = catalog.name_of(type(model)), exercise
        self.uploads = UploadStore(owner)
        self.upload_menu = cache(self.uploads.menu)
        self.pipeline = Pipeline(type(model), owner, wake)
        self.sweep = SweepTab(self.pipeline, Errand(owner, wake))
        self.arrivals = Arrivals(self.pipeline, Errand(owner, wake))
        self.chores = Chores(owner, wake)
        self.rows = RowFinder(Errand(owner, wake))
        self.every_tab = {tab.title: tab for tab in (*page.tabs, SWEEP, TABLES, THEORY)}
        self.tabs = self.every_tab  # or what a lesson's step leaves of them
        self.first_tab = page.tabs[0] if page.tabs else TABLES
        self.settings = dict(model.fields()) | {
            VIEW + name: field for tab in self.tabs.values() for name, field in tab.views.items()
        }
        self._views = {n: f.default for n, f in self.settings.items() if n.startswith(VIEW)}
        self._start = model.defaults() | self._views  # a link holds what differs from these
        self.step: int | None = None  # None is the last, however many there are
        self.pin: Pin | None = None
        self._lesson_pin: Pin | None = None  # the run before a prediction, which needs no link
        self.prompt: int | None = None  # the thing to try that was last chosen
        self.resting = True
        self.alerts: list[str] = []
        self.leads: dict[str, str] = {}  # link → title, of the pages that a refused file is for
        self.browsing: dict[str, Any] = {}
        self.snapshot: Snapshot
        self.result: Result  # as far as the visitor may see it
        self.shown: Result  # that, at the step on screen
        self.tab = self.first_tab

    @property
    def pipelines(self) -> list[Pipeline]:
        return [self.pipeline, *([self.pin.pipeline] if self.pin else [])]

    @property
    def is_mystery(self) -> bool:
        return bool(self.exercise and self.exercise.is_mystery)

    @property
    def confined(self) -> bool:
        """Whether the page is held to its first tab, with no downloads."""
        return bool(self.exercise and self.exercise.confined)

    def values(self) -> dict[str, Any]:
        return self.model.values() | self._views

    def view(self) -> dict[str, Any]:
        return {name.removeprefix(VIEW): value for name, value in self._views.items()}

    def locked(self) -> set[str]:
        """The parameters that a lesson's step does not let the student set."""
        return self.exercise.locked() if self.exercise else set()

    def own(self, key: str) -> list[str] | None:
        """The only "controls", "numbers" or "charts" that a lesson's step shows, if it says."""
        return self.exercise.own(key) if self.exercise else None

    def link(self) -> str:
        query = {"lesson": self.exercise.link} if self.exercise else {"page": self.name}
        query |= links.write(self.settings, self.values(), self._start)
        if self.tab is not self.first_tab:
            query["tab"] = self.tab.title
        if self.step is not None:
            query["step"] = str(self.step)
        if self.pin and self.pin is not self._lesson_pin:
            query |= self.pin.link(self._start)
        return "?" + urlencode(query, safe=":,")

    def memory(self) -> dict[str, Any]:
        """What a reload restores but a link does not: the work asked for, and the open table."""
        pinned = self.pin.pipeline.asked if self.pin else []
        work = {"run": self.pipeline.asked, "pinned": pinned, "sweep": self.sweep.asked}
        return work | {"browsing": self.browsing}

    def ways_onward(self, files: Collection[str]) -> list[Onward]:
        """The pages that can take these files. Any tree can be measured on `tree-shapes`."""
        if self.exercise or self.name not in catalog:
            return []
        trees = (name for name in self.shown.trees if self.name != "tree-shapes")
        shapes = [
            Onward(f"The shape of the tree “{name}”", "tree-shapes", {"data": f"{name}.nwk"})
            for name in trees
        ]
        ways = (*self.page.onward, *shapes)
        return [way for way in ways if all(way.among(files).values()) and way.when(self.shown)]

    def files(self) -> dict[str, Callable[[], str]]:
        if self.confined:
            return {}
        files = result_files(type(self.model), self.shown)
        return files if self.is_mystery else {SCRIPT: self._script} | files

    def _script(self) -> str:
        steps = len(self.result.steps)
        work = self.sweep.script() if self.tab is SWEEP else playback(steps, self.step)
        return python_script(type(self.model), self.model.values(), work)
