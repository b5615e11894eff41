"""One open page: what the visitor has set, and what the browser should show for it.

The browser sends an action, such as {"do": "set", ...}; the method `on_<action>` handles it, and
`refresh` returns the parts of the display that have changed. Nothing here depends on Panel.
"""

import base64
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import urlencode

from evoloom import InputError, Model, Result, catalog
from evoloom.core import fields
from evoloom.core.result import Columns
from evoloom.core.sources import Published
from evoloom.io.writers import result_files
from evoloom_app import limits
from evoloom_app.charts import Page, Tab
from evoloom_app.charts.plot import Click, text_of
from evoloom_app.charts.theme import THEMES
from evoloom_app.computing.jobs import explain
from evoloom_app.computing.pipeline import Pipeline, Snapshot
from evoloom_app.workbench import controls, links, readout
from evoloom_app.workbench.board import Board
from evoloom_app.workbench.exports import python_script
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.uploads import UploadStore

TABLES, THEORY = Tab("Tables"), Tab("Theory")
VIEW = "view."  # the prefix of view settings among controls and in links


class _Watched(dict[str, Any]):
    """Notes what the charts read, so that the player shows only where it moves something."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read.add(name)
        return super().get(name, default)


class Session:
    def __init__(
        self, model: Model, page: Page, theme: str, owner: str, wake: Callable[[], None]
    ) -> None:
        self.model, self.page, self.theme, self._wake = model, page, theme, wake
        self.name = catalog.name_of(type(model))
        self.uploads = UploadStore(owner)
        self._uploads_of_kind = cache(self.uploads.of_kind)
        self.pipeline = Pipeline(type(model), owner, wake)
        self.board = Board(THEMES[theme], self._chart_clicked)
        self.tabs = {tab.title: tab for tab in (*page.tabs, TABLES, THEORY)}
        self.tab = next(iter(self.tabs.values()))
        self._settings = dict(model.fields()) | {
            VIEW + name: field for tab in page.tabs for name, field in tab.views.items()
        }
        self._views = {n: f.default for n, f in self._settings.items() if n.startswith(VIEW)}
        self.step: int | None = None  # None is the last, however many there are
        self.pinned: Result | None = None
        self.resting = True
        self.alerts: list[str] = []
        self._browsing: dict[str, Any] = {}
        self._visible_tabs = list(self.tabs)
        self._on_screen: set[str] = set()
        self._choices: dict[str, Any] = {}
        self._sent: dict[str, Any] = {}
        self._replies: dict[str, Any] = {}
        self.snapshot: Snapshot

    def values(self) -> dict[str, Any]:
        return self.model.values() | self._views

    def open_link(self, query: Mapping[str, str]) -> None:
        settings = {name: text for name, text in query.items() if name not in ("tab", "step")}
        values, self.alerts = links.read(self._settings, settings, self.uploads)
        self._assign(values)
        self.tab = self.tabs.get(query.get("tab", ""), self.tab)
        self.step = int(query["step"][:9]) if query.get("step", "").isdecimal() else None

    def link(self) -> str:
        query = {"page": self.name} | links.write(self._settings, self.values())
        if self.tab is not next(iter(self.tabs.values())):
            query["tab"] = self.tab.title
        if self.step is not None:
            query["step"] = str(self.step)
        return "?" + urlencode(query, safe=":,")

    def close(self) -> None:
        self.pipeline.cancel()

    def _assign(self, values: Mapping[str, Any]) -> None:
        self._views |= {name: v for name, v in values.items() if name in self._views}
        own = {n: self.model.field(n).check(v) for n, v in values.items() if n not in self._views}
        self.model.param.update(**own)

    # ---- What the browser asks for

    def handle(self, action: Mapping[str, Any]) -> None:
        arguments = dict(action)
        kind = arguments.pop("do", "")
        self._replies["ack"] = arguments.pop("id", 0)
        if kind not in ("hello", "resize", "rest"):
            self.alerts = []
        try:
            getattr(self, f"on_{kind}")(**arguments)
        except Exception as error:
            self.alerts = [explain(error)]
            self._replies["refused"] = True

    def on_hello(self, width: int) -> None:
        self._sent = {}
        self.on_resize(width)

    def on_resize(self, width: int) -> None:
        self.board.width = min(max(int(width), 240), 4000)

    def on_set(self, name: str, value: Any, dragging: bool = False) -> None:
        field, self.resting = self._settings[name], not dragging
        self._sent.pop("values", None)  # a refused value must be put back
        text = fields.join_list(value) if isinstance(value, list) else value
        self._change(name, links.from_text(field, str(text), self.uploads))

    def _change(self, name: str, value: Any) -> None:
        changes = {name: value}
        if name in list(self.model.data_fields())[:1]:
            # Names and cells that were chosen in one data set mean nothing in the next.
            tied = (fields.NameField, fields.NamesField, fields.EditsField)
            changes |= {n: f.default for n, f in self.model.fields().items() if isinstance(f, tied)}
            self.step = None
        self._assign(changes)

    def on_rest(self) -> None:
        self.resting = True

    def on_preset(self, name: str = "") -> None:
        """Without a name, reset."""
        model, preset = self.model, dict(self.model.presets[name]) if name else {}
        for parameter, field in model.data_fields().items():
            if parameter in preset:
                sources = tuple(map(Published, field.sources(field.check(preset[parameter]))))
                preset[parameter] = sources if field.many else next(iter(sources), None)
        self._assign({n: field.default for n, field in self._settings.items()} | preset)
        self.step = None

    def on_draw(self) -> None:
        self._assign({"seed": secrets.randbelow(10**6)})

    def on_pin(self) -> None:
        self.pinned = None if self.pinned else self._shown_result()

    def on_tab(self, title: str) -> None:
        self.tab, self._browsing = self.tabs[title], {}

    def on_step(self, index: int) -> None:
        self.step = max(int(index), 0) if index < len(self.snapshot.result.steps) - 1 else None

    def on_run(self) -> None:
        self.pipeline.allow_long()

    def on_cancel(self) -> None:
        self.pipeline.cancel()

    def on_browse(self, **state: Any) -> None:
        self._browsing = state

    def on_row(self, index: int) -> None:
        table = self._shown_result().columns[self.tab.table]
        if self.tab.click:
            self._click(self.tab.click, table[self.tab.key or next(iter(table))].tolist()[index])

    def on_upload(self, name: str, file: str, chunk: str, first: bool, last: bool) -> None:
        field = self.model.data_fields()[name]
        self.uploads.append(base64.b64decode(chunk), first)
        if last:
            upload = self.uploads.finish(file, field.kind)
            self._uploads_of_kind.cache_clear()
            self._change(name, (*getattr(self.model, name), upload) if field.many else upload)

    def on_forget(self, name: str) -> None:
        self.uploads.forget(getattr(self.model, name))
        self._uploads_of_kind.cache_clear()
        self._change(name, None)

    def on_download(self, file: str) -> None:
        self._replies["download"] = {"name": f"{self.name}-{file}", "text": self.files()[file]()}

    def files(self) -> dict[str, Callable[[], str]]:
        model = type(self.model)
        script = {"script.py": lambda: python_script(model, self.model.values())}
        return script | result_files(model, self.snapshot.result)

    def _click(self, click: Click, key: Any) -> None:
        if not isinstance(click, str):
            return self._assign(click(key))
        name = click if click in self._settings else VIEW + click
        field = self._settings[name]
        self._assign({name: field.check(field.clicked(self.values()[name], key))})

    def _chart_clicked(self, click: Click, key: Any) -> None:
        try:
            self._click(click, key)
        except InputError as error:
            self.alerts = [str(error)]
        self._wake()

    # ---- What the browser shows

    def refresh(self) -> dict[str, Any]:
        """Advance the stages, repaint the open tab, and return what else has changed."""
        values = self.model.values()
        self.snapshot = self.pipeline.advance(values, None if self.resting else self._on_screen)
        result = self._shown_result()
        view = {name.removeprefix(VIEW): value for name, value in self._views.items()}
        self._update_tabs(result, view)
        error = self.snapshot.error
        watched: Any = _Watched(result.columns), _Watched(result.trees)
        try:
            drawn = replace(result, columns=watched[0], trees=watched[1])
            self.board.paint(self.tab.charts, drawn, self.pinned, view, not self.snapshot.complete)
        except Exception as failure:
            error = error or explain(failure)
        in_use = {self.tab.table} | watched[0].read | watched[1].read
        if self.resting:
            everything = {*result.details, *result.columns} if self.tab is TABLES else ()
            self._on_screen = {*in_use, *self._key_numbers(result), *everything}
        display = {
            "page": self._heading(),
            # The browser is ahead of the server during a drag, so its controls are left alone.
            **(self._controls(result, values) if self.resting else {}),
            "status": self._status(result, error),
            "tabs": {"titles": self._visible_tabs, "open": self.tab.title},
            "content": self._content(result),
            "player": self._player(result, in_use),
            "downloads": {
                "charts": [[c.figure.id, c.scene.title] for c in self.board.shown],
                "files": list(self.files()),
            },
            **({"link": self.link()} if self.resting else {}),
        }
        changed = {part: now for part, now in display.items() if self._sent.get(part, self) != now}
        self._sent |= display
        replies, self._replies = self._replies, {}
        return changed | replies

    def _shown_result(self) -> Result:
        result = self.snapshot.result
        last = len(result.steps) - 1
        return (
            result
            if last < 0
            else result.at_step(last if self.step is None else min(self.step, last))
        )

    def _update_tabs(self, result: Result, view: Mapping[str, Any]) -> None:
        def visible(tab: Tab) -> bool:
            if tab is TABLES or tab is THEORY:
                return tab is TABLES or bool(self.page.theory)
            if not self.resting:
                return tab.title in self._visible_tabs
            return (
                bool(self.snapshot.held)
                or (not self.snapshot.complete and tab.title in self._visible_tabs)
                or tab.table in result.columns
                or any(chart.has_content(result, view) for chart in tab.charts)
            )

        self._visible_tabs = [title for title, tab in self.tabs.items() if visible(tab)]
        if self.tab.title not in self._visible_tabs:
            self.tab = self.tabs[self._visible_tabs[0]]

    def _heading(self) -> dict[str, Any]:
        entry = catalog.entries.get(self.name)
        return {
            "title": entry.title if entry else self.name,
            "question": entry.question if entry else "",
            "presets": list(self.model.presets),
            "random": "seed" in self._settings,
            "theme": self.theme,
            "pinned": self.pinned is not None,
            "uploadLimit": limits.UPLOAD_MEGABYTES,
        }

    def _controls(self, result: Result, values: dict[str, Any]) -> dict[str, Any]:
        first = next(iter(self.model.data_fields()), None)
        names = sorted(self.model.applicable(values), key=lambda name: name != first)
        names += [VIEW + name for name in self.tab.views]
        if self.snapshot.complete:
            self._choices = {}
        self._choices |= result.choices  # a menu keeps its names while their stage reruns
        described = [
            controls.describe(name, self._settings[name], self._choices, self._uploads_of_kind)
            | {"first": name == first}
            for name in names
        ]
        states = {
            name: controls.state(self._settings[name], value, result.chosen.get(name))
            for name, value in (values | self._views).items()
        }
        return {"controls": described, "values": states}

    def _key_numbers(self, result: Result) -> list[str]:
        return list(self.page.numbers or list(result.details)[:4])

    def _status(self, result: Result, error: str) -> dict[str, Any]:
        pinned = self.pinned.details if self.pinned else {}
        order = self._key_numbers(result)
        return {
            "order": order,
            "numbers": [
                readout.key_number(name, result.details[name], pinned.get(name))
                for name in order
                if name in result.details
            ],
            "alerts": [*self.alerts, *filter(None, [error])],
            "notes": list(result.notes),
            "complete": self.snapshot.complete,
            "held": self.snapshot.held,
            "waiting": [
                {"label": label}
                | (
                    {"fraction": job.fraction, "message": job.message, "place": job.place}
                    if job
                    else {}
                )
                | {"long": job is not None and job.long}
                for label, job in self.snapshot.waiting.items()
            ],
        }

    def _content(self, result: Result) -> dict[str, Any]:
        if self.tab is THEORY:
            return {"html": to_html(self.page.theory)}
        tables: dict[str, Columns] = {}
        if self.tab is TABLES:
            tables = {readout.SUMMARY: readout.summary_table(result), **result.columns}
        elif self.tab.table in result.columns:
            tables = {self.tab.table: result.columns[self.tab.table]}
        content: dict[str, Any] = {"empty": not tables and not self.board.shown}
        if self.snapshot.complete or isinstance(self.tab.caption, str):
            content["caption"] = text_of(self.tab.caption, result)
        if tables:
            state: dict[str, Any] = {
                "table": "",
                "search": "",
                "sort": "",
                "descending": False,
                "page": 0,
            }
            state |= {key: type(state[key])(v) for key, v in self._browsing.items() if key in state}
            name = state.pop("table")
            name = name if name in tables else next(iter(tables))
            content["table"] = (
                state
                | readout.table_page(tables[name], **state)
                | {
                    "table": name,
                    "tables": [[table, readout.heading(table)] for table in tables],
                    "clicks": bool(self.tab.click),
                    "gaps": [why for gap, why in result.gaps.items() if gap.startswith(f"{name}.")],
                }
            )
        return content

    def _player(self, result: Result, in_use: set[str]) -> dict[str, Any] | None:
        count = len(self.snapshot.result.steps)
        if not count or in_use.isdisjoint([*result.steps[0].tables, *result.steps[0].trees]):
            return None
        index = count - 1 if self.step is None else min(self.step, count - 1)
        return {"count": count, "index": index, "caption": result.steps[0].caption}
