"""What the browser shows for a session: its charts, and the rest as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from evoloom import Result, catalog
from evoloom.core.result import Columns
from evoloom_app import limits
from evoloom_app.charts import Tab
from evoloom_app.charts.plot import text_of
from evoloom_app.charts.theme import THEMES
from evoloom_app.computing.jobs import Job, crowded, explain
from evoloom_app.workbench import controls, readout
from evoloom_app.workbench.board import Board
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.sweep_tab import SWEEP

if TYPE_CHECKING:
    from evoloom_app.workbench.session import Session

TABLES, THEORY = Tab("Tables"), Tab("Theory")
VIEW = "view."  # the prefix of view settings among controls and in links
# Seconds that a slider must lie still, while held and once let go, before fits and hidden tabs
# follow. In a crowd they wait longer, so that a row of small adjustments costs one fit.
PAUSE = {"held": 0.15, "released": 0}
CROWDED_PAUSE = {"held": 0.75, "released": 0.75}


class _Watched(dict[str, Any]):
    """Notes what the charts read: only that needs computing in a drag, or a player."""

    def __init__(self, items: Mapping[str, Any], read: set[str]) -> None:
        super().__init__(items)
        self._read = read

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        return super().get(name, default)


def _waiting(label: str, job: Job | None) -> dict[str, Any]:
    if job is None:
        return {"label": label}
    return {"label": label} | {k: getattr(job, k) for k in ("fraction", "message", "place", "long")}


class Display:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.board = Board(THEMES[session.theme], session.chart_clicked)
        self.sent: dict[str, Any] = {}
        self.on_screen: set[str] = set()
        self._tabs = list(session.tabs)
        self._choices: dict[str, Any] = {}
        self._painted: tuple[Any, ...] = ()  # all that the charts on the board depend on
        self._in_use: set[str] = set()
        self._paint_error = ""

    def changes(self) -> dict[str, Any]:
        """Paint the charts, and return the other parts that differ from what was last sent."""
        session = self._session
        result, view, error = session.shown_result(), session.view(), session.snapshot.error
        complete = session.snapshot.complete and not (session.exercise and session.exercise.working)
        if session.resting:
            self._update_tabs(result, view, complete)
        figure = session.sweep.figure() if session.tab is SWEEP else None
        picture = session.result, session.step, session.pinned, session.tab, view, figure
        if self._painted != (painted := (*picture, complete, self.board.width)):
            self._painted = painted
            self._paint(result, view, not complete, figure)
        in_use, error = self._in_use, error or self._paint_error
        pictures = [[canvas.figure.id, canvas.scene.title] for canvas in self.board.shown]
        pictures += [[figure.id, "Sweep"]] if figure else []
        parts: dict[str, Any] = {
            "status": self._status(result, error),
            "content": self._content(result, bool(pictures) or not self.board.width),
            "player": self._player(result, in_use),
            "pause": CROWDED_PAUSE if crowded() else PAUSE,
        }
        # The browser is ahead of the server during a drag, so its controls are left alone.
        if session.resting:
            everything = {*result.details, *result.columns} if session.tab is TABLES else ()
            self.on_screen = {*in_use, *self._key_numbers(result), *everything}
            parts |= self._controls(result) | {
                "page": self._heading(),
                "lesson": session.exercise and session.exercise.display(),
                "tabs": {"titles": self._tabs, "open": session.tab.title},
                "downloads": {"charts": pictures, "files": list(session.files())},
                "link": session.link(),
            }
        changed = {part: now for part, now in parts.items() if self.sent.get(part, self) != now}
        self.sent |= changed
        return changed

    def _paint(self, result: Result, view: Mapping[str, Any], keep: bool, figure: Any) -> None:
        session = self._session
        self._in_use, self._paint_error = {session.tab.table}, ""
        drawn = replace(
            result,
            columns=_Watched(result.columns, self._in_use),
            trees=_Watched(result.trees, self._in_use),
        )
        try:
            if self.board.width:
                self.board.paint(session.tab.charts, drawn, session.pinned, view, keep, figure)
        except Exception as failure:
            self._paint_error = explain(failure)

    def _update_tabs(self, result: Result, view: Mapping[str, Any], complete: bool) -> None:
        session = self._session

        def visible(tab: Tab) -> bool:
            always = {TABLES: True, THEORY: bool(session.page.theory), SWEEP: not session.locked()}
            if tab in always:
                return always[tab]
            return (
                bool(session.snapshot.held)
                or (not complete and tab.title in self._tabs)
                or tab.table in result.columns
                or any(chart.has_content(result, view) for chart in tab.charts)
            )

        self._tabs = [title for title, tab in session.tabs.items() if visible(tab)]
        if session.tab.title not in self._tabs:
            session.tab = session.tabs[next(t for t in self._tabs if t != SWEEP.title)]

    def _heading(self) -> dict[str, Any]:
        session = self._session
        entry, locked = catalog.entries.get(session.name), session.locked()
        return {
            "title": entry.title if entry else session.name,
            "question": entry.question if entry else "",
            "presets": [] if locked else list(session.model.presets),
            "random": "seed" in session.settings and not locked,
            "theme": session.theme,
            "pinned": session.pinned is not None,
            "uploadLimit": limits.UPLOAD_MEGABYTES,
        }

    def _controls(self, result: Result) -> dict[str, Any]:
        session, model = self._session, self._session.model
        values, locked = session.values(), session.locked()
        # Which controls apply must not tell a secret either.
        public = {
            name: field.default if name in locked else values[name]
            for name, field in model.fields().items()
        }
        first = next(iter(model.data_fields()), None)
        names = sorted(
            (n for n in model.applicable(public) if n not in locked), key=lambda name: name != first
        )
        names += [VIEW + name for name in session.tab.views]
        if session.snapshot.complete:
            self._choices = {}
        self._choices |= result.choices  # a menu keeps its names while their stage reruns
        settings = {name: session.settings[name] for name in names}
        return {
            "controls": [
                controls.describe(name, field, self._choices, session.uploads_of_kind)
                | {"first": name == first}
                for name, field in settings.items()
            ],
            "values": {
                name: controls.state(field, values[name], result.chosen.get(name))
                for name, field in settings.items()
            },
        }

    def _key_numbers(self, result: Result) -> list[str]:
        return list(self._session.page.numbers or list(result.details)[:4])

    def _status(self, result: Result, error: str) -> dict[str, Any]:
        session, order = self._session, self._key_numbers(result)
        pinned = session.pinned.details if session.pinned else {}
        waiting, held, errors = dict(session.snapshot.waiting), session.snapshot.held, [error]
        if session.locked():
            errors = ["The model cannot run with these settings. Press Reset." * bool(error)]
        if session.exercise and session.exercise.working:
            waiting["the exercise"] = session.exercise.working
        if job := session.sweep.errand.job:
            waiting["sweep"] = job
        if session.tab is SWEEP:
            held = ["sweep"] if session.sweep.ready else held
            errors.append(session.sweep.errand.error)
        return {
            "order": order,
            "numbers": [
                readout.key_number(name, result.details[name], pinned.get(name))
                for name in order
                if name in result.details
            ],
            "alerts": [*session.alerts, *filter(None, errors)],
            "notes": list(result.notes),
            "held": held,
            "waiting": [
                _waiting(label, job) | ({"message": ""} if session.locked() else {})
                for label, job in waiting.items()
            ],
        }

    def _content(self, result: Result, has_charts: bool) -> dict[str, Any]:
        session, tab = self._session, self._session.tab
        if tab is THEORY:
            return {"html": to_html(session.page.theory)}
        tables: dict[str, Columns] = {}
        if tab is TABLES:
            tables = {readout.SUMMARY: readout.summary_table(result), **result.columns}
        elif tab.table in result.columns:
            tables = {tab.table: result.columns[tab.table]}
        content: dict[str, Any] = {"empty": not tables and not has_charts}
        with suppress(KeyError):  # a caption may read what is not there yet
            content["caption"] = text_of(tab.caption, result)
        if tables:
            state: dict[str, Any] = {
                "table": "",
                "search": "",
                "sort": "",
                "descending": False,
                "page": 0,
            }
            state |= {
                key: type(state[key])(v) for key, v in session.browsing.items() if key in state
            }
            name = state.pop("table")
            name = name if name in tables else next(iter(tables))
            content["table"] = (
                state
                | readout.table_page(tables[name], **state)
                | {
                    "table": name,
                    "tables": [[table, readout.heading(table)] for table in tables],
                    "clicks": bool(tab.click),
                    "gaps": [why for gap, why in result.gaps.items() if gap.startswith(f"{name}.")],
                }
            )
        return content

    def _player(self, result: Result, in_use: set[str]) -> dict[str, Any] | None:
        count, step = len(self._session.result.steps), self._session.step
        if not count or in_use.isdisjoint([*result.steps[0].tables, *result.steps[0].trees]):
            return None
        index = count - 1 if step is None else min(step, count - 1)
        return {"count": count, "index": index, "caption": result.steps[0].caption}
