"""One open page: what the visitor has set, and what each of their actions does.

The browser sends an action, such as {"do": "set", ...}; the method `on_<action>` handles it, and
`refresh` returns the parts of the display that have changed. Nothing here depends on Panel.
"""

import base64
import secrets
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from urllib.parse import urlencode

from evoloom import InputError, Model, Result, catalog
from evoloom.core import fields
from evoloom.io.writers import result_files
from evoloom_app.charts import Page
from evoloom_app.charts.plot import Click
from evoloom_app.computing.errand import Errand
from evoloom_app.computing.jobs import explain
from evoloom_app.computing.pipeline import Pipeline, Snapshot
from evoloom_app.lessons.exercise import Exercise
from evoloom_app.workbench import links
from evoloom_app.workbench.display import TABLES, THEORY, VIEW, Display
from evoloom_app.workbench.exports import python_script
from evoloom_app.workbench.sweep_tab import SWEEP, SweepTab
from evoloom_app.workbench.uploads import UploadStore


class Session:
    def __init__(
        self,
        model: Model,
        page: Page,
        theme: str,
        owner: str,
        wake: Callable[[], None],
        exercise: Exercise | None = None,
    ) -> None:
        self.model, self.page, self.theme, self._wake = model, page, theme, wake
        self.name, self.exercise = catalog.name_of(type(model)), exercise
        self.uploads = UploadStore(owner)
        self.uploads_of_kind = cache(self.uploads.of_kind)
        self.pipeline = Pipeline(type(model), owner, wake)
        self.sweep = SweepTab(self.pipeline, theme, Errand(owner, wake))
        self.tabs = {tab.title: tab for tab in (*page.tabs, SWEEP, TABLES, THEORY)}
        self._first_tab = page.tabs[0] if page.tabs else TABLES
        self.settings = dict(model.fields()) | {
            VIEW + name: field for tab in self.tabs.values() for name, field in tab.views.items()
        }
        self._views = {n: f.default for n, f in self.settings.items() if n.startswith(VIEW)}
        self._start = model.defaults() | self._views  # a link holds what differs from these
        self.step: int | None = None  # None is the last, however many there are
        self.pinned: Result | None = None
        self.resting = True
        self.alerts: list[str] = []
        self.browsing: dict[str, Any] = {}
        self._replies: dict[str, Any] = {}
        self.snapshot: Snapshot
        self.result: Result  # as far as the visitor may see it
        self.display = Display(self)
        if exercise:
            exercise.begin(wake)
            self._restart_from(exercise.values)
            self._first_tab = (
                self.tabs[exercise.step.tab.text] if exercise.step.tab else self._first_tab
            )
        self.tab = self._first_tab

    def values(self) -> dict[str, Any]:
        return self.model.values() | self._views

    def view(self) -> dict[str, Any]:
        return {name.removeprefix(VIEW): value for name, value in self._views.items()}

    def locked(self) -> set[str]:
        """In a mystery: the secrets, and all else that would change the simulated data."""
        if not (self.exercise and self.exercise.secret):
            return set()
        simulating = (name for name, field in self.model.fields().items() if field.simulation)
        return {*self.exercise.secret, *simulating, *self.model.data_fields()}

    def open_link(self, query: Mapping[str, str]) -> None:
        settings = {name: text for name, text in query.items() if name not in ("tab", "step")}
        allowed = {name: f for name, f in self.settings.items() if name not in self.locked()}
        values, self.alerts = links.read(allowed, settings, self.uploads)
        self._assign(values)
        self.tab = self.tabs.get(query.get("tab", ""), self.tab)
        self.step = int(query["step"][:9]) if query.get("step", "").isdecimal() else None

    def link(self) -> str:
        query = {"lesson": self.exercise.link} if self.exercise else {"page": self.name}
        query |= links.write(self.settings, self.values(), self._start)
        if self.tab is not self._first_tab:
            query["tab"] = self.tab.title
        if self.step is not None:
            query["step"] = str(self.step)
        return "?" + urlencode(query, safe=":,")

    def close(self) -> None:
        self.on_cancel()
        if self.exercise:
            self.exercise.close()

    def refresh(self) -> dict[str, Any]:
        """Advance the stages, repaint the open tab, and return what else has changed."""
        exercise = self.exercise
        if exercise and exercise.judge() and self._start | exercise.values != self._start:
            self.pinned = self.shown_result() if exercise.step.settings["then"] else None
            self._restart_from(exercise.values)
        on_screen = None if self.resting else self.display.on_screen
        self.snapshot = self.pipeline.advance(self.model.values(), on_screen)
        self.result = exercise.screen(self.snapshot.result) if exercise else self.snapshot.result
        if self.tab is SWEEP and not self.locked():
            self.result = self.sweep.prepare(self.result, self.view(), list(self.page.numbers))
        replies, self._replies = self._replies, {}
        return self.display.changes() | replies

    def shown_result(self) -> Result:
        last = len(self.result.steps) - 1
        return (
            self.result
            if last < 0
            else self.result.at_step(last if self.step is None else min(self.step, last))
        )

    def files(self) -> dict[str, Callable[[], str]]:
        model = type(self.model)
        script = {"script.py": lambda: python_script(model, self.model.values())}
        return ({} if self.locked() else script) | result_files(model, self.result)

    def _restart_from(self, values: Mapping[str, Any]) -> None:
        self._start |= values
        self.model.param.update(**values)

    def _assign(self, values: Mapping[str, Any]) -> None:
        if not self.locked().isdisjoint(values):
            raise InputError("That setting is part of the mystery, until it is revealed.")
        self._views |= {name: v for name, v in values.items() if name in self._views}
        own = {n: self.model.field(n).check(v) for n, v in values.items() if n not in self._views}
        self.model.param.update(**own)

    def _change(self, name: str, value: Any) -> None:
        changes = {name: value}
        if name == next(iter(self.model.data_fields()), None):
            # Names and cells that were chosen in one data set mean nothing in the next.
            tied = (fields.NameField, fields.NamesField, fields.EditsField)
            changes |= {n: f.default for n, f in self.model.fields().items() if isinstance(f, tied)}
            self.step = None
        self._assign(changes)

    def _click(self, click: Click, key: Any) -> None:
        if not isinstance(click, str):
            return self._assign(click(key))
        name = click if click in self.settings else VIEW + click
        field = self.settings[name]
        self._assign({name: field.check(field.clicked(self.values()[name], key))})

    def chart_clicked(self, click: Click, key: Any) -> None:
        try:
            self._click(click, key)
        except InputError as error:
            self.alerts = [str(error)]
        self._wake()

    def handle(self, action: Mapping[str, Any]) -> None:
        arguments = dict(action)
        kind = arguments.pop("do", "")
        self._replies["ack"] = arguments.pop("id", 0)
        if kind not in ("hello", "resize", "rest"):
            self.alerts = []
        self.resting |= kind != "set"
        try:
            getattr(self, f"on_{kind}")(**arguments)
        except Exception as error:
            self.alerts = [explain(error)]
            self._replies["refused"] = True

    def on_hello(self, width: int) -> None:
        self.display.sent.clear()
        self.on_resize(width)

    def on_resize(self, width: int) -> None:
        self.display.board.width = min(max(int(width), 240), 4000)

    def on_set(self, name: str, value: Any, dragging: bool = False) -> None:
        field = self.settings[name]
        self.resting = not dragging
        self.display.sent.pop("values", None)  # a refused value must be put back
        text = fields.join_list(value) if isinstance(value, list) else value
        self._change(name, links.from_text(field, str(text), self.uploads))

    def on_rest(self) -> None:
        self.resting = True

    def on_preset(self, name: str = "") -> None:
        """Without a name, reset."""
        model = type(self.model)
        start = {n: value for n, value in self._start.items() if n not in self.locked()}
        self._assign(start | (model.defaults() | links.preset_values(model, name) if name else {}))
        self.step = None

    def on_draw(self) -> None:
        self._assign({"seed": secrets.randbelow(10**6)})

    def on_pin(self) -> None:
        self.pinned = None if self.pinned else self.shown_result()

    def on_tab(self, title: str) -> None:
        self.tab, self.browsing = self.tabs[title], {}

    def on_step(self, index: int) -> None:
        self.step = max(int(index), 0) if index < len(self.result.steps) - 1 else None

    def on_run(self) -> None:
        if self.tab is SWEEP and self.sweep.ready:
            self.sweep.start()
        else:
            self.pipeline.allow_long()

    def on_cancel(self) -> None:
        self.pipeline.cancel()
        self.sweep.errand.cancel()

    def on_browse(self, **state: Any) -> None:
        self.browsing = state

    def on_row(self, index: int) -> None:
        table = self.shown_result().columns[self.tab.table]
        if self.tab.click:
            self._click(self.tab.click, table[self.tab.key or next(iter(table))].tolist()[index])

    def on_upload(self, name: str, file: str, chunk: str, first: bool, last: bool) -> None:
        field = self.model.data_fields()[name]
        self.uploads.append(base64.b64decode(chunk), first)
        if last:
            upload = self.uploads.finish(file, field.kind)
            self.uploads_of_kind.cache_clear()
            self._change(name, (*getattr(self.model, name), upload) if field.many else upload)

    def on_forget(self, name: str) -> None:
        self.uploads.forget(getattr(self.model, name))
        self.uploads_of_kind.cache_clear()
        self._change(name, None)

    def on_download(self, file: str) -> None:
        self._replies["download"] = {"name": f"{self.name}-{file}", "text": self.files()[file]()}

    def on_answer(self, text: str | None = None) -> None:
        if self.exercise:
            self.exercise.submit(text, self.snapshot.result)

    def on_hand_in(self, name: str) -> None:
        if self.exercise:
            file = f"{self.exercise.lesson.name}-hand-in.json"
            self._replies["download"] = {"name": file, "text": self.exercise.hand_in(name)}
